//! Durations as Go's `time.ParseDuration` reads them.

use std::str::FromStr;
use std::time::Duration;

use derive_more::{Deref, From};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::number::{decimal, sign};

/// The duration type of every setting and flag: written as in Go, and never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deref, From)]
pub struct GoDuration(Duration);

/// Why a string is not a valid duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    /// Go would not parse it.
    #[error("a duration is one or more numbers, each with a unit from ns, us, ms, s, m and h, such as 1h30m")]
    Syntax,
    /// It has more nanoseconds than 64 bits hold.
    #[error("a duration cannot be longer than 2562047h")]
    Overflow,
    /// Only from [`GoDuration`]. A negative duration in a spec is reported by an admission rule.
    #[error("a duration cannot be negative")]
    Negative,
}

/// Uses floating point as Go does, so that the last nanosecond rounds the same way.
#[expect(clippy::cast_precision_loss, clippy::cast_possible_truncation, clippy::cast_sign_loss)]
fn fraction_of(unit: u64, digits: &str) -> u64 {
    let (mut numerator, mut scale) = (0_u64, 1.0);
    for digit in digits.bytes().map(|byte| u64::from(byte - b'0')) {
        match numerator.checked_mul(10).and_then(|shifted| shifted.checked_add(digit)) {
            Some(next) if next <= 1 << 63 => (numerator, scale) = (next, scale * 10.0),
            _ => break,
        }
    }
    (numerator as f64 * (unit as f64 / scale)) as u64
}

/// Splits off one number with its unit, as nanoseconds.
fn term(text: &str) -> Result<(i128, &str), DurationError> {
    let (whole, fraction, rest) = decimal(text).ok_or(DurationError::Syntax)?;
    let (unit, rest) =
        rest.split_at(rest.find(|c: char| c == '.' || c.is_ascii_digit()).unwrap_or(rest.len()));
    let unit: u64 = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return Err(DurationError::Syntax),
    };
    let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().map_err(|_| DurationError::Overflow)? };
    Ok((i128::from(whole) * i128::from(unit) + i128::from(fraction_of(unit, fraction)), rest))
}

/// The nanoseconds of a duration, which may be negative.
pub fn parse_nanos(text: &str) -> Result<i64, DurationError> {
    let (sign, mut rest) = sign(text);
    if rest == "0" {
        return Ok(0);
    }
    let mut total = 0;
    loop {
        let (nanos, after) = term(rest)?;
        total = i64::try_from(i128::from(total) + i128::from(sign) * nanos)
            .map_err(|_| DurationError::Overflow)?;
        if after.is_empty() {
            return Ok(total);
        }
        rest = after;
    }
}

impl FromStr for GoDuration {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, DurationError> {
        let nanos = parse_nanos(text)?.try_into().map_err(|_| DurationError::Negative)?;
        Ok(Self(Duration::from_nanos(nanos)))
    }
}

impl<'de> Deserialize<'de> for GoDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A bare number is read as text, so that the error says that it lacks a unit.
        let value = Value::deserialize(deserializer)?;
        value.as_str().unwrap_or(&value.to_string()).parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_go_reads() {
        const SECOND: i64 = 1_000_000_000;
        for (text, nanos) in [
            ("0", 0),
            ("-0", 0),
            ("-0.1ns", 0),
            ("+5m", 300 * SECOND),
            ("1.5h", 5400 * SECOND),
            (".5s", SECOND / 2),
            ("1.s", SECOND),
            ("-1s1s", -2 * SECOND),
            ("1\u{b5}s1\u{3bc}s", 2000),
            ("2562047h", 2_562_047 * 3600 * SECOND),
            ("-9223372036854775808ns", i64::MIN),
        ] {
            assert_eq!(parse_nanos(text), Ok(nanos), "{text}");
        }
        for text in ["", "-", "30", "00", "1d", "1H", ".s", "1h 30m", "1h-5m", "1e3s"] {
            assert_eq!(parse_nanos(text), Err(DurationError::Syntax), "{text}");
        }
        for text in ["2562048h", "9223372036854775808ns", "99999999999999999999s"] {
            assert_eq!(parse_nanos(text), Err(DurationError::Overflow), "{text}");
        }
    }
}
