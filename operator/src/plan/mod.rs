//! From an [`Observation`] to what is left to do. There is no I/O here.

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
    ConfigInvalid,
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

/// What is left to do, most urgent first. Each step is safe by itself, and no two are together: a
/// pass takes the first that is not refused.
pub fn plan(observation: &Observation) -> Vec<Task> {
    let (blueprint, names, roster) =
        (observation.blueprint(), observation.names(), observation.roster());
    let (wanted, revision) = (blueprint.build_all(), blueprint.revision());
    let planner = Planner { observation, names, blueprint, wanted, revision, roster };
    let tasks = planner.tasks();
    planner.neglected_request(&tasks).into_iter().chain(tasks).collect()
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
    fn tasks(&self) -> Vec<Task> {
        if let Some(obstacle) = self.obstacle_to_certificates() {
            return vec![obstacle];
        }
        // Whatever else is held up, certificates must not run out. No pod starts without one.
        let (certificates, has_one) =
            (self.certificates(), self.observation.secrets.mounted.is_some());
        let others = if has_one { self.other_tasks() } else { Vec::new() };
        match certificates {
            Some(task) if task.step.is_some() => [task].into_iter().chain(others).collect(),
            waiting => others.into_iter().chain(waiting).collect(),
        }
    }

    fn other_tasks(&self) -> Vec<Task> {
        let paused = || {
            let message = "The operator only renews certificates until spec.paused is false.";
            wait(Reason::Paused, message).filter(|_| self.observation.ensemble.spec.paused)
        };
        // All that follows counts on the record being stored, and on new pods getting the spec.
        let hold = self.obstacle().or_else(paused).or_else(|| self.invalid_config());
        if let Some(task) = hold.or_else(|| self.outdated_objects()) {
            return vec![task];
        }
        let harmless = [self.edited_objects(), self.growth_of_volumes()];
        self.change_of_members().into_iter().chain(harmless.into_iter().flatten()).collect()
    }

    /// One at most, since a call to a member can take long enough to outdate the view.
    fn change_of_members(&self) -> Option<Task> {
        self.recovery().or_else(|| {
            let tasks = [
                self.lost_volume(),
                self.restart_of_a_sick_member(),
                self.scaling(),
                self.restart_of_a_healthy_member(),
            ];
            // Each checks for itself that its step is safe, so one that waits holds no other up.
            tasks.into_iter().flatten().min_by_key(|task| task.step.is_none())
        })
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
