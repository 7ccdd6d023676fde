//! The few fields of a pod that trust reads, borrowed from its JSON text in one pass.

use gatewright_api::{List, Map, Section, Text};
use gatewright_policy::{Finding, Path, Step, codes};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::names::{INJECT_ANNOTATION, INSTALLER, NVCA_COMMAND, OWN_COMMAND, PIN_FLAG, WORKER};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
pub struct Pod<'a> {
    pub metadata: Section<Metadata<'a>>,
    pub spec: Section<Spec<'a>>,
    pub status: Section<Status<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), rename_all = "camelCase", expecting = "an object")]
pub struct Metadata<'a> {
    pub name: Text<'a>,
    pub namespace: Text<'a>,
    pub deletion_timestamp: Option<IgnoredAny>,
    pub labels: Map<'a, Text<'a>>,
    pub annotations: Map<'a, Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
pub struct Status<'a> {
    pub phase: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), rename_all = "camelCase", expecting = "an object")]
pub struct Spec<'a> {
    pub containers: List<Container<'a>>,
    pub init_containers: List<Container<'a>>,
    pub volumes: List<Volume<'a>>,
    pub os: Section<Os<'a>>,
    pub node_selector: Map<'a, Text<'a>>,
    pub security_context: Section<SecurityContext>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
pub struct Os<'a> {
    pub name: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct SecurityContext {
    pub run_as_user: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), rename_all = "camelCase", expecting = "an object")]
pub struct Container<'a> {
    pub name: Text<'a>,
    pub image: Text<'a>,
    pub image_pull_policy: Text<'a>,
    pub restart_policy: Text<'a>,
    pub command: List<Text<'a>>,
    pub args: List<Text<'a>>,
    pub env: List<Variable<'a>>,
    pub volume_mounts: List<Mount<'a>>,
    pub resources: Section<Resources>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), rename_all = "camelCase", expecting = "an object")]
pub struct Variable<'a> {
    pub name: Text<'a>,
    pub value: Text<'a>,
    pub value_from: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), rename_all = "camelCase", expecting = "an object")]
pub struct Mount<'a> {
    pub name: Text<'a>,
    #[serde(rename = "mountPath")]
    pub path: Text<'a>,
    pub sub_path: Text<'a>,
    pub sub_path_expr: Text<'a>,
    pub read_only: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Resources {
    pub requests: Section<Amounts>,
    pub limits: Section<Amounts>,
}

/// Devices are left out: they must not go to a container that copies a file.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", expecting = "an object")]
pub struct Amounts {
    pub cpu: Option<Value>,
    pub memory: Option<Value>,
    pub ephemeral_storage: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), rename_all = "camelCase", expecting = "an object")]
pub struct Volume<'a> {
    pub name: Text<'a>,
    pub config_map: Section<ConfigMapSource<'a>>,
    pub empty_dir: Section<EmptyDir<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
pub struct ConfigMapSource<'a> {
    pub name: Text<'a>,
    pub items: List<Item<'a>>,
    pub optional: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
pub struct Item<'a> {
    pub key: Text<'a>,
    pub path: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
pub struct EmptyDir<'a> {
    pub medium: Text<'a>,
}

impl<'a> Pod<'a> {
    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str::<Section<Self>>(json).map(|pod| pod.into_option().unwrap_or_default())
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.as_ref()?.annotations.get(key).map(|value| &**value)
    }

    pub fn opted_out(&self) -> bool {
        self.annotation(INJECT_ANNOTATION).is_some_and(|value| value.eq_ignore_ascii_case("false"))
    }

    pub fn has_finished(&self) -> bool {
        self.status.as_ref().is_some_and(|status| matches!(&*status.phase, "Succeeded" | "Failed"))
    }
}

/// Why [`Pod::parse`] failed. Tracking the path is slow, so it waits until it is needed.
pub fn undecodable(json: &str, error: &serde_json::Error) -> Finding {
    let traced =
        serde_path_to_error::deserialize::<_, Section<Pod>>(&mut serde_json::Deserializer::from_str(json));
    let step = |segment: &Segment| match segment {
        Segment::Seq { index } => Some(Step::Index(*index)),
        Segment::Map { key } => Some(Step::Key(key.clone())),
        Segment::Enum { .. } | Segment::Unknown => None,
    };
    let path = traced.err().map_or_else(Path::root, |error| error.path().iter().map_while(step).collect());
    // Serde quotes the value that it found, which may be a token.
    let cause = error.to_string();
    let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
    let message = match cause.rsplit_once(", expected ") {
        Some((_, "i64")) => "must be a whole number".to_owned(),
        Some((_, expected)) => format!("must be {expected}"),
        None => format!("cannot be read: {cause}"),
    };
    codes::trust::POD_UNDECODABLE.at(path, message)
}

impl<'a> Spec<'a> {
    pub fn worker(&self) -> Option<(usize, &Container<'a>)> {
        self.containers.iter().enumerate().find(|(_, container)| container.name == WORKER)
    }

    /// The index of a worker that runs as a native sidecar.
    pub fn sidecar_worker(&self) -> Option<usize> {
        self.init_container(WORKER)
            .filter(|(_, worker)| worker.restart_policy == "Always")
            .map(|(index, _)| index)
    }

    pub fn init_container(&self, name: &str) -> Option<(usize, &Container<'a>)> {
        self.init_containers.iter().enumerate().find(|(_, container)| &*container.name == name)
    }

    pub fn installer(&self) -> Option<(usize, &Container<'a>)> {
        self.init_container(INSTALLER)
    }

    pub fn volume(&self, name: &str) -> Option<(usize, &Volume<'a>)> {
        self.volumes.iter().enumerate().find(|(_, volume)| &*volume.name == name)
    }
}

impl Container<'_> {
    /// The command and its arguments as one list, since a wrapper may move one into the other.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.command.iter().chain(self.args.iter()).map(|word| &**word)
    }

    /// Whether it runs either installer program.
    pub fn installs_trust(&self) -> bool {
        self.words().any(|word| word == NVCA_COMMAND || word == OWN_COMMAND[1]) && self.pin().is_some()
    }

    /// The installer's expected fingerprint, as written.
    pub fn pin(&self) -> Option<&str> {
        last_value(self.words(), PIN_FLAG)
    }

    pub fn mounts_whole(&self, volume: &str, path: &str) -> bool {
        self.volume_mounts
            .iter()
            .any(|mount| &*mount.name == volume && &*mount.path == path && mount.is_whole())
    }
}

impl Mount<'_> {
    pub fn is_whole(&self) -> bool {
        self.sub_path.is_empty() && self.sub_path_expr.is_empty()
    }
}

/// The value that a program ends up with, from `flag value` or `flag=value`.
pub fn last_value<'w>(mut words: impl Iterator<Item = &'w str>, flag: &str) -> Option<&'w str> {
    let mut value = None;
    while let Some(word) = words.next() {
        match word.strip_prefix(flag) {
            Some("") => value = words.next().or(value),
            Some(rest) => value = rest.strip_prefix('=').or(value),
            None => {}
        }
    }
    value
}
