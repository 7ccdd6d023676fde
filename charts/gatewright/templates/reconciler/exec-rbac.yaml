{{- if and .Values.inventory.enabled (eq (.Values.inventory.cliqueSource | default "") "Exec") -}}
{{- $account := include "gatewright.reconcilerName" . -}}
{{- $role := printf "%s-exec" $account -}}
{{- $namespace := "gpu-operator" -}}
{{- range .Values.reconciler.extraArgs -}}
  {{- if regexMatch "^(--set=)?gpu-operator-namespace=" . -}}
    {{- $namespace = splitList "=" . | last -}}
  {{- end -}}
{{- end -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "gatewright.clusterMetadata" (list . "reconciler" $role) | nindent 2 }}
  namespace: {{ quote $namespace }}
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "gatewright.clusterMetadata" (list . "reconciler" $role) | nindent 2 }}
  namespace: {{ quote $namespace }}
{{ include "gatewright.grant" (list . $account $role "Role") }}
{{- end }}
