//! Number parsing for versions, durations and quantities. Each function also returns the unparsed rest.

pub fn sign(text: &str) -> (i32, &str) {
    (if text.starts_with('-') { -1 } else { 1 }, text.strip_prefix(['-', '+']).unwrap_or(text))
}

pub fn digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The digits before and after an optional point. Either may be missing, but not both.
pub fn decimal(text: &str) -> Option<(&str, &str, &str)> {
    let (whole, rest) = digits(text);
    let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), digits);
    (!whole.is_empty() || !fraction.is_empty()).then_some((whole, fraction, rest))
}
