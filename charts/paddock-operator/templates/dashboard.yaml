{{- $dashboard := .Values.monitoring.dashboard }}
{{- if $dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "paddock-operator.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "paddock-operator.labels" . | fromYaml) $dashboard.labels | toYaml | nindent 4 }}
  {{- with $dashboard.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  paddock.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
