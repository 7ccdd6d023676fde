//! Globs as Go's `filepath.Match` reads them on Linux.

use std::ops::RangeInclusive;

enum Token {
    Star,
    Any,
    Literal(char),
    Class { negated: bool, ranges: Vec<RangeInclusive<char>> },
}

impl Token {
    fn matches(&self, character: char) -> bool {
        match self {
            Self::Star | Self::Any => character != '/',
            Self::Literal(literal) => *literal == character,
            Self::Class { negated, ranges } => {
                ranges.iter().any(|range| range.contains(&character)) != *negated
            }
        }
    }
}

type Characters<'a> = std::iter::Peekable<std::str::Chars<'a>>;

fn class_member(pattern: &mut Characters<'_>) -> Option<char> {
    match pattern.next()? {
        '-' | ']' => None,
        '\\' => pattern.next(),
        member => Some(member),
    }
}

fn class(pattern: &mut Characters<'_>) -> Option<Token> {
    let negated = pattern.next_if_eq(&'^').is_some();
    let mut ranges = Vec::new();
    while ranges.is_empty() || pattern.next_if_eq(&']').is_none() {
        let low = class_member(pattern)?;
        let high = if pattern.next_if_eq(&'-').is_some() { class_member(pattern)? } else { low };
        ranges.push(low..=high);
    }
    Some(Token::Class { negated, ranges })
}

fn tokens(pattern: &str) -> Option<Vec<Token>> {
    let mut tokens = Vec::with_capacity(pattern.len());
    let mut pattern = pattern.chars().peekable();
    while let Some(character) = pattern.next() {
        tokens.push(match character {
            '*' => Token::Star,
            '?' => Token::Any,
            '[' => class(&mut pattern)?,
            '\\' => Token::Literal(pattern.next()?),
            literal => Token::Literal(literal),
        });
    }
    Some(tokens)
}

/// Backtracks only to the latest `*`, so the work is at most the product of the two lengths.
fn is_match<'t>(mut tokens: &'t [Token], name: &str) -> bool {
    let mut name = name.chars();
    let mut retry: Option<(&'t [Token], std::str::Chars<'_>)> = None;
    loop {
        if let [Token::Star, after @ ..] = tokens {
            tokens = after;
            retry = Some((after, name.clone()));
            continue;
        }
        match (tokens.split_first(), name.next()) {
            (None, None) => return true,
            (Some((token, after)), Some(character)) if token.matches(character) => tokens = after,
            _ => {
                let Some((after, rest)) = &mut retry else { return false };
                if !rest.next().is_some_and(|character| Token::Star.matches(character)) {
                    return false;
                }
                (tokens, name) = (after, rest.clone());
            }
        }
    }
}

/// Whether the pattern has no special character, and so matches only itself.
pub fn is_literal(pattern: &str) -> bool {
    !pattern.contains(['*', '?', '[', '\\'])
}

/// False for a bad character class or a trailing backslash.
pub fn is_well_formed(pattern: &str) -> bool {
    tokens(pattern).is_some()
}

/// Whether the pattern matches one of the names in full. A malformed pattern matches nothing.
pub fn matches_any<'a>(pattern: &str, names: impl IntoIterator<Item = &'a str>) -> bool {
    tokens(pattern).is_some_and(|tokens| names.into_iter().any(|name| is_match(&tokens, name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_as_go_does() {
        for (pattern, name, expected) in [
            ("*", ".hidden", true),
            ("*", "", true),
            ("**.conf", "a.conf", true),
            ("*", "a/b", false),
            ("a?c", "aéc", true),
            ("a?c", "a/c", false),
            ("a[/]c", "a/c", true),
            ("[^a]*", "b", true),
            ("[!a]*", "b", false),
            ("[c-a]*", "b", false),
            (r"\**", "*x", true),
            (r"[\]]*", "]", true),
            ("{a,b}*", "a", false),
            ("]*", "]", true),
            ("*a*b", "xaxaxb", true),
            ("*.CONF", "a.conf", false),
        ] {
            assert_eq!(matches_any(pattern, [name]), expected, "{pattern} on {name}");
        }
    }

    #[test]
    fn malformed_patterns_match_nothing() {
        for pattern in ["*[", "*[]", "*[^]", "*[a", "*[-a]", "*[a-]", "*\\", "*[]a]"] {
            assert!(!is_well_formed(pattern) && !matches_any(pattern, ["a"]), "{pattern}");
        }
    }

    #[test]
    fn many_stars_do_not_backtrack() {
        assert!(!matches_any(&format!("{}b", "*a".repeat(120)), [&*"a".repeat(253)]));
    }
}
