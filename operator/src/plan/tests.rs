use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;
use paddock_admin_api::{EntryId, Recovery, Role};
use serde_json::json;

use super::*;
use crate::fixtures::{CLUSTER_ID, Edit, running};
use crate::record::RECOVER_ANNOTATION;

/// The step, or else what is waited for.
fn next(observation: &Observation) -> String {
    match observation.next_task() {
        Some(Task { step: Some(step), .. }) => format!("{step:?}"),
        Some(Task { reason, message, .. }) => format!("{reason:?}: {message}"),
        None => "Done".into(),
    }
}

#[track_caller]
fn check(promise: &str, observation: &Observation, expected: &str) {
    let found = next(observation);
    assert!(found.starts_with(expected), "{promise}: {found}");
}

#[test]
fn the_objects_follow_the_spec() {
    let cases: [(&str, Edit, &str); 13] = [
        ("a settled ensemble is left alone", |_| {}, "Done"),
        ("a new one gets every part", |it| it.parts.clear(), "Apply([ConfigMap, PeerService, Cl"),
        (
            "the cluster id is recorded",
            |it| *it = running("L F F").unrecorded(),
            "Apply([ConfigMap, StatefulSet])",
        ),
        (
            "a setting reaches the file before the pods",
            |it| it.set_config("tickTime", "500"),
            "Apply([ConfigMap, StatefulSet])",
        ),
        (
            "scaling behind the operator's back is undone",
            |it| it.part(Part::StatefulSet).data["spec"]["replicas"] = 1.into(),
            "Repair([StatefulSet])",
        ),
        (
            "what others add is kept",
            |it| it.part(Part::ClientService).data["spec"]["ports"][0]["nodePort"] = 30000.into(),
            "Done",
        ),
        (
            "a zero value that the API server drops is no edit",
            |it| {
                it.part(Part::StatefulSet).data["spec"]["template"]["spec"]["enableServiceLinks"] =
                    json!(null)
            },
            "Done",
        ),
        (
            "someone else's Service is not taken over",
            |it| it.part(Part::ClientService).labels_mut().clear(),
            "NameTaken: Service zk",
        ),
        (
            "someone else's volume is not mounted",
            |it| {
                it.ensemble.spec.replicas = 4;
                it.claims.insert(3, <_>::default());
            },
            "NameTaken: PersistentVolumeClaim",
        ),
        (
            "a deleted Ensemble's parts go first",
            |it| it.ensemble.metadata.uid = Some("second".into()),
            "AwaitingRemoval: Service zk-peers",
        ),
        (
            "a policy that is turned off goes",
            |it| {
                it.ensemble.spec.network_policy.enabled = true;
                it.apply();
                it.ensemble.spec.network_policy.enabled = false;
            },
            "Orphan(NetworkPolicy)",
        ),
        (
            "a pause stops changes",
            |it| (it.ensemble.spec.paused, it.ensemble.spec.replicas) = (true, 5),
            "Paused",
        ),
        (
            "a pause lets no certificate run out",
            |it| {
                it.ensemble.spec.paused = true;
                it.now += SignedDuration::from_hours(2000);
            },
            "Renew(Replace)",
        ),
    ];
    for (promise, edit, expected) in cases {
        check(promise, &running("L F F").with(edit), expected);
    }
}

#[test]
fn a_roll_protects_the_quorum() {
    let cases = [
        ("followers go first", "L* F* F*", "Evict(1)"),
        ("a sick one goes sooner", "L* F* e*", "Evict(2)"),
        ("so does one whose node has just died", "L* F* ?*", "Evict(2)"),
        (
            "a bad image halts it",
            "L* c F*",
            "Rolling: zk-2 is next, once all the others serve. zk-1: its",
        ),
        ("even where a quorum would be left", "L* c F* F* F*", "Rolling: zk-2 is next"),
        ("or another falls silent", "L* c F* F* e*", "Rolling: zk-4 is next"),
        ("or another crashes", "e* c c*", "Rolling"),
        ("a missing pod halts it", "L* - F*", "Rolling: zk-2 is next"),
        ("clients must have somewhere to go", "L* w F*", "Rolling: zk-2 is next"),
        ("unless they have nowhere now", "L w* w*", "Evict(1)"),
        ("the leader hands off", "L* F F", "Change(0, HandOffFrom { id: 0 })"),
        ("a lone member just restarts", "L*", "Evict(0)"),
        ("a cure needs no quorum", "e c* c*", "Evict(1)"),
        ("an election is no reason to restart", "e* e* e*", "Rolling"),
        ("nor is the operator being cut off", "?* ?* ?*", "Rolling"),
        ("a deleted claim is let go", "L F F!", "ReleaseVolume(2)"),
        ("not while it is needed", "L - F!", "ReplacingVolume: zk-2 is next"),
        ("nor by a sick member with no quorum", "e e c*!", "ReplacingVolume"),
        ("nor if nobody could refill it", "L F!", "ReplacingVolume: The claim of zk-1"),
    ];
    for (promise, members, expected) in cases {
        check(promise, &running(members).with(settle_mounts), expected);
    }
    let after_a_while = [
        ("in the end the new spec is tried", "e* e* e*", "Evict(0)"),
        ("on one member only", "e* n e*", "Rolling"),
        ("unless the others never worked", "n n* n*", "Evict(1)"),
        ("a revert needs no dead node", "e n* -", "Evict(1)"),
    ];
    for (promise, members, expected) in after_a_while {
        check(
            promise,
            &running(members).with(|it| it.now += SignedDuration::from_mins(2)),
            expected,
        );
    }
}

/// Members that do not answer are first asked to load the certificates.
fn settle_mounts(observation: &mut Observation) {
    if let Some(Step::RefreshMounts(ids, mark)) = observation.next_task().and_then(|task| task.step)
    {
        for id in ids {
            let annotations = &mut observation.pods.get_mut(&id).unwrap().metadata.annotations;
            annotations
                .get_or_insert_default()
                .insert(crate::resources::MOUNTS_ANNOTATION.into(), mark.clone());
        }
    }
}

#[test]
fn scaling_goes_by_the_committed_membership() {
    let cases = [
        ("a newcomer is added", "L s s", 3, 3, "Change(0, Add { id: 1"),
        ("votes wait for all", "L l b", 3, 3, "ScalingUp: The newcomers"),
        ("and come in one step", "L l l", 3, 3, "Change(0, Promote { ids: {1, 2} })"),
        (
            "leavers keep their pods while they vote",
            "L F F",
            1,
            3,
            "Change(0, Demote { ids: {1, 2} })",
        ),
        ("a dead one is no obstacle", "L F -", 1, 3, "Change(0, Demote"),
        ("a dead one that stays is", "L - F", 2, 3, "ScalingDown: Those that stay"),
        ("a volume that is going is replaced first", "L F! F", 2, 3, "ReleaseVolume(1)"),
        ("then their pods go", "L l l", 1, 1, "Change(0, Remove { ids: {1, 2} })"),
        ("nothing changes without a quorum", "e - -", 1, 3, "ScalingDown: The size cannot"),
    ];
    for (promise, members, wanted, pods, expected) in cases {
        let observation = running(members).with(|it| it.ensemble.spec.replicas = wanted);
        assert_eq!(observation.blueprint().record.replicas, pods, "{promise}");
        check(promise, &observation.with(Observation::apply), expected);
    }
}

#[test]
fn no_pod_goes_halfway_through_a_change_of_voters() {
    let mut observation = running("L l l").with(|it| it.ensemble.spec.replicas = 1);
    observation.status_mut(0).changing_voters = true;
    check("it waits", &observation, "ScalingDown: Waiting for a change of voters");
}

#[test]
fn a_newcomer_that_is_stuck_does_not_hold_up_the_others_for_long() {
    let later = |members| running(members).with(|it| it.now += SignedDuration::from_mins(2));
    check("most get their votes", &later("L l l l b"), "Change(0, Promote { ids: {1, 2, 3} })");
    check("two would be no better than one", &later("L l b"), "ScalingUp");
}

#[test]
fn certificates_are_renewed_whatever_else_is_in_the_way() {
    let mut observation = running("L F F").with(|it| it.now += SignedDuration::from_hours(2000));
    observation.part(Part::ClientService).labels_mut().clear();
    let reasons = Vec::from_iter(plan(&observation).iter().map(|task| task.reason));
    assert_eq!(reasons, [Reason::RenewingCertificates, Reason::NameTaken]);
}

#[test]
fn volumes_grow_and_lost_ones_are_replaced() {
    let observation =
        &mut running("L F F").with(|it| it.ensemble.spec.storage.size = "11Gi".into());
    check("the template cannot be edited", observation, "Orphan(StatefulSet)");
    observation.delete(Part::StatefulSet);
    observation.apply();
    check("then each claim grows", observation, "GrowClaim(0)");
    observation.claims.values_mut().for_each(|claim| claim.requested_bytes = 11 << 30);
    check("which takes time", observation, "Resizing: Waiting for data-zk-0");

    let lost = |members| running(members).with(|it| it.claims.get_mut(&2).unwrap().is_lost = true);
    check("a lost volume is given up", &lost("L F c"), "DeleteClaim(2)");
    check("but not without a quorum", &lost("e c c"), "Done");
}

#[test]
fn a_recovery_is_asked_for_once_and_made_from_one_survivor() {
    let ask = |it: &mut Observation| {
        it.ensemble.annotations_mut().insert(RECOVER_ANNOTATION.into(), CLUSTER_ID.into());
    };
    let refused = "CloseRequest { is_granted: false }";
    check("nothing happens unasked", &running("f e f"), "Done");
    check("a quorum needs none", &running("L F f").with(ask), refused);
    check("nor do most voters", &running("e e f").with(ask), refused);
    check("the others may be serving", &running("e ? ?").with(ask).with(settle_mounts), refused);
    let holds: [Edit; 3] = [
        |it| it.ensemble.spec.paused = true,
        |it| it.set_config("tickTime", "soon"),
        |it| it.part(Part::ClientService).metadata.labels = None,
    ];
    for hold in holds {
        check("none is kept for later", &running("L F F").with(ask).with(hold), refused);
        check("not even a fitting one", &running("f e f").with(ask).with(hold), refused);
    }
    let unapplied = running("L F F").with(ask).with(|it| it.set_config("tickTime", "9"));
    check("nor behind objects that may be refused", &unapplied, refused);
    check("it needs data", &running("f f f").with(ask), refused);
    let loading = running("f e f").with(ask).with(|it| it.status_mut(0).role = Role::Loading);
    check("it waits to see all data", &loading, "Recovering: Waiting for members to load");

    let observation = &mut running("e e f f f").with(ask);
    observation.status_mut(0).last_entry = Some(EntryId { term: 2, index: 1 });
    check("the choice is stored first", observation, "Apply([ConfigMap, StatefulSet])");
    observation.apply();
    check("the request cannot act again", observation, "CloseRequest { is_granted: true }");
    observation.ensemble.annotations_mut().clear();
    check("the most advanced goes on", observation, "RecoverFrom(0)");
    let back = observation.clone().with(|it| *it.status_mut(2) = it.status_mut(1).clone());
    assert_eq!(back.blueprint().record.survivor, None, "it lapses when most voters are back");
    let silent = observation.clone().with(|it| drop(it.pods.remove(&0)));
    check("no other does while it may have", &silent, "Recovering");

    observation.status_mut(0).recoveries.push(Recovery {
        former_cluster_id: CLUSTER_ID.into(),
        cluster_id: "00000000000000cc".into(),
        survivor: 0,
        zxid: 1,
        last_write_ms: None,
    });
    let revision = observation.blueprint().revision();
    observation.apply();
    let record = observation.stored_record().unwrap();
    assert_eq!((record.cluster_id.as_deref(), record.survivor), (Some("00000000000000cc"), None));
    assert_eq!(record.former_cluster_ids(), [CLUSTER_ID]);
    assert_ne!(
        observation.pods[&1].annotation(crate::resources::REVISION_ANNOTATION),
        Some(&*revision)
    );
}

#[test]
fn the_record_lasts_until_a_person_removes_it() {
    let kept = (3, Some(CLUSTER_ID));
    let cases: [(&str, &str, Edit, _); 8] = [
        ("every volume is lost", "f f f", |_| {}, kept),
        ("the volumes are another ensemble's", "X X X", |_| {}, kept),
        ("the ConfigMap is deleted", "- - -", |it| it.delete(Part::ConfigMap), kept),
        (
            "the Ensemble is deleted and applied again",
            "- - -",
            |it| it.parts.retain(|part, _| *part == Part::ConfigMap),
            kept,
        ),
        (
            "both are deleted, and the old StatefulSet lingers",
            "- - -",
            |it| {
                it.delete(Part::ConfigMap);
                it.ensemble.metadata.uid = Some("second".into());
            },
            (1, None),
        ),
        ("only a volume remembers", "e - -", |it| it.parts.clear(), (3, None)),
        ("a member serves", "L - -", |it| it.parts.clear(), kept),
        (
            "members may be serving",
            "? ? ?",
            |it| {
                *it = it
                    .clone()
                    .with(|it| it.ensemble.spec.replicas = 3)
                    .unrecorded()
                    .with(|it| it.ensemble.spec.replicas = 1)
            },
            (3, None),
        ),
    ];
    for (event, members, edit, expected) in cases {
        let observation = running(members).with(|it| it.ensemble.spec.replicas = 1).with(edit);
        let record = observation.blueprint().record;
        assert_eq!((record.replicas, record.cluster_id.as_deref()), expected, "{event}");
    }
}

#[test]
fn the_size_can_be_corrected_before_founding() {
    let observation = running("f f c").unrecorded().with(|it| it.ensemble.spec.replicas = 2);
    check(
        "members start again with the new list",
        &observation.with(Observation::apply),
        "Evict(0)",
    );
}
