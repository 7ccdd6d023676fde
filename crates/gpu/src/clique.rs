//! Which NVLink clique a node is in.

pub mod plugin;
pub mod smi;

/// What a source says of a node's clique.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Membership {
    Member(String),
    NoClique,
    /// What was known before stays.
    #[default]
    Unknown,
}

/// A finding, with what users should hear about it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub membership: Membership,
    /// An event's reason and message.
    pub warning: Option<(&'static str, String)>,
}

impl Reading {
    pub fn unavailable(why: impl std::fmt::Display) -> Self {
        let message = format!("The NVLink clique cannot be read, so the last known one stays: {why}");
        Self { membership: Membership::Unknown, warning: Some(("GPUCliqueUnavailable", message)) }
    }
}

impl From<Membership> for Reading {
    fn from(membership: Membership) -> Self {
        Self { membership, warning: None }
    }
}

/// `<cluster UUID>.<clique id>` in lower case, if the text names a clique.
pub(crate) fn parse(text: &str) -> Option<String> {
    let (uuid, id) = text.split_once('.')?;
    let id = id.parse::<u32>().ok()?;
    (is_uuid(uuid) && !is_zero(uuid)).then(|| format!("{}.{id}", uuid.to_ascii_lowercase()))
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

/// Healthy H100 and B200 boards report it, although they share no domain.
fn is_zero(uuid: &str) -> bool {
    is_uuid(uuid) && uuid.bytes().all(|byte| matches!(byte, b'0' | b'-'))
}
