use serde::{Deserialize, Serialize};

/// `GET` on this path returns a [`Status`] as JSON, whether or not the member is serving.
pub const STATUS_PATH: &str = "/v1/status";

/// One member's view of itself and of its ensemble.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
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
    /// The last write that it has applied.
    pub zxid: u64,
    /// A checksum of the tree at `zxid`, in hex. Members at one zxid have one digest.
    pub digest: String,
    /// The feature level that the ensemble runs at.
    pub feature_level: u32,
    /// The committed membership, in order of id.
    pub members: Vec<Member>,
    /// Settings in this member's zoo.cfg that are not in effect, each as a sentence.
    pub pending_settings: Vec<String>,
    /// What a person has to put right, such as a full disk, each as a sentence.
    #[serde(default)]
    pub alarms: Vec<String>,
}

/// What a member is doing now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    /// It has an empty disk, and waits to found or join an ensemble.
    #[default]
    Forming,
    /// It is being filled with data, and has no vote yet.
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
}

/// A member's place in the membership.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MemberRole {
    Voter,
    /// It will vote once it has caught up.
    Learner,
    Observer,
}
