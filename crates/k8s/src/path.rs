//! Where in an object a field is.

use std::fmt;

use crate::text::{SHOWN_CHARS, quoted};

/// One step of a path into an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    Key(String),
    Index(usize),
}

impl Segment {
    /// A key that is longer than any legal one is cut, since every path under it holds a copy.
    pub fn key(key: &str) -> Self {
        const LONGEST_KEY: usize = 512;
        Self::Key(key[..key.floor_char_boundary(LONGEST_KEY)].to_owned())
    }
}

/// Prints as `spec.packages.tune.configMap["a.conf"]` or `spec.compartments[1].name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(Vec<Segment>);

impl Path {
    pub fn root() -> Self {
        Self::default()
    }

    /// From field names joined by dots. Keys that users chose go through [`Path::key`].
    pub fn of(fields: &'static str) -> Self {
        Self::root().field(fields)
    }

    pub fn package(name: &str) -> Self {
        Self::of("spec.packages").key(name)
    }

    pub fn annotation(key: &str) -> Self {
        Self::of("metadata.annotations").key(key)
    }

    /// Descends through field names joined by dots.
    #[must_use]
    pub fn field(self, fields: &'static str) -> Self {
        fields.split('.').fold(self, Self::key)
    }

    #[must_use]
    pub fn key(mut self, key: &str) -> Self {
        self.0.push(Segment::key(key));
        self
    }

    #[must_use]
    pub fn index(mut self, index: usize) -> Self {
        self.0.push(Segment::Index(index));
        self
    }

    pub fn steps(&self) -> &[Segment] {
        &self.0
    }

    pub fn starts_with(&self, ancestor: &Self) -> bool {
        self.0.starts_with(&ancestor.0)
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<Segment> for Path {
    fn from_iter<I: IntoIterator<Item = Segment>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

fn is_plain(key: &str) -> bool {
    (1..=SHOWN_CHARS).contains(&key.len())
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Key(key) if !is_plain(key) => write!(f, "[{}]", quoted(key))?,
                Segment::Key(key) if position == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}
