//! Who serves: the `Ready` and `Degraded` conditions.

use paddock_admin_api::Role;

use super::Verdict;
use crate::api::MemberStatus;
use crate::observation::{Member, Observation};
use crate::record::Record;
use crate::resources::{ADMIN_PORT, INSTANCE_LABEL, MANAGED_BY_LABEL, Names, OPERATOR};

pub struct Health<'a> {
    observation: &'a Observation,
    /// Its cluster id is the stored one, so that an ensemble is not `Ready` before it is recorded.
    pub record: Record,
    pub members: Vec<MemberStatus>,
}

impl<'a> Health<'a> {
    pub fn of(observation: &'a Observation) -> Self {
        let cluster_id = observation.stored_record().and_then(|record| record.cluster_id);
        let record = Record { cluster_id, ..observation.blueprint().record };
        let describe = |id| {
            let member = observation.members.get(&id);
            let status = member.and_then(|member| member.status.as_ref().ok());
            let message = why_not_serving(member, &record);
            MemberStatus {
                name: observation.names().pod(id),
                ready: message.is_none(),
                role: status.map(|status| format!("{:?}", status.role)),
                version: status.map(|status| status.version.clone()),
                lag: None,
                message,
            }
        };
        let members = (0..record.replicas).map(describe).collect();
        Self { observation, record, members }
    }

    pub fn serving(&self) -> usize {
        self.members.iter().filter(|member| member.ready).count()
    }

    /// A deposed leader may not know it yet. Its successor has the later zxid.
    pub fn leader(&self) -> Option<String> {
        let members = self.observation.members.iter();
        let (id, _) = members
            .filter_map(|(id, member)| Some((*id, member.status.as_ref().ok()?)))
            .filter(|(_, it)| it.role == Role::Leader && it.cluster_id == self.record.cluster_id)
            .max_by_key(|(_, status)| status.zxid)?;
        Some(self.observation.names().pod(id))
    }

    pub fn ready(&self) -> Verdict {
        let majority = self.record.majority();
        let Some(cluster_id) = &self.record.cluster_id else {
            let message = format!("Founding needs every member. {}", self.summary());
            return Verdict::no("Founding", message);
        };
        if self.serving() >= majority {
            return Verdict::yes("QuorumServing", self.summary());
        }

        let lost = self.count(|member| {
            member.status.as_ref().is_ok_and(|status| {
                status.role == Role::Forming || status.cluster_id.as_ref() != Some(cluster_id)
            })
        });
        if self.members.len().saturating_sub(lost) < majority {
            let Names { ensemble, namespace } = self.observation.names();
            let message = format!(
                "{lost} of {} members do not have the data of cluster {cluster_id}, which leaves \
                 no quorum. Restore their volumes. To give up the data and start empty, delete the \
                 Ensemble, run `kubectl -n {namespace} delete configmap,pvc -l \
                 {INSTANCE_LABEL}={ensemble},{MANAGED_BY_LABEL}={OPERATOR}` and apply it again.",
                self.members.len()
            );
            return Verdict::no("MajorityLost", message);
        }

        let unheard = self.count(|member| member.in_service && member.status.is_err());
        if self.serving() + unheard >= majority {
            let message = format!(
                "Pods are ready but do not answer the operator. Check that their nodes are up, \
                 and that it may reach their port {ADMIN_PORT}. {}",
                self.summary()
            );
            return Verdict { holds: None, reason: "Unreachable", message };
        }
        Verdict::no("NoQuorum", format!("A quorum is {majority}. {}", self.summary()))
    }

    pub fn degraded(&self) -> Verdict {
        if self.record.cluster_id.is_none() {
            Verdict::no("Founding", "The ensemble has not served yet.")
        } else if self.serving() < self.members.len() {
            Verdict::yes("MembersDown", self.summary())
        } else {
            Verdict::no("AllServing", self.summary())
        }
    }

    /// How many members serve, and why each of the others does not.
    pub fn summary(&self) -> String {
        let count = format!("{} of {} members serve.", self.serving(), self.members.len());
        let troubles = self.members.iter().filter_map(|member| {
            Some(format!(" {}: {}.", member.name, member.message.as_ref()?.trim_end_matches('.')))
        });
        std::iter::once(count).chain(troubles).collect()
    }

    fn count(&self, test: impl Fn(&Member) -> bool) -> usize {
        let members = self.observation.members.range(..self.record.replicas);
        members.filter(|(_, member)| test(member)).count()
    }
}

fn why_not_serving(member: Option<&Member>, record: &Record) -> Option<String> {
    let Some(member) = member else {
        return Some("it has no pod; if that lasts, see the StatefulSet's events".into());
    };
    let status = match &member.status {
        Ok(status) => status,
        Err(why) => return Some(why.clone()),
    };
    match (&status.cluster_id, &record.cluster_id) {
        (Some(held), Some(recorded)) if held != recorded => {
            Some(format!("its volume holds cluster {held}, not {recorded}"))
        }
        _ if !status.ready => Some(status.reason.as_deref().unwrap_or("it is not ready").into()),
        _ if !member.in_service => Some("its pod is not in the Service yet".into()),
        _ => None,
    }
}
