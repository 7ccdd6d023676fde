//! The CA and certificate that a standalone server makes for itself, in a folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use gatewright_settings::webhook::CertificateSettings;
use jiff::Timestamp;

use super::issue::is_ours;
use super::metrics::Failures;
use super::rotation::{Rotation, Situation, Stored};
use super::{Error, Metrics};

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

pub struct Folder {
    path: PathBuf,
    rotation: Rotation,
    check_every: std::time::Duration,
}

impl Folder {
    /// Fills the folder if need be, and points `settings` at its files.
    pub fn open(path: &Path, settings: &mut CertificateSettings) -> Result<Self, Error> {
        let hosts = LOOPBACK.into_iter().map(str::to_owned).chain(settings.service_host()).collect();
        let folder = Self {
            path: path.to_owned(),
            rotation: Rotation::new(hosts, settings),
            check_every: *settings.propagation_delay,
        };
        folder.refresh()?;
        settings.cert_file = Some(path.join("tls.crt"));
        settings.key_file = Some(path.join("tls.key"));
        Ok(folder)
    }

    pub async fn keep_fresh(self, metrics: Metrics) {
        let mut failures = Failures::new(&metrics);
        loop {
            tokio::time::sleep(self.check_every).await;
            failures.note(self.refresh());
        }
    }

    fn refresh(&self) -> Result<(), Error> {
        self.try_refresh().map_err(|error| error.in_file(&self.path))
    }

    fn try_refresh(&self) -> Result<(), Error> {
        fs::create_dir_all(&self.path).map_err(Error::Io)?;
        // Servers that start together must end with one CA.
        let lock = File::open(&self.path).map_err(Error::Io)?;
        lock.lock().map_err(Error::Io)?;

        let mut unreadable = None;
        let found = Stored::read(|name| {
            fs::read(self.path.join(name)).unwrap_or_else(|error| {
                if error.kind() != io::ErrorKind::NotFound {
                    unreadable = Some(Error::Io(error).in_file(name));
                }
                Vec::new()
            })
        });
        unreadable.map_or(Ok(()), Err)?;
        let certificates = [&found.bundle, &found.leaf.chain];
        let may_write = found == Stored::default()
            || certificates.iter().any(|pem| is_ours(pem))
                && certificates.iter().all(|pem| pem.is_empty() || is_ours(pem));

        let situation = Situation { now: Timestamp::now(), settled: true, published: &[] };
        let mut next = found.clone();
        while let Some((_, stored)) = self.rotation.next_stage(&next, &situation)? {
            next = stored;
        }
        if next != found && !may_write {
            return Err(Error::Foreign);
        }
        for ((name, content), (_, before)) in next.entries().into_iter().zip(found.entries()) {
            if content != before {
                let path = self.path.join(name);
                let mode =
                    if path.extension().is_some_and(|extension| extension == "crt") { 0o644 } else { 0o600 };
                gatewright_files::write_atomically(&path, content, mode).map_err(Error::Io)?;
            }
        }
        Ok(())
    }
}
