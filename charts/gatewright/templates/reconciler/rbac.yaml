{{- if .Values.reconciler.enabled -}}
{{- $name := include "gatewright.reconcilerName" . -}}
{{- $this := list . "reconciler" $name -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "gatewright.metadata" $this | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "gatewright.metadata" $this | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [gatewright-reconciler]
    verbs: [get, update]
---
{{ include "gatewright.binding" (append $this "Role") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "gatewright.clusterMetadata" $this | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Trust bundles. Even with none configured, running pods may pin an earlier one.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch]
  {{- if .Values.migration.enabled }}
  # Migration.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # Some clusters, such as OpenShift, ask for `delete` to change an owner. An admission policy refuses real deletions.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [delete]
  - apiGroups: [skyhook.nvidia.com]
    resources: [skyhooks]
    verbs: [get, list, watch, patch]
  - apiGroups: [skyhook.nvidia.com]
    resources: [deploymentpolicies]
    verbs: [get, list, watch]
  - apiGroups: [nodewright.nvidia.com]
    resources: [nodewrights, deploymentpolicies]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [nodewright.nvidia.com]
    resources: [nodewrights/status]
    verbs: [patch]
  - apiGroups: [nodewright.nvidia.com]
    resources: [nodewrights/finalizers]
    verbs: [update]
  {{- end }}
  {{- if .Values.inventory.enabled }}
  # GPU inventory.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  - apiGroups: [gpu.gatewright.dev]
    resources: [gpudevices, gpunodestates]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [gpu.gatewright.dev]
    resources: [gpudevices/status, gpunodestates/status]
    verbs: [patch]
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeatures]
    verbs: [list, watch]
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeaturerules]
    verbs: [create]
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeaturerules]
    resourceNames: [gatewright-gpu]
    verbs: [list, watch, patch]
  {{- end }}
---
{{ include "gatewright.binding" (append $this "ClusterRole") }}
{{- end }}
