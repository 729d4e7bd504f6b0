# The operator's image. Members run it too, unless their Ensemble names another.
image:
  repository: localhost/paddock
  tag: dev

crd:
  # Whether the chart installs and updates the Ensemble's CustomResourceDefinition. One that came
  # from elsewhere, such as `kubectl apply -f crds/`, is left alone either way.
  install: true

log:
  # error, warn, info or debug
  level: info
  # text or json
  format: text

resources:
  requests:
    cpu: 10m
    memory: 32Mi
