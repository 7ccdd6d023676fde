{{- if .Values.certificates.certManager.enabled -}}
{{- $name := include "gatewright.name" . -}}
{{- $issuer := .Values.certificates.certManager.issuerRef -}}
{{- if not $issuer -}}
{{- $issuer = dict "name" (printf "%s-ca" $name) -}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "gatewright.metadata" (list . "webhook" (printf "%s-self-signed" $name)) | nindent 2 }}
spec:
  selfSigned: {}
---
# A self-signed leaf would change caBundle at each renewal, before the pods had the new certificate.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "gatewright.metadata" (list . "webhook" $issuer.name) | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $issuer.name }}
  secretName: {{ $issuer.name }}
  duration: 87600h
  # With the same key, a renewed CA still verifies the certificate being served.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "gatewright.metadata" (list . "webhook" $issuer.name) | nindent 2 }}
spec:
  ca: {secretName: {{ $issuer.name }}}
---
{{ end -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "gatewright.metadata" (list . "webhook" $name) | nindent 2 }}
spec:
  secretName: {{ include "gatewright.certificateSecret" . }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {{- toYaml $issuer | nindent 4 }}
{{- end }}
