//! The member's view of its ensemble, for people and for the operator. Any thread may ask.

use std::collections::BTreeMap;
use std::sync::Arc;

use openraft::async_runtime::WatchReceiver;
use openraft::{LogIdOptionExt, RaftMetrics};
use paddock_admin_api::{EntryId, Member, MemberRole, Role, Status};

use super::raft::{Membership, NodeId, StoredMembership, Types};
use super::{Leader, Quorum};

impl Quorum {
    pub fn status(&self) -> Status {
        let (local, lags, is_leader) = (&self.local, self.lags(), self.own_term().is_some());
        // The founder's first membership is binding before it is committed.
        let membership = Some(self.committed_membership())
            .filter(|committed| committed.nodes().next().is_some())
            .unwrap_or_else(|| self.latest_membership().membership().clone());
        let member = |(&id, spec): (&NodeId, &crate::config::MemberSpec)| Member {
            id: id.member,
            peer_address: spec.peer.to_string(),
            role: role_in(&membership, id).expect("it is one of the nodes"),
            lag: lags.get(&id).copied(),
            version: self.roll.version_of(id).filter(|_| is_leader),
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
            term: self.read_metrics(|metrics| metrics.current_term),
            last_entry: self.log.last().map(|last| EntryId { term: last.term, index: last.index }),
            zxid,
            digest: format!("{digest:016x}"),
            feature_level,
            members,
            voters: (membership.voter_ids().chain(self.latest_membership().voter_ids()))
                .map(|id| id.member)
                .collect(),
            changing_voters: self.is_changing_voters(),
            listed_voters: local.config.ensemble.voters().collect(),
            pending_settings: if feature_level > 0 { self.pending_settings() } else { Vec::new() },
            recoveries: local.seat.successions().into_iter().map(Into::into).collect(),
            alarms: Vec::new(),
            tls: None,
            client_tls: None,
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
            (Some(_), _) if self.is_stranger() => Role::Learner,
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
            return (!self.has_a_serving_role()).then(|| "it is leaving the voters".into());
        }
        if self.is_stranger() {
            return Some("it is not a member of the ensemble, and waits to be added".into());
        }
        let cause = match self.role() {
            Role::Loading | Role::Forming => self
                .waiting_for
                .lock()
                .clone()
                .unwrap_or_else(|| "looking for the other members".into()),
            Role::Learner if self.awaits_promotion() => "it is a learner, and has no vote".into(),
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

    fn pending_settings(&self) -> Vec<String> {
        let in_effect = self.local.hub.state().agreement().policy.settings();
        let wanted = self.local.config.policy.settings().into_iter();
        let differing = wanted.zip(in_effect).filter(|(wanted, actual)| wanted != actual);
        let describe = |((key, on), _)| {
            let wanted = if on { "on" } else { "off" };
            format!("{key} is {wanted} here, but changes only when every voter's zoo.cfg agrees")
        };
        differing.map(describe).collect()
    }

    fn own_role(&self) -> Option<MemberRole> {
        let me = self.local.seat.id;
        self.read_metrics(|metrics| role_in(metrics.committed_membership_config.membership(), me))
    }

    pub(super) fn has_a_serving_role(&self) -> bool {
        self.own_role().is_some_and(|role| role != MemberRole::Learner)
    }

    /// A new disk takes its old self's vote unasked.
    fn awaits_promotion(&self) -> bool {
        let (latest, member) = (self.latest_membership(), self.local.seat.id.member);
        self.own_role().is_some() && latest.voter_ids().all(|voter| voter.member != member)
    }

    pub(super) fn is_changing_voters(&self) -> bool {
        let (committed, latest) = (self.committed_membership(), self.latest_membership());
        let sets = committed.get_joint_config();
        sets.len() > 1 || sets != latest.membership().get_joint_config()
    }

    pub(super) fn committed_membership(&self) -> Membership {
        self.read_metrics(|metrics| metrics.committed_membership_config.membership().clone())
    }

    /// Committed or not.
    pub(super) fn latest_membership(&self) -> Arc<StoredMembership> {
        self.read_metrics(|metrics| metrics.membership_config.clone())
    }

    /// The only way to them. A thread that took their lock twice would deadlock with the core.
    pub(super) fn read_metrics<T>(&self, read: impl FnOnce(&RaftMetrics<Types>) -> T) -> T {
        read(&self.raft.metrics().borrow_watched())
    }

    /// On the leader: how many entries each node lacks, if it has answered lately.
    pub(super) fn lags(&self) -> BTreeMap<NodeId, u64> {
        let metrics = self.read_metrics(Clone::clone);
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
