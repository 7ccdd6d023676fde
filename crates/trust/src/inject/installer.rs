//! The init container that checks and merges the bundle.

use gatewright_api::Version;
use gatewright_policy::codes::trust as codes;
use gatewright_policy::{Finding, Path};
use serde_json::{Value, json};

use super::edits::Edits;
use crate::names::{
    BUNDLE_DIR, BUNDLE_VOLUME, INSTALLER, LENDER, MERGED_DIR, MERGED_VOLUME, NVCA_COMMAND, NVCA_VARIABLE,
    OWN_COMMAND, PIN_FLAG,
};
use crate::pod::{Container, Picked, Spec, Text};
use crate::{Fingerprint, ImageSource, Installation, InstallerSettings};

#[derive(Clone, Debug)]
pub struct Template {
    settings: InstallerSettings,
    args: [String; 8],
    /// The fields that are the same in every pod.
    container: Value,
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
        let mut container = json!({
            "name": INSTALLER,
            "command": [NVCA_COMMAND],
            "args": args,
            "volumeMounts": [
                {"name": BUNDLE_VOLUME, "mountPath": BUNDLE_DIR, "readOnly": true},
                {"name": MERGED_VOLUME, "mountPath": MERGED_DIR},
            ],
            "securityContext": {
                "runAsNonRoot": true,
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        });
        if settings.source == ImageSource::Gatewright {
            container["command"] = json!(OWN_COMMAND);
            container["image"] = json!(settings.own_image());
            container["imagePullPolicy"] = json!(settings.image_pull_policy);
        }
        Self { settings: settings.clone(), args, container }
    }

    /// Adds the installer, or brings the arguments of one that is there up to date. Its other fields
    /// may be the work of later webhooks, such as a registry mirror, and stay.
    ///
    /// `Ok` may carry a warning. `Err` says why the pod cannot have an installer.
    pub fn ensure(
        &self,
        spec: &Spec,
        worker: &Container,
        edits: &mut Edits,
    ) -> Result<Option<Finding>, Finding> {
        if let Some((index, installer)) = spec.installer() {
            if !self.has_current_args(installer) {
                // The image stays, so the program does too.
                let is_nvca = installer.words().any(|word| word == NVCA_COMMAND);
                let command = if is_nvca { json!([NVCA_COMMAND]) } else { json!(OWN_COMMAND) };
                edits.set(format!("/spec/initContainers/{index}/command"), command);
                edits.set(format!("/spec/initContainers/{index}/args"), json!(self.args));
            }
            return Ok(None);
        }
        let mut container = self.container.clone();
        let mut warning = None;
        if self.settings.source == ImageSource::Init {
            let lender = spec.init_container(LENDER).filter(|(_, lender)| !lender.image.trim().is_empty());
            let (index, lender) = lender.ok_or_else(|| no_image_to_borrow(worker))?;
            container["image"] = json!(&*lender.image);
            if !lender.image_pull_policy.is_empty() {
                container["imagePullPolicy"] = json!(&*lender.image_pull_policy);
            }
            warning = too_old(index, &lender.image);
        }
        container["resources"] = resources_of(worker);
        if self.needs_user(spec) {
            container["securityContext"]["runAsUser"] = json!(self.settings.run_as_user);
        }
        edits.append("/spec/initContainers", spec.init_containers.is_empty, vec![container]);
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

/// An init container as large as the worker changes neither the pod's quality of service nor what a quota
/// counts, and meets every limit range that the worker meets.
fn resources_of(worker: &Container) -> Value {
    let copy = |amounts: &Picked<&str, &str>| -> Value {
        let scalars = amounts.iter().filter(|(_, json)| !json.starts_with(['[', '{']));
        scalars.filter_map(|(name, json)| Some((name, json.parse::<Value>().ok()?))).collect()
    };
    let sides = worker.resources.iter().filter(|(_, amounts)| !amounts.items.is_empty());
    sides.map(|(side, amounts)| (side, copy(amounts))).collect()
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
    let (_, tag) = image.split('@').next()?.rsplit_once("worker-init:")?;
    // A suffix such as `-amd64` is no pre-release.
    let release = tag.split('-').next()?;
    (Version::parse(release)? < Version::parse("1.2.0")?).then(|| {
        let path = Path::of("spec.initContainers").index(index).field("image");
        codes::INSTALLER_IMAGE_OLD.at(path, "worker-init has had the trust installer only since 1.2.0")
    })
}
