//! Rollbacks and deleted targets: when a NodeWright is parked, and when it is unparked.

use gatewright_api::keys::{DISABLE, LEGACY_PAUSE, PARKED, PAUSE};

use super::*;
use crate::keys::PARKED_FOR;

const SKYHOOK: Resource = Kind::Skyhook.resource();
const NODEWRIGHT: Resource = Kind::NodeWright.resource();

#[test]
fn pause_and_disable_under_either_prefix_reach_the_target() {
    let mut world = World::settled();
    world.annotate(SKYHOOK, "ssh-hardening", PAUSE, Some("false"));
    world.annotate(SKYHOOK, "tuning", DISABLE, Some("true"));
    world.annotate(SKYHOOK, "tuning-gpu", LEGACY_PAUSE, Some("false"));
    world.settle();
    let stops = [("ssh-hardening", PAUSE), ("tuning", DISABLE), ("tuning-gpu", PAUSE)];
    assert_eq!(
        stops.map(|(name, key)| world.target(name).metadata.annotation(key)),
        [Some("true"), Some("true"), Some("false")]
    );
}

#[test]
fn a_parked_target_that_lost_its_pause_gets_it_back_before_anything_else() {
    let mut world = World::settled();
    world.run(Some(Mode::Ours));
    world.annotate(NODEWRIGHT, "tuning", PAUSE, None);
    let steps = world.settle();
    assert_eq!(
        steps.iter().flat_map(|step| &step.writes).flat_map(Write::paths).collect::<Vec<_>>(),
        [format!("metadata.annotations[{PAUSE:?}]")]
    );
}

#[test]
fn a_round_trip_through_the_operators_types_is_no_edit() {
    let mut world = World::migrated();
    let respelt = json!({"runtimeRequiredCordonAfter": false, "packages": {"container-runtime": {"gracefulShutdown": "300s"}}});
    world.edit(Kind::NodeWright, "gpu-stack", json!({"spec": respelt}));
    world.run(Some(Mode::Old));
    world.edit(Kind::Skyhook, "gpu-stack", json!({"spec": {"priority": 11}}));
    world.run(None);
    assert_eq!(
        (world.state_of("gpu-stack"), &world.target("gpu-stack").spec["priority"]),
        (State::Migrated, &json!(11))
    );
}

#[test]
fn a_rollback_keeps_the_targets_own_config_updates_and_boot_ids() {
    let mut world = World::migrated();
    // A config edit that was made and undone leaves the spec as we wrote it.
    world.annotate(
        Resource::NODE,
        "gpu-01",
        &current("nodeState_tuning-gpu"),
        Some(&state("sysctl", "1.1.0", "config")),
    );
    world.edit(
        Kind::NodeWright,
        "tuning-gpu",
        json!({"status": {"configUpdates": {"sysctl": ["notes"]}, "nodeBootIds": {"gpu-01": "second"}}}),
    );
    world.patch(Resource::NODE, "gpu-01", json!({"status": {"nodeInfo": {"bootID": "second"}}}));
    world.run(Some(Mode::Old));
    world.edit(Kind::Skyhook, "tuning-gpu", json!({"status": {"nodeOrderOffset": 9}}));
    world.run(None);
    let status = &json!(world.target("tuning-gpu"))["status"];
    assert_eq!(status["nodeOrderOffset"], 9);
    assert_eq!(
        (&status["configUpdates"], &status["nodeBootIds"]),
        (&json!({"sysctl": ["notes"]}), &json!({"gpu-01": "second"}))
    );
}

#[test]
fn a_target_whose_skyhook_was_deleted_during_a_rollback_waits_for_a_person() {
    let mut world = World::migrated();
    world.run(Some(Mode::Old));
    world.remove(Kind::Skyhook, "tuning");
    world.run(None);
    assert_eq!(
        ["tuning", "tuning-gpu"].map(|name| world.state_of(name)),
        [State::SourceGone, State::Migrated]
    );
    assert!(world.status("tuning").message.contains(PARKED_FOR));
    world.annotate(NODEWRIGHT, "tuning", PARKED_FOR, None);
    world.settle();
    assert_eq!(world.target("tuning").metadata.annotation(PAUSE), None);
}

#[test]
fn a_user_who_takes_over_is_not_overruled() {
    let mut world = World::migrated();
    world.run(Some(Mode::Old));
    world.annotate(
        Resource::NODE,
        "cpu-01",
        &legacy("nodeState_tuning"),
        Some(&state("sysctl", "1.0.0", "post-interrupt")),
    );
    world.run(Some(Mode::Old));
    world.annotate(NODEWRIGHT, "tuning", PARKED, None);
    world.run(None);
    assert_eq!(world.target("tuning").metadata.annotation(PARKED), None);
    assert_eq!(world.on_node("cpu-01", &current("nodeState_tuning")), None);
    assert_eq!(world.state_of("tuning"), State::WouldRunAgain);
}

#[test]
fn a_corrected_target_with_other_files_stays_parked() {
    let mut world = World::settled();
    world.run(Some(Mode::Ours));
    world.edit(
        Kind::NodeWright,
        "tuning",
        json!({"spec": {"packages": {"sysctl": {"configMap": {"extra": "1"}}}}}),
    );
    world.run(None);
    assert_eq!(
        ["tuning", "tuning-gpu"].map(|name| world.state_of(name)),
        [State::WouldRunAgain, State::Verified]
    );
}

#[test]
fn a_deleted_target_is_verified_on_nodes_that_the_legacy_side_does_not_show() {
    let forget = |world: &mut World, node: &str| {
        for key in
            [legacy("nodeState_tuning"), current("nodeState_tuning"), "gatewright.dev/adopted_tuning".into()]
        {
            world.annotate(Resource::NODE, node, &key, None);
        }
    };
    let upgraded = state("sysctl", "2.0.0", "config");
    let changes: [&dyn Fn(&mut World); 3] = [
        &|world| world.annotate(Resource::NODE, "control-01", &current("nodeState_tuning"), Some(&upgraded)),
        &|world| forget(world, "cpu-01"),
        &|world| world.snapshot.nodes.retain(|node, _| !["cpu-01", "gpu-01", GPU_02].contains(&&*node.name)),
    ];
    for change in changes {
        let mut world = World::migrated();
        change(&mut world);
        world.remove(Kind::NodeWright, "tuning");
        world.settle();
        assert_eq!(world.state_of("tuning"), State::WouldRunAgain);
    }
}

#[test]
fn a_terminating_skyhook_without_config_maps_is_still_migrated() {
    let mut world = World::settled();
    world.snapshot.config_maps.clear();
    world.edit(Kind::Skyhook, "tuning", json!({"metadata": {"deletionTimestamp": "2027-01-02T18:00:00Z"}}));
    world.settle();
    assert!(world.snapshot.find(Kind::Skyhook, "tuning").is_none());
    assert!(world.target("tuning").status.contains_key("nodeState"));
}

#[test]
fn orphaned_node_state_is_copied_for_a_later_nodewright() {
    let mut world = World::settled();
    let spec = world.snapshot.find(Kind::Skyhook, "tuning").unwrap().spec.clone();
    world.snapshot.objects.remove(&Kind::Skyhook);
    world.settle();
    assert_eq!(world.state_of("tuning"), State::Orphaned);
    assert_eq!(
        world.on_node("cpu-01", &current("nodeState_tuning")),
        world.on_node("cpu-01", &legacy("nodeState_tuning"))
    );

    let manifest = json!({"metadata": {"annotations": {PAUSE: "true", PARKED: "false"}}, "spec": spec});
    world.snapshot.apply(&Write::create(NODEWRIGHT.named("tuning"), manifest));
    world.settle();
    assert_eq!(world.target("tuning").metadata.annotation(PAUSE), Some("false"));
}

#[test]
fn a_target_stays_parked_if_its_sources_lost_status_would_cause_a_reboot() {
    let mut world = World::settled();
    let package = json!({"image": "a", "version": "1.0.0", "interrupt": {"type": "reboot"}});
    let restored = json!({"metadata": {"name": "restored"}, "spec": {"packages": {"grub": package}}});
    world.snapshot.apply(&Write::create(SKYHOOK.named("restored"), restored));
    world.annotate(
        Resource::NODE,
        "gpu-01",
        &legacy("nodeState_restored"),
        Some(&state("grub", "1.0.0", "config")),
    );
    let risks = crate::at_risk(&world.snapshot);
    assert!(risks.iter().any(|risk| risk.skyhook == "restored" && risk.without_status.contains("gpu-01")));
    world.settle();
    assert_eq!(world.state_of("restored"), State::WouldRunAgain);
    assert!(world.target("restored").metadata.is_set(PAUSE));
}

#[test]
fn under_a_later_bridge_what_we_finished_stays_migrated_unless_it_halts_that_operator() {
    let mut world = World::settled();
    world.edit(Kind::Skyhook, "tuning", json!({"status": {"status": "in_progress"}}));
    world.annotate(SKYHOOK, "tuning", gatewright_api::keys::MIGRATE_PAUSED, Some("true"));
    world.settle();
    assert!(world.status("tuning").message.contains("which it would halt"));
    world.run(Some(Mode::Bridged));
    assert_eq!(["gpu-stack", "gpu-rollout"].map(|name| world.state_of(name)), [State::Migrated; 2]);
    assert_eq!(world.state_of("tuning"), State::HaltsOperator);
    assert!(world.status("tuning").message.ends_with("kubectl delete skyhook tuning."));
}
