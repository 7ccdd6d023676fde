{{/* The sections that both programs read. */}}
{{- define "gatewright.commonSettings" -}}
{{- $trust := omit (deepCopy .Values.trust) "namespaceSelector" -}}
{{- if $trust.bundle -}}
  {{- $_ := set $trust "bundle" (trimPrefix "\ufeff" $trust.bundle) -}}
  {{- if ne (dig "installer" "source" "" $trust) "init" -}}
    {{- $ours := dict "image" (include "gatewright.image" .) "imagePullPolicy" .Values.image.pullPolicy -}}
    {{- $_ := merge $trust (dict "installer" $ours) -}}
  {{- end -}}
{{- end -}}
{{- toYaml (dict "operator" .Values.operator "trust" $trust) -}}
{{- end -}}

{{- define "gatewright.webhookSettings" -}}
{{- $name := include "gatewright.name" . -}}
{{- $source := include "gatewright.certificateSource" . -}}
{{- $given := .Values.certificates -}}
{{- $certificates := pick $given "caLifetime" "leafLifetime" "propagationDelay" -}}
{{- $_ := merge $certificates (dict "service" $name "namespace" .Release.Namespace "validatingWebhooks" (list $name) "mutatingWebhooks" (list $name)) -}}
{{- if eq $source "self" -}}
  {{- $_ := set $certificates "secret" (include "gatewright.certificateSecret" .) -}}
{{- else -}}
  {{- $_ := merge $certificates (dict "certFile" "/etc/gatewright/tls/tls.crt" "keyFile" "/etc/gatewright/tls/tls.key") -}}
{{- end -}}
{{- /* Without caFile the webhook leaves caBundle to cert-manager. */ -}}
{{- if eq $source "existingSecret" -}}
  {{- $_ := set $certificates "caFile" "/etc/gatewright/tls/ca.crt" -}}
{{- end -}}
{{- if $given.clientCa.configMap -}}
  {{- $_ := merge $certificates (dict "clientCaFile" (printf "/etc/gatewright/client-ca/%s" $given.clientCa.key) "clientNames" $given.clientCa.names) -}}
{{- end -}}
{{- $own := dict "certificates" $certificates "placement" (omit .Values.placement "namespaceSelector") -}}
{{- merge $own (pick .Values.AsMap "admission" "server" "tracing") (include "gatewright.commonSettings" . | fromYaml) | toYaml -}}
{{- end -}}

{{- define "gatewright.reconcilerSettings" -}}
{{- $own := dict "migration" .Values.migration "inventory" (omit .Values.inventory "enabled") -}}
{{- merge $own (include "gatewright.commonSettings" . | fromYaml) | toYaml -}}
{{- end -}}

{{/* (list $ COMPONENT NAME TEXT) */}}
{{- define "gatewright.settingsConfigMap" -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "gatewright.metadata" . | nindent 2 }}
data:
  settings.yaml: | {{- index . 3 | nindent 4 }}
{{- end -}}
