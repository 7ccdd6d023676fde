{{- /* Refuses values that are each well-formed but do not work together. It renders nothing. */ -}}

{{- with .Values.webhook -}}
  {{- if eq (int .port) (int .adminPort) -}}
    {{- fail "webhook.port and webhook.adminPort must differ" -}}
  {{- end -}}
  {{- /* Only date arithmetic parses a duration here. The fallbacks are the server's defaults. */ -}}
  {{- $start := toDate "2006" "2000" -}}
  {{- $end := $start | dateModify ($.Values.server.drainDelay | default "15s") | dateModify ($.Values.server.drainTimeout | default "95s") -}}
  {{- $drain := sub (unixEpoch $end) (unixEpoch $start) -}}
  {{- if le (int64 .terminationGracePeriodSeconds) $drain -}}
    {{- fail (printf "webhook.terminationGracePeriodSeconds must be above the %d s of server.drainDelay and server.drainTimeout, or the kubelet cuts calls off" $drain) -}}
  {{- end -}}
  {{- if .hostNetwork -}}
    {{- if has 10250 (list (int .port) (int .adminPort)) -}}
      {{- fail "with webhook.hostNetwork, port 10250 is the kubelet's: set webhook.port and webhook.adminPort to ports that are free on the nodes" -}}
    {{- end -}}
    {{- if lt (int .replicas) 2 -}}
      {{- fail "webhook.hostNetwork stops a pod before it starts the next: set webhook.replicas to 2 or more" -}}
    {{- end -}}
    {{- if $.Values.networkPolicy.enabled -}}
      {{- fail "a NetworkPolicy does not apply to pods on the host's network: turn off networkPolicy.enabled or webhook.hostNetwork" -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- with .Values.certificates -}}
  {{- if and .certManager.enabled .existingSecret -}}
    {{- fail "certificates.certManager.enabled and certificates.existingSecret each supply the certificate: keep one" -}}
  {{- end -}}
  {{- if and .certManager.issuerRef (not .certManager.enabled) -}}
    {{- fail "certificates.certManager.issuerRef needs certificates.certManager.enabled" -}}
  {{- end -}}
  {{- if and (pick . "caLifetime" "leafLifetime" "propagationDelay") (or .certManager.enabled .existingSecret) -}}
    {{- fail "certificates.caLifetime, leafLifetime and propagationDelay apply only to certificates that the webhook makes itself" -}}
  {{- end -}}
  {{- if and .clientCa.names (not .clientCa.configMap) -}}
    {{- fail "certificates.clientCa.names needs certificates.clientCa.configMap" -}}
  {{- end -}}
{{- end -}}

{{- with .Values.trust -}}
  {{- /* An empty file must not pass for "off". */ -}}
  {{- if kindIs "string" .bundle -}}
    {{- if contains "PRIVATE KEY" .bundle -}}
      {{- fail "trust.bundle holds a private key, and would be stored in ConfigMaps: give it only certificates" -}}
    {{- end -}}
    {{- if not (contains "-----BEGIN CERTIFICATE-----" .bundle) -}}
      {{- fail "trust.bundle holds no PEM certificate: pass the file's content, as in --set-file trust.bundle=roots.pem, or null to turn injection off" -}}
    {{- end -}}
    {{- if not (include "gatewright.isReconciling" $) -}}
      {{- fail "trust.bundle needs reconciler.enabled, with a replica and without reconciler.dryRun: injected pods wait for the ConfigMap that the reconciler creates" -}}
    {{- end -}}
  {{- else if or .fingerprint .namespaceSelector -}}
    {{- fail "trust.fingerprint and trust.namespaceSelector need trust.bundle" -}}
  {{- end -}}
  {{- if and (eq (dig "installer" "source" "" .) "init") (dig "installer" "image" "" .) -}}
    {{- fail "trust.installer.source=init uses the image of the pod's own init container: leave out trust.installer.image" -}}
  {{- end -}}
{{- end -}}

{{- with .Values.inventory -}}
  {{- if and .enabled (not $.Values.reconciler.enabled) -}}
    {{- fail "inventory.enabled needs reconciler.enabled" -}}
  {{- end -}}
  {{- if ne (eq (dig "deviceApproval" "mode" "" .) "Selector") (hasKey (.deviceApproval | default dict) "selector") -}}
    {{- fail "inventory.deviceApproval.mode=Selector and inventory.deviceApproval.selector need each other" -}}
  {{- end -}}
{{- end -}}

{{- if and (hasKey .Values.inventory "cliqueSource") (not .Values.inventory.enabled) -}}
  {{- fail "inventory.cliqueSource needs inventory.enabled" -}}
{{- end -}}
{{- if and (has "--gpu-inventory" .Values.reconciler.extraArgs) (not .Values.inventory.enabled) -}}
  {{- fail "--gpu-inventory needs the rights and CRDs that inventory.enabled=true brings: set that instead" -}}
{{- end -}}

{{- if and .Values.tracing (not .Values.tracing.endpoint) -}}
  {{- fail "tracing needs tracing.endpoint" -}}
{{- end -}}

{{- with .Values.networkPolicy -}}
  {{- if and (or .apiServerCidrs .metricsFrom) (not .enabled) -}}
    {{- fail "networkPolicy.apiServerCidrs and networkPolicy.metricsFrom need networkPolicy.enabled" -}}
  {{- end -}}
{{- end -}}
