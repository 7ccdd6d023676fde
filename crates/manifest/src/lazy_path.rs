//! The way down a walk over a value, kept on the stack so that only a finding pays for its path.

use gatewright_k8s::Path;

#[derive(Clone, Copy)]
pub(crate) enum LazyPath<'a> {
    Root,
    Key(&'a LazyPath<'a>, &'a str),
    Index(&'a LazyPath<'a>, usize),
}

impl<'a> LazyPath<'a> {
    pub fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }

    pub fn index(&'a self, index: usize) -> Self {
        Self::Index(self, index)
    }

    /// The nearest key above, looking through lists.
    pub fn field(self) -> &'a str {
        match self {
            Self::Root => "",
            Self::Key(_, key) => key,
            Self::Index(above, _) => above.field(),
        }
    }

    pub fn path(self) -> Path {
        match self {
            Self::Root => Path::root(),
            Self::Key(above, key) => above.path().key(key),
            Self::Index(above, index) => above.path().index(index),
        }
    }
}
