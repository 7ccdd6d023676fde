{{- define "gatewright.configurationMetadata" -}}
{{- $name := include "gatewright.name" . -}}
{{- $annotations := deepCopy .Values.webhook.configurationAnnotations -}}
{{- if .Values.certificates.certManager.enabled -}}
  {{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name) -}}
{{- end -}}
{{ include "gatewright.clusterMetadata" (list . "webhook" $name) }}
{{- with $annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* (list $ NAME PATH). There is no caBundle: an upgrade would overwrite the real one with it. */}}
{{- define "gatewright.hook" -}}
{{- $root := index . 0 -}}
- name: {{ index . 1 }}.gatewright.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service:
      name: {{ include "gatewright.name" $root }}
      namespace: {{ $root.Release.Namespace | quote }}
      port: {{ $root.Values.webhook.servicePort }}
      path: {{ index . 2 }}
{{- end -}}

{{/* (list $ NAME "validate"|"mutate" GROUP KIND PLURAL OPERATIONS) */}}
{{- define "gatewright.resourceHook" -}}
{{- $root := index . 0 -}}
{{- $path := printf "/%s-%s-nvidia-com-v1alpha1-%s" (index . 2) (index . 3) (index . 4) -}}
{{ include "gatewright.hook" (list $root (index . 1) $path) }}
  failurePolicy: Fail
  timeoutSeconds: {{ $root.Values.webhook.timeoutSeconds }}
  rules:
    - apiGroups: [{{ index . 3 }}.nvidia.com]
      apiVersions: [v1alpha1]
      resources: [{{ index . 5 }}]
      operations: [{{ index . 6 }}]
{{- end -}}

{{/* (list $ NAME PATH NAMESPACE_SELECTOR). kube-system and our namespace are always exempt, so that an outage of the webhook cannot block its own pods. */}}
{{- define "gatewright.podHook" -}}
{{- $root := index . 0 -}}
{{- $selector := deepCopy (index . 3) -}}
{{- $exempt := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list "kube-system" $root.Release.Namespace | uniq) -}}
{{- $_ := set $selector "matchExpressions" (prepend ($selector.matchExpressions | default list) $exempt) -}}
{{ include "gatewright.hook" . }}
  rules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [CREATE]
      scope: Namespaced
  namespaceSelector: {{- toYaml $selector | nindent 4 }}
{{- end -}}
