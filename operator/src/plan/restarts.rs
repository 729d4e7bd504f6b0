//! Replacing pods: those that run an earlier spec, and those that hold on to a deleted claim.

use paddock_admin_api::{Change, Role};

use super::{Planner, Reason, Step, Task, take, wait};
use crate::observation::{Claim, Phase, Pod};
use crate::resources::{Part, REVISION_ANNOTATION};

impl Planner<'_> {
    /// It adds nothing to the quorum now, and a new pod may be its cure.
    pub(super) fn restart_of_a_sick_member(&self) -> Option<Task> {
        let (id, _) = self.due_pods().into_iter().find(|(id, pod)| self.is_expendable(*id, pod))?;
        self.evict(id, "It does not serve.")
    }

    pub(super) fn restart_of_a_healthy_member(&self) -> Option<Task> {
        let roster = &self.roster;
        let leads = |id| roster.leader.is_some_and(|(leader, _)| leader == id);
        let due = self.due_pods().into_iter();
        let (id, pod) =
            due.min_by_key(|(id, pod)| (roster.contributes(*id), pod.is_in_service(), leads(*id)))?;
        let (name, reason, voters) = (self.names.pod(id), self.reason_for(id), roster.voters());

        // Waiting for all, and not just for a quorum, keeps a bad spec from taking down a second.
        let is_sound = |other: u8| {
            let takes_clients = self.observation.pods.get(&other).is_some_and(Pod::is_in_service);
            roster.contributes(other) && (takes_clients || !pod.is_in_service())
        };
        let others = (0..self.blueprint.record.replicas).filter(|other| *other != id);
        let unsound = Vec::from_iter(others.filter(|other| !is_sound(*other)));
        if !unsound.is_empty() || roster.settled_leader().is_none() {
            let troubles = roster.troubles(unsound);
            return wait(reason, format!("{name} is next, once all the others serve.{troubles}"));
        }
        if self.would_lose_its_volume(id) && !roster.can_spare(id) {
            let message = format!(
                "The claim of {name} is being deleted, and the others could not refill it. Raise \
                 spec.replicas to 3, and it is replaced with nothing lost."
            );
            return wait(reason, message);
        }
        if leads(id) && voters.len() > 1 {
            let step = Step::Change(id, Change::HandOffFrom { id: id.into() });
            return take(step, reason, format!("Moving leadership away from {name}."));
        }
        match roster.can_spare(id) {
            true => self.evict(id, "The others keep the quorum."),
            false => self.evict(id, "With fewer than three members, writes stop until it is back."),
        }
    }

    fn evict(&self, id: u8, remark: &str) -> Option<Task> {
        let (name, reason) = (self.names.pod(id), self.reason_for(id));
        // Until then it could make the pod again from its earlier template.
        let set = self.observation.own(Part::StatefulSet)?;
        if set.data["status"]["observedGeneration"].as_i64() < set.metadata.generation {
            return wait(reason, "Waiting for the StatefulSet to take up the spec.");
        }
        let (step, object) = match reason {
            Reason::ReplacingVolume => (Step::ReleaseVolume(id), "pod and the volume"),
            _ => (Step::Evict(id), "pod"),
        };
        take(step, reason, format!("Replacing the {object} of {name}. {remark}"))
    }

    fn due_pods(&self) -> Vec<(u8, &Pod)> {
        let is_due = |id, pod: &Pod| {
            pod.annotation(REVISION_ANNOTATION) != Some(&self.revision)
                || (self.would_lose_its_volume(id) && pod.phase != Phase::Unscheduled)
                || self.founds_another_size(id)
        };
        let pods = self.observation.pods.range(..self.blueprint.record.replicas);
        let due = pods.filter(|(id, pod)| pod.phase != Phase::Terminating && is_due(**id, pod));
        due.map(|(id, pod)| (*id, pod)).collect()
    }

    /// Founding takes members that started with the same list.
    fn founds_another_size(&self, id: u8) -> bool {
        let size = usize::from(self.blueprint.record.replicas);
        self.roster.cluster_id.is_none()
            && (self.observation.status(id))
                .is_some_and(|it| it.role == Role::Forming && it.listed_voters.len() != size)
    }

    fn is_expendable(&self, id: u8, pod: &Pod) -> bool {
        let roster = &self.roster;
        if self.would_lose_its_volume(id) && !roster.can_spare(id) {
            return false;
        }
        if roster.cluster_id.is_none() {
            return !pod.is_in_service();
        }
        if roster.settled_leader().is_some() && !roster.voters().contains(&id) {
            return true;
        }
        let is_long_down = pod.is_long_down(self.observation.now);
        // One that has served, and still runs, may be all that a quorum can come back from.
        let is_worthless = is_long_down && !(pod.is_running() && pod.has_served);
        let is_serving = self.observation.status(id).is_some_and(|status| status.ready);
        (is_worthless || !self.is_the_spec_in_doubt())
            && match (pod.is_running(), roster.leader) {
                (false, _) => true,
                (true, Some(_)) => !is_serving && roster.can_spare(id),
                (true, None) => is_long_down,
            }
    }

    /// Whether a pod that was replaced has yet to show that the spec works.
    fn is_the_spec_in_doubt(&self) -> bool {
        (0..self.blueprint.record.replicas).any(|id| {
            self.observation.pods.get(&id).is_none_or(|pod| {
                let is_new = pod.annotation(REVISION_ANNOTATION) == Some(&self.revision);
                pod.phase == Phase::Terminating || (is_new && !pod.has_served)
            })
        })
    }

    pub(super) fn would_lose_its_volume(&self, id: u8) -> bool {
        self.observation.claims.get(&id).is_some_and(Claim::is_being_deleted)
    }

    fn reason_for(&self, id: u8) -> Reason {
        if self.would_lose_its_volume(id) { Reason::ReplacingVolume } else { Reason::Rolling }
    }
}
