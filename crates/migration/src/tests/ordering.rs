//! The migration is safe whichever of a pass's writes succeed, and in any order.

use gatewright_api::keys::PARKED;

use super::*;
use crate::verify::{Packages, parse_state};

fn with_a_config_edit_and_a_deleted_skyhook() -> World {
    let mut world = World { delay: Duration::ZERO, ..World::settled() };
    world.annotate(
        Resource::NODE,
        "gpu-01",
        &legacy("nodeState_gpu-stack"),
        Some(&state("kernel-params", "1.2.0", "config")),
    );
    let edit = json!({"metadata": {"deletionTimestamp": "2027-01-02T18:00:00Z"}, "status": {"configUpdates": {"kernel-params": ["notes"]}}});
    world.edit(Kind::Skyhook, "gpu-stack", edit);
    world.patch(Resource::NODE, "control-01", json!({"metadata": {"labels": {legacy("ignore"): "true"}}}));
    world
}

/// No target is unparked early, and an unparked one has the same packages done as its source had.
fn assert_safe(start: &World, now: &World) {
    for target in
        now.snapshot.all(Kind::NodeWright).filter(|target| target.metadata.annotation(PARKED).is_none())
    {
        assert_eq!(now.snapshot.all(Kind::NodeWright).count(), 5);
        assert_eq!(now.on_node("control-01", &current("ignore")), Some("true"));
        let key = format!("nodeState_{}", target.name());
        let (old, new) =
            (Packages::of(start.snapshot.find(Kind::Skyhook, target.name()).unwrap()), Packages::of(target));
        for node in start.snapshot.nodes.keys().map(|node| &node.name) {
            let (before, after) = (
                parse_state(start.on_node(node, &legacy(&key))),
                parse_state(now.on_node(node, &current(&key))),
            );
            for package in old.spec.packages.keys() {
                assert_eq!(
                    new.is_done(package, &after),
                    old.is_done(package, &before),
                    "{package} on {node}"
                );
            }
        }
    }
}

#[test]
fn a_crash_after_any_write_in_any_order_ends_in_the_same_state() {
    let start = with_a_config_edit_and_a_deleted_skyhook();
    let mut expected = start.clone();
    expected.settle();
    assert_eq!(expected.state_of("gpu-stack"), State::Done);
    for stride in 0..12 {
        let mut world = start.clone();
        for count in 0..100 {
            let steps = world.plan().plan.steps;
            let Some(last) = steps.len().checked_sub(1) else { break };
            world.snapshot.apply(&steps[last - (count * stride) % steps.len()].writes[0]);
            assert_safe(&start, &world);
        }
        assert_eq!(format!("{:?}", world.snapshot), format!("{:?}", expected.snapshot));
    }
}

#[test]
fn a_node_is_patched_once_for_all_its_skyhooks_even_when_a_pass_is_capped() {
    let world = World::settled();
    let mut writes = Vec::new();
    simulate(world.snapshot.clone(), Options { max_steps: 2, ..world.options() }, |step| {
        writes.extend(step.writes);
    });
    let verbs: Vec<_> =
        writes.iter().filter(|write| write.target.name == "gpu-01").map(Write::verb).collect();
    assert_eq!(verbs, ["patch-status", "patch"]);
    assert_eq!(writes.len(), 38);
}

#[test]
fn an_unfinished_skyhook_holds_the_migration_unless_paused_or_disabled() {
    for (status, stop, holds) in [
        ("", "", false),
        ("paused", "", false),
        ("waiting", "", true),
        ("blocked", "", true),
        ("unknown", "", true),
        ("erroring", "disable", false),
        ("in_progress", "pause", false),
    ] {
        let mut world = World::settled();
        world.edit(
            Kind::Skyhook,
            "tuning",
            json!({"metadata": {"annotations": {legacy(stop): "true"}}, "status": {"status": status}}),
        );
        let migration = world.plan();
        assert_eq!(
            (migration.holds.contains_key("tuning"), migration.plan.steps.is_empty()),
            (holds, holds),
            "{status}"
        );
    }
}

#[test]
fn a_missing_policy_crd_or_a_refused_policy_is_named() {
    let mut world = World::settled();
    world.snapshot.objects.remove(&Kind::Policy);
    world.settle();
    assert_eq!(
        ["gpu-rollout", "gpu-stack", "tuning"].map(|name| world.state_of(name)),
        [State::MissingCrd, State::MissingPolicy, State::Verified]
    );

    world.snapshot.objects.insert(Kind::Policy, [].into());
    world.edit(Kind::LegacyPolicy, "gpu-rollout", json!({"spec": {"default": {"budget": {"count": 1}}}}));
    world.settle();
    assert_eq!(
        ["gpu-rollout", "gpu-stack"].map(|name| world.state_of(name)),
        [State::Refused, State::MissingPolicy]
    );
}

#[test]
fn a_changed_policy_is_mirrored_again_unless_its_counterpart_was_edited() {
    let percent = |percent: i64| json!({"spec": {"default": {"budget": {"percent": percent}}}});
    let mut world = World::migrated();
    world.edit(Kind::LegacyPolicy, "gpu-rollout", percent(10));
    world.settle();
    assert_eq!(
        world.snapshot.find(Kind::Policy, "gpu-rollout").unwrap().spec["default"]["budget"]["percent"],
        10
    );

    world.edit(Kind::Policy, "gpu-rollout", percent(20));
    world.edit(Kind::LegacyPolicy, "gpu-rollout", percent(30));
    assert_eq!((world.settle(), world.state_of("gpu-rollout")), (vec![], State::Conflict));
}

#[test]
fn the_migration_is_requeued_for_the_end_of_a_rollback_window() {
    let mut world = World::migrated();
    assert_eq!(world.plan().plan.requeue_after, None);
    world.remove(Kind::Skyhook, "tuning");
    assert_eq!((world.settle(), world.plan().plan.requeue_after), (vec![], Some(world.delay)));
}

#[test]
fn a_config_map_keeps_its_other_owners() {
    let mut world = World::settled();
    let name = "tuning-sysctl-1.0.0";
    let other = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "other", "uid": "1", "controller": true});
    let skyhook =
        json!({"apiVersion": Group::Legacy.api_version(), "kind": "Skyhook", "name": "tuning", "uid": "2"});
    world.patch(Resource::CONFIG_MAP, name, json!({"metadata": {"ownerReferences": [skyhook, other]}}));
    world.settle();
    let metadata = &world.snapshot.config_maps[&Resource::CONFIG_MAP.within("skyhook", name)].metadata;
    assert_eq!(json!(metadata.owner_references), json!([other]));
    assert_eq!(metadata.labels[&current("name")], "tuning");
}

#[test]
fn every_status_is_carried_before_any_unparking_even_when_a_pass_is_capped() {
    let world = World::settled();
    let mut reasons = Vec::new();
    let options = Options { max_steps: 1, ..world.options() };
    let snapshot = simulate(world.snapshot.clone(), options, |step| {
        reasons.extend(step.events.iter().map(|event| event.reason));
    });
    reasons.retain(|reason| matches!(*reason, "StatusCarried" | "Released"));
    let count = snapshot.all(Kind::Skyhook).count();
    assert_eq!(reasons, [vec!["StatusCarried"; count], vec!["Released"; count]].concat());
}
