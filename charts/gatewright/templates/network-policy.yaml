{{- with .Values.networkPolicy -}}
{{- if .enabled -}}
{{- $policy := . -}}
{{- range $component := $.Values.reconciler.enabled | ternary (list "webhook" "reconciler") (list "webhook") }}
{{- $this := list $ $component (include (eq $component "webhook" | ternary "gatewright.name" "gatewright.reconcilerName") $) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "gatewright.metadata" $this | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "gatewright.selector" $this | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if eq $component "webhook" }}
    - ports: [{port: {{ $.Values.webhook.port }}}]
      {{- with $policy.apiServerCidrs }}
      from:
        {{- range . }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
      {{- end }}
    {{- end }}
    - ports: [{port: {{ (get $.Values $component).adminPort }}}]
      from: {{- $policy.metricsFrom | default (list (dict "namespaceSelector" dict)) | toYaml | nindent 8 }}
{{- end }}
{{- end }}
{{- end }}
