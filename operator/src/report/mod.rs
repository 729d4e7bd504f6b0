//! From an [`Observation`] to the Ensemble's status. There is no I/O here.

mod health;
mod progress;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::core::Selector;

use self::health::Health;
use crate::api::{Ensemble, EnsembleStatus, LastRecovery};
use crate::observation::Observation;
use crate::plan::Task;

/// `refusal` is what was said against the task's step, if anything.
pub fn report(
    observation: &Observation,
    task: Option<&Task>,
    refusal: Option<&str>,
) -> EnsembleStatus {
    let (ensemble, names, health) =
        (&observation.ensemble, observation.names(), Health::of(observation));
    let earlier = ensemble.status.clone().unwrap_or_default();
    let verdicts = [
        ("Ready", health.ready(earlier.conditions.iter().find(|it| it.type_ == "Ready"))),
        ("Progressing", progress::progressing(observation, &health, task, refusal)),
        ("Degraded", health.degraded()),
    ];
    let (members, leader) = (health.members(), health.roster.leader);
    let last_recovery = observation.stored_record().and_then(|mut record| record.recoveries.pop());
    EnsembleStatus {
        observed_generation: ensemble.metadata.generation,
        conditions: verdicts
            .map(|(kind, it)| it.into_condition(kind, ensemble, observation.now))
            .into(),
        replicas: members.len() as i32,
        selector: Some(Selector::from_iter(names.labels()).to_string()),
        ready_replicas: members.iter().filter(|member| member.ready).count() as i32,
        leader: leader.map(|(id, _)| names.pod(id)),
        members,
        connect_string: Some(names.connect_string()),
        cluster_id: health.roster.cluster_id,
        feature_level: leader.map(|(_, status)| status.feature_level).or(earlier.feature_level),
        last_recovery: last_recovery.map(|recovery| LastRecovery {
            message: recovery.to_string(),
            former_cluster_id: recovery.former_cluster_id,
        }),
    }
}

pub fn is_settled(status: &EnsembleStatus) -> bool {
    status.leader.is_some() && status.conditions.iter().any(|it| it.reason == progress::UP_TO_DATE)
}

/// A condition without its bookkeeping.
struct Verdict {
    /// `None` when the operator cannot tell.
    holds: Option<bool>,
    reason: String,
    message: String,
}

impl Verdict {
    fn yes(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { holds: Some(true), reason: reason.into(), message: message.into() }
    }

    fn no(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { holds: Some(false), reason: reason.into(), message: message.into() }
    }

    fn into_condition(self, kind: &str, ensemble: &Ensemble, now: Timestamp) -> Condition {
        let status = match self.holds {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        };
        let mut earlier = ensemble.status.iter().flat_map(|status| &status.conditions);
        let unchanged = earlier.find(|it| it.type_ == kind && it.status == status);
        Condition {
            type_: kind.into(),
            status: status.into(),
            reason: self.reason,
            message: self.message,
            observed_generation: ensemble.metadata.generation,
            last_transition_time: unchanged.map_or(Time(now), |it| it.last_transition_time.clone()),
        }
    }
}

#[cfg(test)]
mod tests;
