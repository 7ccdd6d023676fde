//! How many nodes the operator works on at once.

use gatewright_api::{Budget, DEFAULT_COMPARTMENT, PolicySpec, Spec, Strategy, StrategyParameters};

use crate::{NodeIndex, NodeSet};

/// Selected nodes that roll out together. Compartments run side by side.
#[derive(Clone, Debug)]
pub struct Compartment {
    pub(crate) name: String,
    /// No node is in two compartments.
    pub nodes: NodeSet,
    /// How many nodes start together. At least 1.
    pub first_batch: usize,
    /// The most nodes in one batch, if nothing fails.
    pub(crate) largest_batch: usize,
}

fn size(number: i64) -> usize {
    number.try_into().unwrap_or(0)
}

/// The budget as a number of nodes. The operator uses floating point, so 29% of 100 nodes is 28.
#[expect(clippy::cast_precision_loss, clippy::cast_possible_truncation, clippy::cast_sign_loss)]
fn ceiling(budget: Budget, nodes: usize) -> usize {
    match budget {
        Budget { count: Some(count), .. } => size(count),
        Budget { percent: Some(percent), .. } if nodes > 0 => {
            ((nodes as f64 * (percent as f64 / 100.0)) as usize).max(1)
        }
        _ => 0,
    }
}

/// The sizes of the first and the largest batch. The operator ignores the budget if there is a strategy.
fn batches(budget: Budget, strategy: Option<&Strategy>, nodes: usize) -> (usize, usize) {
    let Some((name, parameters)) = strategy.and_then(|strategy| strategy.types().next()) else {
        let batch = ceiling(budget, nodes).max(1).min(nodes);
        return (batch, batch);
    };
    let [(_, initial_batch), _, _, (_, delta), (_, growth_factor)] = StrategyParameters::DEFAULTS;
    let first = size(parameters.initial_batch.unwrap_or(initial_batch)).max(1).min(nodes);
    let (step, factor) = match name {
        "linear" => (size(parameters.delta.unwrap_or(delta)).max(1), 1),
        "exponential" => (0, size(parameters.growth_factor.unwrap_or(growth_factor)).max(2)),
        _ => return (first, first),
    };
    let (mut batch, mut left, mut largest) = (first, nodes - first, first);
    while left > 0 {
        batch = batch.saturating_mul(factor).saturating_add(step).min(left);
        (left, largest) = (left - batch, largest.max(batch));
    }
    (first, largest)
}

fn compartment(name: &str, nodes: NodeSet, budget: Budget, strategy: Option<&Strategy>) -> Compartment {
    let (first_batch, largest_batch) = batches(budget, strategy, nodes.len());
    Compartment { name: name.to_owned(), nodes, first_batch, largest_batch }
}

/// Splits the nodes that `spec` selects as the operator does, leaving out empty compartments.
/// `policy` is the one that `spec` names.
pub fn compartments(spec: &Spec<'_>, policy: Option<&PolicySpec<'_>>, nodes: &NodeIndex) -> Vec<Compartment> {
    let mut unassigned = nodes.select(spec.node_selector());
    let mut compartments = Vec::new();
    if let Some(policy) = policy {
        // A node that several compartments select goes to the one with the safest strategy, then the
        // smallest ceiling, then the first name.
        let mut candidates: Vec<_> = (policy.compartments.iter())
            .map(|candidate| {
                let mut selected = nodes.select(candidate.selector());
                selected.intersect(&unassigned);
                let strategy =
                    candidate.strategy.as_deref().and_then(|strategy| Some(strategy.types().next()?.0));
                let risk = Strategy::TYPES.into_iter().take_while(|safer| Some(*safer) != strategy).count();
                let limit = ceiling(candidate.budget.unwrap_or_default(), selected.len());
                ((risk, limit, &candidate.name), candidate, selected)
            })
            .collect();
        candidates.sort_by_key(|(rank, ..)| *rank);
        for (_, candidate, mut selected) in candidates {
            selected.intersect(&unassigned);
            unassigned.subtract(&selected);
            let budget = candidate.budget.unwrap_or_default();
            compartments.push(compartment(&candidate.name, selected, budget, candidate.strategy.as_deref()));
        }
        let default = policy.default_compartment();
        let budget = default.budget.unwrap_or_default();
        compartments.push(compartment(DEFAULT_COMPARTMENT, unassigned, budget, default.strategy.as_deref()));
    } else {
        let budget = match (spec.budget().percent, spec.budget().count) {
            (None, Some(count)) => Budget { percent: None, count: Some(count) },
            (percent, _) => Budget { percent: percent.or(Some(100)), count: None },
        };
        compartments.push(compartment(DEFAULT_COMPARTMENT, unassigned, budget, None));
    }
    compartments.retain(|compartment| !compartment.nodes.is_empty());
    compartments
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::{Value, json};

    use super::*;

    fn split(spec: &Value, policy: Option<&Value>) -> Vec<(String, usize, usize, usize)> {
        let mut nodes = NodeIndex::default();
        for node in 0..100 {
            nodes.insert(&node.to_string(), [("rack", (node / 10).to_string())]);
        }
        let policy = policy.map(|policy| PolicySpec::deserialize(policy).unwrap());
        compartments(&Spec::deserialize(spec).unwrap(), policy.as_ref(), &nodes)
            .into_iter()
            .map(|part| (part.name, part.nodes.len(), part.first_batch, part.largest_batch))
            .collect()
    }

    #[test]
    fn a_budget_gives_batches_of_at_least_one_node() {
        for (budget, batch) in [
            (json!({}), 100),
            (json!({"percent": 29}), 28),
            (json!({"percent": 0}), 1),
            (json!({"count": 500}), 100),
        ] {
            let expected = [(DEFAULT_COMPARTMENT.to_owned(), 100, batch, batch)];
            assert_eq!(split(&json!({"interruptionBudget": budget}), None), expected);
        }
    }

    #[test]
    fn an_overlap_goes_to_the_safest_compartment() {
        let racks = |racks| json!({"matchExpressions": [{"key": "rack", "operator": "In", "values": racks}]});
        let policy = json!({"default": {"budget": {"count": 1}, "strategy": {"exponential": {}}}, "compartments": [
            {"name": "plain", "selector": racks(["0", "1"]), "budget": {"count": 3}},
            {"name": "ramp", "selector": racks(["1", "2"]), "budget": {"count": 9}, "strategy": {"linear": {"delta": 2}}},
        ]});
        let expected = [("ramp", 20, 1, 7), ("plain", 10, 3, 3), (DEFAULT_COMPARTMENT, 70, 1, 32)];
        assert_eq!(
            split(&json!({}), Some(&policy)),
            expected.map(|(name, a, b, c)| (name.to_owned(), a, b, c))
        );
    }
}
