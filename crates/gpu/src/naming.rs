//! Names and label values that are valid and distinct for every node name.

use gatewright_k8s::names::LONGEST_LABEL;
use gatewright_k8s::sha256_hex;

use crate::features::PciIds;

/// What is left of a name's 253 characters after `-255-10de-2330`.
const LONGEST_PREFIX: usize = 239;

/// `name` if it fits, else its beginning and a digest of the whole.
fn shortened(name: &str, longest: usize) -> String {
    if name.len() <= longest {
        return name.to_owned();
    }
    let suffix = format!("-{}", &sha256_hex(name)[..16]);
    let start = &name[..name.floor_char_boundary(longest - suffix.len())];
    format!("{}{suffix}", start.trim_end_matches(['.', '-']))
}

pub fn node_label(node: &str) -> String {
    shortened(node, LONGEST_LABEL)
}

/// How the names of a node's devices begin.
pub fn device_prefix(node: &str) -> String {
    shortened(node, LONGEST_PREFIX)
}

pub fn device_name(node: &str, index: usize, ids: &PciIds) -> String {
    format!("{}-{index}-{}-{}", device_prefix(node), ids.vendor, ids.device)
}

pub fn prefix_of_device(name: &str) -> Option<&str> {
    name.rsplitn(4, '-').nth(3)
}

#[cfg(test)]
mod tests {
    use gatewright_k8s::names::{is_dns_subdomain, is_label_value};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn names_are_valid_and_tell_nodes_apart(start in "([a-z0-9]{1,3}[.-]){0,125}", index in 0..256_usize) {
            let start = &start[..start.len().min(250)];
            let ids = PciIds { vendor: "10de".into(), device: "2330".into(), class: "0302".into() };
            let [dotted, dashed] = ["a.b", "a-b"].map(|end| format!("{start}{end}"));
            let name = device_name(&dotted, index, &ids);
            prop_assert!(is_dns_subdomain(&name), "{name}");
            prop_assert!(is_label_value(&node_label(&dotted)));
            prop_assert_eq!(prefix_of_device(&name).unwrap(), device_prefix(&dotted));
            prop_assert_ne!(name, device_name(&dashed, index, &ids));
            prop_assert_ne!(node_label(&dotted), node_label(&dashed));
        }
    }
}
