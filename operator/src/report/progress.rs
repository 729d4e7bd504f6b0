//! What keeps the spec from being fully in effect: the `Progressing` condition.

use std::collections::BTreeSet;

use super::Verdict;
use super::health::Health;
use crate::observation::Observation;
use crate::plan::{Step, Task};
use crate::resources::review_config;

pub const UP_TO_DATE: &str = "UpToDate";

pub fn progressing(
    observation: &Observation,
    health: &Health,
    task: Option<&Task>,
    refusal: Option<&str>,
) -> Verdict {
    task.map(|task| unfinished(observation, task, refusal))
        .or_else(|| absent_members(health))
        .or_else(|| pending_settings(observation))
        .unwrap_or_else(|| up_to_date(observation))
}

fn up_to_date(observation: &Observation) -> Verdict {
    let warnings = review_config(&observation.blueprint()).unwrap_or_default();
    let message = match warnings.join("; ") {
        none if none.is_empty() => "The spec is fully in effect.".into(),
        warnings => format!("The spec is applied, but the server warns of its config: {warnings}"),
    };
    Verdict::no(UP_TO_DATE, message)
}

fn unfinished(observation: &Observation, task: &Task, refusal: Option<&str>) -> Verdict {
    let Task { reason, message, step } = task;
    match (step, refusal) {
        (_, None) => Verdict::yes(format!("{reason:?}"), message),
        (Some(Step::Apply(_) | Step::Repair(_) | Step::Orphan(_) | Step::Renew(_)), Some(why)) => {
            Verdict::yes("ApplyRefused", format!("The API server says: {why}"))
        }
        // A larger claim would be refused too, if the cause were a quota.
        (Some(Step::GrowClaim(_)), Some(why)) if !why.contains("must support resize") => {
            Verdict::yes("ResizeRefused", format!("The API server says: {why}"))
        }
        (Some(Step::GrowClaim(id)), Some(why)) => {
            let names = observation.names();
            let message = format!(
                "The API server says: {why}. Allow expansion in the storage class. Or, with three \
                 or more members, have the volume replaced by a larger one: `kubectl -n {} delete \
                 pvc {} --wait=false`",
                names.namespace,
                names.claim(*id)
            );
            Verdict::yes("ResizeRefused", message)
        }
        (_, Some(why)) => {
            Verdict::yes(format!("{reason:?}"), format!("{message} That is refused for now: {why}"))
        }
    }
}

fn absent_members(health: &Health) -> Option<Verdict> {
    (!health.absentees().is_empty()).then(|| Verdict::yes("AwaitingMembers", health.summary()))
}

fn pending_settings(observation: &Observation) -> Option<Verdict> {
    let sentences = observation.statuses().flat_map(|(_, status)| &status.pending_settings);
    let distinct: BTreeSet<_> = sentences.map(String::as_str).collect();
    (!distinct.is_empty())
        .then(|| Verdict::yes("SettingsPending", Vec::from_iter(distinct).join(" ")))
}
