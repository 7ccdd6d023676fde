//! The clique in the output of `nvidia-smi -q`.

use std::collections::BTreeSet;

use gatewright_k8s::listed;

use super::{Membership, Reading, is_zero, parse};

/// The keys directly under one GPU's `Fabric` heading.
#[derive(Default)]
struct Fabric<'a> {
    state: &'a str,
    status: &'a str,
    clique_id: &'a str,
    cluster_uuid: &'a str,
}

impl Fabric<'_> {
    /// The same test as GFD's. The caller checks the syntax of the values.
    fn is_attached(&self) -> bool {
        let is_absent = |value: &str| matches!(value, "" | "N/A");
        (self.state, self.status) == ("Completed", "Success")
            && !(is_absent(self.clique_id) || is_absent(self.cluster_uuid) || is_zero(self.cluster_uuid))
    }
}

fn fabrics(output: &str) -> Vec<Fabric<'_>> {
    let mut gpus: Vec<Fabric> = Vec::new();
    // The indentation of the heading and of its keys, while inside the section.
    let mut section: Option<(usize, Option<usize>)> = None;
    for line in output.lines().filter(|line| !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        section = section.filter(|(heading, _)| indent > *heading);
        if line.starts_with("GPU ") && !line.contains(" :") {
            gpus.push(Fabric::default());
        } else if line.trim() == "Fabric" && section.is_none() {
            section = Some((indent, None));
        } else if let (Some((_, keys)), Some(gpu)) = (&mut section, gpus.last_mut())
            && *keys.get_or_insert(indent) == indent
            && let Some((key, value)) = line.split_once(':')
        {
            match key.trim() {
                "State" => gpu.state = value.trim(),
                "Status" => gpu.status = value.trim(),
                "CliqueId" => gpu.clique_id = value.trim(),
                "ClusterUUID" => gpu.cluster_uuid = value.trim(),
                _ => {}
            }
        }
    }
    gpus
}

/// The node has a clique if all of its attached GPUs report the same one.
pub fn read(output: &str) -> Reading {
    let gpus = fabrics(output);
    if gpus.is_empty() {
        return Reading::unavailable("nvidia-smi -q lists no GPU");
    }
    let attached: Vec<&Fabric> = gpus.iter().filter(|gpu| gpu.is_attached()).collect();
    let cliques = attached.iter().map(|gpu| parse(&format!("{}.{}", gpu.cluster_uuid, gpu.clique_id)));
    let Some(mut cliques) = cliques.collect::<Option<BTreeSet<String>>>() else {
        return Reading::unavailable("nvidia-smi -q gives a malformed ClusterUUID or CliqueId");
    };
    if cliques.len() > 1 {
        let message = format!(
            "The GPUs are in different NVLink cliques, so the node has none: {}",
            listed(&cliques, 4)
        );
        return Reading { membership: Membership::NoClique, warning: Some(("GPUCliqueConflict", message)) };
    }
    match cliques.pop_first() {
        Some(clique) => {
            let (some, all) = (attached.len(), gpus.len());
            let message = format!("Only {some} of {all} GPUs are attached to the NVLink clique {clique}");
            Reading {
                membership: Membership::Member(clique),
                warning: (some < all).then_some(("GPUCliquePartial", message)),
            }
        }
        None if gpus.iter().any(|gpu| gpu.state == "In Progress") => {
            Reading::unavailable("the fabric's state is In Progress; check that Fabric Manager runs")
        }
        None => Membership::NoClique.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UUID: &str = "7b3e91c4-52d8-4f06-a1c7-3e9d40b8f215";

    #[test]
    fn keys_outside_the_section_or_deeper_in_it_are_not_read() {
        let output = format!(
            "Attached GPUs : 1\r\nGPU 00000008:01:00.0\r\n  GPU Fabric GUID : 0x1\r\n  Fabric\r\n\r\n    \
             State: Completed\r\n    Status : Success\r\n    CliqueId : 0\r\n    ClusterUUID : {}\r\n    \
             Health\r\n      Status : Degraded\r\n  Other\r\n    State : In Progress\r\n",
            UUID.to_uppercase()
        );
        assert_eq!(read(&output), Membership::Member(format!("{UUID}.0")).into());
    }

    #[test]
    fn a_driver_without_the_section_has_no_clique() {
        assert_eq!(read("GPU 00000000:01:00.0\n    Product Name : Tesla T4\n"), Membership::NoClique.into());
    }

    #[test]
    fn a_clique_id_must_fit_32_bits() {
        let membership = |id: &str| {
            let keys =
                format!("  State : Completed\n  Status : Success\n  CliqueId : {id}\n  ClusterUUID : {UUID}");
            read(&format!("GPU 0\n Fabric\n{keys}")).membership
        };
        assert_eq!(membership("4294967295"), Membership::Member(format!("{UUID}.4294967295")));
        assert_eq!([membership("4294967296"), membership("-1")], [Membership::Unknown, Membership::Unknown]);
    }
}
