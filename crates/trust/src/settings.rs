//! The `trust` section of the settings file.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use gatewright_api::setting::{InvalidSetting, require};
use gatewright_k8s::names::is_dns_subdomain;
use gatewright_k8s::quoted;
use serde::Deserialize;
use strum::IntoStaticStr;

use crate::names::{BUNDLE_DIR, BUNDLE_VOLUME, MERGED_DIR};
use crate::{Bundle, Fingerprint, Injector};

/// During a rotation two bundles share one ConfigMap of 1 MiB.
const MAX_BUNDLE_KIB: usize = 500;
/// The customary unprivileged user of images without a shell.
const NON_ROOT_USER: NonZeroU32 = NonZeroU32::new(65532).unwrap();

/// Both programs must be given the same values. A blank `bundle`, `bundleFile` or `fingerprint` is unset.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct TrustSettings {
    /// The root certificates, as PEM text.
    pub bundle: Option<String>,
    bundle_file: Option<String>,
    /// The file given to `--trust-bundle`, which overrides `bundle` and `bundleFile`.
    #[serde(skip)]
    pub bundle_flag: Option<PathBuf>,
    fingerprint: Option<String>,
    pub(crate) mount_path: String,
    /// The ConfigMap that holds the bundles in each namespace with an injected pod.
    pub config_map_name: String,
    /// Only the webhook uses these.
    pub installer: InstallerSettings,
}

/// The image and user of the injected init container.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct InstallerSettings {
    pub(crate) source: ImageSource,
    /// Its system roots become the worker's. Unset or blank, it is `localhost/gatewright:<version>`.
    pub image: Option<String>,
    pub(crate) image_pull_policy: PullPolicy,
    /// Used when the pod names no user other than root.
    pub run_as_user: NonZeroU32,
    /// OpenShift refuses a user outside the namespace's range, and assigns one if none is named.
    pub(crate) platform_assigns_user: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ImageSource {
    Gatewright,
    /// The image of the pod's init container named `init`, with NVCA's command.
    Init,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, IntoStaticStr)]
pub(crate) enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}

impl Default for TrustSettings {
    fn default() -> Self {
        Self {
            bundle: None,
            bundle_file: None,
            bundle_flag: None,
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

fn non_blank(text: Option<&String>) -> Option<&str> {
    text.map(String::as_str).filter(|text| !text.trim().is_empty())
}

impl TrustSettings {
    /// Refuses whatever would stop a program, as far as that shows without reading a file.
    pub fn check(&self) -> Result<(), InvalidSetting> {
        if let Some(problem) = mount_path_problem(&self.mount_path) {
            let problem = format!("{} {problem}", quoted(&self.mount_path));
            return Err(InvalidSetting::new("trust.mountPath", problem));
        }
        let problem = format!("{} is not a legal name for a ConfigMap", quoted(&self.config_map_name));
        require(is_dns_subdomain(&self.config_map_name), "trust.configMapName", problem)?;
        if let Some(image) = non_blank(self.installer.image.as_ref()) {
            let problem = "it has no effect while trust.installer.source is init; remove one";
            require(self.installer.source != ImageSource::Init, "trust.installer.image", problem)?;
            let problem = format!("{} contains white space", quoted(image));
            require(!image.contains(char::is_whitespace), "trust.installer.image", problem)?;
        }
        let has_both = non_blank(self.bundle.as_ref()).and(non_blank(self.bundle_file.as_ref())).is_some();
        require(!has_both, "trust.bundleFile", "set either this or trust.bundle")?;
        if self.file().is_some() { self.check_fingerprint(None) } else { self.load_bundle().map(drop) }
    }

    /// Whether a bundle is configured.
    pub fn is_on(&self) -> bool {
        self.file().is_some() || non_blank(self.bundle.as_ref()).is_some()
    }

    /// What injects the configured bundle. `None` means that trust is off.
    pub fn injector(&self) -> Result<Option<Injector>, InvalidSetting> {
        Ok(self.load_bundle()?.map(|bundle| Injector::new(self, bundle.fingerprint())))
    }

    /// The configured bundle, read from its file if it has one.
    pub fn load_bundle(&self) -> Result<Option<Bundle>, InvalidSetting> {
        let (setting, bundle) = match (self.file(), non_blank(self.bundle.as_ref())) {
            (Some((setting, path)), _) => (setting, Bundle::read(path).map_err(|error| error.to_string())),
            (_, Some(pem)) => {
                ("trust.bundle", Bundle::parse(pem.as_bytes()).map_err(|error| error.to_string()))
            }
            (None, None) => return self.check_fingerprint(None).map(|()| None),
        };
        let bundle = bundle.map_err(|problem| InvalidSetting::new(setting, problem))?;
        let problem =
            format!("it is larger than {MAX_BUNDLE_KIB} KiB, so a rotation would overfill the ConfigMap");
        require(bundle.pem().len() <= MAX_BUNDLE_KIB * 1024, setting, problem)?;
        self.check_fingerprint(Some(bundle.fingerprint()))?;
        Ok(Some(bundle))
    }

    /// The bundle's file, with the flag or setting that names it.
    fn file(&self) -> Option<(&'static str, &Path)> {
        let setting = non_blank(self.bundle_file.as_ref()).map(|path| ("trust.bundleFile", Path::new(path)));
        self.bundle_flag.as_deref().map(|path| ("--trust-bundle", path)).or(setting)
    }

    /// `found` is the bundle's, once that has been read.
    fn check_fingerprint(&self, found: Option<&Fingerprint>) -> Result<(), InvalidSetting> {
        let Some(text) = non_blank(self.fingerprint.as_ref()) else { return Ok(()) };
        let problem = match (Fingerprint::parse(text), found) {
            (Some(expected), Some(found)) if expected == *found => return Ok(()),
            (Some(expected), Some(found)) => {
                format!("it is {expected}, but the bundle's fingerprint is {found}")
            }
            (Some(_), None) if self.is_on() => return Ok(()),
            (Some(_), None) => "it is set, but there is no bundle; set trust.bundle too".to_owned(),
            (None, _) => format!("{} is not `sha256:` followed by 64 hex digits", quoted(text)),
        };
        Err(InvalidSetting::new("trust.fingerprint", problem))
    }
}

impl InstallerSettings {
    /// The default is under `localhost/`, so that it never resolves to someone else's image in a registry.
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
