{{/* (list $ RESOURCE): an admission policy that applies to the reconciler's requests alone, and its binding. */}}
{{- define "gatewright.admissionPolicy" -}}
{{- $root := index . 0 -}}
{{- $account := include "gatewright.reconcilerName" $root -}}
{{- $name := printf "%s-%s" $account (index . 1) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "gatewright.clusterMetadata" (list $root "reconciler" $name) | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-reconciler
      expression: request.userInfo.username == 'system:serviceaccount:{{ $root.Release.Namespace }}:{{ $account }}'
  {{- include (printf "gatewright.admissionPolicy.%s" (index . 1)) $root | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "gatewright.clusterMetadata" (list $root "reconciler" $name) | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end -}}

{{- define "gatewright.admissionPolicy.nodes" -}}
{{- /* Patterns of the keys that may be written, and of those that may only be removed. */ -}}
{{- $own := dict "labels" list "annotations" list "conditions" list -}}
{{- $legacy := deepCopy $own -}}
{{- if .Values.migration.enabled -}}
  {{- $state := "nodeState|status|version|cordon|drainStart" -}}
  {{- $_ := set $own "labels" (list "nodewright[.]nvidia[.]com/(status_.+|ignore)") -}}
  {{- $_ := set $own "annotations" (list (printf "nodewright[.]nvidia[.]com/(%s|autoTaint)_.+" $state) "gatewright[.]dev/adopted(_.+)?") -}}
  {{- $_ := set $own "conditions" (list "nodewright[.]nvidia[.]com/.+/(NotReady|Erroring)") -}}
  {{- $_ := set $legacy "labels" (list "skyhook[.]nvidia[.]com/status_.+") -}}
  {{- $_ := set $legacy "annotations" (list (printf "skyhook[.]nvidia[.]com/(%s)_.+" $state)) -}}
  {{- $_ := set $legacy "conditions" (list "skyhook[.]nvidia[.]com/.+/(NotReady|Erroring)") -}}
{{- end -}}
{{- if .Values.inventory.enabled -}}
  {{- $_ := set $own "labels" (append $own.labels "gpu[.]gatewright[.]dev/approved") -}}
  {{- $_ := set $own "annotations" (append $own.annotations "gpu[.]gatewright[.]dev/clique") -}}
{{- end -}}
matchConstraints:
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [nodes, nodes/status], operations: [UPDATE]}
variables:
  {{- range $field := list "labels" "annotations" }}
  - name: {{ $field }}
    expression: object.metadata.?{{ $field }}.orValue({})
  - name: old_{{ $field }}
    expression: oldObject.metadata.?{{ $field }}.orValue({})
  - name: foreign_{{ $field }}
    expression: >-
      variables.{{ $field }}.filter(key, variables.old_{{ $field }}[?key] != variables.{{ $field }}[?key]
        && !key.matches('^({{ get $own $field | join "|" }})$'))
      + variables.old_{{ $field }}.filter(key, !(key in variables.{{ $field }})
        && !key.matches('^({{ concat (get $own $field) (get $legacy $field) | join "|" }})$'))
  {{- end }}
  - name: conditions
    expression: object.status.?conditions.orValue([])
  - name: old_conditions
    expression: oldObject.status.?conditions.orValue([])
  - name: foreign_conditions
    expression: >-
      request.?subResource.orValue('') != 'status' ? [] :
      variables.conditions.filter(c, !c.type.matches('^({{ join "|" $own.conditions }})$')
        && !(c in variables.old_conditions)).map(c, c.type)
      + variables.old_conditions.filter(old, !old.type.matches('^({{ concat $own.conditions $legacy.conditions | join "|" }})$')
        && !variables.conditions.exists(c, c.type == old.type)).map(old, old.type)
validations:
  {{- range $field := list "labels" "annotations" "conditions" }}
  - expression: size(variables.foreign_{{ $field }}) == 0
    messageExpression: >-
      'the reconciler may not change these {{ $field }} of a node: ' + variables.foreign_{{ $field }}.join(', ')
    reason: Forbidden
  {{- end }}
  - expression: >-
      object.spec == oldObject.spec
      && object.metadata.?finalizers == oldObject.metadata.?finalizers
      && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
    message: the reconciler may not change the spec, finalizers or owners of a node
    reason: Forbidden
  - expression: >-
      [dyn(object.status), dyn(oldObject.status)].all(status, status.all(field,
        field == 'conditions' || dyn(object.status)[?field] == dyn(oldObject.status)[?field]))
    message: the reconciler may change nothing but conditions in the status of a node
    reason: Forbidden
{{- end -}}

{{- define "gatewright.admissionPolicy.pods" -}}
matchConstraints:
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
validations:
  - expression: "'skyhook.nvidia.com/name' in oldObject.metadata.?labels.orValue({})"
    message: the reconciler may delete no pods but those of a Skyhook's packages
    reason: Forbidden
{{- end -}}

{{/* Data is protected because a package's ConfigMap holds scripts that run as root, and others can grant cluster access. */}}
{{- define "gatewright.admissionPolicy.configmaps" -}}
matchConstraints:
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE, DELETE]}
variables:
  - name: before
    expression: "oldObject == null ? {} : oldObject.?data.orValue({})"
  - name: after
    expression: "object == null ? {} : object.?data.orValue({})"
validations:
  - expression: object != null
    message: the reconciler may not delete a ConfigMap
    reason: Forbidden
  - expression: >-
      object == null || [variables.before, variables.after].all(data, data.all(key,
        key.matches('^sha256-[0-9a-f]{64}[.]pem$')
        || key == 'fingerprint' && request.namespace == '{{ .Release.Namespace }}'
        || variables.before[?key] == variables.after[?key]))
      && object.?binaryData.orValue({}) == (oldObject == null ? {} : oldObject.?binaryData.orValue({}))
    message: the reconciler may write no data but trust bundles into a ConfigMap
    reason: Forbidden
{{- end -}}
