//! The sections that only the webhook server acts on.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use gatewright_api::GoDuration;
use gatewright_api::setting::{InvalidSetting, require};
use gatewright_k8s::names;
use serde::Deserialize;

/// The API server closes an idle connection after 90 s. Closing first would race with its next call.
const MIN_IDLE_TIMEOUT: Duration = Duration::from_mins(2);
const MAX_BYTES: usize = 1 << 30;

/// The `server` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ServerSettings {
    /// For reviews, over HTTPS. Port 0 picks a free one.
    pub listen: SocketAddr,
    /// For probes and metrics, over plain HTTP.
    pub admin_listen: SocketAddr,
    /// Of one review, which holds both the old and the new object.
    pub max_body_bytes: usize,
    /// Shared by all bodies that are being read or reviewed.
    pub max_buffered_bytes: usize,
    /// Open at once on `listen`.
    pub max_connections: usize,
    /// For the TLS handshake.
    pub handshake_timeout: GoDuration,
    /// From a request's first byte to the end of its headers.
    pub header_timeout: GoDuration,
    /// The call's own deadline applies if it is sooner.
    pub body_timeout: GoDuration,
    /// Between two calls on a connection.
    pub idle_timeout: GoDuration,
    /// After this, a connection's next answer closes it.
    pub max_connection_age: GoDuration,
    /// How long connections are still accepted after SIGTERM. The default depends on `--standalone`.
    pub drain_delay: Option<GoDuration>,
    /// How long open connections are then waited for.
    pub drain_timeout: Option<GoDuration>,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8443).into(),
            admin_listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            max_body_bytes: 32 << 20,
            max_buffered_bytes: 64 << 20,
            max_connections: 1024,
            handshake_timeout: Duration::from_secs(5).into(),
            header_timeout: Duration::from_secs(5).into(),
            body_timeout: Duration::from_secs(10).into(),
            idle_timeout: MIN_IDLE_TIMEOUT.into(),
            max_connection_age: Duration::from_mins(5).into(),
            drain_delay: None,
            drain_timeout: None,
        }
    }
}

impl ServerSettings {
    pub(crate) fn check(&self) -> Result<(), InvalidSetting> {
        require(
            (1..=1 << 20).contains(&self.max_connections),
            "server.maxConnections",
            "must be from 1 to 1048576",
        )?;
        require(
            (1024..=MAX_BYTES).contains(&self.max_body_bytes),
            "server.maxBodyBytes",
            "must be from 1 KiB to 1 GiB, in bytes",
        )?;
        require(
            (self.max_body_bytes + (1 << 20)..=2 * MAX_BYTES).contains(&self.max_buffered_bytes),
            "server.maxBufferedBytes",
            "must be at least 1 MiB above server.maxBodyBytes, and at most 2 GiB",
        )?;
        for (setting, timeout) in [
            ("server.handshakeTimeout", self.handshake_timeout),
            ("server.headerTimeout", self.header_timeout),
            ("server.bodyTimeout", self.body_timeout),
        ] {
            require(!timeout.is_zero(), setting, "must be above zero")?;
        }
        require(
            *self.idle_timeout >= MIN_IDLE_TIMEOUT,
            "server.idleTimeout",
            "must be at least 120s, so that the API server closes an idle connection first",
        )
    }
}

/// The `certificates` section. Unless the webhook is standalone, it needs `secret` or `cert_file`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct CertificateSettings {
    /// The Secret in which the replicas share the certificates that they generate.
    pub secret: Option<String>,
    /// The Service that the API server calls.
    pub service: Option<String>,
    /// Of the Service and the Secret.
    pub namespace: Option<String>,
    /// A PEM chain to serve, instead of generating one.
    pub cert_file: Option<PathBuf>,
    /// The PEM key of `cert_file`.
    pub key_file: Option<PathBuf>,
    /// What to write into `caBundle` when the certificate comes from files.
    pub ca_file: Option<PathBuf>,
    /// The validating webhook configurations whose `caBundle` is kept current.
    pub validating_webhooks: Vec<String>,
    /// The same for mutating ones.
    pub mutating_webhooks: Vec<String>,
    /// If set, callers need a client certificate from one of these CAs.
    pub client_ca_file: Option<PathBuf>,
    /// The names that a client certificate may have. Empty allows any.
    pub client_names: Vec<String>,
    /// Of a generated CA.
    pub ca_lifetime: GoDuration,
    /// Of a generated serving certificate.
    pub leaf_lifetime: GoDuration,
    /// How long every API server and replica is given to see one step of a CA rotation.
    pub propagation_delay: GoDuration,
}

impl Default for CertificateSettings {
    fn default() -> Self {
        Self {
            secret: None,
            service: None,
            namespace: None,
            cert_file: None,
            key_file: None,
            ca_file: None,
            validating_webhooks: Vec::new(),
            mutating_webhooks: Vec::new(),
            client_ca_file: None,
            client_names: Vec::new(),
            ca_lifetime: Duration::from_hours(3650 * 24).into(),
            leaf_lifetime: Duration::from_hours(90 * 24).into(),
            propagation_delay: Duration::from_mins(1).into(),
        }
    }
}

impl CertificateSettings {
    /// The name by which the API server verifies a webhook behind a Service.
    pub fn service_host(&self) -> Option<String> {
        Some(format!("{}.{}.svc", self.service.as_ref()?, self.namespace.as_ref()?))
    }

    /// Whether any webhook configuration is listed.
    pub fn names_webhooks(&self) -> bool {
        !self.validating_webhooks.is_empty() || !self.mutating_webhooks.is_empty()
    }

    pub(crate) fn check(&self) -> Result<(), InvalidSetting> {
        let (has_cert, has_key) = (self.cert_file.is_some(), self.key_file.is_some());
        require(has_key || !has_cert, "certificates.keyFile", "is needed with certFile")?;
        require(has_cert || !has_key, "certificates.certFile", "is needed with keyFile")?;
        require(
            self.secret.is_none() || !has_cert && self.ca_file.is_none(),
            "certificates.secret",
            "cannot be combined with certFile, keyFile or caFile",
        )?;
        require(
            self.ca_file.is_none() || self.names_webhooks(),
            "certificates.caFile",
            "has no effect without validatingWebhooks or mutatingWebhooks",
        )?;
        for (setting, name) in
            [("certificates.service", &self.service), ("certificates.namespace", &self.namespace)]
        {
            let needed = self.secret.is_some() || self.names_webhooks();
            require(
                name.is_some() || !needed,
                setting,
                "is needed with secret, validatingWebhooks or mutatingWebhooks",
            )?;
            require(name.as_deref().is_none_or(names::is_dns_label), setting, "is not a legal name")?;
        }
        for (setting, objects) in [
            ("certificates.secret", self.secret.as_slice()),
            ("certificates.validatingWebhooks", &self.validating_webhooks),
            ("certificates.mutatingWebhooks", &self.mutating_webhooks),
        ] {
            require(
                objects.iter().all(|name| names::is_dns_subdomain(name)),
                setting,
                "is not a legal name",
            )?;
        }
        require(
            self.client_names.is_empty() || self.client_ca_file.is_some(),
            "certificates.clientCaFile",
            "is needed with clientNames",
        )?;
        require(
            *self.propagation_delay >= Duration::from_secs(1),
            "certificates.propagationDelay",
            "must be at least 1s",
        )?;
        // Renewal begins with a third of the lifetime left, and must end within it.
        require(
            *self.leaf_lifetime >= *self.propagation_delay * 9,
            "certificates.leafLifetime",
            "must be at least 9 times propagationDelay",
        )?;
        require(
            *self.ca_lifetime >= *self.leaf_lifetime,
            "certificates.caLifetime",
            "must be at least leafLifetime",
        )
    }
}

/// The `admission` section.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AdmissionSettings {
    /// Has no effect on guards, which always deny.
    pub mode: AdmissionMode,
}

/// What an error from a rule with the effect `deny` does to a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AdmissionMode {
    /// Denies it.
    #[default]
    Enforce,
    /// Admits it, with the error as a warning.
    Warn,
}

/// The `tracing` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct TracingSettings {
    /// The base URL of an OTLP/HTTP collector. Tracing is off without it.
    pub endpoint: Option<String>,
    /// The CAs that an `https` collector is verified against, instead of the system's.
    pub ca_file: Option<PathBuf>,
    /// The share of reviews traced, besides those that the API server has sampled.
    pub sample_ratio: f64,
}

impl Default for TracingSettings {
    fn default() -> Self {
        Self { endpoint: None, ca_file: None, sample_ratio: 0.01 }
    }
}

impl TracingSettings {
    pub(crate) fn check(&self) -> Result<(), InvalidSetting> {
        require(
            self.endpoint
                .as_ref()
                .is_none_or(|url| url.starts_with("http://") || url.starts_with("https://")),
            "tracing.endpoint",
            "must be an http:// or https:// URL, such as http://collector:4318",
        )?;
        require((0.0..=1.0).contains(&self.sample_ratio), "tracing.sampleRatio", "must be from 0 to 1")
    }
}
