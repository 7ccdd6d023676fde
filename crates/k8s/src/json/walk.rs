//! Lists, scalars and error paths, for readers that pick fields with the cursor alone.

use super::{Cursor, JsonError, Result};
use crate::{Path, Segment};

impl Cursor<'_> {
    /// Calls `item` with each index, and it must consume the item. Returns the length, which is 0 for `null`.
    pub fn list(&mut self, mut item: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<usize> {
        if self.peek() != b'[' {
            return if self.null() { Ok(0) } else { self.refuse("a list") };
        }
        self.at += 1;
        let mut length = 0;
        while self.peek() != b']' {
            if length > 0 {
                super::expect(self.text.as_bytes(), &mut self.at, b',')?;
            }
            item(self, length)?;
            length += 1;
        }
        self.at += 1;
        Ok(length)
    }

    /// Parses a number or a boolean. Reads `null` as `None`.
    pub fn scalar<T: std::str::FromStr>(&mut self, expected: &'static str) -> Result<Option<T>> {
        if self.null() {
            return Ok(None);
        }
        let at = self.at;
        self.span(Self::skip)?.parse().map(Some).map_err(|_| JsonError::Type { at, expected })
    }
}

/// The path of the value that starts at byte `at`, as in [`JsonError::Type`].
pub fn path_at(text: &str, at: usize) -> Path {
    let mut cursor = Cursor { text, at: 0, values: 0 };
    std::iter::from_fn(|| enter_child(&mut cursor, at)).collect()
}

/// Moves to the start of the child that holds byte `at`, unless the cursor is at that byte already.
fn enter_child(cursor: &mut Cursor<'_>, at: usize) -> Option<Segment> {
    let mut entered = None;
    let mut visit = |cursor: &mut Cursor<'_>, segment| {
        let start = cursor.at;
        if cursor.skip().is_ok() && cursor.at <= at {
            return Ok(());
        }
        (cursor.at, entered) = (start, Some(segment));
        // An error is the only way to leave `object` or `list` early.
        Err(JsonError::Syntax(start))
    };
    let walk = match cursor.peek() {
        _ if cursor.at >= at => return None,
        b'{' => cursor.object(|cursor, key| visit(cursor, Segment::Key(key.to_owned()))),
        _ => cursor.list(|cursor, index| visit(cursor, Segment::Index(index))).map(drop),
    };
    walk.err().and(entered)
}
