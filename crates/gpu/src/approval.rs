//! Which GPUs count as approved.

use std::collections::BTreeMap;

use gatewright_api::Selector;
use gatewright_k8s::{listed, quoted};
use serde::{Deserialize, Serialize};

use crate::resources::{Hardware, MigStrategy};

const PREFIX: &str = "gpu.gatewright.dev/device.";
const ATTRIBUTES: [&str; 8] =
    ["index", "vendor", "device", "class", "product", "memoryMiB", "mig.capable", "mig.strategy"];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Written")]
pub enum Approval {
    #[default]
    Manual,
    Automatic,
    Selector(Selector<'static>),
}

/// A GPU that is up for approval.
pub(crate) struct Candidate<'a> {
    pub index: usize,
    pub hardware: &'a Hardware,
    pub mig_strategy: Option<MigStrategy>,
    pub is_approved_by_hand: bool,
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
            "mig.strategy" if *mig_capable == Some(true) => self.mig_strategy.map(|way| format!("{way:?}")),
            _ => None,
        }
    }
}

impl Approval {
    pub(crate) fn accepts(&self, gpu: &Candidate) -> bool {
        match self {
            Self::Manual => gpu.is_approved_by_hand,
            Self::Automatic => true,
            Self::Selector(selector) => {
                // `NotIn` would otherwise approve a GPU whose product is merely not known yet.
                let mut compared = selector.requirements().filter(|rule| rule.values.is_some());
                compared.all(|rule| gpu.attribute(rule.key).is_some())
                    && selector.matches(|key| gpu.attribute(key))
            }
        }
    }

    /// What a user can do about a GPU that is not approved.
    pub(crate) fn remedy(&self) -> &'static str {
        match self {
            Self::Manual => "Set spec.approved on each GPUDevice",
            Self::Automatic => "Every GPU of a managed node is approved",
            Self::Selector(_) => "The others do not match inventory.deviceApproval.selector",
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    mode: Mode,
    selector: Option<WrittenSelector>,
}

#[derive(Default, Deserialize)]
enum Mode {
    #[default]
    Manual,
    Automatic,
    Selector,
}

/// Stricter than a selector in an object, since a mistyped field would approve more than was meant.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct WrittenSelector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<WrittenExpression>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenExpression {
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

impl TryFrom<Written> for Approval {
    type Error = String;

    fn try_from(Written { mode, selector }: Written) -> Result<Self, String> {
        match mode {
            Mode::Manual | Mode::Automatic if selector.is_some() => {
                Err("the selector counts only with `mode: Selector`; set that, or remove it".to_owned())
            }
            Mode::Manual => Ok(Self::Manual),
            Mode::Automatic => Ok(Self::Automatic),
            Mode::Selector => selector.unwrap_or_default().checked().map(Self::Selector),
        }
    }
}

impl WrittenSelector {
    fn checked(&self) -> Result<Selector<'static>, String> {
        for WrittenExpression { key, operator, values } in &self.match_expressions {
            let takes_values = matches!(operator, Operator::In | Operator::NotIn);
            if takes_values == values.is_empty() {
                let fault = if takes_values { "needs" } else { "takes no" };
                return Err(format!("{operator:?} on {} {fault} values", quoted(key)));
            }
        }
        let selector =
            serde_json::to_value(self).and_then(Selector::deserialize).map_err(|error| error.to_string())?;
        if selector.is_empty() {
            return Err("the mode Selector needs a selector; to approve every GPU, use Automatic".to_owned());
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
        Ok(selector)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::features::PciIds;

    fn selecting(selector: &Value) -> Result<Approval, String> {
        Approval::deserialize(json!({"mode": "Selector", "selector": selector}))
            .map_err(|error| error.to_string())
    }

    fn expression(attribute: &str, operator: &str, values: &[&str]) -> Value {
        json!({"matchExpressions": [{"key": format!("{PREFIX}{attribute}"), "operator": operator, "values": values}]})
    }

    fn accepts(selector: &Value, hardware: &Hardware) -> bool {
        let gpu = Candidate {
            index: 3,
            hardware,
            mig_strategy: Some(MigStrategy::Mixed),
            is_approved_by_hand: true,
        };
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
        assert!(Approval::deserialize(written).unwrap_err().to_string().contains("counts only with"));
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
    fn an_unknown_product_does_not_slip_past_an_exclusion() {
        let not_t4 = expression("product", "NotIn", &["Tesla-T4"]);
        assert!(!accepts(&not_t4, &Hardware::default()));
        assert!(accepts(&not_t4, &Hardware { product: Some("NVIDIA-L4".into()), ..Hardware::default() }));
    }
}
