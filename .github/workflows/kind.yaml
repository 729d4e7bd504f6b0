name: kind

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  kind:
    # This image comes with docker, kind, helm and kubectl.
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Run the README's command
        run: e2e/kind-up
      - name: Remove the operator, as the tests install their own
        run: |
          helm uninstall paddock --namespace paddock-system --wait
          kubectl delete -f crds/
      - name: Run the cluster tests
        run: |
          pip install -r e2e/kubernetes/requirements.txt
          pytest e2e/kubernetes
