//! Certificates that someone else keeps in files.
//!
//! The files are compared by content on a timer. File events would miss the symlink swap by which
//! the kubelet updates a volume.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gatewright_settings::webhook::CertificateSettings;
use jiff::Timestamp;

use super::issue::Pair;
use super::metrics::Failures;
use super::registrations::Registrations;
use super::unchanged_for::UnchangedFor;
use super::x509::{Certificate, bundle_of, verify_at};
use super::{Error, Tls};

const POLL: Duration = Duration::from_millis(500);
const MAX_BYTES: usize = 1 << 20;
/// How long a new pair waits after its CA appears in `caBundle`, and how long it waits at most.
const TRUST_DELAY: Duration = Duration::from_secs(2);
const LONGEST_HOLD: Duration = Duration::from_secs(7);
/// How many propagation delays an old CA stays in `caBundle`: kubelets take minutes to update a volume.
const OLD_CA_KEPT_FOR: u32 = 10;

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let content =
        gatewright_files::read_file(path, MAX_BYTES).map_err(|error| Error::Io(error).in_file(path))?;
    Ok(content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&content).to_vec())
}

/// Loads the CAs that clients must hold a certificate from, and returns the task that reloads them.
pub fn follow_client_authorities(path: PathBuf, tls: Arc<Tls>) -> Result<impl Future<Output = ()>, Error> {
    let mut failures = Failures::new(&tls.metrics);
    let load = move || tls.require_clients_from(read(&path)?).map_err(|error| error.in_file(&path));
    load()?;
    Ok(async move {
        loop {
            tokio::time::sleep(POLL).await;
            failures.note(load());
        }
    })
}

pub struct Mounted {
    cert_file: PathBuf,
    key_file: PathBuf,
    ca_file: Option<PathBuf>,
    host: Option<String>,
    old_ca_kept_for: Duration,
    tls: Arc<Tls>,
    /// The last `ca_file` that went with a good pair.
    authorities: Vec<Certificate>,
    offered: UnchangedFor<Pair>,
    offered_and_trusted: UnchangedFor<Pair>,
    published: UnchangedFor<(BTreeSet<Vec<u8>>, Vec<Certificate>)>,
}

impl Mounted {
    /// Starts serving the files' pair. `None` if the settings name no files.
    pub fn load(settings: &CertificateSettings, tls: Arc<Tls>) -> Result<Option<Self>, Error> {
        let (Some(cert_file), Some(key_file)) = (settings.cert_file.clone(), settings.key_file.clone())
        else {
            return Ok(None);
        };
        let mut mounted = Self {
            cert_file,
            key_file,
            ca_file: settings.ca_file.clone(),
            host: settings.service_host(),
            old_ca_kept_for: *settings.propagation_delay * OLD_CA_KEPT_FOR,
            tls,
            authorities: Vec::new(),
            offered: UnchangedFor::new(),
            offered_and_trusted: UnchangedFor::new(),
            published: UnchangedFor::new(),
        };
        mounted.reload(None)?;
        Ok(Some(mounted))
    }

    /// Runs for as long as the process does. Files are reloaded while `registrations` is pending.
    pub async fn follow(mut self, registrations: impl Future<Output = Option<Registrations>>) {
        let (mut loads, mut writes) = (Failures::new(&self.tls.metrics), Failures::new(&self.tls.metrics));
        let mut arriving = std::pin::pin!(futures::FutureExt::fuse(registrations));
        let mut registrations = None;
        loop {
            tokio::select! {
                arrived = &mut arriving => registrations = arrived,
                () = tokio::time::sleep(POLL) => {}
            }
            loads.note(self.reload(registrations.as_ref()));
            if let Some(registrations) = &mut registrations {
                writes.note(self.publish(registrations).await);
                registrations.report(&self.tls);
            }
        }
    }

    fn reload(&mut self, registrations: Option<&Registrations>) -> Result<(), Error> {
        let pair = Pair { chain: read(&self.cert_file)?, key: read(&self.key_file)? };
        let serving = self.tls.pair();
        let is_new = serving.as_ref() != Some(&pair);
        if is_new {
            self.tls.check(&pair).map_err(|error| {
                let at_fault = if matches!(error, Error::NoKey | Error::KeyMismatch) {
                    &self.key_file
                } else {
                    &self.cert_file
                };
                error.in_file(at_fault)
            })?;
        }
        if let (Some(ca_file), Some(host)) = (&self.ca_file, &self.host) {
            let authorities = Certificate::all(&read(ca_file)?);
            verify_at(&pair.chain, &authorities, host, Timestamp::now())
                .map_err(|error| error.in_file(ca_file))?;
            self.authorities = authorities;
        }
        if !is_new {
            self.offered.observe(None);
            return Ok(());
        }
        if let (Some(registrations), Some(serving)) = (registrations, serving)
            && registrations.trust(&serving.chain)
        {
            let trusted_for =
                self.offered_and_trusted.observe(registrations.trust(&pair.chain).then(|| pair.clone()));
            if self.offered.observe(Some(pair.clone())) < LONGEST_HOLD && trusted_for < TRUST_DELAY {
                return Ok(());
            }
        }
        self.tls.serve(&pair)
    }

    /// Replicas see a new file at different times, so each only adds to what is published until
    /// nothing has changed for a long while.
    async fn publish(&mut self, registrations: &Registrations) -> Result<(), Error> {
        if self.authorities.is_empty() {
            return Ok(());
        }
        let now = Timestamp::now();
        let bundles = registrations.bundles();
        let holds_ours = |bundle: &Vec<u8>| {
            let held = Certificate::all(bundle);
            self.authorities.iter().all(|ca| ca.not_after < now || held.contains(ca))
        };
        let kept = if !bundles.iter().all(holds_ours) {
            registrations.authorities()
        } else if self.published.observe(Some((bundles, self.authorities.clone()))) >= self.old_ca_kept_for {
            Vec::new()
        } else {
            return Ok(());
        };
        registrations.publish(&bundle_of(kept.into_iter().chain(self.authorities.clone()), now)).await
    }
}
