{{- $name := include "gatewright.name" . -}}
{{- $this := list . "webhook" $name -}}
{{- $source := include "gatewright.certificateSource" . -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "gatewright.metadata" $this | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "gatewright.clusterMetadata" $this | nindent 2 }}
rules:
  # To keep caBundle current. Without `create`, no configuration can outlive the release.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, list, watch{{ if ne $source "certManager" }}, patch{{ end }}]
  - apiGroups: [nodewright.nvidia.com]
    resources: [nodewrights]
    verbs: [get, list]
  - apiGroups: [nodewright.nvidia.com]
    resources: [deploymentpolicies]
    verbs: [get, list, watch]
  - apiGroups: [skyhook.nvidia.com]
    resources: [skyhooks, deploymentpolicies]
    verbs: [get, list, watch]
  # Nodes for what a selector matches; pods and Deployments for which operator runs.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
---
{{ include "gatewright.binding" (append $this "ClusterRole") }}
{{- if eq $source "self" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "gatewright.metadata" $this | nindent 2 }}
rules:
  # RBAC cannot narrow `create` to a name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "gatewright.certificateSecret" . }}]
    verbs: [get, list, watch, update]
---
{{ include "gatewright.binding" (append $this "Role") }}
{{- end }}
