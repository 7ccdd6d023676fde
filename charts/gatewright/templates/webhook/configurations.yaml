{{- $writes := "CREATE, UPDATE" -}}
{{- $writesAndDeletes := "CREATE, UPDATE, DELETE" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "gatewright.configurationMetadata" . | nindent 2 }}
webhooks:
  {{- include "gatewright.resourceHook" (list . "nodewright" "validate" "nodewright" "nodewright" "nodewrights" $writes) | nindent 2 }}
  {{- include "gatewright.resourceHook" (list . "policy" "validate" "nodewright" "deploymentpolicy" "deploymentpolicies" $writesAndDeletes) | nindent 2 }}
  {{- include "gatewright.resourceHook" (list . "skyhook" "validate" "skyhook" "skyhook" "skyhooks" $writes) | nindent 2 }}
  {{- include "gatewright.resourceHook" (list . "legacy-policy" "validate" "skyhook" "deploymentpolicy" "deploymentpolicies" $writesAndDeletes) | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "gatewright.configurationMetadata" . | nindent 2 }}
webhooks:
  {{- include "gatewright.resourceHook" (list . "policy-defaults" "mutate" "nodewright" "deploymentpolicy" "deploymentpolicies" $writes) | nindent 2 }}
  {{- include "gatewright.resourceHook" (list . "legacy-policy-defaults" "mutate" "skyhook" "deploymentpolicy" "deploymentpolicies" $writes) | nindent 2 }}
  {{- if .Values.trust.bundle }}
  {{- include "gatewright.podHook" (list . "trust" "/mutate--v1-pod" .Values.trust.namespaceSelector) | nindent 2 }}
    failurePolicy: Fail
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    reinvocationPolicy: IfNeeded
    matchConditions:
      - name: has-llm-worker
        expression: object.spec.containers != null && object.spec.containers.exists(c, c.name == 'llm-worker')
  {{- end }}
  {{- if .Values.placement.enabled }}
  {{- include "gatewright.podHook" (list . "placement" "/mutate--v1-pod-placement" .Values.placement.namespaceSelector) | nindent 2 }}
    # Placement is only a hint, so a failure must not refuse or delay a pod.
    failurePolicy: Ignore
    timeoutSeconds: {{ min 2 .Values.webhook.timeoutSeconds }}
    reinvocationPolicy: Never
    matchConditions:
      - name: requests-gpus
        expression: >-
          (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
            [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(amounts,
              amounts.exists(name, name.startsWith('nvidia.com/gpu') || name.startsWith('nvidia.com/mig-'))))
  {{- end }}
