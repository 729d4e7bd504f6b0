//! What keeps the spec from being fully in effect: the `Progressing` condition.

use std::collections::BTreeSet;

use super::Verdict;
use super::health::Health;
use crate::observation::Observation;
use crate::plan::Step;
use crate::record::Record;

/// Of several obstacles, it names the one to deal with first.
pub fn progressing(
    observation: &Observation,
    health: &Health,
    step: &Step,
    refusal: Option<&str>,
) -> Verdict {
    unfinished_step(step, refusal)
        .or_else(|| unsupported_change(observation, &health.record))
        .or_else(|| outdated_pods(observation, health))
        .or_else(|| absent_members(health))
        .or_else(|| pending_settings(observation))
        .unwrap_or_else(|| Verdict::no("UpToDate", "The spec is fully in effect."))
}

fn unfinished_step(step: &Step, refusal: Option<&str>) -> Option<Verdict> {
    let (reason, message) = match (step, refusal) {
        (_, Some(refusal)) => ("ApplyRefused", format!("The API server says: {refusal}")),
        (Step::YieldTo(object), _) => (
            "NameTaken",
            format!(
                "{object} exists and was not made for this Ensemble, so the operator changes \
                 nothing. Remove it, or give the Ensemble another name."
            ),
        ),
        (Step::AwaitRemovalOf(object), _) => {
            ("AwaitingRemoval", format!("{object} is being deleted, and will then be replaced."))
        }
        (Step::Apply(_), _) => ("Applying", "The ensemble's objects are being written.".into()),
        (Step::Repair(_) | Step::Done, _) => return None,
    };
    Some(Verdict::yes(reason, message))
}

fn unsupported_change(observation: &Observation, record: &Record) -> Option<Verdict> {
    let spec = &observation.ensemble.spec;
    let Record { replicas, volume_size, .. } = record;
    if spec.replicas != *replicas {
        let message = format!(
            "The operator cannot add or remove members, so the ensemble stays as it was created. \
             Set spec.replicas back to {replicas}."
        );
        return Some(Verdict::yes("ScalingUnsupported", message));
    }
    (spec.storage.size != *volume_size).then(|| {
        let message = format!(
            "The operator cannot resize volumes, so they stay as they were created. Set \
             spec.storage.size back to {volume_size}."
        );
        Verdict::yes("ResizeUnsupported", message)
    })
}

/// Names one pod at a time, so that a person who follows the message keeps the quorum.
fn outdated_pods(observation: &Observation, health: &Health) -> Option<Verdict> {
    let revision = Some(observation.blueprint().revision());
    let is_outdated = |id| observation.members.get(&id).is_some_and(|it| it.revision != revision);
    let outdated: Vec<_> =
        (0..).zip(&health.members).filter(|(id, _)| is_outdated(*id)).map(|(_, it)| it).collect();

    // A member that is down adds nothing to the quorum, and the new spec may be its cure.
    let leader = health.leader();
    let next = outdated.iter().min_by_key(|it| (it.ready, Some(&it.name) == leader.as_ref()))?;
    let members = health.members.len();
    let advice = if !next.ready {
        format!("Delete pod {} next. {}", next.name, health.summary())
    } else if health.serving() < members {
        format!("Delete none until every member serves. {}", health.summary())
    } else if members == health.record.majority() {
        format!("Delete pod {} next; the ensemble stops until it is back.", next.name)
    } else {
        format!("Delete pod {} next.", next.name)
    };
    let names: Vec<_> = outdated.iter().map(|member| member.name.as_str()).collect();
    let message = format!(
        "The operator restarts no pods, and these run an earlier spec: {}. {advice}",
        names.join(", ")
    );
    Some(Verdict::yes("RestartNeeded", message))
}

fn absent_members(health: &Health) -> Option<Verdict> {
    (health.serving() < health.members.len())
        .then(|| Verdict::yes("AwaitingMembers", health.summary()))
}

fn pending_settings(observation: &Observation) -> Option<Verdict> {
    let sentences = observation.statuses().flat_map(|status| &status.pending_settings);
    let distinct: BTreeSet<_> = sentences.map(String::as_str).collect();
    (!distinct.is_empty())
        .then(|| Verdict::yes("SettingsPending", Vec::from_iter(distinct).join(" ")))
}
