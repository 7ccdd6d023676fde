{{- /* Refuses values that are each well-formed but would stop a program or do not work together. It renders nothing. */ -}}

{{- with .Values.fullnameOverride -}}
  {{- if not (kindIs "string" (printf "name: %s" . | fromYaml).name) -}}
    {{- fail (printf "fullnameOverride cannot be %q, which YAML does not read as text" .) -}}
  {{- end -}}
{{- end -}}

{{- with .Values.webhook -}}
  {{- if eq (int .port) (int .adminPort) -}}
    {{- fail "webhook.port and webhook.adminPort must differ" -}}
  {{- end -}}
  {{- /* Helm parses a duration only in date arithmetic. The fallbacks are the server's defaults. */ -}}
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

{{- if and .Values.reconciler.enabled (not .Values.reconciler.adminPort) -}}
  {{- fail "reconciler.enabled needs reconciler.adminPort" -}}
{{- end -}}

{{- /* Each duration in nanoseconds. The fallbacks are the programs' defaults. */ -}}
{{- $nanoseconds := dict -}}
{{- $second := 1000000000 -}}
{{- range $section, $fallbacks := dict
  "server" (dict "handshakeTimeout" "5s" "headerTimeout" "5s" "bodyTimeout" "10s" "idleTimeout" "2m" "maxConnectionAge" "5m" "drainDelay" "15s" "drainTimeout" "95s")
  "certificates" (dict "caLifetime" "87600h" "leafLifetime" "2160h" "propagationDelay" "1m")
  "migration" (dict "legacyCleanupDelay" "24h")
  "inventory" (dict "resyncPeriod" "5m") -}}
  {{- range $key, $fallback := $fallbacks -}}
    {{- $text := get (get $.Values $section | default dict) $key | default $fallback -}}
    {{- $_ := set $nanoseconds $key (include "gatewright.nanoseconds" (list (printf "%s.%s" $section $key) $text) | int64) -}}
  {{- end -}}
{{- end -}}

{{- range list "handshakeTimeout" "headerTimeout" "bodyTimeout" -}}
  {{- if not (get $nanoseconds .) -}}
    {{- fail (printf "server.%s must be above zero" .) -}}
  {{- end -}}
{{- end -}}
{{- if lt $nanoseconds.idleTimeout (mul 120 $second) -}}
  {{- fail "server.idleTimeout must be at least 120s, so that the API server closes an idle connection first" -}}
{{- end -}}
{{- $body := .Values.server.maxBodyBytes | default 33554432 | int64 -}}
{{- $buffered := .Values.server.maxBufferedBytes | default 67108864 | int64 -}}
{{- if lt $buffered (add $body 1048576) -}}
  {{- fail (printf "server.maxBufferedBytes (%d) must be at least 1 MiB above server.maxBodyBytes (%d)" $buffered $body) -}}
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
  {{- if and .clientCa.configMap (has (.clientCa.key | default ".") (list "." "..")) -}}
    {{- fail "certificates.clientCa.key must be a key of the ConfigMap, such as ca.crt" -}}
  {{- end -}}
  {{- if lt $nanoseconds.propagationDelay $second -}}
    {{- fail "certificates.propagationDelay must be at least 1s" -}}
  {{- end -}}
  {{- if lt (div $nanoseconds.leafLifetime 9) $nanoseconds.propagationDelay -}}
    {{- fail "certificates.leafLifetime (by default 2160h) must be at least 9 times certificates.propagationDelay (1m)" -}}
  {{- end -}}
  {{- if lt $nanoseconds.caLifetime $nanoseconds.leafLifetime -}}
    {{- fail "certificates.caLifetime (by default 87600h) must be at least certificates.leafLifetime (2160h)" -}}
  {{- end -}}
{{- end -}}

{{- with .Values.trust -}}
  {{- /* An empty string, as from an empty file, is an error and does not turn injection off. */ -}}
  {{- if kindIs "string" .bundle -}}
    {{- if contains "PRIVATE KEY" .bundle -}}
      {{- fail "trust.bundle holds a private key, and would be stored in ConfigMaps: give it only certificates" -}}
    {{- end -}}
    {{- if not (contains "-----BEGIN CERTIFICATE-----" .bundle) -}}
      {{- fail "trust.bundle holds no PEM certificate: pass the file's content, as in --set-file trust.bundle=roots.pem, or null to turn injection off" -}}
    {{- end -}}
    {{- $found := include "gatewright.fingerprint" (trimPrefix "\ufeff" .bundle) -}}
    {{- if not (has (.fingerprint | default "" | trim | lower) (list "" $found)) -}}
      {{- fail (printf "trust.fingerprint is %q, but the fingerprint of trust.bundle is %s" .fingerprint $found) -}}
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
  {{- $image := dig "installer" "image" "" . -}}
  {{- if and (trim $image) (regexMatch `[\s\pZ]` $image) -}}
    {{- fail "trust.installer.image contains white space" -}}
  {{- end -}}
  {{- with .mountPath -}}
    {{- if or (eq . "/") (ne . (clean .)) -}}
      {{- fail "trust.mountPath must be a folder below /, written without `.`, `..`, `//` or a final `/`" -}}
    {{- end -}}
    {{- if regexMatch "^(/nvcf/trust|/merged-certs)(/|$)" . -}}
      {{- fail "trust.mountPath is at or below /nvcf/trust or /merged-certs, which the installer uses" -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- with .Values.inventory -}}
  {{- if and .enabled (not $.Values.reconciler.enabled) -}}
    {{- fail "inventory.enabled needs reconciler.enabled" -}}
  {{- end -}}
  {{- if ne (eq (dig "deviceApproval" "mode" "" .) "Selector") (hasKey (.deviceApproval | default dict) "selector") -}}
    {{- fail "inventory.deviceApproval.mode=Selector and inventory.deviceApproval.selector need each other" -}}
  {{- end -}}
  {{- if eq (dig "deviceApproval" "mode" "" .) "Selector" -}}
    {{- include "gatewright.checkDeviceSelector" .deviceApproval.selector -}}
  {{- end -}}
  {{- if and $nanoseconds.resyncPeriod (lt $nanoseconds.resyncPeriod $second) -}}
    {{- fail "inventory.resyncPeriod must be at least 1s, or 0s for never" -}}
  {{- end -}}
  {{- $key := dig "managedNodes" "labelKey" "" . -}}
  {{- include "gatewright.checkLabelKey" (list "inventory.managedNodes.labelKey" $key) -}}
  {{- if eq (trim $key) "gpu.gatewright.dev/approved" -}}
    {{- fail "inventory.managedNodes.labelKey is the label that the inventory writes itself: choose another" -}}
  {{- end -}}
{{- end -}}

{{- include "gatewright.checkLabelKey" (list "placement.topologyKey" (.Values.placement.topologyKey | default "")) -}}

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
