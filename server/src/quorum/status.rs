//! The member's view of its ensemble, for people and for the operator. Any thread may ask.

use std::collections::BTreeMap;

use openraft::LogIdOptionExt;
use openraft::async_runtime::WatchReceiver;
use paddock_admin_api::{Member, MemberRole, Role, Status};

use super::raft::{Membership, NodeId};
use super::{Leader, Quorum};

impl Quorum {
    pub fn status(&self) -> Status {
        let (local, membership, lags) = (&self.local, self.committed_membership(), self.lags());
        let member = |(&id, spec): (&NodeId, &crate::config::MemberSpec)| Member {
            id: id.member,
            peer_address: spec.peer.to_string(),
            role: role_in(&membership, id).expect("it is one of the nodes"),
            lag: lags.get(&id).copied(),
        };
        // While a disk is being replaced, the new one is the member's present.
        let members = membership
            .nodes()
            .filter(|&(&id, _)| !is_replaced(&membership, id))
            .map(member)
            .collect();
        let (zxid, digest, feature_level) = {
            let state = local.hub.state();
            (state.zxid().0, state.totals().digest, state.agreement().feature_level)
        };
        let reason = self.why_not_ready();
        Status {
            id: local.seat.id.member,
            version: crate::VERSION.into(),
            cluster_id: local.seat.cluster_id().map(|id| format!("{id:016x}")),
            role: self.role(),
            ready: reason.is_none(),
            reason,
            leader: self.known_leader().map(|leader| leader.id.member),
            zxid,
            digest: format!("{digest:016x}"),
            feature_level,
            members,
            alarms: Vec::new(),
            pending_settings: if feature_level > 0 {
                self.pending_settings(&membership)
            } else {
                Vec::new()
            },
        }
    }

    /// The sizes of the snapshots and of the log.
    pub fn disk_bytes(&self) -> (u64, u64) {
        (self.local.shelf.snapshots.bytes(), self.log.bytes())
    }

    /// Consensus stands still while it cannot store a vote, and so does its idea of who leads.
    fn known_leader(&self) -> Option<Leader> {
        let is_current = !self.local.room.is_log_stalled() || self.local.hub.contact.is_serving();
        self.leader.borrow().filter(|_| is_current)
    }

    fn role(&self) -> Role {
        match (self.own_role(), self.known_leader()) {
            (_, Some(leader)) if leader.id == self.local.seat.id => Role::Leader,
            (Some(MemberRole::Voter), Some(_)) => Role::Follower,
            (Some(MemberRole::Voter), None) => Role::Electing,
            (Some(MemberRole::Observer), _) => Role::Observer,
            (Some(MemberRole::Learner), _) | (None, Some(_)) => Role::Learner,
            (None, None) => Role::Forming,
        }
    }

    fn why_not_ready(&self) -> Option<String> {
        if self.is_stopping() {
            return Some("it is stopping".into());
        }
        if self.local.hub.contact.is_serving() {
            return None;
        }
        let cause = match self.role() {
            Role::Forming => self
                .waiting_for
                .lock()
                .clone()
                .unwrap_or_else(|| "looking for the other members".into()),
            Role::Learner => "it is being filled with the leader's data".into(),
            Role::Electing => "there is no leader".into(),
            Role::Leader | Role::Follower | Role::Observer => {
                "it is not up to date with a quorum".into()
            }
        };
        let troubles = self.local.peers.troubles();
        Some(troubles.iter().fold(cause, |reason, (id, error)| {
            format!("{reason}; cannot reach member {id}: {error}")
        }))
    }

    pub(super) fn pending_settings(&self, membership: &Membership) -> Vec<String> {
        let config = &self.local.config;
        let in_effect = self.local.hub.state().agreement().policy.settings();
        let differing = config
            .policy
            .settings()
            .into_iter()
            .zip(in_effect)
            .filter(|(wanted, actual)| wanted != actual);
        let mut pending: Vec<_> = differing
            .map(|((key, on), _)| {
                let wanted = if on { "on" } else { "off" };
                format!(
                    "{key} is {wanted} here, but changes only when every voter's zoo.cfg agrees"
                )
            })
            .collect();
        let mut voters: Vec<_> = membership.voter_ids().map(|id| id.member).collect();
        voters.dedup();
        let listed: Vec<_> = config.ensemble.voters().collect();
        if !config.ensemble.is_standalone() && listed != voters {
            pending.push(format!(
                "zoo.cfg lists the voters {listed:?}, but the ensemble's are {voters:?}"
            ));
        }
        pending
    }

    pub(super) fn own_role(&self) -> Option<MemberRole> {
        role_in(&self.committed_membership(), self.local.seat.id)
    }

    pub(super) fn committed_membership(&self) -> Membership {
        self.raft.metrics().borrow_watched().committed_membership_config.membership().clone()
    }

    /// Committed or not.
    pub(super) fn latest_membership(&self) -> Membership {
        self.raft.metrics().borrow_watched().membership_config.membership().clone()
    }

    /// On the leader: how many entries each node lacks, if it has answered lately.
    pub(super) fn lags(&self) -> BTreeMap<NodeId, u64> {
        let metrics = self.raft.metrics().borrow_watched().clone();
        let entries = metrics.last_log_index.map_or(0, |last| last + 1);
        let has_answered = |id: &NodeId| {
            let answered = metrics.heartbeat.as_ref().and_then(|times| *times.get(id)?);
            *id == metrics.id
                || answered
                    .is_some_and(|at| openraft::Instant::elapsed(&*at) < super::reporter::LEASE)
        };
        let matched = metrics
            .replication
            .iter()
            .flatten()
            .filter(|(id, matched)| matched.is_some() && has_answered(id));
        matched.map(|(&id, matched)| (id, entries.saturating_sub(matched.next_index()))).collect()
    }
}

/// Halfway through a swap the old disk still counts towards quorums. The new one is a learner until
/// that is over, or it would turn ready while the ensemble can spare nobody.
fn role_in(membership: &Membership, id: NodeId) -> Option<MemberRole> {
    Some(match membership.get_node(&id)? {
        _ if membership.get_joint_config().iter().all(|voters| voters.contains(&id)) => {
            MemberRole::Voter
        }
        spec if spec.observer => MemberRole::Observer,
        _ => MemberRole::Learner,
    })
}

/// Whether another node stands for the same member, and is the one to show.
fn is_replaced(membership: &Membership, id: NodeId) -> bool {
    let is_staying = |id: &NodeId| {
        membership.get_joint_config().last().is_some_and(|voters| voters.contains(id))
    };
    let rank =
        |id: NodeId| (role_in(membership, id) != Some(MemberRole::Voter), is_staying(&id), id);
    membership.nodes().any(|(&other, _)| other.member == id.member && rank(other) > rank(id))
}
