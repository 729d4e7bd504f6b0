//! Our own encodings of openraft's types, for the disk and for links alike. Nothing of openraft's
//! is ever serialized, so its releases cannot change what is stored.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use openraft::{EntryPayload, StoredMembership};
use prost::Message;

use super::raft::{self, NodeId, Proposal};
use crate::config::{Address, MemberSpec};
use crate::storage::{self, Position};
use crate::wire::Malformed;

pub fn decode<M: Message + Default>(bytes: Bytes) -> Result<M, Malformed> {
    M::decode(bytes).map_err(|_| Malformed)
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct LogId {
    #[prost(uint64, tag = 1)]
    pub term: u64,
    #[prost(uint64, tag = 2)]
    pub index: u64,
}

impl From<raft::LogId> for LogId {
    fn from(id: raft::LogId) -> Self {
        Self { term: id.leader_id.term, index: id.index }
    }
}

impl From<LogId> for raft::LogId {
    fn from(id: LogId) -> Self {
        raft::log_id(id.term, id.index)
    }
}

impl From<raft::LogId> for Position {
    fn from(id: raft::LogId) -> Self {
        Self { term: id.leader_id.term, index: id.index }
    }
}

impl From<Position> for raft::LogId {
    fn from(position: Position) -> Self {
        raft::log_id(position.term, position.index)
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Vote {
    #[prost(uint64, tag = 1)]
    term: u64,
    #[prost(message, required, tag = 2)]
    candidate: NodeId,
    #[prost(bool, tag = 3)]
    committed: bool,
}

impl From<raft::Vote> for Vote {
    fn from(vote: raft::Vote) -> Self {
        Self {
            term: vote.leader_id.term,
            candidate: vote.leader_id.voted_for,
            committed: vote.committed,
        }
    }
}

impl From<Vote> for raft::Vote {
    fn from(vote: Vote) -> Self {
        Self { committed: vote.committed, ..Self::new(vote.term, vote.candidate) }
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct Spec {
    #[prost(string, tag = 1)]
    host: String,
    #[prost(uint32, tag = 2)]
    port: u32,
    #[prost(uint32, tag = 3)]
    election_port: u32,
    #[prost(bool, tag = 4)]
    observer: bool,
    #[prost(string, optional, tag = 5)]
    client_host: Option<String>,
    #[prost(uint32, tag = 6)]
    client_port: u32,
}

impl From<MemberSpec> for Spec {
    fn from(spec: MemberSpec) -> Self {
        Self {
            host: spec.peer.host,
            port: spec.peer.port.into(),
            election_port: spec.election_port.into(),
            observer: spec.observer,
            client_port: spec.client.as_ref().map_or(0, |client| client.port.into()),
            client_host: spec.client.map(|client| client.host),
        }
    }
}

impl From<Spec> for MemberSpec {
    fn from(spec: Spec) -> Self {
        Self {
            peer: Address::new(spec.host, spec.port as u16),
            election_port: spec.election_port as u16,
            observer: spec.observer,
            client: spec.client_host.map(|host| Address::new(host, spec.client_port as u16)),
        }
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct Membership {
    /// Two during a change.
    #[prost(message, repeated, tag = 1)]
    voter_sets: Vec<VoterSet>,
    #[prost(message, repeated, tag = 2)]
    nodes: Vec<Node>,
}

#[derive(Clone, PartialEq, Message)]
struct VoterSet {
    #[prost(message, repeated, tag = 1)]
    voters: Vec<NodeId>,
}

#[derive(Clone, PartialEq, Message)]
struct Node {
    #[prost(message, required, tag = 1)]
    id: NodeId,
    #[prost(message, required, tag = 2)]
    spec: Spec,
}

impl From<&raft::Membership> for Membership {
    fn from(membership: &raft::Membership) -> Self {
        let set = |voters: &BTreeSet<_>| VoterSet { voters: voters.iter().copied().collect() };
        Self {
            voter_sets: membership.get_joint_config().iter().map(set).collect(),
            nodes: membership
                .nodes()
                .map(|(&id, spec)| Node { id, spec: spec.clone().into() })
                .collect(),
        }
    }
}

impl TryFrom<Membership> for raft::Membership {
    type Error = Malformed;

    fn try_from(membership: Membership) -> Result<Self, Malformed> {
        let sets = membership.voter_sets.into_iter().map(|set| set.voters.into_iter().collect());
        let nodes: BTreeMap<_, MemberSpec> =
            membership.nodes.into_iter().map(|node| (node.id, node.spec.into())).collect();
        Self::new(sets.collect(), nodes).map_err(|_| Malformed)
    }
}

const BLANK: u8 = 0;
const BATCH: u8 = 1;
const MEMBERSHIP: u8 = 2;

impl From<raft::Entry> for storage::Entry {
    fn from(entry: raft::Entry) -> Self {
        let (kind, body) = match entry.payload {
            EntryPayload::Blank => (BLANK, Bytes::new()),
            EntryPayload::Normal(Proposal(batch)) => (BATCH, batch),
            EntryPayload::Membership(members) => {
                (MEMBERSHIP, Membership::from(&members).encode_to_vec().into())
            }
        };
        Self { position: entry.log_id.into(), kind, body }
    }
}

impl TryFrom<storage::Entry> for raft::Entry {
    type Error = Malformed;

    fn try_from(entry: storage::Entry) -> Result<Self, Malformed> {
        let payload = match entry.kind {
            BLANK => EntryPayload::Blank,
            BATCH => EntryPayload::Normal(Proposal(entry.body)),
            MEMBERSHIP => EntryPayload::Membership(decode::<Membership>(entry.body)?.try_into()?),
            _ => return Err(Malformed),
        };
        Ok(Self { log_id: entry.position.into(), payload })
    }
}

/// What a snapshot covers.
#[derive(Clone, PartialEq, Message)]
struct Label {
    #[prost(message, optional, tag = 1)]
    last: Option<LogId>,
    #[prost(message, optional, tag = 2)]
    membership_at: Option<LogId>,
    #[prost(message, required, tag = 3)]
    membership: Membership,
}

pub fn encode_label(meta: &raft::SnapshotMeta) -> Bytes {
    let label = Label {
        last: meta.last_log_id.map(Into::into),
        membership_at: meta.last_membership.log_id().map(Into::into),
        membership: meta.last_membership.membership().into(),
    };
    label.encode_to_vec().into()
}

pub fn decode_label(bytes: Bytes) -> Result<raft::SnapshotMeta, Malformed> {
    let Label { last, membership_at, membership } = decode(bytes)?;
    let last_membership =
        StoredMembership::new(membership_at.map(Into::into), membership.try_into()?);
    Ok(raft::SnapshotMeta { last_log_id: last.map(Into::into), last_membership })
}
