//! Bringing the membership to `spec.replicas`. The record sees to the pods: a newcomer's comes
//! first, and a leaver's goes once it has no vote.

use std::collections::BTreeSet;

use paddock_admin_api::Change;

use super::{Planner, Reason, Step, Task, take, wait};
use crate::roster::is_majority;

impl Planner<'_> {
    pub(super) fn scaling(&self) -> Option<Task> {
        let (roster, size) = (&self.roster, self.observation.ensemble.spec.replicas);
        let (voters, wanted) = (roster.voters(), BTreeSet::from_iter(0..size));
        let pods = self.observation.pods.keys().copied();
        let leavers: BTreeSet<_> = voters
            .iter()
            .copied()
            .chain(roster.members())
            .chain(pods)
            .filter(|id| *id >= size)
            .collect();
        let newcomers = &wanted - &voters;
        if voters.is_empty() || (newcomers.is_empty() && leavers.is_empty()) {
            return None;
        }
        let reason = if newcomers.is_empty() { Reason::ScalingDown } else { Reason::ScalingUp };
        match (roster.settled_leader(), roster.leader) {
            (Some((leader, _)), _) if newcomers.is_empty() => {
                self.shrink(leader, &wanted, &leavers)
            }
            (Some((leader, _)), _) => self.grow(leader, &newcomers),
            (None, Some(_)) => wait(reason, "Waiting for a change of voters to be committed."),
            (None, None) => wait(reason, "The size cannot change until there is a quorum."),
        }
    }

    fn grow(&self, leader: u8, newcomers: &BTreeSet<u8>) -> Option<Task> {
        let roster = &self.roster;
        let ask = |change, message| take(Step::Change(leader, change), Reason::ScalingUp, message);
        if let Some(&id) = newcomers.iter().find(|id| roster.entry(**id).is_none()) {
            let change = Change::Add { id: id.into(), address: self.names.server_line(id) };
            return ask(change, format!("Adding {} as a learner.", self.names.pod(id)));
        }
        let is_filled = |id: u8| {
            self.observation.status(id).is_some()
                && roster.entry(id).is_some_and(|it| it.keeps_up())
        };
        let (filled, behind): (BTreeSet<_>, _) = newcomers.iter().partition(|id| is_filled(**id));
        // Two voters would be no better than one.
        let is_worth_it = !filled.is_empty() && filled.len() + roster.voters().len() >= 3;
        let is_stuck = |id| {
            self.observation.pods.get(id).is_some_and(|pod| pod.is_long_down(self.observation.now))
        };
        if behind.is_empty() || (is_worth_it && behind.iter().all(is_stuck)) {
            let message = format!("Giving votes to {}.", self.pod_names(filled.clone()));
            return ask(Change::Promote { ids: myids(&filled) }, message);
        }
        let message = "The newcomers get their votes together, once they have caught up.";
        wait(Reason::ScalingUp, message.to_owned() + &roster.troubles(behind))
    }

    fn shrink(&self, leader: u8, staying: &BTreeSet<u8>, leavers: &BTreeSet<u8>) -> Option<Task> {
        let roster = &self.roster;
        let ask =
            |change, message| take(Step::Change(leader, change), Reason::ScalingDown, message);
        let (voting, listed) = (leavers & &roster.voters(), leavers & &roster.members());
        // They have to take over the leavers' clients too.
        let is_sound = |id| roster.contributes(id) && roster.why_not_serving(id).is_none();
        let doomed = staying.iter().find(|id| self.would_lose_its_volume(**id));
        if let Some(&id) = doomed.filter(|_| !voting.is_empty()) {
            let pod = self.names.pod(id);
            wait(Reason::ScalingDown, format!("The volume of {pod} has to be replaced first."))
        } else if !voting.is_empty() && !is_majority(staying, is_sound) {
            let troubles = roster.troubles(staying.iter().copied().filter(|id| !is_sound(*id)));
            wait(Reason::ScalingDown, format!("Those that stay would have no quorum.{troubles}"))
        } else if !voting.is_empty() {
            let message = format!("Taking the votes of {}.", self.pod_names(voting.clone()));
            ask(Change::Demote { ids: myids(&voting) }, message)
        } else if !listed.is_empty() {
            let message =
                format!("Removing {}. The claims are kept.", self.pod_names(listed.clone()));
            ask(Change::Remove { ids: myids(&listed) }, message)
        } else {
            let troubles = roster.troubles(leavers.clone());
            wait(Reason::ScalingDown, format!("Waiting for the leavers' pods to go.{troubles}"))
        }
    }
}

fn myids(ids: &BTreeSet<u8>) -> BTreeSet<u64> {
    ids.iter().map(|&id| id.into()).collect()
}
