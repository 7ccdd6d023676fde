//! The current path of a walk over a value. It is on the stack, so only a finding allocates a [`Path`].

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

    /// The last key of the path, ignoring list indexes.
    pub fn field(self) -> &'a str {
        match self {
            Self::Root => "",
            Self::Key(_, key) => key,
            Self::Index(parent, _) => parent.field(),
        }
    }

    pub fn path(self) -> Path {
        match self {
            Self::Root => Path::root(),
            Self::Key(parent, key) => parent.path().key(key),
            Self::Index(parent, index) => parent.path().index(index),
        }
    }
}
