{{- /*
A template, because Helm never updates what is in a chart's crds/ folder. It is kept on uninstall,
because deleting a CRD deletes every Ensemble.
*/}}
{{- if and .Values.crd.install (not (include "paddock-operator.crdIsForeign" .)) }}
{{- $crd := .Files.Get "files/ensembles.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $_ := set $crd.metadata "labels" (include "paddock-operator.labels" . | fromYaml) }}
{{ toYaml $crd }}
{{- end }}
