//! Durations as Go's `time.ParseDuration` reads them.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use crate::number::{decimal, sign};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct GoDuration(i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("a duration is one or more numbers, each with a unit from ns, us, ms, s, m and h, such as 1h30m")]
    Syntax,
    #[error("a duration cannot be longer than 2562047h")]
    Overflow,
}

/// Go works the fraction out in floating point, and the rounding shows in the last nanosecond.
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

impl GoDuration {
    pub fn parse(text: &str) -> Result<Self, DurationError> {
        let (sign, mut rest) = sign(text);
        if rest == "0" {
            return Ok(Self(0));
        }
        let mut total = 0;
        loop {
            let (nanos, after) = term(rest)?;
            total = i64::try_from(i128::from(total) + i128::from(sign) * nanos)
                .map_err(|_| DurationError::Overflow)?;
            if after.is_empty() {
                return Ok(Self(total));
            }
            rest = after;
        }
    }

    pub const fn from_secs(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1_000_000_000))
    }

    pub const fn nanos(self) -> i64 {
        self.0
    }

    /// Zero for a negative duration.
    pub fn to_std(self) -> Duration {
        Duration::from_nanos(self.0.try_into().unwrap_or(0))
    }
}

impl FromStr for GoDuration {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, DurationError> {
        Self::parse(text)
    }
}

impl<'de> Deserialize<'de> for GoDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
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
            assert_eq!(GoDuration::parse(text), Ok(GoDuration(nanos)), "{text}");
        }
        for text in ["", "-", "30", "00", "1d", "1H", ".s", "1h 30m", "1h-5m", "1e3s"] {
            assert_eq!(GoDuration::parse(text), Err(DurationError::Syntax), "{text}");
        }
        for text in ["2562048h", "9223372036854775808ns", "99999999999999999999s"] {
            assert_eq!(GoDuration::parse(text), Err(DurationError::Overflow), "{text}");
        }
    }
}
