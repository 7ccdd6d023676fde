//! The `spec` of a DeploymentPolicy, in either group.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{List, Section, Selector, Text};

/// The operator's name for the nodes that no compartment selects.
pub const DEFAULT_COMPARTMENT: &str = "__default__";

/// How fast a rollout moves through groups of nodes.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
#[schemars(extend("required" = ["default"]))]
pub struct PolicySpec<'a> {
    default: Section<DefaultCompartment>,
    /// Groups of nodes that roll out side by side, each with its own budget and strategy.
    pub compartments: List<Compartment<'a>>,
    /// Start the next rollout from the first batch size again.
    #[schemars(extend("default" = true))]
    reset_batch_state_on_completion: Option<bool>,
}

impl PolicySpec<'_> {
    /// `spec.default`, or an empty one if it is absent.
    pub fn default_compartment(&self) -> DefaultCompartment {
        self.default.clone().into_option().unwrap_or_default()
    }
}

/// The budget and strategy for nodes that no compartment selects.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["strategy"]))]
pub struct DefaultCompartment {
    /// The most nodes at once, as a percentage or a count. It does not limit the batches of a strategy.
    pub budget: Section<Budget>,
    /// How batches grow. Set exactly one type.
    pub strategy: Section<Box<Strategy>>,
}

/// A group of nodes with its own budget and strategy.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
#[schemars(extend("required" = ["budget", "name", "selector"]))]
pub struct Compartment<'a> {
    /// Unique within the policy. The name `__default__` is reserved.
    #[schemars(extend("minLength" = 1))]
    pub name: Text<'a>,
    selector: Section<Selector<'a>>,
    /// The most nodes at once, as a percentage or a count. It does not limit the batches of a strategy.
    pub budget: Section<Budget>,
    /// How batches grow. Set exactly one type.
    pub strategy: Section<Box<Strategy>>,
}

impl<'a> Compartment<'a> {
    /// An absent selector is the empty one, which selects every node.
    pub fn selector(&self) -> &Selector<'a> {
        self.selector.as_ref().unwrap_or(Selector::everything())
    }
}

/// A limit on nodes. Exactly one field must be set.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Budget {
    /// A percentage of the compartment's nodes, rounded down, but at least one node.
    #[schemars(range(min = 1, max = 100))]
    pub percent: Option<i64>,
    /// A number of nodes.
    #[schemars(range(min = 1))]
    pub count: Option<i64>,
}

/// How batches grow.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Strategy {
    fixed: Section<StrategyParameters>,
    linear: Section<StrategyParameters>,
    exponential: Section<StrategyParameters>,
    /// Types that a newer operator may accept.
    #[serde(flatten)]
    #[schemars(skip)]
    #[expect(clippy::zero_sized_map_values, reason = "serde flattens into maps only")]
    pub unknown: BTreeMap<String, IgnoredAny>,
}

impl Strategy {
    /// The types of strategy, safest first.
    pub const TYPES: [&str; 3] = ["fixed", "linear", "exponential"];

    /// The types that are set, safest first. The operator uses the first.
    pub fn types(&self) -> impl Iterator<Item = (&'static str, StrategyParameters)> {
        let all = [*self.fixed, *self.linear, *self.exponential];
        Self::TYPES.into_iter().zip(all).filter_map(|(name, parameters)| Some((name, parameters?)))
    }
}

/// The parameters of a strategy.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StrategyParameters {
    /// The size of the first batch.
    #[schemars(range(min = 1))]
    pub initial_batch: Option<i64>,
    /// The percentage of a batch that must succeed.
    #[schemars(range(min = 1, max = 100))]
    batch_threshold: Option<i64>,
    /// The percentage of progress after which failures no longer slow the rollout.
    #[schemars(range(min = 1, max = 100))]
    safety_limit: Option<i64>,
    /// How many batches in a row may fail. No limit if absent.
    #[schemars(range(min = 1))]
    failure_threshold: Option<i64>,
    /// How many nodes each batch adds.
    #[schemars(range(min = 1))]
    pub delta: Option<i64>,
    /// What each batch is multiplied by.
    #[schemars(range(min = 2))]
    pub growth_factor: Option<i64>,
}

impl StrategyParameters {
    /// Parameters that exist in one type of strategy only.
    pub(crate) const ONLY_IN: [(&str, &str); 2] = [("delta", "linear"), ("growthFactor", "exponential")];

    /// The webhook's defaults. The CRD has none.
    pub const DEFAULTS: [(&str, i64); 5] = [
        ("initialBatch", 1),
        ("batchThreshold", 100),
        ("safetyLimit", 50),
        ("delta", 1),
        ("growthFactor", 2),
    ];

    /// The name and default of each parameter that is unset and applies to this type of strategy.
    pub fn missing(self, strategy: &'static str) -> impl Iterator<Item = (&'static str, i64)> {
        let set =
            [self.initial_batch, self.batch_threshold, self.safety_limit, self.delta, self.growth_factor];
        let applies =
            move |name| Self::ONLY_IN.iter().all(|(parameter, only)| *parameter != name || *only == strategy);
        Self::DEFAULTS
            .into_iter()
            .zip(set)
            .filter(move |((name, _), set)| set.is_none() && applies(*name))
            .map(|(default, _)| default)
    }
}
