{{- with .Values.monitoring.serviceMonitor -}}
{{- if .enabled -}}
{{- $name := printf "%s-metrics" (include "gatewright.name" $) -}}
apiVersion: v1
kind: Service
metadata: {{- include "gatewright.metadata" (list $ "metrics" $name) | nindent 2 }}
spec:
  clusterIP: None
  # The metrics of a replica that is not ready say why.
  publishNotReadyAddresses: true
  selector: {{- include "gatewright.releaseSelector" $ | nindent 4 }}
  ports:
    - {name: admin, port: 8080, targetPort: admin}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "gatewright.labels" (list $ "metrics" .labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "gatewright.selector" (list $ "metrics") | nindent 6 }}
  endpoints:
    - {port: admin, path: /metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}
