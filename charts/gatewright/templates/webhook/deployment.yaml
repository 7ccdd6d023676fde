{{- $name := include "gatewright.name" . -}}
{{- $this := list . "webhook" $name -}}
{{- $settings := include "gatewright.webhookSettings" . -}}
{{- $isCertificateMounted := ne (include "gatewright.certificateSource" .) "self" -}}
{{- $clientCa := .Values.certificates.clientCa.configMap -}}
{{- with .Values.webhook -}}
{{ include "gatewright.settingsConfigMap" (append $this $settings) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "gatewright.metadata" $this | nindent 2 }}
spec:
  replicas: {{ .replicas }}
  # Lets every API server learn of a new pod before an old one goes.
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    {{- if .hostNetwork }}
    # A surge pod would need a spare node, since its ports are taken on the others.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{- include "gatewright.selector" $this | nindent 6 }}
  template:
    metadata: {{- include "gatewright.podMetadata" (list $ "webhook" $settings) | nindent 6 }}
    spec:
      serviceAccountName: {{ $name }}
      terminationGracePeriodSeconds: {{ .terminationGracePeriodSeconds }}
      {{- if .hostNetwork }}
      hostNetwork: true
      {{- end }}
      dnsPolicy: {{ .dnsPolicy | default (.hostNetwork | ternary "ClusterFirstWithHostNet" "ClusterFirst") }}
      {{- include "gatewright.pod" $this | nindent 6 }}
      containers:
        - {{ include "gatewright.container" $this | indent 10 | trim }}
          command: [/usr/local/bin/gatewright]
          args:
            - serve
            - --config=/etc/gatewright/settings/settings.yaml
            - --listen=[::]:{{ .port }}
            - --admin-listen=[::]:{{ .adminPort }}
            - --log-level={{ $.Values.logLevel }}
            {{- range .extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ .port }}}
            - {name: admin, containerPort: {{ .adminPort }}}
          volumeMounts:
            - {name: settings, mountPath: /etc/gatewright/settings, readOnly: true}
            {{- if $isCertificateMounted }}
            - {name: tls, mountPath: /etc/gatewright/tls, readOnly: true}
            {{- end }}
            {{- if $clientCa }}
            - {name: client-ca, mountPath: /etc/gatewright/client-ca, readOnly: true}
            {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ $name }}}
        {{- if $isCertificateMounted }}
        - name: tls
          secret: {secretName: {{ include "gatewright.certificateSecret" $ | quote }}}
        {{- end }}
        {{- if $clientCa }}
        - name: client-ca
          configMap: {name: {{ quote $clientCa }}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "gatewright.metadata" $this | nindent 2 }}
spec:
  selector: {{- include "gatewright.selector" $this | nindent 4 }}
  ports:
    - {name: https, port: {{ .servicePort }}, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "gatewright.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  # A broken replica must not hold up the drain of its node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "gatewright.selector" $this | nindent 6 }}
{{- end }}
