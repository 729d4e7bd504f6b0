//! From an [`Observation`] to the Ensemble's status. There is no I/O here.

mod health;
mod progress;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

use self::health::Health;
use crate::api::{Ensemble, EnsembleStatus};
use crate::observation::Observation;
use crate::plan::Step;

/// `refusal` is what the API server said against `step`, if anything.
pub fn report(
    observation: &Observation,
    step: &Step,
    refusal: Option<&str>,
    now: Timestamp,
) -> EnsembleStatus {
    let ensemble = &observation.ensemble;
    let health = Health::of(observation);
    let verdicts = [
        ("Ready", health.ready()),
        ("Progressing", progress::progressing(observation, &health, step, refusal)),
        ("Degraded", health.degraded()),
    ];
    EnsembleStatus {
        observed_generation: ensemble.metadata.generation,
        conditions: verdicts.map(|(kind, it)| it.into_condition(kind, ensemble, now)).into(),
        ready_replicas: health.serving().try_into().unwrap_or(i32::MAX),
        leader: health.leader(),
        connect_string: Some(observation.names().connect_string()),
        cluster_id: health.record.cluster_id,
        members: health.members,
        ..<_>::default()
    }
}

/// A condition without its bookkeeping.
struct Verdict {
    /// `None` when the operator cannot tell.
    holds: Option<bool>,
    reason: &'static str,
    message: String,
}

impl Verdict {
    fn yes(reason: &'static str, message: impl Into<String>) -> Self {
        Self { holds: Some(true), reason, message: message.into() }
    }

    fn no(reason: &'static str, message: impl Into<String>) -> Self {
        Self { holds: Some(false), reason, message: message.into() }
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
            reason: self.reason.into(),
            message: self.message,
            observed_generation: ensemble.metadata.generation,
            last_transition_time: unchanged.map_or(Time(now), |it| it.last_transition_time.clone()),
        }
    }
}

#[cfg(test)]
mod tests;
