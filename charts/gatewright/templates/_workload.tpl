{{/* What the pods share. Each takes (list $ COMPONENT), where COMPONENT is also the key in the values. */}}

{{/* Also takes the settings file's text, so that a change of it rolls the pods. */}}
{{- define "gatewright.podMetadata" -}}
{{- $own := get (index . 0).Values (index . 1) -}}
labels: {{- include "gatewright.labels" (list (index . 0) (index . 1) $own.podLabels) | nindent 2 }}
annotations: {{- merge (dict "gatewright.dev/settings-checksum" (sha256sum (index . 2))) $own.podAnnotations | toYaml | nindent 2 }}
{{- end -}}

{{- define "gatewright.pod" -}}
{{- $root := index . 0 -}}
{{- $own := get $root.Values (index . 1) -}}
enableServiceLinks: false
securityContext: {{- toYaml $root.Values.podSecurityContext | nindent 2 }}
nodeSelector: {{- merge (dict "kubernetes.io/os" "linux") $own.nodeSelector | toYaml | nindent 2 }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "affinity" "tolerations" "priorityClassName" }}
{{- with get $own $field }}
{{ toYaml (dict $field .) }}
{{- end }}
{{- end }}
topologySpreadConstraints:
  {{- with $own.topologySpreadConstraints }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  {{- /* Preferences only: a hard rule would stall a rollout on a small or half-drained cluster. */}}
  {{- range $key := list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ $key }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "gatewright.selector" $ | nindent 8 }}
    matchLabelKeys: [pod-template-hash]
  {{- end }}
  {{- end }}
{{- end -}}

{{- define "gatewright.runtime" -}}
{{- $root := index . 0 -}}
{{- $own := get $root.Values (index . 1) -}}
image: {{ include "gatewright.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
{{- with $own.extraEnv }}
env: {{- toYaml . | nindent 2 }}
{{- end }}
resources: {{- toYaml $own.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{- define "gatewright.container" -}}
name: {{ index . 1 }}
{{ include "gatewright.runtime" . }}
readinessProbe:
  httpGet: {path: /readyz, port: admin}
  periodSeconds: 2
  timeoutSeconds: 2
livenessProbe:
  httpGet: {path: /healthz, port: admin}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
{{- end -}}

{{/* (list $ COMPONENT NAME KIND): binds the Role or ClusterRole NAME to the service account NAME. */}}
{{- define "gatewright.binding" -}}
{{- $kind := index . 3 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- include (eq $kind "Role" | ternary "gatewright.metadata" "gatewright.clusterMetadata") . | nindent 2 }}
{{ include "gatewright.grant" (list (index . 0) (index . 2) (index . 2) $kind) }}
{{- end -}}

{{/* (list $ ACCOUNT ROLE KIND) */}}
{{- define "gatewright.grant" -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 3 }}
  name: {{ index . 2 }}
subjects:
  - kind: ServiceAccount
    name: {{ index . 1 }}
    namespace: {{ (index . 0).Release.Namespace | quote }}
{{- end -}}
