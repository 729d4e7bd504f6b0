{{- define "paddock-operator.name" -}}
{{- if contains "operator" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ .Release.Name }}-operator
{{- end -}}
{{- end }}

{{- define "paddock-operator.image" -}}
{{ .Values.image.repository }}:{{ if kindIs "string" .Values.image.tag }}{{ .Values.image.tag }}{{ else }}{{ int64 .Values.image.tag }}{{ end }}
{{- end }}

{{- define "paddock-operator.selector" -}}
app.kubernetes.io/name: paddock-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "paddock-operator.labels" -}}
{{ include "paddock-operator.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Non-empty when the CRD exists and is not this release's, so that Helm would refuse to touch it. */}}
{{- define "paddock-operator.crdIsForeign" -}}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "ensembles.paddock.dev" -}}
{{- $name := dig "metadata" "annotations" "meta.helm.sh/release-name" "" . -}}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" . -}}
{{- if or (ne $name $.Release.Name) (ne $namespace $.Release.Namespace) }}true{{ end -}}
{{- end -}}
{{- end }}

{{/* The label `operator` of the operator's series, which tells releases apart. */}}
{{- define "paddock-operator.id" -}}
{{ .Release.Namespace }}/{{ .Release.Name }}
{{- end }}
