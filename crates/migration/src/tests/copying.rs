//! Copying node state and shared keys, and what a prune may remove.

use gatewright_k8s::sha256_hex;

use super::*;

const RECORD: &str = "gatewright.dev/adopted_tuning";

fn tuning_on_a_node(old: Option<&str>, new: Option<&str>, recorded: Option<&str>) -> World {
    let mut world = World::settled();
    world.annotate(Resource::NODE, "cpu-01", &legacy("nodeState_tuning"), old);
    world.annotate(Resource::NODE, "cpu-01", &current("nodeState_tuning"), new);
    world.annotate(Resource::NODE, "cpu-01", RECORD, recorded.map(sha256_hex).as_deref());
    world
}

#[test]
fn the_record_tells_which_side_has_changed() {
    let [a, b, c] = [Some("a"), Some("b"), Some("c")];
    for (before, copy, record) in [
        ((a, a, None), a, a),
        ((a, a, b), a, a),
        ((a, b, a), b, a),
        ((a, None, a), None, a),
        ((a, None, None), a, a),
        ((b, a, a), b, b),
        ((a, None, Some("")), a, a),
        ((a, b, c), b, c),
        ((a, b, None), b, None),
        ((None, None, None), None, Some("")),
        ((None, a, a), a, a),
    ] {
        let mut world = tuning_on_a_node(before.0, before.1, before.2);
        world.settle();
        assert_eq!(world.on_node("cpu-01", &current("nodeState_tuning")), copy, "{before:?}");
        assert_eq!(world.on_node("cpu-01", RECORD), record.map(sha256_hex).as_deref(), "{before:?}");
    }
}

#[test]
fn the_record_is_a_sha_256_in_hexadecimal() {
    assert_eq!(sha256_hex("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

#[test]
fn state_that_has_diverged_is_left_to_the_verification() {
    let done = state("sysctl", "1.0.0", "config");
    for (copy, expected) in
        [(state("sysctl", "1.0.0", "post-interrupt"), State::Migrated), ("{".into(), State::WouldRunAgain)]
    {
        let mut world = tuning_on_a_node(Some(&done), Some(&copy), None);
        world.settle();
        assert_eq!(world.state_of("tuning"), expected);
    }
}

#[test]
fn legacy_state_that_changed_after_its_copy_is_never_pruned() {
    let mut world = World { delay: Duration::ZERO, ..World::migrated() };
    world.remove(Kind::Skyhook, "tuning");
    world.annotate(Resource::NODE, "cpu-01", &legacy("nodeState_tuning"), Some("newer"));
    world.settle();
    assert_eq!(
        ["cpu-01", "gpu-01"].map(|node| world.on_node(node, &legacy("nodeState_tuning"))),
        [Some("newer"), None]
    );
    assert_eq!(world.state_of("tuning"), State::StateLeft);
}

#[test]
fn nothing_is_pruned_while_an_operator_may_need_it() {
    for mode in [Mode::Old, Mode::Unknown, Mode::Bridged] {
        let mut world = World { delay: Duration::ZERO, ..World::migrated() };
        world.remove(Kind::Skyhook, "tuning");
        world.run(Some(mode));
        assert!(world.on_node("cpu-01", &legacy("nodeState_tuning")).is_some(), "{mode:?}");
    }
}

fn ignore(world: &mut World, node: &str) {
    world.patch(Resource::NODE, node, json!({"metadata": {"labels": {legacy("ignore"): "true"}}}));
}

#[test]
fn a_node_that_is_ignored_during_a_rollback_stays_ignored() {
    let mut world = World::migrated();
    world.run(Some(Mode::Old));
    ignore(&mut world, "gpu-01");
    world.run(None);
    assert_eq!(world.on_node("gpu-01", &current("ignore")), Some("true"));
}

#[test]
fn a_legacy_ignore_beside_new_group_keys_is_copied_or_reported() {
    let mut world = World::settled();
    for node in ["control-01", "gpu-01"] {
        ignore(&mut world, node);
        world.annotate(Resource::NODE, node, &current("status_other"), Some("paused"));
    }
    world.settle();
    assert_eq!(
        ["control-01", "gpu-01"].map(|node| world.on_node(node, &current("ignore"))),
        [None, Some("true")]
    );
    let warning =
        world.plan().statuses.into_iter().find(|status| status.state == State::LegacyIgnore).unwrap();
    assert_eq!(warning.subject.name, "control-01");
}

#[test]
fn an_ignore_that_was_removed_after_the_bridges_copy_is_not_copied_again() {
    let copy = state("sysctl", "1.0.0", "config");
    let mut world = tuning_on_a_node(Some(&copy), Some(&copy), None);
    ignore(&mut world, "cpu-01");
    world.settle();
    assert_eq!(world.on_node("cpu-01", &current("ignore")), None);
}

#[test]
fn a_condition_with_an_invalid_skyhook_name_is_ignored() {
    let mut world = World::settled();
    world.patch(
        Resource::NODE,
        "control-01",
        json!({"status": {"conditions": [{"type": legacy("a b/NotReady")}]}}),
    );
    assert!(
        world.settle().iter().flat_map(|step| &step.writes).all(|write| write.target.name != "control-01")
    );
}
