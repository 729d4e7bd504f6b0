use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::Recovery;

/// `GET` on this path returns a [`Status`] as JSON, whether or not the member is serving.
pub const STATUS_PATH: &str = "/v1/status";

/// One member's view of itself and of its ensemble.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The member's `myid`.
    pub id: u64,
    /// The version of its binary.
    pub version: String,
    /// Sixteen hex digits. Absent until the member has founded or joined an ensemble.
    pub cluster_id: Option<String>,
    pub role: Role,
    /// Whether it is caught up, in touch with a quorum and not stopping. `/readyz` says the same.
    pub ready: bool,
    /// Why it is not ready, as a sentence for a person.
    pub reason: Option<String>,
    /// The `myid` of the leader that it knows of.
    pub leader: Option<u64>,
    /// Each election raises it.
    pub term: u64,
    /// The end of its log. The member with the greatest has the most writes.
    pub last_entry: Option<EntryId>,
    /// The last write that it has applied.
    pub zxid: u64,
    /// A checksum of the tree at `zxid`, in hex. Members at one zxid have one digest.
    pub digest: String,
    /// The feature level that the ensemble runs at.
    pub feature_level: u32,
    /// The committed membership, in order of id.
    pub members: Vec<Member>,
    /// The ids that count towards a quorum. One whose new disk is being filled still does, and
    /// during a change so do both the old and the new.
    pub voters: BTreeSet<u64>,
    /// Whether a change of voters is under way.
    pub changing_voters: bool,
    /// The voters that its zoo.cfg listed at its start.
    pub listed_voters: Vec<u64>,
    /// Settings in this member's zoo.cfg that are not in effect, each as a sentence.
    pub pending_settings: Vec<String>,
    /// What a person has to put right, such as a full disk, each as a sentence.
    pub alarms: Vec<String>,
    /// The certificates that it has loaded.
    pub tls: Option<TlsStatus>,
    /// The same, for the client ports.
    pub client_tls: Option<TlsStatus>,
    /// The recoveries that it knows to have led to its ensemble, oldest first.
    pub recoveries: Vec<Recovery>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EntryId {
    pub term: u64,
    pub index: u64,
}

/// Certificates are given by their SHA-256 fingerprints.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TlsStatus {
    pub certificate: String,
    /// In Unix seconds.
    pub expires_at: i64,
    pub authorities: Vec<String>,
}

/// What a member is doing now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    /// It is reading its disk, and knows nothing yet.
    Loading,
    /// It has an empty disk, and waits to found or join an ensemble.
    #[default]
    Forming,
    /// It has no vote and serves no clients.
    Learner,
    Observer,
    /// It is a voter that knows of no leader.
    Electing,
    Follower,
    Leader,
}

/// One entry of the committed membership.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub id: u64,
    /// The `host:port` that other members dial.
    pub peer_address: String,
    pub role: MemberRole,
    /// How many log entries it trails the leader by. Only the leader knows this, and only of
    /// members that it has heard from.
    pub lag: Option<u64>,
    /// The version of its binary. Only the leader knows this.
    pub version: Option<String>,
}

impl Member {
    /// Whether the leader hears from it, and it trails by no more than is normal under load.
    pub fn keeps_up(&self) -> bool {
        self.lag.is_some_and(is_caught_up)
    }
}

/// Whether a member that trails the leader by so many entries is keeping up.
pub fn is_caught_up(lag: u64) -> bool {
    lag < 256
}

/// A member's place in the membership.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MemberRole {
    Voter,
    /// It is sent the log, and can be promoted. A voter's new disk is promoted unasked.
    Learner,
    Observer,
}
