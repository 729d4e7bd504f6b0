use super::*;
use crate::fixtures::{CLUSTER_ID, Edit, running};
use crate::plan::{Reason, Step, Task};
use crate::resources::Part;

fn status_of(observation: &Observation) -> EnsembleStatus {
    report(observation, observation.next_task().as_ref(), None)
}

/// Such as "True QuorumServing: 3 of 3 members serve."
fn condition(status: &EnsembleStatus, kind: &str) -> String {
    let found = status.conditions.iter().find(|it| it.type_ == kind).unwrap();
    format!("{} {}: {}", found.status, found.reason, found.message)
}

#[track_caller]
fn check(promise: &str, observation: &Observation, kind: &str, verdict: &str, says: &str) {
    let found = condition(&status_of(observation), kind);
    assert!(found.starts_with(verdict) && found.contains(says), "{promise}: {found}");
}

#[test]
fn ready_means_that_a_quorum_serves() {
    let cases = [
        ("all serve", "L F F", "True QuorumServing", "3 of 3"),
        ("a lone member is a quorum", "L", "True QuorumServing", "1 of 1"),
        ("a minority is away", "L F -", "True QuorumServing", "zk-2: it has no pod"),
        ("a minority is empty", "f F L", "True QuorumServing", "2 of 3"),
        ("half is not enough", "L F - -", "False NoQuorum", "A quorum is 3"),
        ("clients cannot get there yet", "L w w", "False NoQuorum", "not in the Service"),
        ("the member's reason is passed on", "e - -", "False NoQuorum", "zk-0: it has no leader."),
        ("the absent one may have data", "e f -", "False NoQuorum", "0 of 3"),
        ("two volumes are lost", "e f f", "False MajorityLost", "paddock.dev/recover=00"),
        ("the survivor is down", "c f f", "False MajorityLost", "quorum. zk-0: its pod"),
        ("all are lost", "f f f", "False MajorityLost", "-n prod delete configmap,secret,pvc"),
        ("other data does not count", "X X X", "False MajorityLost", CLUSTER_ID),
        ("the operator is cut off", "? ? ?", "Unknown Unreachable", "port 8080"),
    ];
    for (promise, members, verdict, says) in cases {
        check(promise, &running(members), "Ready", verdict, says);
    }
}

#[test]
fn nothing_is_ready_before_its_cluster_id_is_stored() {
    let status = status_of(&running("L F F").unrecorded());
    assert!(condition(&status, "Ready").starts_with("False Founding"));
    assert_eq!(status.cluster_id, None);

    let next = |members| running(members).with(|it| it.ensemble.status = Some(status.clone()));
    check("no alarm on the way", &next("L w w"), "Ready", "False Founding", "not in the Service");
    check("an outage is one", &next("e - -"), "Ready", "False NoQuorum", "0 of 3");
}

#[test]
fn degraded_means_that_a_founded_ensemble_misses_a_member() {
    check("all serve", &running("L F F"), "Degraded", "False AllServing", "Every voter");
    check("it grows", &running("L b s"), "Degraded", "False AllServing", "Every voter");
    let full = running("L F F").with(|it| it.status_mut(1).alarms.push("its disk is full".into()));
    check("an alarm is passed on", &full, "Degraded", "True Alarm", "zk-1: its disk is full.");
    check("one is alien", &running("L F X"), "Degraded", "True MembersDown", "zk-2: its volume");
    check("it is new", &running("f - -").unrecorded(), "Degraded", "False Founding", "not served");
}

#[test]
fn progressing_says_what_is_in_the_way() {
    let cases: [(Edit, &str, &str); 8] = [
        (|_| {}, "False UpToDate", "fully in effect"),
        (|it| it.set_config("tickTime", "2s"), "True ConfigInvalid", "tickTime=2s: "),
        (|it| *it = running("L l b"), "True ScalingUp", "zk-2: it has no vote"),
        (
            |it| *it = running("L* c F*"),
            "True Rolling",
            "zk-1: its pod cannot start: no such image",
        ),
        (|it| it.delete(Part::ClientService), "True Applying", "Writing Service zk."),
        (|it| it.part(Part::ConfigMap).metadata.labels = None, "True NameTaken", "ConfigMap zk"),
        (|it| drop(it.pods.remove(&1)), "True AwaitingMembers", "zk-1: it has no pod"),
        (
            |it| it.status_mut(1).pending_settings.push("skipACL differs.".into()),
            "True SettingsPending",
            "skipACL differs.",
        ),
    ];
    for (edit, verdict, says) in cases {
        check(verdict, &running("L F F").with(edit), "Progressing", verdict, says);
    }
}

#[test]
fn a_mistyped_key_is_named() {
    let mistyped = running("L F F").with(|it| it.set_config("maxClientCnxn", "9"));
    let found = condition(&report(&mistyped, None, None), "Progressing");
    assert!(found.contains("nearest known key is maxClientCnxns"), "{found}");
}

#[test]
fn a_refusal_is_passed_on() {
    let cases = [
        (Step::Apply(vec![Part::StatefulSet]), "no", "True ApplyRefused: The API server says: no"),
        (Step::GrowClaim(1), "over quota", "True ResizeRefused: The API server says: over quota"),
        (
            Step::GrowClaim(1),
            "it must support resize",
            "`kubectl -n prod delete pvc data-zk-1 --wait=false`",
        ),
        (Step::Evict(1), "no", "True Rolling: Trying. That is refused for now: no"),
    ];
    for (step, why, expected) in cases {
        let task = Task { reason: Reason::Rolling, message: "Trying.".into(), step: Some(step) };
        let found = condition(&report(&running("L F F"), Some(&task), Some(why)), "Progressing");
        assert!(found.ends_with(expected), "{found}");
    }
}

#[test]
fn ready_holds_while_new_voters_get_into_the_service() {
    let grown = running("L w w").with(|it| it.ensemble.status = Some(status_of(&running("L"))));
    check("it was ready", &grown, "Ready", "True QuorumServing", "1 of 3");
}

#[test]
fn only_a_member_that_is_behind_shows_a_lag() {
    let members = status_of(&running("L F b -")).members;
    assert_eq!(
        Vec::from_iter(members.iter().map(|it| it.lag)),
        [Some(0), Some(0), Some(5000), None]
    );
}

#[test]
fn the_later_of_two_leaders_is_named() {
    let observation = running("L L F").with(|it| it.status_mut(0).term = 2);
    assert_eq!(status_of(&observation).leader.as_deref(), Some("zk-0"));
}

#[test]
fn a_transition_time_moves_only_with_its_status() {
    let earlier = status_of(&running("L F F"));
    let later = |members| {
        let observation = running(members).with(|it| it.ensemble.status = Some(earlier.clone()));
        report(&observation.with(|it| it.now = Timestamp::MAX), None, None)
    };
    assert_eq!(later("L F F"), earlier);
    let moved = |it: &Condition| it.last_transition_time.0 == Timestamp::MAX;
    assert_eq!(Vec::from_iter(later("L F -").conditions.iter().map(moved)), [false, true, true]);
}
