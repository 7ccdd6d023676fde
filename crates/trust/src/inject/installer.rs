//! The init container that checks and merges the bundle.

use gatewright_api::Version;
use gatewright_k8s::{ImageRef, PatchText, Path};
use gatewright_policy::Finding;
use gatewright_policy::codes::trust as codes;
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::edits::{Printed, append, print};
use crate::names::{
    BUNDLE_DIR, BUNDLE_VOLUME, IMAGE_SOURCE, INSTALLER, MERGED_DIR, MERGED_VOLUME, NVCA_COMMAND,
    NVCA_VARIABLE, OWN_COMMAND, PIN_FLAG,
};
use crate::pod::{Container, Resources, Spec, Text};
use crate::{Fingerprint, ImageSource, Installation, InstallerSettings};

#[derive(Clone, Debug)]
pub struct Template {
    settings: InstallerSettings,
    args: [String; 8],
    printed_args: Printed,
    command: Printed,
    mounts: Printed,
    as_pods_user: Printed,
    as_own_user: Printed,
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
        let as_pods_user = print(&security);
        security["runAsUser"] = json!(settings.run_as_user);
        Self {
            settings: settings.clone(),
            printed_args: print(&json!(args)),
            args,
            command: print(&json!(command(settings.source))),
            mounts: print(&json!([
                {"name": BUNDLE_VOLUME, "mountPath": BUNDLE_DIR, "readOnly": true},
                {"name": MERGED_VOLUME, "mountPath": MERGED_DIR},
            ])),
            as_pods_user,
            as_own_user: print(&security),
        }
    }

    /// Adds the installer, or brings the arguments of one that is there up to date. Its other fields
    /// may be the work of later webhooks, such as a registry mirror, and stay.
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
                // The image stays, so the program does too.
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
                let (index, source) = source.ok_or_else(|| no_image_to_borrow(worker))?;
                (&*source.image, &*source.image_pull_policy, too_old(index, &source.image))
            }
        };
        let installer = Installer {
            name: INSTALLER,
            image,
            image_pull_policy,
            command: &self.command,
            args: &self.printed_args,
            resources: &worker.resources,
            security_context: if self.needs_user(spec) { &self.as_own_user } else { &self.as_pods_user },
            volume_mounts: &self.mounts,
        };
        append(patch, "/spec/initContainers", spec.init_containers.is_empty, &installer);
        Ok(warning)
    }

    fn has_current_args(&self, installer: &Container) -> bool {
        let is_ours = |run: &[Text]| run.iter().zip(&self.args).all(|(found, ours)| found == ours);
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

/// A worker that NVCA made must have an `init`. A tenant's container of the same name seldom does.
fn no_image_to_borrow(worker: &Container) -> Finding {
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

fn too_old(index: usize, image: &str) -> Option<Finding> {
    let ImageRef { repository, tag, .. } = ImageRef::split(image);
    let tag = tag.filter(|_| repository.ends_with("worker-init"))?;
    // A suffix such as `-amd64` is no pre-release.
    let release = tag.split('-').next()?;
    (Version::parse(release)? < Version::parse("1.2.0")?).then(|| {
        let path = Path::of("spec.initContainers").index(index).field("image");
        codes::INSTALLER_IMAGE_OLD.at(path, "worker-init has had the trust installer only since 1.2.0")
    })
}
