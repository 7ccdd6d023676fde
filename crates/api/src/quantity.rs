//! Kubernetes quantities, compared exactly as Go compares them.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Deserialize, Deserializer, Error, Visitor};

use crate::Text;
use crate::number::{decimal, sign};

/// Go expands an exponent digit by digit, so a huge one would hang the operator.
const LARGEST_EXPONENT: u32 = 1000;
/// Go caps a value at `i64::MAX` only if it has a binary suffix, such as `Gi`.
const BINARY_CAP: i128 = i64::MAX as i128 * 1_000_000_000;

/// The value is `nanos` × 10^|`zeros`| billionths. `zeros` is 0 unless the value overflows `nanos`, and
/// has the value's sign, so that the derived order is the numeric one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity {
    zeros: i64,
    nanos: i128,
}

/// Why a string is not a valid quantity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    /// Go would not parse it.
    #[error("a quantity is a number with an optional suffix such as m, k, M, G, Ki, Mi or Gi")]
    Syntax,
    /// Go would parse it, but it exceeds the limits in the message.
    #[error("a quantity can have at most 38 significant digits and an exponent up to {LARGEST_EXPONENT}")]
    OutOfRange,
}

/// The power of ten and the binary multiplier that a suffix stands for.
fn scale(suffix: &str) -> Result<(i32, i128), QuantityError> {
    Ok(match suffix.as_bytes() {
        b"n" => (-9, 1),
        b"u" => (-6, 1),
        b"m" => (-3, 1),
        b"" => (0, 1),
        b"k" => (3, 1),
        b"M" => (6, 1),
        b"G" => (9, 1),
        b"T" => (12, 1),
        b"P" => (15, 1),
        b"E" => (18, 1),
        [letter, b'i'] => {
            let rank = b"KMGTPE".iter().position(|prefix| prefix == letter).ok_or(QuantityError::Syntax)?;
            (0, 1024 << (10 * rank))
        }
        [b'e' | b'E', ..] => match suffix[1..].parse::<i64>().map(i32::try_from) {
            Ok(Ok(exponent)) if exponent.unsigned_abs() <= LARGEST_EXPONENT => (exponent, 1),
            Ok(_) => return Err(QuantityError::OutOfRange),
            Err(_) => return Err(QuantityError::Syntax),
        },
        _ => return Err(QuantityError::Syntax),
    })
}

impl Quantity {
    /// The operator treats an absent quantity as this.
    pub const ZERO: Self = Self { zeros: 0, nanos: 0 };

    /// Rounds away from zero to a multiple of `1n`, as Go does.
    pub fn parse(text: &str) -> Result<Self, QuantityError> {
        let (sign, unsigned) = sign(text);
        let (whole, fraction, suffix) = decimal(unsigned).ok_or(QuantityError::Syntax)?;
        let (exponent, multiplier) = scale(suffix)?;
        let mut digits = whole.bytes().chain(fraction.bytes()).map(|byte| i128::from(byte - b'0'));
        let decimals = i64::try_from(fraction.len()).map_err(|_| QuantityError::OutOfRange)?;
        let mut zeros = i64::from(exponent) + 9 - decimals;

        // Long multiplication of the digits below a billionth. Any remainder rounds away from zero.
        let (mut carry, mut is_inexact) = (0, false);
        while zeros < 0 {
            let column = digits.next_back().unwrap_or(0) * multiplier + carry;
            (carry, is_inexact) = (column / 10, is_inexact || column % 10 != 0);
            zeros += 1;
        }
        let (mut nanos, mut fits) = (0_i128, true);
        for digit in digits {
            if let Some(next) = nanos.checked_mul(10).and_then(|shifted| shifted.checked_add(digit)) {
                nanos = next;
            } else {
                (zeros, fits) = (zeros + 1, fits && digit == 0);
            }
        }
        if nanos == 0 {
            zeros = 0;
        }
        while let (1.., Some(shifted)) = (zeros, nanos.checked_mul(10)) {
            (zeros, nanos) = (zeros - 1, shifted);
        }
        nanos = nanos.saturating_mul(multiplier).saturating_add(carry + i128::from(is_inexact));
        if multiplier > 1 {
            (zeros, nanos) = (0, nanos.min(BINARY_CAP));
        } else if !fits {
            return Err(QuantityError::OutOfRange);
        }
        Ok(Self { zeros: zeros * i64::from(sign), nanos: nanos * i128::from(sign) })
    }
}

/// One spelling for each value, such as `5e-1`.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut digits, mut exponent) = (self.nanos, self.zeros.abs() - 9);
        while digits != 0 && digits % 10 == 0 {
            (digits, exponent) = (digits / 10, exponent + 1);
        }
        write!(f, "{digits}e{exponent}")
    }
}

/// A quantity as it was written, a JSON string or number, so that a bad one can be reported.
#[derive(Clone, Debug)]
pub struct QuantityText<'a>(pub Text<'a>);

impl QuantityText<'_> {
    /// Parses the text on every call.
    pub fn value(&self) -> Result<Quantity, QuantityError> {
        Quantity::parse(&self.0)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for QuantityText<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StringOrNumber).map(Self)
    }
}

struct StringOrNumber;

impl<'de> Visitor<'de> for StringOrNumber {
    type Value = Text<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity")
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<Text<'de>, E> {
        Ok(text.into())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Text<'de>, E> {
        Ok(text.to_owned().into())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Text<'de>, E> {
        Ok(number.to_string().into())
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Text<'de>, E> {
        Ok(number.to_string().into())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Text<'de>, E> {
        Ok(number.to_string().into())
    }
}

impl JsonSchema for QuantityText<'_> {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let number = r"(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))";
        json_schema!({
            "anyOf": [{"type": "integer"}, {"type": "string"}],
            "pattern": format!("^{number}(([KMGTPE]i)|[numkMGTPE]|([eE]{number}))?$"),
            "x-kubernetes-int-or-string": true,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Quantity {
        Quantity::parse(text).unwrap()
    }

    #[test]
    fn equal_values_are_equal_however_written() {
        for (left, right) in [
            ("1Gi", "1024Mi"),
            ("4", "4000m"),
            ("1E3", "1k"),
            ("1E", "1e18"),
            ("0Mi", "-0"),
            ("0e900", "0"),
            ("007", "+7."),
            (".5Ki", "512"),
            ("0.1n", "0.9n"),
            ("-1e-900", "-1n"),
            ("0.0000000001Ki", "103n"),
            ("8Ei", "16Ei"),
            ("99999999999999999999999999999999999999999Ki", "9223372036854775807"),
            ("1e40", "10000000000000000000000000000000000000000"),
        ] {
            assert_eq!(value(left), value(right), "{left} and {right}");
        }
    }

    #[test]
    fn orders_numerically() {
        let rising = "-2e99 -1e99 -1e50 -1 0 1n 0.0001 0.0002 1G 1Gi 16Ei 100E 200E 9e29 1e30 1e99 2e99";
        assert!(rising.split(' ').map(value).is_sorted_by(|lower, higher| lower < higher));
    }

    #[test]
    fn refuses_the_rest() {
        for text in ["", "1K", "1ki", "1e1.5", "1e", "Mi", "1 Gi", "--1", "1é"] {
            assert_eq!(Quantity::parse(text), Err(QuantityError::Syntax), "{text}");
        }
        for text in ["1e999999999", "1e-999999999", &"1".repeat(50)] {
            assert_eq!(Quantity::parse(text), Err(QuantityError::OutOfRange), "{text}");
        }
    }
}
