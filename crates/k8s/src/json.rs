//! A cursor that walks JSON text once and checks its syntax without building anything.
//!
//! Most of a review is `status` and `managedFields`, which the rules hardly read, so skipping them is most
//! of its cost. serde cannot skip text by comparing it with text that it has already checked, as
//! [`Cursor::span_like`] does. Decoding is left to `serde_json`.

mod walk;

use std::borrow::Cow;

pub use self::walk::path_at;

/// Below `serde_json`'s own limit, so that whatever the cursor has skipped can be decoded.
const DEEPEST_NESTING: u32 = 100;

/// Why the cursor stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    /// Holds the byte offset of the error.
    #[error("the JSON is malformed or cut short at byte {0}")]
    Syntax(usize),
    /// Decoding it could overflow the stack.
    #[error("the JSON is nested more than {DEEPEST_NESTING} levels deep")]
    TooDeep,
    /// The JSON is well formed, but the caller asked for another type.
    #[error("the value at byte {at} must be {expected}")]
    Type {
        /// Where the value starts. [`path_at`] turns this into a field path.
        at: usize,
        /// Completes the message, as `a string` does.
        expected: &'static str,
    },
}

type Result<T> = std::result::Result<T, JsonError>;

/// A position in JSON text. Each reading method consumes one value.
pub struct Cursor<'a> {
    text: &'a str,
    at: usize,
    values: usize,
}

impl<'a> Cursor<'a> {
    /// Runs `read` over `text`, which must hold one value and nothing after it.
    pub fn whole<T>(text: &'a str, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut cursor = Self { text, at: 0, values: 0 };
        let value = read(&mut cursor)?;
        cursor.peek();
        if cursor.at == text.len() { Ok(value) } else { Err(JsonError::Syntax(cursor.at)) }
    }

    fn peek(&mut self) -> u8 {
        token(self.text.as_bytes(), &mut self.at)
    }

    /// Fails with [`JsonError::Type`] at the next value, unless that value is malformed too.
    pub fn refuse<T>(&mut self, expected: &'static str) -> Result<T> {
        self.peek();
        let at = self.at;
        self.skip()?;
        Err(JsonError::Type { at, expected })
    }

    /// Consumes a `null`, if that is what comes next.
    pub fn null(&mut self) -> bool {
        let is_null = self.peek() == b'n' && self.text[self.at..].starts_with("null");
        self.at += if is_null { 4 } else { 0 };
        is_null
    }

    /// Reads `null` as the empty string, as Go does.
    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        if self.peek() == b'"' {
            self.quoted()
        } else if self.null() {
            Ok(Cow::Borrowed(""))
        } else {
            self.refuse("a string")
        }
    }

    #[inline]
    fn quoted(&mut self) -> Result<Cow<'a, str>> {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let stop = plain_run_end(bytes, start + 1);
        if bytes.get(stop) == Some(&b'"') {
            self.at = stop + 1;
            return Ok(Cow::Borrowed(&self.text[start + 1..stop]));
        }
        self.at = string_end(bytes, stop)?;
        serde_json::from_str(&self.text[start..self.at]).map(Cow::Owned).map_err(|_| JsonError::Syntax(start))
    }

    /// Calls `field` with each key, and it must consume the value. Reads `null` as an empty object.
    pub fn object(&mut self, mut field: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        if self.peek() != b'{' {
            return if self.null() { Ok(()) } else { self.refuse("an object") };
        }
        self.at += 1;
        let mut is_last = self.peek() == b'}';
        self.at += usize::from(is_last);
        while !is_last {
            if self.peek() != b'"' {
                return Err(JsonError::Syntax(self.at));
            }
            let key = self.quoted()?;
            expect(self.text.as_bytes(), &mut self.at, b':')?;
            field(self, &key)?;
            is_last = match self.peek() {
                b',' => false,
                b'}' => true,
                _ => return Err(JsonError::Syntax(self.at)),
            };
            self.at += 1;
        }
        Ok(())
    }

    /// The text that `read` consumes.
    pub fn span(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<&'a str> {
        self.peek();
        let start = self.at;
        read(self)?;
        Ok(&self.text[start..self.at])
    }

    /// Like [`Cursor::span`], but skips `read` if the value equals `known`, which must be valid JSON.
    /// An update repeats most of the old object, and nodes often have the same state.
    pub fn span_like(&mut self, known: &str, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<&'a str> {
        self.span(|cursor| {
            // Not for scalars: `12` would match the start of `123`.
            if known.ends_with(['}', ']']) && cursor.text[cursor.at..].starts_with(known) {
                cursor.at += known.len();
                return Ok(());
            }
            read(cursor)
        })
    }

    /// How many values [`Cursor::skip`] has consumed so far, at any depth.
    pub fn values(&self) -> usize {
        self.values
    }

    /// Consumes one value of any type, checking only its syntax.
    pub fn skip(&mut self) -> Result<()> {
        let (bytes, mut at, mut values) = (self.text.as_bytes(), self.at, 0);
        // A stack of the open containers: 1 for an object, 0 for a list. The highest 1 marks its bottom.
        let mut open: u128 = 1;
        'value: loop {
            values += 1;
            match token(bytes, &mut at) {
                b'"' => at = string_end(bytes, at + 1)?,
                opener @ (b'{' | b'[') => {
                    at += 1;
                    // In ASCII each closing bracket lies two after its opening one.
                    if token(bytes, &mut at) == opener + 2 {
                        at += 1;
                    } else if open >> DEEPEST_NESTING != 0 {
                        return Err(JsonError::TooDeep);
                    } else {
                        open = open << 1 | u128::from(opener == b'{');
                        if opener == b'{' {
                            at = key_end(bytes, at)?;
                        }
                        continue 'value;
                    }
                }
                _ => at = scalar_end(bytes, at).ok_or(JsonError::Syntax(at))?,
            }
            while open != 1 {
                match (token(bytes, &mut at), open & 1 == 1) {
                    (b',', in_object) => {
                        at = if in_object { key_end(bytes, at + 1)? } else { at + 1 };
                        continue 'value;
                    }
                    (b'}', true) | (b']', false) => (at, open) = (at + 1, open >> 1),
                    _ => return Err(JsonError::Syntax(at)),
                }
            }
            (self.at, self.values) = (at, self.values + values);
            return Ok(());
        }
    }
}

/// Skips white space and returns the next byte, or zero at the end.
#[inline]
fn token(bytes: &[u8], at: &mut usize) -> u8 {
    loop {
        match bytes.get(*at) {
            Some(&byte) if byte > b' ' => return byte,
            Some(b' ' | b'\n' | b'\r' | b'\t') => *at += 1,
            _ => return 0,
        }
    }
}

#[inline]
fn expect(bytes: &[u8], at: &mut usize, wanted: u8) -> Result<()> {
    if token(bytes, at) != wanted {
        return Err(JsonError::Syntax(*at));
    }
    *at += 1;
    Ok(())
}

#[inline]
fn key_end(bytes: &[u8], mut at: usize) -> Result<usize> {
    expect(bytes, &mut at, b'"')?;
    at = string_end(bytes, at)?;
    expect(bytes, &mut at, b':')?;
    Ok(at)
}

/// The position of the next quote, backslash or control character, found eight bytes at a time.
#[inline]
fn plain_run_end(bytes: &[u8], mut at: usize) -> usize {
    const EACH: u64 = u64::MAX / 255;
    // Sets the high bit of the first byte that is below `bound`; later bytes may be set wrongly.
    let below = |word: u64, bound: u64| word.wrapping_sub(EACH * bound) & !word;
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*chunk);
        // Flipping bit 1 moves the quote next to the control characters, so one test finds both.
        let stops = (below(word ^ (EACH * 2), 0x21) | below(word ^ (EACH * 0x5c), 1)) & (EACH * 0x80);
        if stops != 0 {
            return at + stops.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    while bytes.get(at).is_some_and(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')) {
        at += 1;
    }
    at
}

/// The position after the closing quote, given one inside the string.
#[inline]
fn string_end(bytes: &[u8], at: usize) -> Result<usize> {
    let stop = plain_run_end(bytes, at);
    if bytes.get(stop) == Some(&b'"') { Ok(stop + 1) } else { escaped_string_end(bytes, stop) }
}

fn escaped_string_end(bytes: &[u8], mut at: usize) -> Result<usize> {
    loop {
        at += match bytes.get(at..).unwrap_or_default() {
            [b'"', ..] => return Ok(at + 1),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()) => 6,
            _ => return Err(JsonError::Syntax(at)),
        };
        at = plain_run_end(bytes, at);
    }
}

fn scalar_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    let rest = bytes.get(at..)?;
    if let Some(word) = [&b"true"[..], b"false", b"null"].into_iter().find(|word| rest.starts_with(word)) {
        return Some(at + word.len());
    }
    let digits = |from: usize| {
        let count = bytes.get(from..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    };
    at += usize::from(bytes.get(at) == Some(&b'-'));
    at = if bytes.get(at) == Some(&b'0') { at + 1 } else { digits(at)? };
    if bytes.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    if let Some(b'e' | b'E') = bytes.get(at) {
        at = digits(at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde::de::IgnoredAny;

    use super::*;

    const PIECES: [&str; 30] = [
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        "\"",
        "\"a\"",
        "\"a\":",
        "{\"a longer key\":",
        "\"é !#\u{7f}ééé\"",
        "\\",
        "\\n",
        "\\u00e9",
        "\\u00",
        "\\x",
        " ",
        "\n",
        "\u{1f}",
        "\0",
        "0",
        "12",
        "-",
        ".5",
        "e",
        "+",
        "true",
        "null",
        "nul",
        "{}",
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 50_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn accepts_exactly_what_serde_json_accepts(
            pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..5),
            (before, after) in prop::sample::select(&[("", ""), ("[", "]"), ("{\"k\":", "}"), ("\"", "padding.\"")][..]),
        ) {
            let text = format!("{before}{}{after}", pieces.concat());
            let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
            prop_assert_eq!(Cursor::whole(&text, Cursor::skip).is_ok(), is_json);
            if text.starts_with('{') {
                let by_fields = Cursor::whole(&text, |cursor| cursor.object(|cursor, _| cursor.skip()));
                prop_assert_eq!(by_fields.is_ok(), is_json);
            }
        }
    }

    #[test]
    fn nesting_is_limited() {
        let nested = |depth| format!("{}0{}", "[".repeat(depth), "]".repeat(depth));
        assert_eq!(Cursor::whole(&nested(100), Cursor::skip), Ok(()));
        assert_eq!(Cursor::whole(&nested(101), Cursor::skip), Err(JsonError::TooDeep));
    }

    #[test]
    fn span_like_matches_only_the_whole_value() {
        let like = |known, text| Cursor::whole(text, |cursor| cursor.span_like(known, Cursor::skip));
        assert_eq!(like("12", "123"), Ok("123"));
        assert_eq!(like("[1]", "[1,2]"), Ok("[1,2]"));
        assert_eq!(like("[1]", "[1]]"), Err(JsonError::Syntax(3)));
    }
}
