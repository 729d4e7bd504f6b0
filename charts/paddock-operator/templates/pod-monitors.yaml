{{- $monitors := .Values.monitoring.podMonitors }}
{{- if $monitors.enabled }}
{{- $labels := merge (include "paddock-operator.labels" . | fromYaml) $monitors.labels }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "paddock-operator.name" . }}-members
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  namespaceSelector:
    {{- with .Values.watchNamespace }}
    matchNames: [{{ quote . }}]
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: paddock
      app.kubernetes.io/managed-by: paddock-operator
  podMetricsEndpoints:
    - port: admin
      {{- with $monitors.interval }}
      interval: {{ . }}
      {{- end }}
      relabelings:
        - action: replace
          targetLabel: job
          replacement: paddock
        - action: replace
          targetLabel: ensemble
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_instance]
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "paddock-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  namespaceSelector:
    matchNames: [{{ .Release.Namespace | quote }}]
  selector:
    matchLabels: {{- include "paddock-operator.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      {{- with $monitors.interval }}
      interval: {{ . }}
      {{- end }}
      # An Ensemble's series keep its namespace, and not the operator's.
      honorLabels: true
      relabelings:
        - action: replace
          targetLabel: job
          replacement: paddock-operator
        - action: replace
          targetLabel: operator
          replacement: {{ include "paddock-operator.id" . | quote }}
{{- end }}
