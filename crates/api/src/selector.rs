//! Kubernetes label selectors.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{List, Map, Text};

/// A label selector.
// Absent and empty parts stay apart, since upstream's test for duplicate compartments tells them apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct Selector<'a> {
    match_labels: Option<Map<'a, Text<'a>>>,
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    match_expressions: Option<List<Expression<'a>>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
#[schemars(extend("required" = ["key", "operator"]))]
pub struct Expression<'a> {
    pub key: Text<'a>,
    /// In, `NotIn`, Exists or `DoesNotExist`.
    pub operator: Text<'a>,
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    values: Option<List<Text<'a>>>,
}

impl<'a> Expression<'a> {
    pub fn values(&self) -> &[Text<'a>] {
        self.values.as_deref().unwrap_or_default()
    }

    /// `None` for an operator that Kubernetes does not have.
    pub fn requirement(&self) -> Option<Requirement<'_>> {
        let (values, negated) = match &*self.operator {
            "In" => (Some(self.values()), false),
            "NotIn" => (Some(self.values()), true),
            "Exists" => (None, false),
            "DoesNotExist" => (None, true),
            _ => return None,
        };
        Some(Requirement { key: &self.key, values, negated })
    }
}

/// One condition of a selector, however it was written.
#[derive(Clone, Copy, Debug)]
pub struct Requirement<'a> {
    pub key: &'a str,
    /// `None` stands for any value.
    pub values: Option<&'a [Text<'a>]>,
    pub negated: bool,
}

impl<'a> Selector<'a> {
    pub fn everything() -> &'static Selector<'static> {
        &Selector { match_labels: None, match_expressions: None }
    }

    pub fn labels(&self) -> &[(Text<'a>, Text<'a>)] {
        self.match_labels.as_ref().map(Map::entries).unwrap_or_default()
    }

    pub fn expressions(&self) -> &[Expression<'a>] {
        self.match_expressions.as_deref().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.labels().is_empty() && self.expressions().is_empty()
    }

    /// The labels, then the expressions. An unknown operator is a condition that nothing meets.
    pub fn requirements(&self) -> impl Iterator<Item = Requirement<'_>> {
        let labels = self.labels().iter().map(|(key, value)| Requirement {
            key,
            values: Some(std::slice::from_ref(value)),
            negated: false,
        });
        labels.chain(self.expressions().iter().map(|expression| {
            let unmet = Requirement { key: &expression.key, values: Some(&[]), negated: false };
            expression.requirement().unwrap_or(unmet)
        }))
    }

    pub fn matches<V: AsRef<str>>(&self, label: impl Fn(&str) -> Option<V>) -> bool {
        self.requirements().all(|Requirement { key, values, negated }| {
            let is_listed =
                |found: V| values.is_none_or(|values| values.iter().any(|v| *v == found.as_ref()));
            label(key).is_some_and(is_listed) != negated
        })
    }
}
