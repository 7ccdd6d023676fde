{{- if .Values.inventory.enabled -}}
{{- /* The objects hold approvals that users gave, so neither Helm nor Argo CD may delete the CRDs. */ -}}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" -}}
{{- range regexSplit "(?m)^---\\r?$" (.Files.Get "files/gpu-crds.yaml") -1 }}
{{- with fromYaml . }}
{{- $_ := merge .metadata (include "gatewright.clusterMetadata" (list $ "reconciler" .metadata.name) | fromYaml) (dict "annotations" $kept) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
