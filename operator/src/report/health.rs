//! Who serves: the `Ready` and `Degraded` conditions.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use paddock_admin_api::Role;

use super::Verdict;
use crate::api::MemberStatus;
use crate::observation::Observation;
use crate::record::RECOVER_ANNOTATION;
use crate::resources::{ADMIN_PORT, INSTANCE_LABEL, MANAGED_BY_LABEL, Names, OPERATOR};
use crate::roster::{Roster, is_majority};

pub struct Health<'a> {
    observation: &'a Observation,
    /// Its cluster id is the stored one, so that an ensemble is not `Ready` before it is recorded.
    pub roster: Roster<'a>,
    voters: BTreeSet<u8>,
    /// How many pods there should be.
    size: u8,
}

impl<'a> Health<'a> {
    pub fn of(observation: &'a Observation) -> Self {
        let record = observation.stored_record().unwrap_or_else(|| observation.blueprint().record);
        let (roster, size) = (observation.roster(), record.replicas);
        let voters = Some(roster.voters()).filter(|voters| !voters.is_empty());
        Self { observation, roster, voters: voters.unwrap_or_else(|| (0..size).collect()), size }
    }

    pub fn members(&self) -> Vec<MemberStatus> {
        let describe = |id| {
            let (status, message) = (self.observation.status(id), self.roster.why_not_serving(id));
            // The few entries that are always in flight would change the status at every pass.
            let lag =
                self.roster.entry(id).and_then(|it| if it.keeps_up() { Some(0) } else { it.lag });
            MemberStatus {
                name: self.observation.names().pod(id),
                ready: message.is_none(),
                role: status.map(|status| format!("{:?}", status.role)),
                version: status.map(|status| status.version.clone()),
                lag,
                message,
            }
        };
        (0..self.size).map(describe).collect()
    }

    /// The `earlier` condition stands while new voters get into the Service. One member that serves
    /// is proof of a quorum.
    pub fn ready(&self, earlier: Option<&Condition>) -> Verdict {
        let was = |reason| earlier.is_some_and(|it| it.reason == reason);
        let Some(cluster_id) = &self.roster.cluster_id else {
            let message = format!("Founding needs every member. {}", self.summary());
            return Verdict::no("Founding", message);
        };
        if !is_majority(&self.voters, |id| !self.has_lost_its_data(id)) {
            return Verdict::no("MajorityLost", self.advice_on_a_lost_majority(cluster_id));
        }
        if is_majority(&self.voters, |id| self.serves(id))
            || (was("QuorumServing") && self.voters.iter().any(|id| self.serves(*id)))
        {
            return Verdict::yes("QuorumServing", self.summary());
        }
        if was("Founding") && self.roster.leader.is_some() {
            return Verdict::no("Founding", self.summary());
        }
        let is_unheard = |id| {
            let pod = self.observation.pods.get(&id);
            pod.is_some_and(|pod| pod.is_in_service() && pod.status.is_err())
        };
        if is_majority(&self.voters, |id| self.serves(id) || is_unheard(id)) {
            let message = format!(
                "Pods are ready but do not answer the operator. Check that their nodes are up, \
                 and that it may reach their port {ADMIN_PORT}. {}",
                self.summary()
            );
            return Verdict { holds: None, reason: "Unreachable".into(), message };
        }
        let majority = self.voters.len() / 2 + 1;
        Verdict::no("NoQuorum", format!("A quorum is {majority}. {}", self.summary()))
    }

    pub fn degraded(&self) -> Verdict {
        let alarms = self.observation.statuses().flat_map(|(id, status)| {
            let pod = self.observation.names().pod(id);
            status.alarms.iter().map(move |alarm| format!("{pod}: {alarm}."))
        });
        let alarms = Vec::from_iter(alarms);
        if self.roster.cluster_id.is_none() {
            Verdict::no("Founding", "The ensemble has not served yet.")
        } else if !self.voters.iter().all(|id| self.serves(*id)) {
            Verdict::yes("MembersDown", self.summary())
        } else if !alarms.is_empty() {
            Verdict::yes("Alarm", alarms.join(" "))
        } else {
            Verdict::no("AllServing", "Every voter serves.")
        }
    }

    pub fn absentees(&self) -> Vec<u8> {
        (0..self.size).filter(|id| !self.serves(*id)).collect()
    }

    /// How many members serve, and why each of the others does not.
    pub fn summary(&self) -> String {
        let (absentees, size) = (self.absentees(), usize::from(self.size));
        let serving = size - absentees.len();
        format!("{serving} of {size} members serve.{}", self.roster.troubles(absentees))
    }

    fn serves(&self, id: u8) -> bool {
        self.roster.why_not_serving(id).is_none()
    }

    /// A voter that is a learner has a new volume, which has yet to be given the vote.
    fn has_lost_its_data(&self, id: u8) -> bool {
        let is_new_voter = self.roster.entry(id).is_some_and(|it| it.lag.is_some());
        let is_empty = self.observation.status(id).is_some_and(|status| match status.role {
            Role::Loading => false,
            Role::Forming | Role::Learner => !is_new_voter,
            _ => status.cluster_id != self.roster.cluster_id,
        });
        is_empty || self.observation.claims.get(&id).is_some_and(|claim| claim.is_lost)
    }

    fn advice_on_a_lost_majority(&self, cluster_id: &str) -> String {
        let Names { ensemble, namespace } = self.observation.names();
        let (lost, others): (Vec<u8>, _) =
            self.voters.iter().partition(|id| self.has_lost_its_data(**id));
        let silent = others.into_iter().filter(|id| self.observation.status(*id).is_none());
        let (silent, voters) = (self.roster.troubles(silent), self.voters.len());
        let facts = format!(
            "{} of {voters} members do not have the data of cluster {cluster_id}, which leaves no \
             quorum.{silent} Restore their volumes, or",
            lost.len()
        );
        match self.roster.most_advanced() {
            Some((id, status)) => format!(
                "{facts} go on from {}, which has the most writes of those that answer. Writes \
                 after zxid {:#x} may then be lost, and every session ends. To do that, run \
                 `kubectl -n {namespace} annotate ensemble {ensemble} {RECOVER_ANNOTATION}={cluster_id}`",
                self.observation.names().pod(id),
                status.zxid,
            ),
            None if lost.len() < voters => format!("{facts} get another running to recover from."),
            None => format!(
                "{facts}, if claims were kept from a larger size, raise spec.replicas to recover \
                 from those. To give up the data and start empty, delete the Ensemble, run \
                 `kubectl -n {namespace} delete configmap,secret,pvc -l \
                 {INSTANCE_LABEL}={ensemble},{MANAGED_BY_LABEL}={OPERATOR}` and apply it again."
            ),
        }
    }
}
