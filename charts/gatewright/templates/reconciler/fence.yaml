{{- if and .Values.reconciler.enabled .Values.reconciler.fence -}}
{{- range list "nodes" "pods" "configmaps" }}
---
{{ include "gatewright.fence" (list $ .) }}
{{- end }}
{{- end }}
