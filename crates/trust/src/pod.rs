//! The few parts of a pod that trust looks at, borrowed from its JSON text.

mod read;

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

pub use self::read::undecodable;
use crate::names::{
    BUNDLE_DIR, BUNDLE_VOLUME, INJECT_ANNOTATION, INSTALLER, MERGED_DIR, MERGED_VOLUME, NVCA_COMMAND,
    OWN_COMMAND, PIN_FLAG, WORKER,
};

pub type Text<'a> = Cow<'a, str>;

/// The items of a list or map that matter to trust, each under its index or key.
pub struct Subset<K, T> {
    /// Whether the whole list or map is empty, null or absent.
    pub is_empty: bool,
    pub items: Vec<(K, T)>,
}

pub type Entries<'a> = Subset<&'static str, Text<'a>>;
/// Requests and limits without extended resources, since the installer must not be given a GPU.
pub type Resources<'a> = Subset<&'static str, Subset<&'static str, &'a RawValue>>;

#[derive(Default)]
pub struct Pod<'a> {
    pub metadata: Option<PodMetadata<'a>>,
    pub spec: Spec<'a>,
    pub phase: Text<'a>,
}

#[derive(Default)]
pub struct PodMetadata<'a> {
    pub name: Text<'a>,
    pub namespace: Text<'a>,
    pub is_terminating: bool,
    pub labels: Entries<'a>,
    pub annotations: Entries<'a>,
}

#[derive(Default)]
pub struct Spec<'a> {
    pub containers: Subset<usize, Container<'a>>,
    pub init_containers: Subset<usize, Container<'a>>,
    pub volumes: Subset<usize, Volume<'a>>,
    pub os: Text<'a>,
    pub node_selector: Entries<'a>,
    pub run_as_user: Option<i64>,
}

#[derive(Default)]
pub struct Container<'a> {
    pub name: Text<'a>,
    pub image: Text<'a>,
    pub image_pull_policy: Text<'a>,
    pub restart_policy: Text<'a>,
    pub command: Vec<Text<'a>>,
    pub args: Vec<Text<'a>>,
    pub env: Subset<usize, Variable<'a>>,
    pub volume_mounts: Vec<Mount<'a>>,
    pub resources: Resources<'a>,
}

#[derive(Default)]
pub struct Variable<'a> {
    pub name: Text<'a>,
    pub value: Text<'a>,
    pub is_reference: bool,
}

#[derive(Default)]
pub struct Mount<'a> {
    pub name: Text<'a>,
    pub path: Text<'a>,
    pub has_sub_path: bool,
    pub is_read_only: bool,
}

#[derive(Default)]
pub struct Volume<'a> {
    pub name: Text<'a>,
    pub config_map: Option<ConfigMapSource<'a>>,
    /// The `medium`, if the volume is an `emptyDir`.
    pub empty_dir: Option<Text<'a>>,
}

#[derive(Default)]
pub struct ConfigMapSource<'a> {
    pub name: Text<'a>,
    pub items: Vec<KeyToPath<'a>>,
    pub is_optional: bool,
}

#[derive(Default)]
pub struct KeyToPath<'a> {
    pub key: Text<'a>,
    pub path: Text<'a>,
}

impl<K, T> Default for Subset<K, T> {
    fn default() -> Self {
        Self { is_empty: true, items: Vec::new() }
    }
}

impl<K: Copy, T> Subset<K, T> {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, &T)> {
        self.items.iter().map(|(key, item)| (*key, item))
    }
}

impl<T: Serialize> Serialize for Subset<&str, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl Entries<'_> {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|(found, _)| *found == key).map(|(_, value)| &**value)
    }
}

impl Pod<'_> {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.as_ref()?.annotations.get(key)
    }

    pub fn opted_out(&self) -> bool {
        self.annotation(INJECT_ANNOTATION).is_some_and(|value| value.eq_ignore_ascii_case("false"))
    }

    pub fn has_finished(&self) -> bool {
        matches!(&*self.phase, "Succeeded" | "Failed")
    }
}

impl<'a> Spec<'a> {
    pub fn container(&self, name: &str) -> Option<(usize, &Container<'a>)> {
        self.containers.iter().find(|(_, container)| container.name == name)
    }

    pub fn init_container(&self, name: &str) -> Option<(usize, &Container<'a>)> {
        self.init_containers.iter().find(|(_, container)| container.name == name)
    }

    pub fn volume(&self, name: &str) -> Option<(usize, &Volume<'a>)> {
        self.volumes.iter().find(|(_, volume)| volume.name == name)
    }

    pub fn worker(&self) -> Option<(usize, &Container<'a>)> {
        self.container(WORKER)
    }

    pub fn installer(&self) -> Option<(usize, &Container<'a>)> {
        self.init_container(INSTALLER)
    }

    /// The index of a worker that runs as a native sidecar.
    pub fn sidecar_worker(&self) -> Option<usize> {
        self.init_container(WORKER)
            .filter(|(_, worker)| worker.restart_policy == "Always")
            .map(|(index, _)| index)
    }
}

impl<'a> Container<'a> {
    /// Every entry of that name. Kubernetes uses the last.
    pub fn variables(&self, name: &str) -> impl DoubleEndedIterator<Item = (usize, &Variable<'a>)> {
        self.env.iter().filter(move |(_, variable)| variable.name == name)
    }

    /// The command and its arguments as one list, since a wrapper may move one into the other.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.command.iter().chain(self.args.iter()).map(|word| &**word)
    }

    /// Whether it has the command, pin and mounts of an installer, ours or NVCA's.
    pub fn is_installer(&self) -> bool {
        self.words().any(|word| word == NVCA_COMMAND || word == OWN_COMMAND[1])
            && self.pin().is_some()
            && self.mounts_without_sub_path(BUNDLE_VOLUME, BUNDLE_DIR)
            && self.mounts_without_sub_path(MERGED_VOLUME, MERGED_DIR)
    }

    /// The installer's expected fingerprint, as written.
    pub fn pin(&self) -> Option<&str> {
        last_value(self.words(), PIN_FLAG)
    }

    fn mounts_without_sub_path(&self, volume: &str, path: &str) -> bool {
        self.volume_mounts
            .iter()
            .any(|mount| mount.name == volume && mount.path == path && !mount.has_sub_path)
    }
}

/// The last value of `flag`, written as `flag value` or `flag=value`. It is the one that a program uses.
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
