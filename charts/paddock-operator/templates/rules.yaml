{{- $values := .Values.monitoring.rules }}
{{- if $values.enabled }}
{{- $text := .Files.Get "files/alerts.yaml" }}

{{- /* Releases that share a cluster each alert on their own pods alone. */}}
{{- with .Values.watchNamespace }}
{{- $text = replace `job="paddock"` (printf `job="paddock", namespace=%q` .) $text }}
{{- $operator := printf `job="paddock-operator", operator=%q` (include "paddock-operator.id" $) }}
{{- $text = replace `job="paddock-operator"` $operator $text }}
{{- end }}

{{- $group := first (fromYaml $text).groups }}
{{- $rules := list }}
{{- $unknown := $values.without }}
{{- range $group.rules }}
{{- $unknown = without $unknown .alert }}
{{- if not (has .alert $values.without) }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $values.runbookUrl (lower .alert)) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "monitoring.rules.without: there is no alert named %s" (first .)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "paddock-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "paddock-operator.labels" . | fromYaml) $values.labels | toYaml | nindent 4 }}
spec:
  groups: {{- set $group "rules" $rules | list | toYaml | nindent 4 }}
{{- end }}
