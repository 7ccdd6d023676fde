//! The init container that checks and merges the bundle.

use gatewright_api::Version;
use gatewright_k8s::{ImageRef, PatchText, Path};
use gatewright_policy::Finding;
use gatewright_policy::codes::trust as codes;
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::edits::{Serialized, append, serialize};
use crate::names::{
    BUNDLE_DIR, BUNDLE_VOLUME, IMAGE_SOURCE, INSTALLER, MERGED_DIR, MERGED_VOLUME, NVCA_COMMAND,
    NVCA_VARIABLE, OWN_COMMAND, PIN_FLAG,
};
use crate::pod::{Container, Resources, Spec, Text};
use crate::settings::{ImageSource, InstallerSettings};
use crate::{Fingerprint, Installation};

/// The parts of the installer that are the same in every pod.
#[derive(Clone, Debug)]
pub struct Template {
    settings: InstallerSettings,
    args: [String; 8],
    serialized_args: Serialized,
    command: Serialized,
    mounts: Serialized,
    /// The `securityContext`, without and with `runAsUser`.
    without_user: Serialized,
    with_user: Serialized,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Installer<'a> {
    name: &'a str,
    image: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    image_pull_policy: &'a str,
    command: &'a RawValue,
    args: &'a RawValue,
    /// An init container as large as the worker changes neither the pod's quality of service nor what a
    /// quota counts, and meets every limit range that the worker meets.
    resources: &'a Resources<'a>,
    security_context: &'a RawValue,
    volume_mounts: &'a RawValue,
}

impl Template {
    pub fn new(settings: &InstallerSettings, fingerprint: &Fingerprint) -> Self {
        let paths = Installation::default();
        let args = [
            "--system-bundle",
            &paths.system_bundle,
            "--trust-bundle",
            &paths.trust_bundle,
            "--output-bundle",
            &paths.output_bundle,
            PIN_FLAG,
            &fingerprint.to_string(),
        ]
        .map(str::to_owned);
        let mut security = json!({
            "runAsNonRoot": true,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        });
        let without_user = serialize(&security);
        security["runAsUser"] = json!(settings.run_as_user);
        Self {
            settings: settings.clone(),
            serialized_args: serialize(&json!(args)),
            args,
            command: serialize(&json!(command(settings.source))),
            mounts: serialize(&json!([
                {"name": BUNDLE_VOLUME, "mountPath": BUNDLE_DIR, "readOnly": true},
                {"name": MERGED_VOLUME, "mountPath": MERGED_DIR},
            ])),
            without_user,
            with_user: serialize(&security),
        }
    }

    /// Adds the installer, or brings the arguments of one that is there up to date. Its other fields
    /// stay, since later webhooks may have changed them, for example to use a registry mirror.
    ///
    /// `Ok` may carry a warning. `Err` says why the pod cannot have an installer.
    pub fn ensure(
        &self,
        spec: &Spec,
        worker: &Container,
        patch: &mut PatchText,
    ) -> Result<Option<Finding>, Finding> {
        if let Some((index, installer)) = spec.installer() {
            if !self.has_current_args(installer) {
                // The image is not replaced, so the command must be the one that it has.
                let is_nvca = installer.words().any(|word| word == NVCA_COMMAND);
                let source = if is_nvca { ImageSource::Init } else { ImageSource::Gatewright };
                patch.add(format_args!("/spec/initContainers/{index}/command"), command(source));
                patch.add(format_args!("/spec/initContainers/{index}/args"), &self.args);
            }
            return Ok(None);
        }
        let (image, image_pull_policy, warning) = match self.settings.source {
            ImageSource::Gatewright => {
                (self.settings.own_image(), self.settings.image_pull_policy.into(), None)
            }
            ImageSource::Init => {
                let source =
                    spec.init_container(IMAGE_SOURCE).filter(|(_, source)| !source.image.trim().is_empty());
                let (index, source) = source.ok_or_else(|| missing_image(worker))?;
                (&*source.image, &*source.image_pull_policy, old_image_warning(index, &source.image))
            }
        };
        let installer = Installer {
            name: INSTALLER,
            image,
            image_pull_policy,
            command: &self.command,
            args: &self.serialized_args,
            resources: &worker.resources,
            security_context: if self.needs_user(spec) { &self.with_user } else { &self.without_user },
            volume_mounts: &self.mounts,
        };
        append(patch, "/spec/initContainers", spec.init_containers.is_empty, &installer);
        Ok(warning)
    }

    fn has_current_args(&self, installer: &Container) -> bool {
        let is_ours = |window: &[Text]| window.iter().zip(&self.args).all(|(found, ours)| found == ours);
        installer.args.windows(self.args.len()).any(is_ours)
            && installer.pin() == self.args.last().map(String::as_str)
    }

    /// `runAsNonRoot` without a user stops an image whose own user is root.
    fn needs_user(&self, spec: &Spec) -> bool {
        match spec.run_as_user {
            Some(user) => user == 0,
            None => !self.settings.platform_assigns_user,
        }
    }
}

fn command(source: ImageSource) -> &'static [&'static str] {
    match source {
        ImageSource::Gatewright => &OWN_COMMAND,
        ImageSource::Init => &[NVCA_COMMAND],
    }
}

/// A worker made by NVCA must have an `init` container, so it is denied. Any other pod is only skipped.
fn missing_image(worker: &Container) -> Finding {
    let path = Path::of("spec.initContainers");
    if worker.variables(NVCA_VARIABLE).next().is_some() {
        codes::INSTALLER_IMAGE_MISSING
            .at(path, "there is no init container named init with an image to borrow")
    } else {
        codes::SKIPPED
            .at(path, "a pod without an init container named init gets no trust bundle")
            .remedy("Set trust.installer.source to gatewright, or mount the roots yourself.")
    }
}

fn old_image_warning(index: usize, image: &str) -> Option<Finding> {
    let ImageRef { repository, tag, .. } = ImageRef::split(image);
    let tag = tag.filter(|_| repository.ends_with("worker-init"))?;
    // A suffix such as `-amd64` is no pre-release.
    let version = tag.split('-').next()?;
    (Version::parse(version)? < Version::parse("1.2.0")?).then(|| {
        let path = Path::of("spec.initContainers").index(index).field("image");
        codes::INSTALLER_IMAGE_OLD.at(path, "worker-init has had the trust installer only since 1.2.0")
    })
}
