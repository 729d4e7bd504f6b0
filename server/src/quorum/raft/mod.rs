//! openraft, fitted to our log, our state and our links.

mod log_store;
mod machine;
mod network;
mod shelf;

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use openraft::vote::leader_id_std::{CommittedLeaderId, LeaderId};
use openraft::{SnapshotPolicy, alias};
use openraft_rt::deterministic_rng::DeterministicRng;

pub use self::log_store::LogStore;
pub use self::machine::{Machine, SnapshotData};
pub use self::network::Network;
pub use self::shelf::Shelf;
use crate::config::MemberSpec;

openraft::declare_raft_types!(
    pub Types:
        D = Proposal,
        R = (),
        NodeId = NodeId,
        Node = MemberSpec,
        LeaderId = LeaderId<u64, NodeId>,
        AsyncRuntime = Runtime,
        Responder<T> = openraft::impls::OneshotResponder<Self, T>,
);

/// Election timeouts are drawn from a seed, so that they too come from the host.
pub type Runtime = DeterministicRng<openraft::TokioRuntime>;
pub type Raft = openraft::Raft<Types, Machine>;
pub type Entry =
    openraft::Entry<CommittedLeaderId<u64>, openraft::EntryPayload<Proposal, Membership>>;
pub type LogId = alias::LogIdOf<Types>;
pub type Vote = alias::VoteOf<Types>;
pub type Membership = openraft::Membership<NodeId, MemberSpec>;
pub type StoredMembership = alias::StoredMembershipOf<Types>;
pub type SnapshotMeta = alias::SnapshotMetaOf<Types>;
pub type Snapshot = alias::SnapshotOf<Types, SnapshotData>;

/// A member and its disk. A member that has lost its disk has also lost its promises, so to
/// consensus it is a different node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub struct NodeId {
    #[prost(uint64, tag = 1)]
    pub member: u64,
    #[prost(fixed64, tag = 2)]
    pub incarnation: u64,
}

impl NodeId {
    /// Holds a member's place until it shows up. No disk has this incarnation.
    pub fn unseen(member: u64) -> Self {
        Self { member, incarnation: 0 }
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{:016x}", self.member, self.incarnation)
    }
}

/// An encoded [`crate::state::Batch`].
#[derive(Clone, PartialEq, Eq)]
pub struct Proposal(pub Bytes);

/// Never the content: it holds users' data and session passwords.
impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a batch of {} bytes", self.0.len())
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub fn log_id(term: u64, index: u64) -> LogId {
    LogId::new_term_index(term, index)
}

pub fn config() -> Arc<openraft::Config> {
    let config = openraft::Config {
        cluster_name: "paddock".into(),
        heartbeat_interval: 50,
        heartbeat_min_interval: Some(50),
        election_timeout_min: 150,
        election_timeout_max: 300,
        enable_pre_vote: Some(true),
        // A leader that cannot hear its followers must fall silent, or they never replace it.
        quorum_loss_probe_interval: Some(600),
        backoff: Some("10ms 20ms ...100ms".into()),
        // The shelf decides when to snapshot and purge, and our links have their own timeouts.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        install_snapshot_timeout: 24 * 3_600_000,
        ..Default::default()
    };
    Arc::new(config.validate().expect("the timings are consistent"))
}
