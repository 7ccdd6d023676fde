{{- $name := include "gatewright.reconcilerName" . -}}
{{- $this := list . "reconciler" $name -}}
{{- $settings := include "gatewright.reconcilerSettings" . -}}
{{- with .Values.reconciler -}}
{{- if .enabled -}}
{{ include "gatewright.settingsConfigMap" (append $this $settings) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "gatewright.metadata" $this | nindent 2 }}
spec:
  replicas: {{ .replicas }}
  strategy:
    type: RollingUpdate
    # A pod is ready without the Lease, so the old leader can stay until its successor is up.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "gatewright.selector" $this | nindent 6 }}
  template:
    metadata: {{- include "gatewright.podMetadata" (list $ "reconciler" $settings) | nindent 6 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "gatewright.pod" $this | nindent 6 }}
      containers:
        - {{ include "gatewright.container" $this | indent 10 | trim }}
          command: [/usr/local/bin/gatewright-reconciler]
          args:
            - --config=/etc/gatewright/settings/settings.yaml
            - --admin-listen=[::]:{{ .adminPort }}
            - --log-level={{ $.Values.logLevel }}
            {{- if .dryRun }}
            - --dry-run
            {{- end }}
            {{- if $.Values.inventory.enabled }}
            - --gpu-inventory
            {{- end }}
            {{- range .extraArgs }}
            {{- if not (hasPrefix "-" .) }}
            - --set
            {{- end }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: admin, containerPort: {{ .adminPort }}}
          volumeMounts:
            - {name: settings, mountPath: /etc/gatewright/settings, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: {{ $name }}}
{{- end }}
{{- end }}
