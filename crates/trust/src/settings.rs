//! The `trust` section of the settings file.

use std::num::NonZeroU32;
use std::path::Path;

use gatewright_k8s::names::is_dns_subdomain;
use gatewright_k8s::quoted;
use serde::Deserialize;

use crate::names::{BUNDLE_DIR, BUNDLE_VOLUME, MERGED_DIR};
use crate::{Bundle, Fingerprint, Injector};

/// During a rotation two bundles share one ConfigMap of 1 MiB.
const MAX_BUNDLE_KIB: usize = 500;
/// The customary unprivileged user of images without a shell.
const NON_ROOT_USER: NonZeroU32 = NonZeroU32::new(65532).unwrap();

/// A blank `bundle`, `bundle_file` or `fingerprint` is unset.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct TrustSettings {
    pub bundle: Option<String>,
    pub bundle_file: Option<String>,
    pub fingerprint: Option<String>,
    pub mount_path: String,
    pub config_map_name: String,
    pub installer: InstallerSettings,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct InstallerSettings {
    pub source: ImageSource,
    pub image: Option<String>,
    pub image_pull_policy: PullPolicy,
    /// Used when the pod names no user other than root.
    pub run_as_user: NonZeroU32,
    /// OpenShift refuses a user outside the namespace's range, and assigns one if none is named.
    pub platform_assigns_user: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ImageSource {
    Gatewright,
    /// The image of the pod's init container named `init`, with NVCA's command.
    Init,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}

impl PullPolicy {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Always => "Always",
            Self::IfNotPresent => "IfNotPresent",
            Self::Never => "Never",
        }
    }
}

impl Default for TrustSettings {
    fn default() -> Self {
        Self {
            bundle: None,
            bundle_file: None,
            fingerprint: None,
            mount_path: "/etc/ssl/certs".to_owned(),
            config_map_name: BUNDLE_VOLUME.to_owned(),
            installer: InstallerSettings::default(),
        }
    }
}

impl Default for InstallerSettings {
    fn default() -> Self {
        Self {
            source: ImageSource::Gatewright,
            image: None,
            image_pull_policy: PullPolicy::IfNotPresent,
            run_as_user: NON_ROOT_USER,
            platform_assigns_user: false,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{setting}: {problem}")]
pub struct SettingsError {
    pub setting: &'static str,
    problem: String,
}

fn bad(setting: &'static str, problem: impl std::fmt::Display) -> SettingsError {
    SettingsError { setting, problem: problem.to_string() }
}

fn non_blank(text: Option<&String>) -> Option<&str> {
    text.map(String::as_str).filter(|text| !text.trim().is_empty())
}

impl TrustSettings {
    /// `None` means that trust is off. `flag` is the path given to `--trust-bundle`.
    pub fn injector(&self, flag: Option<&Path>) -> Result<Option<Injector>, SettingsError> {
        Ok(self.load_bundle(flag)?.map(|bundle| Injector::new(self, bundle.fingerprint())))
    }

    /// Checks every setting, then reads the bundle: from `flag` if given, else as the settings say.
    pub fn load_bundle(&self, flag: Option<&Path>) -> Result<Option<Bundle>, SettingsError> {
        self.check()?;
        let (setting, bundle) =
            match (flag, non_blank(self.bundle.as_ref()), non_blank(self.bundle_file.as_ref())) {
                (_, Some(_), Some(_)) => {
                    return Err(bad("trust.bundleFile", "set either this or trust.bundle"));
                }
                (Some(path), ..) => ("--trust-bundle", Bundle::read(path).map_err(|error| error.to_string())),
                (_, Some(pem), _) => {
                    ("trust.bundle", Bundle::parse(pem.as_bytes()).map_err(|error| error.to_string()))
                }
                (.., Some(path)) => {
                    ("trust.bundleFile", Bundle::read(Path::new(path)).map_err(|error| error.to_string()))
                }
                (None, None, None) => return self.check_fingerprint(None).map(|()| None),
            };
        let bundle = bundle.map_err(|problem| bad(setting, problem))?;
        if bundle.pem().len() > MAX_BUNDLE_KIB * 1024 {
            let problem =
                format!("it is larger than {MAX_BUNDLE_KIB} KiB, so a rotation would overfill the ConfigMap");
            return Err(bad(setting, problem));
        }
        self.check_fingerprint(Some(bundle.fingerprint()))?;
        Ok(Some(bundle))
    }

    fn check_fingerprint(&self, found: Option<&Fingerprint>) -> Result<(), SettingsError> {
        let Some(text) = non_blank(self.fingerprint.as_ref()) else { return Ok(()) };
        let problem = match (Fingerprint::parse(text), found) {
            (Some(expected), Some(found)) if expected == *found => return Ok(()),
            (Some(expected), Some(found)) => {
                format!("it is {expected}, but the bundle's fingerprint is {found}")
            }
            (Some(_), None) => "it is set, but there is no bundle; set trust.bundle too".to_owned(),
            (None, _) => format!("{} is not `sha256:` followed by 64 hex digits", quoted(text)),
        };
        Err(bad("trust.fingerprint", problem))
    }

    fn check(&self) -> Result<(), SettingsError> {
        if let Some(problem) = mount_path_problem(&self.mount_path) {
            return Err(bad("trust.mountPath", format!("{} {problem}", quoted(&self.mount_path))));
        }
        if !is_dns_subdomain(&self.config_map_name) {
            let problem = format!("{} is not a legal name for a ConfigMap", quoted(&self.config_map_name));
            return Err(bad("trust.configMapName", problem));
        }
        match non_blank(self.installer.image.as_ref()) {
            Some(_) if self.installer.source == ImageSource::Init => Err(bad(
                "trust.installer.image",
                "it has no effect while trust.installer.source is init; remove one",
            )),
            Some(image) if image.contains(char::is_whitespace) => {
                Err(bad("trust.installer.image", format!("{} contains white space", quoted(image))))
            }
            _ => Ok(()),
        }
    }
}

impl InstallerSettings {
    /// The default is under `localhost/`, where no stranger can publish.
    pub(crate) fn own_image(&self) -> &str {
        non_blank(self.image.as_ref()).unwrap_or(concat!("localhost/gatewright:", env!("CARGO_PKG_VERSION")))
    }
}

fn mount_path_problem(path: &str) -> Option<&'static str> {
    let Some(relative) = path.strip_prefix('/') else { return Some("is not an absolute path") };
    if relative.is_empty() {
        Some("would hide the worker's whole file system")
    } else if relative.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
        Some("must be written without `.`, `..`, `//` or a final `/`")
    } else if [BUNDLE_DIR, MERGED_DIR].iter().any(|reserved| Path::new(path).starts_with(reserved)) {
        Some("is at or below a folder that the installer uses")
    } else {
        None
    }
}
