//! Recovery from a lost majority, once a person has asked for it. The record picks the survivor.

use kube::ResourceExt;
use paddock_admin_api::Role;

use super::{Planner, Reason, Step, Task, take, wait};
use crate::record::RECOVER_ANNOTATION;

impl Planner<'_> {
    pub(super) fn recovery(&self) -> Option<Task> {
        let observation = self.observation;
        let request = observation.ensemble.annotations().get(RECOVER_ANNOTATION);
        let Some(survivor) = self.blueprint.record.survivor else {
            return self.unanswered(request?);
        };
        let pod = self.names.pod(survivor);
        let message =
            format!("Recovering from {pod}, which has the most writes of those that answer.");
        if request.is_some() {
            take(Step::CloseRequest { is_granted: true }, Reason::Recovering, message)
        } else if self.roster.holders().any(|(id, _)| id == survivor) {
            take(Step::RecoverFrom(survivor), Reason::Recovering, message)
        } else {
            wait(Reason::Recovering, message + &self.roster.troubles([survivor]))
        }
    }

    /// A request that `tasks` leave standing would act on some later outage.
    pub(super) fn neglected_request(&self, tasks: &[Task]) -> Option<Task> {
        let request = self.observation.ensemble.annotations().get(RECOVER_ANNOTATION)?;
        let has = |reason| tasks.iter().any(|task| task.reason == reason);
        match self.blueprint.record.survivor {
            _ if has(Reason::Recovering) => None,
            None => self.unanswered(request),
            Some(_) if has(Reason::Applying) => None,
            Some(_) => refuse("the operator is paused or held up, as Progressing says"),
        }
    }

    fn unanswered(&self, request: &String) -> Option<Task> {
        let statuses = || self.observation.statuses().map(|(_, status)| status);
        let why = if self.roster.cluster_id.as_ref() != Some(request) {
            "it does not give the ensemble's status.clusterId"
        } else if let Some(why) = self.roster.why_no_recovery() {
            why
        } else if statuses().any(|status| status.role == Role::Loading) {
            return wait(Reason::Recovering, "Waiting for members to load their data.");
        } else {
            "no member that answers has the ensemble's data"
        };
        refuse(why)
    }
}

fn refuse(why: &str) -> Option<Task> {
    let message = format!("The request for a recovery is dropped, because {why}.");
    take(Step::CloseRequest { is_granted: false }, Reason::Recovering, message)
}
