//! What the injected init container does.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use gatewright_k8s::quoted;

use crate::names::{BUNDLE_DIR, BUNDLE_FILE, MERGED_DIR, MERGED_FILE, SYSTEM_ROOTS};
use crate::{Bundle, Fingerprint, ReadError};

/// The installer's four flags. The defaults are the paths in an injected pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installation {
    /// The file of the image's own roots. There are none if this is blank or the file does not exist.
    pub system_bundle: String,
    /// The mounted file to check against the pin.
    pub trust_bundle: String,
    /// The file that the worker reads. Its folder is created if need be.
    pub output_bundle: String,
    /// The pin. Case and surrounding space are ignored.
    pub expected_fingerprint: String,
}

impl Default for Installation {
    fn default() -> Self {
        Self {
            system_bundle: SYSTEM_ROOTS.to_owned(),
            trust_bundle: format!("{BUNDLE_DIR}/{BUNDLE_FILE}"),
            output_bundle: format!("{MERGED_DIR}/{MERGED_FILE}"),
            expected_fingerprint: String::new(),
        }
    }
}

/// Why the installer fails, which keeps the worker from starting.
#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    /// Holds the name of the flag.
    #[error("{0} is blank")]
    Blank(&'static str),
    /// The mounted bundle is unreadable or invalid.
    #[error(transparent)]
    Bundle(#[from] ReadError),
    /// Holds the pin, then the mounted bundle's fingerprint.
    #[error("fingerprint mismatch: the pod pins {}, but the mounted bundle is {found}", quoted(.0), found = .1)]
    Mismatch(String, Fingerprint),
    /// Any failure other than a missing file.
    #[error("cannot read the system bundle {0}: {1}")]
    SystemBundle(PathBuf, io::Error),
    /// Earlier output is left as it was.
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
}

impl Installation {
    /// Checks the bundle against the pin, then writes the system roots and the bundle as one file.
    /// A failure leaves earlier output as it was.
    pub fn run(&self) -> Result<(), InstallError> {
        let source = non_blank(&self.trust_bundle).ok_or(InstallError::Blank("--trust-bundle"))?;
        let output = non_blank(&self.output_bundle).ok_or(InstallError::Blank("--output-bundle"))?;
        let bundle = Bundle::read(source)?;
        let expected = self.expected_fingerprint.trim().to_ascii_lowercase();
        if expected != bundle.fingerprint().to_string() {
            return Err(InstallError::Mismatch(expected, bundle.fingerprint().clone()));
        }
        let mut merged = Vec::new();
        if let Some(roots) = self.system_roots()? {
            append_lines(&mut merged, &roots);
            merged.push(b'\n');
        }
        append_lines(&mut merged, bundle.pem().as_bytes());
        // The worker may run as another user, so the file is world-readable.
        fs::create_dir_all(output.parent().unwrap_or(output))
            .and_then(|()| gatewright_files::write_atomically(output, &merged, 0o644))
            .map_err(|cause| InstallError::Write(output.to_owned(), cause))
    }

    fn system_roots(&self) -> Result<Option<Vec<u8>>, InstallError> {
        let Some(path) = non_blank(&self.system_bundle) else { return Ok(None) };
        match fs::read(path) {
            Ok(roots) => Ok(Some(roots)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(InstallError::SystemBundle(path.to_owned(), cause)),
        }
    }
}

fn non_blank(path: &str) -> Option<&Path> {
    (!path.trim().is_empty()).then(|| Path::new(path))
}

fn append_lines(merged: &mut Vec<u8>, text: &[u8]) {
    merged.extend_from_slice(text);
    if text.last().is_some_and(|last| *last != b'\n') {
        merged.push(b'\n');
    }
}
