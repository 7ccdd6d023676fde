{{- if and .Values.reconciler.enabled .Values.reconciler.fence -}}
{{- range list "nodes" "pods" "configmaps" }}
---
{{ include "gatewright.admissionPolicy" (list $ .) }}
{{- end }}
{{- end }}
