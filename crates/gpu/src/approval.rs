//! Which GPUs count as approved.

use std::collections::BTreeMap;

use gatewright_api::Selector;
use gatewright_k8s::{listed, quoted};
use serde::{Deserialize, Deserializer, Serialize};

use crate::resources::{Hardware, MigStrategy};

const PREFIX: &str = "gpu.gatewright.dev/device.";
const ATTRIBUTES: [&str; 8] =
    ["index", "vendor", "device", "class", "product", "memoryMiB", "mig.capable", "mig.strategy"];

/// The setting `inventory.deviceApproval`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Approval {
    mode: Mode,
    #[serde(deserialize_with = "strict_selector")]
    selector: Option<Selector<'static>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
enum Mode {
    #[default]
    Manual,
    Automatic,
    Selector,
}

/// What the approval modes read of one GPU.
pub(crate) struct Candidate<'a> {
    pub index: usize,
    pub hardware: &'a Hardware,
    pub mig_strategy: Option<MigStrategy>,
    pub spec_approved: bool,
}

impl Candidate<'_> {
    fn attribute(&self, key: &str) -> Option<String> {
        let Hardware { pci, product, memory_mib, mig_capable } = self.hardware;
        match key.strip_prefix(PREFIX)? {
            "index" => Some(self.index.to_string()),
            "vendor" => Some(pci.vendor.clone()),
            "device" => Some(pci.device.clone()),
            "class" => Some(pci.class.clone()),
            "product" => product.clone(),
            "memoryMiB" => memory_mib.map(|mib| mib.to_string()),
            "mig.capable" => mig_capable.map(|capable| capable.to_string()),
            "mig.strategy" if *mig_capable == Some(true) => self.mig_strategy.map(|it| format!("{it:?}")),
            _ => None,
        }
    }
}

impl Approval {
    pub fn accepts(&self, gpu: &Candidate) -> bool {
        match self.mode {
            Mode::Manual => gpu.spec_approved,
            Mode::Automatic => true,
            Mode::Selector => self.selector.as_ref().is_some_and(|selector| {
                // `NotIn` would otherwise approve a GPU whose product is merely not known yet.
                let mut compared = selector.requirements().filter(|rule| rule.values.is_some());
                compared.all(|rule| gpu.attribute(rule.key).is_some())
                    && selector.matches(|key| gpu.attribute(key))
            }),
        }
    }

    /// What a user can do about a GPU that is not approved.
    pub fn remedy(&self) -> &'static str {
        match self.mode {
            Mode::Manual => "Set spec.approved on each GPUDevice",
            Mode::Automatic => "Every GPU of a managed node is approved",
            Mode::Selector => "The others do not match inventory.deviceApproval.selector",
        }
    }

    /// Refuses a selector that would be ignored, or that would not do what it says.
    pub fn check(&self) -> Result<(), String> {
        let selector = self.selector.as_ref().unwrap_or(Selector::everything());
        if self.mode != Mode::Selector && self.selector.is_some() {
            return Err("the selector counts only with `mode: Selector`; set that, or remove it".to_owned());
        }
        if self.mode == Mode::Selector && selector.is_empty() {
            return Err("the mode Selector needs a selector; to approve every GPU, use Automatic".to_owned());
        }
        for expression in selector.expressions() {
            let takes_values = expression.requirement().is_some_and(|rule| rule.values.is_some());
            if takes_values == expression.values().is_empty() {
                let fault = if takes_values { "needs" } else { "takes no" };
                return Err(format!("{} on {} {fault} values", expression.operator, quoted(&expression.key)));
            }
        }
        for rule in selector.requirements() {
            let key = quoted(rule.key);
            if !rule.key.strip_prefix(PREFIX).is_some_and(|attribute| ATTRIBUTES.contains(&attribute)) {
                let known = listed(ATTRIBUTES, ATTRIBUTES.len());
                return Err(format!("a GPU has no attribute {key}; after {PREFIX} there are {known}"));
            }
            if rule.values.unwrap_or_default().iter().any(|value| value.trim().is_empty()) {
                return Err(format!("{key} is compared with a blank value"));
            }
        }
        Ok(())
    }
}

/// Stricter than a selector in an object, since a mistyped field would approve more than was meant.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct StrictSelector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<StrictExpression>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StrictExpression {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

fn strict_selector<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Selector<'static>>, D::Error> {
    let strict = Option::<StrictSelector>::deserialize(input)?;
    serde_json::to_value(strict).and_then(Option::deserialize).map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::features::PciIds;

    fn selecting(selector: &Value) -> Result<Approval, String> {
        let approval = Approval::deserialize(json!({"mode": "Selector", "selector": selector}))
            .map_err(|error| error.to_string())?;
        approval.check().map(|()| approval)
    }

    fn expression(attribute: &str, operator: &str, values: &[&str]) -> Value {
        json!({"matchExpressions": [{"key": format!("{PREFIX}{attribute}"), "operator": operator, "values": values}]})
    }

    fn accepts(selector: &Value, hardware: &Hardware) -> bool {
        let gpu =
            Candidate { index: 3, hardware, mig_strategy: Some(MigStrategy::Mixed), spec_approved: true };
        selecting(selector).unwrap().accepts(&gpu)
    }

    #[test]
    fn a_selector_that_would_not_do_what_it_says_is_refused() {
        for (selector, cause) in [
            (Value::Null, "needs a selector"),
            (json!({}), "needs a selector"),
            (json!({"matchLabel": {}}), "unknown field"),
            (json!({"matchLabels": {"": "a"}}), "has no attribute"),
            (json!({"matchLabels": {"gpu.gatewright.dev/device.device": " "}}), "blank value"),
            (expression("prodcut", "DoesNotExist", &[]), "has no attribute"),
            (expression("product", "NotIn", &[]), "needs values"),
            (expression("product", "Exists", &["a"]), "takes no values"),
            (expression("product", "Like", &["a"]), "unknown variant"),
        ] {
            let error = selecting(&selector).unwrap_err();
            assert!(error.contains(cause), "{selector}: {error}");
        }
    }

    #[test]
    fn a_selector_is_never_silently_ignored() {
        let written = json!({"mode": "Automatic", "selector": expression("device", "In", &["2330"])});
        assert!(Approval::deserialize(written).unwrap().check().unwrap_err().contains("counts only with"));
    }

    #[test]
    fn every_attribute_can_be_selected() {
        let hardware = Hardware {
            pci: PciIds { vendor: "10de".into(), device: "2330".into(), class: "0302".into() },
            product: Some("NVIDIA-H100".into()),
            memory_mib: Some(81559),
            mig_capable: Some(true),
        };
        let values = ["3", "10de", "2330", "0302", "NVIDIA-H100", "81559", "true", "Mixed"];
        for (attribute, value) in ATTRIBUTES.into_iter().zip(values) {
            assert!(accepts(&expression(attribute, "In", &[value]), &hardware), "{attribute}");
            assert!(!accepts(&expression(attribute, "In", &["other"]), &hardware), "{attribute}");
        }
    }

    #[test]
    fn an_unknown_product_does_not_match_not_in() {
        let not_t4 = expression("product", "NotIn", &["Tesla-T4"]);
        assert!(!accepts(&not_t4, &Hardware::default()));
        assert!(accepts(&not_t4, &Hardware { product: Some("NVIDIA-L4".into()), ..Hardware::default() }));
    }
}
