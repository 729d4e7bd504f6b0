//! What the members say of each other. Their committed membership is the truth, never a count of
//! pods.

use std::collections::BTreeSet;

use paddock_admin_api::{Member, MemberRole, Role, Status};

use crate::api::REPLICAS_MAX;
use crate::observation::{Observation, Pod};

pub struct Roster<'a> {
    observation: &'a Observation,
    /// `None` until the ensemble is founded.
    pub cluster_id: Option<String>,
    /// One that has a quorum behind it.
    pub leader: Option<(u8, &'a Status)>,
}

impl<'a> Roster<'a> {
    pub fn new(observation: &'a Observation, cluster_id: Option<String>) -> Self {
        // A deposed leader may not know it yet.
        let leader = observation
            .statuses()
            .filter(|(_, it)| it.role == Role::Leader && it.ready && it.cluster_id == cluster_id)
            .max_by_key(|(_, status)| status.term);
        Self { observation, cluster_id, leader }
    }

    /// The members that answer, and hold some of the ensemble's data.
    pub fn holders(&self) -> impl Iterator<Item = (u8, &'a Status)> {
        self.observation.statuses().filter(|(_, status)| {
            status.last_entry.is_some()
                && (self.cluster_id.is_none() || status.cluster_id == self.cluster_id)
        })
    }

    pub fn most_advanced(&self) -> Option<(u8, &'a Status)> {
        self.holders().max_by_key(|(_, status)| status.last_entry)
    }

    /// The leader, unless it is in the middle of changing the voters.
    pub fn settled_leader(&self) -> Option<(u8, &'a Status)> {
        self.leader.filter(|(_, status)| !status.changing_voters)
    }

    /// As the best informed member knows them. There are none if no member has any data.
    pub fn voters(&self) -> BTreeSet<u8> {
        let witness = self.leader.or_else(|| self.most_advanced());
        ordinals(witness.into_iter().flat_map(|(_, status)| status.voters.iter().copied()))
    }

    /// Voters and learners, as the leader knows them. Observers are none of the operator's making.
    pub fn members(&self) -> BTreeSet<u8> {
        let members = self.leader.into_iter().flat_map(|(_, status)| &status.members);
        ordinals(members.filter(|it| it.role != MemberRole::Observer).map(|it| it.id))
    }

    /// The leader's entry for a member.
    pub fn entry(&self, id: u8) -> Option<&'a Member> {
        self.leader?.1.members.iter().find(|member| member.id == u64::from(id))
    }

    /// Whether both it and the leader say that it holds up its part of the quorum.
    pub fn contributes(&self, id: u8) -> bool {
        self.observation.status(id).is_some_and(|status| status.ready)
            && self.entry(id).is_some_and(|it| it.role == MemberRole::Voter && it.keeps_up())
    }

    /// Whether the other voters make a quorum without it.
    pub fn can_spare(&self, id: u8) -> bool {
        let is_other_contributor = |voter| voter != id && self.contributes(voter);
        self.settled_leader().is_some() && is_majority(&self.voters(), is_other_contributor)
    }

    /// Why going on from one survivor would be wrong now, whoever asks.
    pub fn why_no_recovery(&self) -> Option<&'static str> {
        let has_its_vote =
            |id| self.holders().any(|(it, status)| it == id && status.role != Role::Learner);
        let is_unheard = |pod: &Pod| pod.is_in_service() && pod.status.is_err();
        if self.holders().any(|(_, status)| status.ready) {
            Some("the ensemble has a quorum")
        } else if is_majority(&self.voters(), has_its_vote) {
            Some("most voters are up with their data")
        } else if self.observation.pods.values().any(is_unheard) {
            Some("a pod that the operator cannot reach may still be serving")
        } else {
            None
        }
    }

    /// Why the Service does not lead clients to it.
    pub fn why_not_serving(&self, id: u8) -> Option<String> {
        let Some(pod) = self.observation.pods.get(&id) else {
            return Some("it has no pod; if that lasts, see the StatefulSet's events".into());
        };
        let status = match &pod.status {
            Ok(status) => status,
            Err(why) => return Some(why.clone()),
        };
        match (&status.cluster_id, &self.cluster_id) {
            (Some(held), Some(recorded)) if held != recorded => {
                Some(format!("its volume holds cluster {held}, not {recorded}"))
            }
            _ if !status.ready => {
                Some(status.reason.as_deref().unwrap_or("it is not ready").into())
            }
            _ if !pod.is_in_service() => Some("its pod is not in the Service yet".into()),
            _ => None,
        }
    }

    /// A sentence for each of `ids`, each after a space, on what is the matter with it.
    pub fn troubles(&self, ids: impl IntoIterator<Item = u8>) -> String {
        let describe = |id| {
            let why = self.why_not_serving(id).unwrap_or("it is behind the leader".into());
            format!(" {}: {}.", self.observation.names().pod(id), why.trim_end_matches('.'))
        };
        ids.into_iter().map(describe).collect()
    }
}

pub fn is_majority(voters: &BTreeSet<u8>, counts: impl Fn(u8) -> bool) -> bool {
    2 * voters.iter().filter(|&&voter| counts(voter)).count() > voters.len()
}

/// An id that no pod can have was added by hand, and is left alone.
fn ordinals(ids: impl Iterator<Item = u64>) -> BTreeSet<u8> {
    ids.filter_map(|id| u8::try_from(id).ok()).filter(|id| *id < REPLICAS_MAX).collect()
}
