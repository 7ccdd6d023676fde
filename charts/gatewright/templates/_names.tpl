{{/* Short enough for the longest suffix on an object whose name must be a DNS label. */}}
{{- define "gatewright.name" -}}
{{- $isUsable := and (contains .Chart.Name .Release.Name) (regexMatch "^[a-z]" .Release.Name) -}}
{{- $fromRelease := $isUsable | ternary .Release.Name (printf "%s-%s" .Chart.Name .Release.Name) -}}
{{- .Values.fullnameOverride | default $fromRelease | replace "." "-" | trunc 52 | trimAll "-" -}}
{{- end -}}

{{- define "gatewright.reconcilerName" -}}
{{- include "gatewright.name" . }}-reconciler
{{- end -}}

{{- define "gatewright.certificateSecret" -}}
{{- .Values.certificates.existingSecret | default (printf "%s-tls" (include "gatewright.name" .)) -}}
{{- end -}}

{{/* Who makes the serving certificate: "self", "certManager" or "existingSecret". */}}
{{- define "gatewright.certificateSource" -}}
{{- if .Values.certificates.certManager.enabled }}certManager
{{- else if .Values.certificates.existingSecret }}existingSecret
{{- else }}self
{{- end -}}
{{- end -}}

{{/* Empty unless a reconciler runs and writes. */}}
{{- define "gatewright.isReconciling" -}}
{{- with .Values.reconciler }}{{ if and .enabled .replicas (not .dryRun) }}true{{ end }}{{ end -}}
{{- end -}}

{{- define "gatewright.image" -}}
{{- with .Values.image -}}
{{- .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end -}}
{{- end -}}
{{- end -}}

{{- define "gatewright.releaseSelector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* (list $ COMPONENT) */}}
{{- define "gatewright.selector" -}}
{{ include "gatewright.releaseSelector" (index . 0) }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end -}}

{{/* (list $ COMPONENT EXTRA_LABELS). Ours win, since selectors depend on them. */}}
{{- define "gatewright.labels" -}}
{{- $root := index . 0 -}}
{{- $version := dict "app.kubernetes.io/version" $root.Chart.AppVersion -}}
{{- merge (include "gatewright.selector" . | fromYaml) $version (index . 2) $root.Values.commonLabels | toYaml -}}
{{- end -}}

{{/* (list $ COMPONENT NAME): the metadata of a cluster-scoped object. */}}
{{- define "gatewright.clusterMetadata" -}}
name: {{ index . 2 }}
labels: {{- include "gatewright.labels" (list (index . 0) (index . 1) dict) | nindent 2 }}
{{- end -}}

{{/* (list $ COMPONENT NAME): the metadata of an object in the release's namespace. */}}
{{- define "gatewright.metadata" -}}
{{ include "gatewright.clusterMetadata" . }}
namespace: {{ (index . 0).Release.Namespace | quote }}
{{- end -}}
