//! Which NVLink clique a node is in.

pub mod plugin;
pub mod smi;

/// What a source says of a node's clique.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Membership {
    /// In this clique: `<cluster UUID>.<clique id>`, in lower case.
    Member(String),
    /// The Node's annotation is removed.
    NoClique,
    /// The Node's annotation is left as it is.
    #[default]
    Unknown,
}

/// The result of one attempt to read a node's clique.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// Decides what happens to the Node's annotation.
    pub membership: Membership,
    /// The reason and message of a warning event on the Node.
    pub warning: Option<(&'static str, String)>,
}

impl Reading {
    /// An unknown membership, with a warning that ends in `why`.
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

/// Healthy H100 and B200 boards report the zero UUID, although they share no NVLink domain.
fn is_zero(uuid: &str) -> bool {
    is_uuid(uuid) && uuid.bytes().all(|byte| matches!(byte, b'0' | b'-'))
}
