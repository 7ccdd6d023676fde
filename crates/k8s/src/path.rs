//! Where in an object a field is.

use std::fmt;

use crate::text::{SHOWN_CHARS, quoted};

/// One level of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    /// A field of an object, or a key of a map.
    Key(String),
    /// A position in a list, from 0.
    Index(usize),
}

impl Segment {
    /// Truncates a key that is longer than any valid one, since every path under it holds a copy.
    pub fn key(key: &str) -> Self {
        const LONGEST_KEY: usize = 512;
        Self::Key(key[..key.floor_char_boundary(LONGEST_KEY)].to_owned())
    }
}

/// Prints as `spec.packages.tune.configMap["a.conf"]` or `spec.compartments[1].name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(Vec<Segment>);

impl Path {
    /// The whole object. It prints as nothing.
    pub fn root() -> Self {
        Self::default()
    }

    /// From field names joined by dots. Keys that users chose go through [`Path::key`].
    pub fn of(fields: &'static str) -> Self {
        Self::root().field(fields)
    }

    /// `metadata.annotations[KEY]`.
    pub fn annotation(key: &str) -> Self {
        Self::of("metadata.annotations").key(key)
    }

    /// Appends field names joined by dots.
    #[must_use]
    pub fn field(self, fields: &'static str) -> Self {
        fields.split('.').fold(self, Self::key)
    }

    /// Appends one key, which may contain dots.
    #[must_use]
    pub fn key(mut self, key: &str) -> Self {
        self.0.push(Segment::key(key));
        self
    }

    /// Appends a position in a list.
    #[must_use]
    pub fn index(mut self, index: usize) -> Self {
        self.0.push(Segment::Index(index));
        self
    }

    /// The segments, outermost first.
    pub fn steps(&self) -> &[Segment] {
        &self.0
    }

    /// Whether this is `ancestor` or lies under it.
    pub fn starts_with(&self, ancestor: &Self) -> bool {
        self.0.starts_with(&ancestor.0)
    }

    /// Whether it names no field.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<Segment> for Path {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

fn is_plain(key: &str) -> bool {
    (1..=SHOWN_CHARS).contains(&key.len())
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Key(key) if !is_plain(key) => write!(f, "[{}]", quoted(key))?,
                Segment::Key(key) if position == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}
