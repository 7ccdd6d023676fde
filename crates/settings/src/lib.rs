//! The settings file that both programs read.
//!
//! A feature's section is declared beside the feature; the server's are in [`webhook`].

mod file;
pub mod webhook;

use std::path::{Path, PathBuf};

use gatewright_api::setting::InvalidSetting;
use serde::Deserialize;

pub use self::file::Fault;
use self::webhook::{AdmissionSettings, CertificateSettings, ServerSettings, TracingSettings};

/// Every section is optional. `docs/settings.md` is the reference for users.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The webhook's addresses, limits and timeouts.
    pub server: ServerSettings,
    /// Where the webhook's serving certificate comes from.
    pub certificates: CertificateSettings,
    /// Whether rules deny or warn.
    pub admission: AdmissionSettings,
    /// OTLP traces of reviews.
    pub tracing: TracingSettings,
    /// Trust injection, for both programs.
    pub trust: gatewright_trust::TrustSettings,
    /// How both programs recognise NVIDIA's operator.
    pub operator: gatewright_api::OperatorSettings,
    /// The reconciler's migration of Skyhooks.
    pub migration: gatewright_migration::MigrationSettings,
    /// The reconciler's GPU inventory.
    pub inventory: gatewright_gpu::InventorySettings,
    /// The webhook's placement hints for GPU pods.
    pub placement: gatewright_gpu::PlacementSettings,
}

/// A [`Fault`], with the file that was given.
#[derive(Debug, thiserror::Error)]
#[error("{}{fault}", file.as_ref().map(|file| format!("{}: ", file.display())).unwrap_or_default())]
pub struct Error {
    file: Option<PathBuf>,
    fault: Fault,
}

impl Settings {
    /// The defaults, then whatever `file` sets, then what `apply_flags` changes, all checked.
    pub fn load(file: Option<&Path>, apply_flags: impl FnOnce(&mut Self)) -> Result<Self, Error> {
        let yaml = file.map_or(Ok(Vec::new()), file::read);
        let settings = yaml.and_then(|yaml| Self::parse(&yaml, apply_flags));
        settings.map_err(|fault| Error { file: file.map(Path::to_owned), fault })
    }

    /// Like [`Settings::load`], from the file's content.
    pub fn parse(yaml: &[u8], apply_flags: impl FnOnce(&mut Self)) -> Result<Self, Fault> {
        let mut settings: Self = file::decode(yaml)?;
        apply_flags(&mut settings);
        settings.check()?;
        Ok(settings)
    }

    /// Destructures, so that a new section cannot go unchecked. Two need no check beyond their types.
    fn check(&self) -> Result<(), InvalidSetting> {
        let Self {
            server,
            certificates,
            admission: _,
            tracing,
            trust,
            operator,
            migration: _,
            inventory,
            placement,
        } = self;
        server.check()?;
        certificates.check()?;
        tracing.check()?;
        trust.check()?;
        operator.check()?;
        inventory.check()?;
        placement.check()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn fault(yaml: &str) -> String {
        Settings::parse(yaml.as_bytes(), |_| ()).unwrap_err().to_string()
    }

    #[test]
    fn empty_files_and_sections_mean_the_defaults() {
        for yaml in [
            "",
            "# nothing\n",
            "---\n",
            "{}",
            "server:\ncertificates:\n  secret:\n",
            "server:\n  idleTimeout:\n",
        ] {
            let server = Settings::parse(yaml.as_bytes(), |_| ()).unwrap().server;
            assert!(server.listen.ip().is_loopback() && server.admin_listen.ip().is_loopback());
            assert_eq!((*server.idle_timeout, server.max_body_bytes), (Duration::from_mins(2), 32 << 20));
        }
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let yaml = "\u{feff}server:\r\n  bodyTimeout: 1m30s\r\n";
        let utf16: Vec<u8> = yaml.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [yaml.as_bytes(), &utf16] {
            assert_eq!(*Settings::parse(bytes, |_| ()).unwrap().server.body_timeout, Duration::from_secs(90));
        }
    }

    #[test]
    fn an_unknown_setting_is_named_with_its_near_miss() {
        assert_eq!(
            fault("server: {idleTimout: 3m}"),
            r#"server.idleTimout: no such setting. Did you mean "idleTimeout"?"#
        );
        assert_eq!(fault("servr:"), r#"servr: no such setting. Did you mean "server"?"#);
        assert_eq!(fault("admission: {colour: red}"), "admission.colour: no such setting. Known here: mode");
    }

    #[test]
    fn a_bad_value_is_named() {
        for (yaml, expected) in [
            ("admission: {mode: audit}", "admission.mode: unknown variant `audit`"),
            ("server: {listen: nowhere}", "server.listen: invalid socket address"),
            ("server: {bodyTimeout: soon}", "server.bodyTimeout: "),
            ("server: {bodyTimeout: -1s}", "server.bodyTimeout: "),
            ("server: {bodyTimeout: 0s}", "server.bodyTimeout: must be above zero"),
            ("server: {idleTimeout: 60s}", "server.idleTimeout: must be at least 120s"),
            ("server: {maxConnections: 0}", "server.maxConnections: must be"),
            ("server: {maxBufferedBytes: 1024}", "server.maxBufferedBytes: must be at least"),
            ("server: {bodyTimeout: 10}", "server.bodyTimeout: a duration is"),
            (
                "server: {maxBodyBytes: 32Mi}",
                r#"server.maxBodyBytes: invalid type: string "32Mi", expected a whole"#,
            ),
            ("server: 3", "server: invalid type: integer `3`, expected `name: value` lines"),
            ("server: [1]", "server: "),
            ("certificates: {certFile: a}", "certificates.keyFile: "),
            ("certificates: {caFile: a}", "certificates.caFile: "),
            ("certificates: {secret: a}", "certificates.service: "),
            ("certificates: {secret: A_, service: a, namespace: a}", "certificates.secret: "),
            ("certificates: {clientNames: [a]}", "certificates.clientCaFile: "),
            ("certificates: {leafLifetime: 1m}", "certificates.leafLifetime: "),
            ("certificates: {caLifetime: 1h}", "certificates.caLifetime: "),
            ("tracing: {endpoint: 'collector:4317'}", "tracing.endpoint: "),
            ("tracing: {sampleRatio: 2}", "tracing.sampleRatio: "),
            (
                "migration: {legacyCleanupDelay: -1h}",
                "migration.legacyCleanupDelay: a duration cannot be negative",
            ),
            ("migration: {legacyCleanupDelay: 24}", "migration.legacyCleanupDelay: a duration is"),
            ("trust: {mountPath: etc}", r#"trust.mountPath: "etc" is not an absolute path"#),
            ("trust: {bundle: text}", "trust.bundle: line 1 is text outside a certificate"),
            ("trust: {bundleFile: a, fingerprint: b}", r#"trust.fingerprint: "b" is not"#),
            ("operator: {namespaces: [Skyhook]}", r#"operator.namespaces: "Skyhook" is not"#),
            ("operator: {ignoredNamespaces: ['team-*']}", r#"operator.ignoredNamespaces: "team-*" is not"#),
            ("operator: {versions: {latest: '0.17'}}", r#"operator.versions: "0.17" is not a version"#),
            ("inventory: {resyncPeriod: 5ms}", "inventory.resyncPeriod: use at least 1s"),
            (
                "inventory: {deviceApproval: {mode: Selector}}",
                "inventory.deviceApproval: the mode Selector needs",
            ),
            ("placement: {topologyKey: a b}", r#"placement.topologyKey: "a b" is not a label key"#),
        ] {
            assert!(fault(yaml).starts_with(expected), "{yaml}: {}", fault(yaml));
        }
    }

    #[test]
    fn text_that_would_silently_lose_a_setting_is_refused() {
        for yaml in
            ["admission: {mode: warn}\nadmission: {}", "server: {}\n---\nadmission: {mode: warn}", "a: ["]
        {
            assert!(fault(yaml).starts_with("not valid YAML"), "{yaml}: {}", fault(yaml));
        }
    }
}
