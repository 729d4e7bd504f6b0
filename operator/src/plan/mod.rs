//! From an [`Observation`] to the one next [`Step`]. There is no I/O here.

mod objects;
mod recovery;
mod restarts;
mod scaling;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod tls;
mod volumes;

use std::collections::BTreeMap;

use kube::api::DynamicObject;
use paddock_admin_api::Change;

use crate::certificates::Renewal;
use crate::observation::Observation;
use crate::resources::{Blueprint, Names, Part};
use crate::roster::Roster;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// These parts are missing, or were made from another blueprint.
    Apply(Vec<Part>),
    /// These parts were changed by someone else.
    Repair(Vec<Part>),
    /// Deletes a part, and keeps what depends on it.
    Orphan(Part),
    Renew(Renewal),
    /// Gives pods a new annotation, which makes their kubelets bring mounted Secrets up to date.
    RefreshMounts(Vec<u8>, String),
    /// A call to the leader.
    Change(u8, Change),
    Evict(u8),
    /// Evicts a pod whose claim is being deleted.
    ReleaseVolume(u8),
    DeleteClaim(u8),
    GrowClaim(u8),
    /// Takes the request for a recovery off the Ensemble, so that it cannot act on a later outage.
    CloseRequest {
        is_granted: bool,
    },
    RecoverFrom(u8),
}

/// The reasons of the `Progressing` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    NameTaken,
    AwaitingRemoval,
    CertificateInvalid,
    RenewingCertificates,
    Paused,
    Applying,
    Recovering,
    ReplacingVolume,
    Rolling,
    ScalingUp,
    ScalingDown,
    Resizing,
}

/// Something that keeps the spec from being fully in effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    pub reason: Reason,
    /// What is being done, or waited for, in sentences for a person.
    pub message: String,
    /// `None` when there is nothing to do but wait.
    pub step: Option<Step>,
}

/// `None` when all is as it should be.
pub fn plan(observation: &Observation) -> Option<Task> {
    let (blueprint, names, roster) =
        (observation.blueprint(), observation.names(), observation.roster());
    let (wanted, revision) = (blueprint.build_all(), blueprint.revision());
    let planner = Planner { observation, names, blueprint, wanted, revision, roster };
    planner.plan()
}

struct Planner<'a> {
    observation: &'a Observation,
    names: Names,
    blueprint: Blueprint<'a>,
    wanted: BTreeMap<Part, DynamicObject>,
    revision: String,
    roster: Roster<'a>,
}

impl Planner<'_> {
    fn plan(&self) -> Option<Task> {
        if let Some(obstacle) = self.obstacle() {
            return Some(obstacle);
        }
        // Even a paused ensemble must not be left to run out of certificates.
        let certificates = self.certificates();
        let is_urgent =
            |task: &Task| task.step.is_some() || self.observation.secrets.mounted.is_none();
        if certificates.as_ref().is_some_and(is_urgent) {
            return certificates;
        }
        if self.observation.ensemble.spec.paused {
            return wait(
                Reason::Paused,
                "The operator only renews certificates until spec.paused is false.",
            );
        }
        // All that follows counts on the record being stored, and on new pods getting the spec.
        if let Some(task) = self.outdated_objects().or_else(|| self.recovery()) {
            return Some(task);
        }

        // Each checks for itself that its step is safe, so one that waits holds no other up. A
        // step that is refused may be refused for ever, so such steps come last.
        let tasks = [
            self.lost_volume(),
            self.restart_of_a_sick_member(),
            self.scaling(),
            self.restart_of_a_healthy_member(),
            certificates,
            self.edited_objects(),
            self.growth_of_volumes(),
        ];
        tasks.into_iter().flatten().min_by_key(|task| task.step.is_none())
    }

    /// Such as "zk-1, zk-2".
    fn pod_names(&self, ids: impl IntoIterator<Item = u8>) -> String {
        Vec::from_iter(ids.into_iter().map(|id| self.names.pod(id))).join(", ")
    }
}

fn take(step: Step, reason: Reason, message: impl Into<String>) -> Option<Task> {
    Some(Task { reason, message: message.into(), step: Some(step) })
}

fn wait(reason: Reason, message: impl Into<String>) -> Option<Task> {
    Some(Task { reason, message: message.into(), step: None })
}
