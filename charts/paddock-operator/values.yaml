# The operator's image. Members run it too, unless their Ensemble names another.
image:
  repository: localhost/paddock
  tag: dev
  # Of the operator's own pods: Always, IfNotPresent or Never. Empty leaves it to Kubernetes.
  pullPolicy: ""

# For the operator's own pods, as [{name: SECRET}]. An Ensemble names its own.
imagePullSecrets: []

# One replica acts, and any others stand by.
replicas: 1

# The one namespace to look after, with a Role there and no cluster-wide rights. Empty means every
# namespace. No two releases may look after the same namespace.
watchNamespace: ""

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

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
# Empty means that replicas prefer separate nodes.
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

monitoring:
  # PodMonitors for the members and the operator. They need the Prometheus Operator's CRDs.
  podMonitors:
    enabled: false
    # Empty leaves it to Prometheus.
    interval: ""
    # Such as those by which your Prometheus selects PodMonitors.
    labels: {}
  # files/alerts.yaml as a PrometheusRule. It relies on the labels that the PodMonitors set.
  rules:
    enabled: false
    labels: {}
    # The names of alerts to leave out.
    without: []
    # Where your people can read docs/alerts.md.
    runbookUrl: docs/alerts.md
  # files/dashboard.json in a ConfigMap, for Grafana's sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
    annotations: {}
