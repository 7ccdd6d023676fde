//! The catalogue of rule codes, a module per area. The rule reference in the docs is generated from it.

use crate::Rule;

/// Declares each rule as a static, and `ALL` as the module's list.
macro_rules! rules {
    ($($name:ident = $code:literal, $effect:ident, $reason:literal, $remedy:literal;)*) => {
        $(pub static $name: $crate::Rule =
            $crate::Rule { code: $code, effect: $crate::Effect::$effect, reason: $reason, remedy: $remedy };)*
        pub static ALL: &[&$crate::Rule] = &[$(&$name),*];
    };
}

pub mod deployment_policy;
pub mod files;
pub mod legacy;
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

pub fn all() -> impl Iterator<Item = &'static Rule> {
    AREAS.iter().flat_map(|(_, rules)| rules.iter().copied())
}

pub fn find(code: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.code == code)
}
