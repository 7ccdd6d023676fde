//! The catalogue of rule codes, a module per area. The rule reference in the docs is generated from it.

use crate::Rule;

/// Declares each rule as a static, and `ALL` as the module's list.
macro_rules! rules {
    ($($name:ident = $code:literal, $effect:ident, $reason:literal, $remedy:literal;)*) => {
        $(#[doc = concat!("`", $code, "`")]
        pub static $name: $crate::Rule =
            $crate::Rule { code: $code, effect: $crate::Effect::$effect, reason: $reason, remedy: $remedy };)*
        /// Every rule of this area.
        pub static ALL: &[&$crate::Rule] = &[$(&$name),*];
    };
}

pub mod deployment_policy;
pub mod files;
pub(crate) mod legacy;
pub mod nodewright;
pub mod request;
pub mod trust;

/// Each area's title and rules.
pub static AREAS: [(&str, &[&Rule]); 6] = [
    ("NodeWright and Skyhook", nodewright::ALL),
    ("DeploymentPolicy", deployment_policy::ALL),
    ("Legacy objects and the migration", legacy::ALL),
    ("Transport trust", trust::ALL),
    ("Requests", request::ALL),
    ("Files", files::ALL),
];

/// Every rule, in the order of [`AREAS`].
pub fn all() -> impl Iterator<Item = &'static Rule> {
    AREAS.iter().flat_map(|(_, rules)| rules.iter().copied())
}

/// The rule with exactly this code.
pub fn find(code: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.code == code)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::fmt::Write;

    use super::*;

    const INTRODUCTION: &str = "# Rule codes

Every denial and warning names one of these codes, and `gatewright explain CODE` prints its entry.
[Admission](admission.md) says which rules run on which request.

| Effect | Meaning |
| --- | --- |
| deny | Denies with code 403. In `warn` mode it is a warning |
| guard | Denies in every mode |
| undecodable | Denies in every mode, with code 400 |
| warn | Admits, with a warning |

<!-- Generated from crates/policy/src/codes by: UPDATE_DOCS=1 cargo test --lib rule_reference -->
";

    /// Remedies are plain text, and reasons are Markdown already.
    fn escaped(text: &str) -> String {
        text.replace('*', "\\*").replace('_', "\\_").replace('<', "\\<").replace('|', "\\|")
    }

    #[test]
    fn rule_reference_matches_the_catalogue() {
        let mut page = INTRODUCTION.to_owned();
        for (title, rules) in AREAS {
            write!(page, "\n## {title}\n\n| Code | Effect | Reason | Remedy |\n| --- | --- | --- | --- |\n")
                .unwrap();
            for Rule { code, effect, reason, remedy } in rules {
                let effect = format!("{effect:?}").to_lowercase();
                writeln!(
                    page,
                    "| `{code}` | {effect} | {} | {} |",
                    reason.replace('|', "\\|"),
                    escaped(remedy)
                )
                .unwrap();
            }
        }
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/rules.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &page).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).unwrap() == page,
            "docs/rules.md is stale: run this with UPDATE_DOCS=1"
        );
    }

    #[test]
    fn codes_are_unique() {
        assert_eq!(all().map(|rule| rule.code).collect::<HashSet<_>>().len(), all().count());
    }
}
