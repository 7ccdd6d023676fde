{{- define "gatewright.testAnnotations" -}}
annotations:
  helm.sh/hook: test
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}

{{- if .Values.helmTest.enabled -}}
{{- $name := printf "%s-test" (include "gatewright.name" .) -}}
{{- $this := list . "test" $name -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "gatewright.metadata" $this | nindent 2 }}
  {{- include "gatewright.testAnnotations" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "gatewright.clusterMetadata" $this | nindent 2 }}
  {{- include "gatewright.testAnnotations" . | nindent 2 }}
rules:
  # A dry run needs the same right as a real write.
  - apiGroups: [nodewright.nvidia.com, skyhook.nvidia.com]
    resources: [deploymentpolicies]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "gatewright.clusterMetadata" $this | nindent 2 }}
  {{- include "gatewright.testAnnotations" . | nindent 2 }}
{{ include "gatewright.grant" (list . $name $name "ClusterRole") }}
---
apiVersion: v1
kind: Pod
metadata: {{- include "gatewright.metadata" $this | nindent 2 }}
  {{- include "gatewright.testAnnotations" . | nindent 2 }}
spec:
  restartPolicy: Never
  serviceAccountName: {{ $name }}
  {{- include "gatewright.pod" (list . "webhook") | nindent 2 }}
  containers:
    - name: test
      {{- include "gatewright.runtime" (list . "webhook") | nindent 6 }}
      command: [/usr/local/bin/gatewright]
      args: [doctor, --dry-run-only]
{{- end }}
