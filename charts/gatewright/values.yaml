# docs/install.md describes the chart's own values, and docs/settings.md those that become the programs' settings.
# values.schema.json refuses any other.

# The prefix of every object's name. By default it comes from the Helm release's name.
fullnameOverride: ""
commonLabels: {}

image:
  # No image is published: build one, push it, and name it here.
  repository: localhost/gatewright
  # By default the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

logLevel: info

# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

webhook:
  replicas: 2
  # Private GKE clusters let the control plane reach only ports 443 and 10250 of a pod.
  port: 10250
  adminPort: 8080
  servicePort: 443
  # For clusters whose control plane cannot reach pod addresses. It needs another port than 10250.
  hostNetwork: false
  dnsPolicy: ""
  timeoutSeconds: 5
  # Added to both webhook configurations.
  configurationAnnotations: {}
  # Longer than server.drainDelay and server.drainTimeout together.
  terminationGracePeriodSeconds: 120
  resources:
    requests: {cpu: 20m, memory: 32Mi}
    limits: {memory: 256Mi}
  extraArgs: []
  extraEnv: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # By default over nodes, and where possible over zones.
  topologySpreadConstraints: []
  priorityClassName: ""

reconciler:
  enabled: true
  # Further replicas wait for the Lease.
  replicas: 1
  adminPort: 8081
  # Logs each write instead of making it.
  dryRun: false
  # Installs ValidatingAdmissionPolicies that narrow the reconciler's rights further than RBAC can.
  fence: true
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}
  # KEY=VALUE becomes `--set KEY=VALUE`. An entry that starts with a dash is passed as it is.
  extraArgs: []
  extraEnv: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""

# By default the webhook makes and rotates its own certificates.
certificates:
  # A Secret with tls.crt, tls.key and ca.crt.
  existingSecret: ""
  certManager:
    enabled: false
    # By default the chart makes a CA issuer of its own.
    issuerRef: {}
  # Admit only callers with a client certificate from this CA.
  clientCa:
    configMap: ""
    key: ca.crt
    names: []

# The sections from here to `tracing` go into the programs' settings file: see docs/settings.md.
admission:
  # `warn` turns spec and read-only denials into warnings, for a first roll-out.
  mode: enforce

server: {}

operator: {}

migration:
  enabled: true

trust:
  # Injection is off until `bundle` holds PEM roots, as with `--set-file trust.bundle=roots.pem`.
  # This narrows the namespaces whose pods are injected.
  namespaceSelector: {}

inventory:
  enabled: false

placement:
  enabled: false
  namespaceSelector: {}

tracing: {}

networkPolicy:
  enabled: false
  # Who may call the webhook. By default anyone, since no selector can name a control plane.
  apiServerCidrs: []
  # Who may read the metrics. By default every pod.
  metricsFrom: []

monitoring:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# Lets `helm test` prove, by a server-side dry run, that the API server reaches the webhook.
helmTest:
  enabled: false
