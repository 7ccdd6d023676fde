//! Package versions as Go's `x/mod/semver` reads them, with an optional `v`.

use std::cmp::Ordering;

/// Ordered by SemVer precedence, so `v1.2` equals `1.2.0+build`. Numbers have no size limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version<'a> {
    numbers: [&'a str; 3],
    pre_release: Option<&'a str>,
}

fn is_numeric(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Splits off a number without leading zeros.
fn number(text: &str) -> Option<(&str, &str)> {
    let (digits, rest) = crate::number::digits(text);
    (digits.len() == 1 || digits.starts_with(|first| first != '0')).then_some((digits, rest))
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// Numbers sort by value, and before words.
fn precedence(identifier: &str) -> (bool, usize, &str) {
    if is_numeric(identifier) { (false, identifier.len(), identifier) } else { (true, 0, identifier) }
}

impl<'a> Version<'a> {
    /// `None` if Go would refuse it. A missing minor or patch number is 0.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut numbers = ["0"; 3];
        let mut rest = text.strip_prefix('v').unwrap_or(text);
        for (position, slot) in numbers.iter_mut().enumerate() {
            if position > 0 {
                if rest.is_empty() {
                    break;
                }
                rest = rest.strip_prefix('.')?;
            }
            (*slot, rest) = number(rest)?;
        }
        if let Some((before, build)) = rest.split_once('+') {
            build.split('.').all(is_identifier).then_some(())?;
            rest = before;
        }
        if rest.is_empty() {
            return Some(Self { numbers, pre_release: None });
        }
        let pre_release = rest.strip_prefix('-')?;
        pre_release
            .split('.')
            .all(|part| is_identifier(part) && (!is_numeric(part) || number(part).is_some()))
            .then_some(Self { numbers, pre_release: Some(pre_release) })
    }
}

impl Ord for Version<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_numbers = self.numbers.map(precedence).cmp(&other.numbers.map(precedence));
        by_numbers.then_with(|| match (self.pre_release, other.pre_release) {
            (Some(ours), Some(theirs)) => {
                ours.split('.').map(precedence).cmp(theirs.split('.').map(precedence))
            }
            (ours, theirs) => theirs.is_some().cmp(&ours.is_some()),
        })
    }
}

impl PartialOrd for Version<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_go_reads() {
        for text in "1 v1 1.2 2024.7.6 1.2.3-RC1 1.2.3-0a 1.2.3-- 1.2.3+01 0.0.0-0+a-b.c".split(' ') {
            assert!(Version::parse(text).is_some(), "{text}");
        }
        let invalid =
            ",V1,vv1,1.,1.2-rc1,1.2+b,01.2.3,1.02.3,1.2.3.4,1.2.3-01,1.2.3-,1.2.3+,1.2.3-a..b, 1,1.2.3+a+b";
        for text in invalid.split(',') {
            assert_eq!(Version::parse(text), None, "{text}");
        }
    }

    #[test]
    fn orders_by_precedence() {
        let rising = "1.0.0-9 1.0.0-10 1.0.0-rc 1.0.0-rc.9 1.0.0-rc.10 1.0.0-rc10 1.0.0-rc9 1 1.9 1.10 \
            99999999999999999999999.0.0";
        let versions: Vec<_> = rising.split(' ').map(|text| Version::parse(text).unwrap()).collect();
        assert!(versions.is_sorted_by(|lower, higher| lower < higher));
        assert_eq!(Version::parse("v1.2"), Version::parse("1.2.0+build"));
    }
}
