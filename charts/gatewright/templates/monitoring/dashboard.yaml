{{- with .Values.monitoring.dashboard -}}
{{- if .enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gatewright.name" $ }}-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "gatewright.labels" (list $ "metrics" .labels) | nindent 4 }}
data:
  gatewright.json: | {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
