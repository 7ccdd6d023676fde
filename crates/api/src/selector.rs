//! Kubernetes label selectors.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{List, Map, Text};

/// A label selector.
// An absent field differs from an empty one, as in upstream's check for duplicate compartment selectors.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct Selector<'a> {
    match_labels: Option<Map<'a, Text<'a>>>,
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    match_expressions: Option<List<Expression<'a>>>,
}

/// A condition on one label.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
#[schemars(extend("required" = ["key", "operator"]))]
pub struct Expression<'a> {
    /// The label's key.
    pub key: Text<'a>,
    /// `In` or `NotIn`, which need values, or `Exists` or `DoesNotExist`, which take none.
    pub operator: Text<'a>,
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    values: Option<List<Text<'a>>>,
}

impl<'a> Expression<'a> {
    /// Empty if absent.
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

/// An entry of `matchLabels` or of `matchExpressions`, in one form.
#[derive(Clone, Copy, Debug)]
pub struct Requirement<'a> {
    /// The label that must be present, with one of the `values`.
    pub key: &'a str,
    /// `None` stands for any value.
    pub values: Option<&'a [Text<'a>]>,
    /// Inverts the result, so that an object without the label matches.
    pub negated: bool,
}

impl<'a> Selector<'a> {
    /// The empty selector.
    pub fn everything() -> &'static Selector<'static> {
        &Selector { match_labels: None, match_expressions: None }
    }

    /// `matchLabels`, sorted by key.
    pub fn labels(&self) -> &[(Text<'a>, Text<'a>)] {
        self.match_labels.as_ref().map(Map::entries).unwrap_or_default()
    }

    /// `matchExpressions`, in the order written.
    pub fn expressions(&self) -> &[Expression<'a>] {
        self.match_expressions.as_deref().unwrap_or_default()
    }

    /// Whether it has no requirement, and so matches everything.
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

    /// Whether an object meets every requirement. `label` looks up one of its labels by key.
    pub fn matches<V: AsRef<str>>(&self, label: impl Fn(&str) -> Option<V>) -> bool {
        self.requirements().all(|Requirement { key, values, negated }| {
            let is_listed =
                |found: V| values.is_none_or(|values| values.iter().any(|v| *v == found.as_ref()));
            label(key).is_some_and(is_listed) != negated
        })
    }
}
