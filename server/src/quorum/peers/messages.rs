//! What members say to each other. Each frame is a length and one protobuf message.
//!
//! The caller opens with [`Hello`]. After a [`Welcome`], requests are answered in order, and may
//! be pipelined.

use std::collections::BTreeMap;

use bytes::Bytes;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, ConflictHint, TransferLeaderRequest,
    VoteRequest, VoteResponse,
};
use prost::{Message, Oneof};

use crate::quorum::formats::{LogId, Spec, Vote};
use crate::quorum::leader::Checkpoint;
use crate::quorum::raft::{self, NodeId, Types};
use crate::storage::{self, Succession};
use crate::wire::Malformed;

pub const PROTOCOL_VERSION: u32 = 1;

#[derive(Clone, PartialEq, Oneof)]
pub enum Request {
    #[prost(message, tag = 1)]
    Hello(Hello),
    #[prost(message, tag = 2)]
    Append(Append),
    #[prost(message, tag = 3)]
    Vote(Candidacy),
    #[prost(message, tag = 4)]
    PreVote(Candidacy),
    #[prost(message, tag = 5)]
    HandOff(HandOff),
    /// An encoded batch, for the leader to stamp and propose. It is answered only if refused.
    #[prost(bytes = "bytes", tag = 6)]
    Forward(Bytes),
    #[prost(message, tag = 7)]
    Report(Report),
    /// The first request of its link. The file follows in pieces, and then comes one answer.
    #[prost(message, tag = 8)]
    Snapshot(SnapshotOffer),
    #[prost(bytes = "bytes", tag = 9)]
    SnapshotPiece(Bytes),
    /// The receiver lacks this entry, although it had acknowledged it.
    #[prost(message, tag = 10)]
    LogWentBack(LogId),
    /// A call of the admin API, as JSON, for the leader to take a step of.
    #[prost(bytes = "bytes", tag = 11)]
    Call(Bytes),
    #[prost(message, tag = 12)]
    Ping(()),
}

#[derive(Clone, PartialEq, Oneof)]
pub enum Response {
    #[prost(string, tag = 1)]
    Refused(String),
    #[prost(message, tag = 2)]
    Welcome(Welcome),
    #[prost(message, tag = 3)]
    Appended(Appended),
    #[prost(message, tag = 4)]
    Ballot(Ballot),
    /// How many entries the reporter must apply to be up to date.
    #[prost(uint64, tag = 5)]
    Committed(u64),
    #[prost(message, tag = 6)]
    Installed(Vote),
    #[prost(message, tag = 7)]
    Done(()),
    /// Most voters have another digest than the reporter at this entry.
    #[prost(uint64, tag = 8)]
    Outvoted(u64),
    /// The snapshot that was sent does not match its checksums.
    #[prost(message, tag = 9)]
    Damaged(()),
    /// How far a call has got, as JSON.
    #[prost(bytes = "bytes", tag = 10)]
    Progress(Bytes),
    /// The membership has no member of the reporter's id.
    #[prost(message, tag = 11)]
    Stranger(()),
    /// In place of a welcome: the caller's ensemble was given up in a recovery.
    #[prost(message, tag = 12)]
    Succeeded(Lineage),
}

#[derive(Clone, PartialEq, Message)]
pub struct Lineage {
    #[prost(message, repeated, tag = 1)]
    pub successions: Vec<Succession>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Hello {
    #[prost(uint32, tag = 1)]
    pub protocol_version: u32,
    #[prost(fixed64, optional, tag = 2)]
    pub cluster_id: Option<u64>,
    #[prost(message, required, tag = 3)]
    pub from: NodeId,
    #[prost(uint64, tag = 4)]
    pub to_member: u64,
    /// Absent when the caller only wants to learn who is there.
    #[prost(fixed64, optional, tag = 5)]
    pub to_incarnation: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Welcome {
    #[prost(message, required, tag = 1)]
    pub node: NodeId,
    /// Whether its disk or its settings tie it to an ensemble.
    #[prost(bool, tag = 2)]
    pub is_bound: bool,
    /// The voters in its zoo.cfg.
    #[prost(uint64, repeated, tag = 3)]
    pub listed_voters: Vec<u64>,
    #[prost(message, optional, tag = 5)]
    pub leader: Option<KnownLeader>,
    #[prost(bool, tag = 6)]
    pub is_serving: bool,
    #[prost(message, optional, tag = 7)]
    pub last_entry: Option<LogId>,
}

#[derive(Clone, PartialEq, Message)]
pub struct KnownLeader {
    #[prost(message, required, tag = 1)]
    pub node: NodeId,
    #[prost(uint64, tag = 2)]
    pub term: u64,
    #[prost(message, required, tag = 3)]
    pub spec: Spec,
}

#[derive(Clone, PartialEq, Message)]
pub struct Report {
    /// The term in which the sender takes the receiver to lead.
    #[prost(uint64, tag = 1)]
    pub term: u64,
    #[prost(fixed64, repeated, tag = 2)]
    pub sessions_heard: Vec<u64>,
    /// It is stopping, or its disk is full.
    #[prost(bool, tag = 3)]
    pub is_unfit_to_lead: bool,
    /// Sent until the leader of this term has answered it.
    #[prost(message, optional, tag = 4)]
    pub announcement: Option<Announcement>,
    #[prost(message, optional, tag = 5)]
    pub checkpoint: Option<Checkpoint>,
    #[prost(bool, tag = 6)]
    pub is_serving: bool,
}

/// What a member's binary and zoo.cfg say.
#[derive(Clone, PartialEq, Message)]
pub struct Announcement {
    #[prost(uint32, tag = 1)]
    pub feature_level: u32,
    #[prost(uint32, tag = 2)]
    pub policy_bits: u32,
    #[prost(btree_map = "uint64, message", tag = 3)]
    pub members: BTreeMap<u64, Spec>,
    #[prost(uint64, tag = 4)]
    pub data_bytes_max: u64,
    #[prost(string, tag = 5)]
    pub version: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct SnapshotOffer {
    #[prost(message, required, tag = 1)]
    pub vote: Vote,
    #[prost(uint64, tag = 2)]
    pub size: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Append {
    #[prost(message, required, tag = 1)]
    vote: Vote,
    #[prost(message, optional, tag = 2)]
    previous: Option<LogId>,
    #[prost(message, optional, tag = 3)]
    committed: Option<LogId>,
    #[prost(message, repeated, tag = 4)]
    entries: Vec<Entry>,
}

#[derive(Clone, PartialEq, Message)]
struct Entry {
    #[prost(message, required, tag = 1)]
    id: LogId,
    #[prost(uint32, tag = 2)]
    kind: u32,
    #[prost(bytes = "bytes", tag = 3)]
    body: Bytes,
}

impl From<AppendEntriesRequest<Types>> for Append {
    fn from(request: AppendEntriesRequest<Types>) -> Self {
        let entry = |entry: raft::Entry| {
            let (id, stored) = (entry.log_id.into(), storage::Entry::from(entry));
            Entry { id, kind: stored.kind.into(), body: stored.body }
        };
        Self {
            vote: request.vote.into(),
            previous: request.prev_log_id.map(Into::into),
            committed: request.leader_commit.map(Into::into),
            entries: request.entries.into_iter().map(entry).collect(),
        }
    }
}

impl TryFrom<Append> for AppendEntriesRequest<Types> {
    type Error = Malformed;

    fn try_from(append: Append) -> Result<Self, Malformed> {
        let entry = |Entry { id, kind, body }| {
            let (position, kind) =
                (raft::LogId::from(id).into(), kind.try_into().map_err(|_| Malformed)?);
            storage::Entry { position, kind, body }.try_into()
        };
        Ok(Self {
            vote: append.vote.into(),
            prev_log_id: append.previous.map(Into::into),
            leader_commit: append.committed.map(Into::into),
            entries: append.entries.into_iter().map(entry).collect::<Result<_, _>>()?,
        })
    }
}

/// A higher vote, or else a conflict, or else success.
#[derive(Clone, PartialEq, Message)]
pub struct Appended {
    #[prost(message, optional, tag = 1)]
    matched: Option<LogId>,
    #[prost(message, optional, tag = 2)]
    higher_vote: Option<Vote>,
    #[prost(message, optional, tag = 3)]
    conflict: Option<LogId>,
    /// Samples of the follower's log, which shorten the search for where the two part.
    #[prost(message, repeated, tag = 4)]
    hint: Vec<LogId>,
}

impl From<AppendResult<Types>> for Appended {
    fn from(result: AppendResult<Types>) -> Self {
        match result {
            Ok(matched) => Self { matched: matched.map(Into::into), ..Self::default() },
            Err(AppendError::HigherVote(vote)) => {
                Self { higher_vote: Some(vote.into()), ..Self::default() }
            }
            Err(AppendError::Conflict { log_id, hint }) => Self {
                conflict: Some(log_id.into()),
                hint: hint.into_iter().flat_map(|hint| hint.log_ids).map(Into::into).collect(),
                ..Self::default()
            },
        }
    }
}

impl From<Appended> for AppendResult<Types> {
    fn from(appended: Appended) -> Self {
        match (appended.higher_vote, appended.conflict) {
            (Some(vote), _) => Err(AppendError::HigherVote(vote.into())),
            (None, Some(conflict)) => {
                let samples: Vec<_> = appended.hint.into_iter().map(Into::into).collect();
                let hint = (!samples.is_empty()).then(|| ConflictHint::new(samples));
                Err(AppendError::Conflict { log_id: conflict.into(), hint })
            }
            (None, None) => Ok(appended.matched.map(Into::into)),
        }
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct Candidacy {
    #[prost(message, required, tag = 1)]
    vote: Vote,
    #[prost(message, optional, tag = 2)]
    last: Option<LogId>,
    #[prost(message, optional, tag = 3)]
    handed_off_by: Option<Vote>,
}

impl From<VoteRequest<Types>> for Candidacy {
    fn from(request: VoteRequest<Types>) -> Self {
        Self {
            vote: request.vote.into(),
            last: request.last_log_id.map(Into::into),
            handed_off_by: request.leadership_transfer_from.map(Into::into),
        }
    }
}

impl From<Candidacy> for VoteRequest<Types> {
    fn from(candidacy: Candidacy) -> Self {
        Self {
            vote: candidacy.vote.into(),
            last_log_id: candidacy.last.map(Into::into),
            leadership_transfer_from: candidacy.handed_off_by.map(Into::into),
        }
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct Ballot {
    #[prost(message, required, tag = 1)]
    vote: Vote,
    #[prost(message, optional, tag = 2)]
    last: Option<LogId>,
    #[prost(bool, tag = 3)]
    granted: bool,
}

impl From<VoteResponse<Types>> for Ballot {
    fn from(response: VoteResponse<Types>) -> Self {
        Self {
            vote: response.vote.into(),
            last: response.last_log_id.map(Into::into),
            granted: response.vote_granted,
        }
    }
}

impl From<Ballot> for VoteResponse<Types> {
    fn from(ballot: Ballot) -> Self {
        Self::new(raft::Vote::from(ballot.vote), ballot.last.map(Into::into), ballot.granted)
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct HandOff {
    #[prost(message, required, tag = 1)]
    from: Vote,
    #[prost(message, required, tag = 2)]
    to: NodeId,
    #[prost(message, optional, tag = 3)]
    last: Option<LogId>,
}

impl From<TransferLeaderRequest<Types>> for HandOff {
    fn from(request: TransferLeaderRequest<Types>) -> Self {
        let last = request.last_log_id().copied().map(Into::into);
        Self { from: (*request.from_leader()).into(), to: *request.to_node_id(), last }
    }
}

impl From<HandOff> for TransferLeaderRequest<Types> {
    fn from(hand_off: HandOff) -> Self {
        Self::new(hand_off.from.into(), hand_off.to, hand_off.last.map(Into::into))
    }
}

/// A oneof is no message by itself. This is the message that holds nothing else.
pub trait Enveloped: Sized {
    type Envelope: Message + Default;
    fn seal(self) -> Self::Envelope;
    fn unseal(envelope: Self::Envelope) -> Option<Self>;
}

macro_rules! envelope {
    ($envelope:ident, $content:ident, $name:tt, $tags:tt) => {
        #[derive(Clone, PartialEq, Message)]
        pub struct $envelope(#[prost(oneof = $name, tags = $tags)] Option<$content>);

        impl Enveloped for $content {
            type Envelope = $envelope;

            fn seal(self) -> $envelope {
                $envelope(Some(self))
            }

            fn unseal(envelope: $envelope) -> Option<Self> {
                envelope.0
            }
        }
    };
}

envelope!(RequestEnvelope, Request, "Request", "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12");
envelope!(ResponseEnvelope, Response, "Response", "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12");
