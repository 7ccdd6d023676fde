{{- with .Values.monitoring.alerts -}}
{{- if .enabled -}}
{{- $groups := $.Files.Get "files/alerts.yaml" | replace "gatewright-system" $.Release.Namespace | fromYaml | pluck "groups" | first -}}
{{- $isReconciling := include "gatewright.isReconciling" $ -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "gatewright.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "gatewright.labels" (list $ "metrics" .labels) | nindent 4 }}
spec:
  groups:
    {{- range $groups }}
    {{- if or $isReconciling (ne .name "gatewright-reconciler") }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
