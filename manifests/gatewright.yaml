# Written by scripts/generate from charts/gatewright with its default values.
apiVersion: v1
kind: Namespace
metadata:
  name: gatewright-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gatewright
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
  namespace: "gatewright-system"
spec:
  maxUnavailable: 1
  # A broken replica must not hold up the drain of its node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gatewright
      app.kubernetes.io/instance: "gatewright"
      app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gatewright-reconciler
  labels:
    app.kubernetes.io/component: reconciler
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
  namespace: "gatewright-system"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gatewright
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
  namespace: "gatewright-system"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gatewright-reconciler
  labels:
    app.kubernetes.io/component: reconciler
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
  namespace: "gatewright-system"
data:
  settings.yaml: |
    inventory: {}
    migration:
      enabled: true
    operator: {}
    trust: {}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gatewright
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
  namespace: "gatewright-system"
data:
  settings.yaml: |
    admission:
      mode: enforce
    certificates:
      mutatingWebhooks:
      - gatewright
      namespace: gatewright-system
      secret: gatewright-tls
      service: gatewright
      validatingWebhooks:
      - gatewright
    operator: {}
    placement:
      enabled: false
    server: {}
    tracing: {}
    trust: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gatewright-reconciler
  labels:
    app.kubernetes.io/component: reconciler
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gatewright
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
rules:
  # To keep caBundle current. Without `create`, no configuration can outlive the release.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [gatewright]
    verbs: [get, list, watch, patch]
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gatewright-reconciler
  labels:
    app.kubernetes.io/component: reconciler
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gatewright-reconciler
subjects:
  - kind: ServiceAccount
    name: gatewright-reconciler
    namespace: "gatewright-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gatewright
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gatewright
subjects:
  - kind: ServiceAccount
    name: gatewright
    namespace: "gatewright-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gatewright-reconciler
  labels:
    app.kubernetes.io/component: reconciler
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
  namespace: "gatewright-system"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [gatewright-reconciler]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gatewright
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
  namespace: "gatewright-system"
rules:
  # RBAC cannot narrow `create` to a name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [gatewright-tls]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gatewright-reconciler
  labels:
    app.kubernetes.io/component: reconciler
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
  namespace: "gatewright-system"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gatewright-reconciler
subjects:
  - kind: ServiceAccount
    name: gatewright-reconciler
    namespace: "gatewright-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gatewright
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
  namespace: "gatewright-system"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gatewright
subjects:
  - kind: ServiceAccount
    name: gatewright
    namespace: "gatewright-system"
---
apiVersion: v1
kind: Service
metadata:
  name: gatewright
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
  namespace: "gatewright-system"
spec:
  selector:
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/instance: "gatewright"
    app.kubernetes.io/component: webhook
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gatewright-reconciler
  labels:
    app.kubernetes.io/component: reconciler
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
  namespace: "gatewright-system"
spec:
  replicas: 1
  strategy:
    type: RollingUpdate
    # A pod is ready without the Lease, so the old leader can stay until its successor is up.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: gatewright
      app.kubernetes.io/instance: "gatewright"
      app.kubernetes.io/component: reconciler
  template:
    metadata:
      labels:
        app.kubernetes.io/component: reconciler
        app.kubernetes.io/instance: gatewright
        app.kubernetes.io/name: gatewright
        app.kubernetes.io/version: 0.1.0
      annotations:
        gatewright.dev/settings-checksum: b6468be1552de2fca5bf64b98c24c2ff9ecd4fa61805eb7ec066095e0363537f
    spec:
      serviceAccountName: gatewright-reconciler
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gatewright
              app.kubernetes.io/instance: "gatewright"
              app.kubernetes.io/component: reconciler
          matchLabelKeys: [pod-template-hash]
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gatewright
              app.kubernetes.io/instance: "gatewright"
              app.kubernetes.io/component: reconciler
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: reconciler
          image: "localhost/gatewright:0.1.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 20m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          command: [/usr/local/bin/gatewright-reconciler]
          args:
            - --config=/etc/gatewright/settings/settings.yaml
            - --admin-listen=[::]:8081
            - --log-level=info
          ports:
            - {name: admin, containerPort: 8081}
          volumeMounts:
            - {name: settings, mountPath: /etc/gatewright/settings, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: gatewright-reconciler}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gatewright
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
  namespace: "gatewright-system"
spec:
  replicas: 2
  # Lets every API server learn of a new pod before an old one goes.
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: gatewright
      app.kubernetes.io/instance: "gatewright"
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/instance: gatewright
        app.kubernetes.io/name: gatewright
        app.kubernetes.io/version: 0.1.0
      annotations:
        gatewright.dev/settings-checksum: 21f935ee9ba05818338d0899e721e78ba4d294eb84da41109eaa591647fa7edc
    spec:
      serviceAccountName: gatewright
      terminationGracePeriodSeconds: 120
      dnsPolicy: ClusterFirst
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gatewright
              app.kubernetes.io/instance: "gatewright"
              app.kubernetes.io/component: webhook
          matchLabelKeys: [pod-template-hash]
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gatewright
              app.kubernetes.io/instance: "gatewright"
              app.kubernetes.io/component: webhook
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: webhook
          image: "localhost/gatewright:0.1.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          command: [/usr/local/bin/gatewright]
          args:
            - serve
            - --config=/etc/gatewright/settings/settings.yaml
            - --listen=[::]:10250
            - --admin-listen=[::]:8080
            - --log-level=info
          ports:
            - {name: https, containerPort: 10250}
            - {name: admin, containerPort: 8080}
          volumeMounts:
            - {name: settings, mountPath: /etc/gatewright/settings, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: gatewright}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: gatewright
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
webhooks:
  - name: policy-defaults.gatewright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        name: gatewright
        namespace: "gatewright-system"
        port: 443
        path: /mutate-nodewright-nvidia-com-v1alpha1-deploymentpolicy
    failurePolicy: Fail
    timeoutSeconds: 5
    rules:
      - apiGroups: [nodewright.nvidia.com]
        apiVersions: [v1alpha1]
        resources: [deploymentpolicies]
        operations: [CREATE, UPDATE]
  - name: legacy-policy-defaults.gatewright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        name: gatewright
        namespace: "gatewright-system"
        port: 443
        path: /mutate-skyhook-nvidia-com-v1alpha1-deploymentpolicy
    failurePolicy: Fail
    timeoutSeconds: 5
    rules:
      - apiGroups: [skyhook.nvidia.com]
        apiVersions: [v1alpha1]
        resources: [deploymentpolicies]
        operations: [CREATE, UPDATE]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: gatewright
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
webhooks:
  - name: nodewright.gatewright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        name: gatewright
        namespace: "gatewright-system"
        port: 443
        path: /validate-nodewright-nvidia-com-v1alpha1-nodewright
    failurePolicy: Fail
    timeoutSeconds: 5
    rules:
      - apiGroups: [nodewright.nvidia.com]
        apiVersions: [v1alpha1]
        resources: [nodewrights]
        operations: [CREATE, UPDATE]
  - name: policy.gatewright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        name: gatewright
        namespace: "gatewright-system"
        port: 443
        path: /validate-nodewright-nvidia-com-v1alpha1-deploymentpolicy
    failurePolicy: Fail
    timeoutSeconds: 5
    rules:
      - apiGroups: [nodewright.nvidia.com]
        apiVersions: [v1alpha1]
        resources: [deploymentpolicies]
        operations: [CREATE, UPDATE, DELETE]
  - name: skyhook.gatewright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        name: gatewright
        namespace: "gatewright-system"
        port: 443
        path: /validate-skyhook-nvidia-com-v1alpha1-skyhook
    failurePolicy: Fail
    timeoutSeconds: 5
    rules:
      - apiGroups: [skyhook.nvidia.com]
        apiVersions: [v1alpha1]
        resources: [skyhooks]
        operations: [CREATE, UPDATE]
  - name: legacy-policy.gatewright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        name: gatewright
        namespace: "gatewright-system"
        port: 443
        path: /validate-skyhook-nvidia-com-v1alpha1-deploymentpolicy
    failurePolicy: Fail
    timeoutSeconds: 5
    rules:
      - apiGroups: [skyhook.nvidia.com]
        apiVersions: [v1alpha1]
        resources: [deploymentpolicies]
        operations: [CREATE, UPDATE, DELETE]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gatewright-reconciler-nodes
  labels:
    app.kubernetes.io/component: reconciler
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-reconciler
      expression: request.userInfo.username == 'system:serviceaccount:gatewright-system:gatewright-reconciler'
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes, nodes/status], operations: [UPDATE]}
  variables:
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: old_labels
      expression: oldObject.metadata.?labels.orValue({})
    - name: foreign_labels
      expression: >-
        variables.labels.filter(key, variables.old_labels[?key] != variables.labels[?key]
          && !key.matches('^(nodewright[.]nvidia[.]com/(status_.+|ignore))$'))
        + variables.old_labels.filter(key, !(key in variables.labels)
          && !key.matches('^(nodewright[.]nvidia[.]com/(status_.+|ignore)|skyhook[.]nvidia[.]com/status_.+)$'))
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: old_annotations
      expression: oldObject.metadata.?annotations.orValue({})
    - name: foreign_annotations
      expression: >-
        variables.annotations.filter(key, variables.old_annotations[?key] != variables.annotations[?key]
          && !key.matches('^(nodewright[.]nvidia[.]com/(nodeState|status|version|cordon|drainStart|autoTaint)_.+|gatewright[.]dev/adopted(_.+)?)$'))
        + variables.old_annotations.filter(key, !(key in variables.annotations)
          && !key.matches('^(nodewright[.]nvidia[.]com/(nodeState|status|version|cordon|drainStart|autoTaint)_.+|gatewright[.]dev/adopted(_.+)?|skyhook[.]nvidia[.]com/(nodeState|status|version|cordon|drainStart)_.+)$'))
    - name: conditions
      expression: object.status.?conditions.orValue([])
    - name: old_conditions
      expression: oldObject.status.?conditions.orValue([])
    - name: foreign_conditions
      expression: >-
        request.?subResource.orValue('') != 'status' ? [] :
        variables.conditions.filter(c, !c.type.matches('^(nodewright[.]nvidia[.]com/.+/(NotReady|Erroring))$')
          && !(c in variables.old_conditions)).map(c, c.type)
        + variables.old_conditions.filter(old, !old.type.matches('^(nodewright[.]nvidia[.]com/.+/(NotReady|Erroring)|skyhook[.]nvidia[.]com/.+/(NotReady|Erroring))$')
          && !variables.conditions.exists(c, c.type == old.type)).map(old, old.type)
  validations:
    - expression: size(variables.foreign_labels) == 0
      messageExpression: >-
        'the reconciler may not change these labels of a node: ' + variables.foreign_labels.join(', ')
      reason: Forbidden
    - expression: size(variables.foreign_annotations) == 0
      messageExpression: >-
        'the reconciler may not change these annotations of a node: ' + variables.foreign_annotations.join(', ')
      reason: Forbidden
    - expression: size(variables.foreign_conditions) == 0
      messageExpression: >-
        'the reconciler may not change these conditions of a node: ' + variables.foreign_conditions.join(', ')
      reason: Forbidden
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gatewright-reconciler-pods
  labels:
    app.kubernetes.io/component: reconciler
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-reconciler
      expression: request.userInfo.username == 'system:serviceaccount:gatewright-system:gatewright-reconciler'
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
  validations:
    - expression: "'skyhook.nvidia.com/name' in oldObject.metadata.?labels.orValue({})"
      message: the reconciler may delete no pods but those of a Skyhook's packages
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gatewright-reconciler-configmaps
  labels:
    app.kubernetes.io/component: reconciler
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-reconciler
      expression: request.userInfo.username == 'system:serviceaccount:gatewright-system:gatewright-reconciler'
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
          || key == 'fingerprint' && request.namespace == 'gatewright-system'
          || variables.before[?key] == variables.after[?key]))
        && object.?binaryData.orValue({}) == (oldObject == null ? {} : oldObject.?binaryData.orValue({}))
      message: the reconciler may write no data but trust bundles into a ConfigMap
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gatewright-reconciler-nodes
  labels:
    app.kubernetes.io/component: reconciler
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: gatewright-reconciler-nodes
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gatewright-reconciler-pods
  labels:
    app.kubernetes.io/component: reconciler
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: gatewright-reconciler-pods
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gatewright-reconciler-configmaps
  labels:
    app.kubernetes.io/component: reconciler
    app.kubernetes.io/instance: gatewright
    app.kubernetes.io/name: gatewright
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: gatewright-reconciler-configmaps
  validationActions: [Deny]
