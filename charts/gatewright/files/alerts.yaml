# Prometheus rules. The chart puts the release's namespace in place of the default one.
# docs/runbook.md has a section for each alert.
groups:
  # These use the API server's metrics, which include calls that never reach a replica.
  - name: gatewright-api-server
    rules:
      - alert: GatewrightCallsFailing
        expr: >-
          sum by (name) (rate(apiserver_admission_webhook_rejection_count{name=~".+[.]gatewright[.]dev",
          error_type="calling_webhook_error"}[5m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The API server cannot call {{ $labels.name }}, and refuses the writes that it gates.
      - alert: GatewrightFailingOpen
        expr: >-
          sum by (name) (rate(apiserver_admission_webhook_fail_open_count{name=~".+[.]gatewright[.]dev"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The API server cannot call {{ $labels.name }}, and admits objects without it.

  - name: gatewright-webhook
    rules:
      - alert: GatewrightWebhookDown
        expr: absent(gatewright_connections{namespace="gatewright-system"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No webhook replica reports metrics.
      - alert: GatewrightCertificateExpiring
        expr: >-
          min(gatewright_certificate_expiry_timestamp_seconds{namespace="gatewright-system"} > 0) - time() < 7 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: A replica serves a certificate that expires in {{ $value | humanizeDuration }}.
      - alert: GatewrightCaBundleStale
        expr: min(gatewright_ca_bundle_current{namespace="gatewright-system"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A webhook configuration is missing, or its caBundle does not verify the certificate.
      - alert: GatewrightCacheDown
        expr: min by (pod, cache) (gatewright_cache_up{namespace="gatewright-system"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} cannot watch {{ $labels.cache }}."
      - alert: GatewrightShedding
        expr: sum(rate(gatewright_reviews_total{namespace="gatewright-system", outcome="retry"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The webhook tells callers to try again, for lack of room or of an answer from the API server.
      - alert: GatewrightSlow
        expr: >-
          histogram_quantile(0.99,
          sum by (le) (rate(gatewright_review_duration_seconds_bucket{namespace="gatewright-system"}[5m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One review in a hundred takes over {{ $value | humanizeDuration }}.

  - name: gatewright-reconciler
    rules:
      - alert: GatewrightNoLeader
        expr: absent(gatewright_leader{namespace="gatewright-system"} == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No reconciler holds the Lease, so nothing migrates and no trust ConfigMap is created.
      - alert: GatewrightWritesFailing
        expr: max by (controller) (gatewright_failing_steps{namespace="gatewright-system"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server keeps refusing writes of the {{ $labels.controller }} controller.
      - alert: GatewrightMigrationWaiting
        expr: max(gatewright_migration_needs_attention{namespace="gatewright-system"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The migration of {{ $value }} objects waits for a person.
      - alert: GatewrightTrustBundleLost
        # increase() would miss the first loss, which creates the series.
        expr: >-
          gatewright_decisions_total{namespace="gatewright-system", reason="TrustBundleLost"} unless
          gatewright_decisions_total{namespace="gatewright-system", reason="TrustBundleLost"}
          == gatewright_decisions_total{namespace="gatewright-system", reason="TrustBundleLost"} offset 1h
        labels: {severity: warning}
        annotations:
          summary: Pods pin a trust bundle that is stored nowhere, so their installer cannot run again.
      - alert: GatewrightInventoryWaiting
        expr: max by (reason) (gatewright_gpu_prerequisite_not_met{namespace="gatewright-system"}) == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "The GPU inventory cannot start: {{ $labels.reason }}."
