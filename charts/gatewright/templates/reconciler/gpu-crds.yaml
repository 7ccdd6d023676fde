{{- if .Values.inventory.enabled -}}
{{- /* The objects hold approvals that users gave, so neither Helm nor Argo CD may delete the CRDs. */ -}}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" -}}
{{- range .Files.Get "files/gpu-crds.json" | fromJsonArray }}
{{- $_ := merge .metadata (include "gatewright.clusterMetadata" (list $ "reconciler" .metadata.name) | fromYaml) (dict "annotations" $kept) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
