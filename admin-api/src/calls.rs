//! The calls that need a credential. Any member takes them, and each may be repeated.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// `GET` returns the leader's [`Status`](crate::Status), which has every member's lag and version.
pub const ENSEMBLE_PATH: &str = "/v1/ensemble";
/// `POST` takes a [`Change`], and returns the leader's status once it is in effect.
pub const CHANGES_PATH: &str = "/v1/ensemble/changes";
/// `POST` takes a [`Recover`], and returns a [`Recovery`].
pub const RECOVERY_PATH: &str = "/v1/recovery";
/// Under `dataDir`. Each start writes a new bearer token to it.
pub const TOKEN_FILE: &str = "paddock/admin-token";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase", deny_unknown_fields)]
pub enum Change {
    /// Takes a member in as a learner, or as an observer. `address` is as in a `server.N` line.
    Add { id: u64, address: String },
    /// Gives learners a vote, all in one step.
    Promote { ids: BTreeSet<u64> },
    /// Makes learners of voters, all in one step. They see their clients off.
    Demote { ids: BTreeSet<u64> },
    /// Demotes members, and drops them once their clients have gone.
    Remove { ids: BTreeSet<u64> },
    /// Makes this member the leader.
    HandOffTo { id: u64 },
    /// Makes any other member the leader.
    HandOffFrom { id: u64 },
}

/// Asks a survivor of a lost majority to go on alone, as a new ensemble with the data that it has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Recover {
    /// The ensemble to give up, so that a repeat cannot give up its successor.
    pub cluster_id: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recovery {
    pub former_cluster_id: String,
    pub cluster_id: String,
    /// The member whose data was kept.
    pub survivor: u64,
    /// It had every write up to this one.
    pub zxid: u64,
    /// When the last write that reached it was made, in Unix milliseconds.
    pub last_write_ms: Option<i64>,
}

/// What may have been lost, for a person.
impl fmt::Display for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { former_cluster_id, cluster_id, survivor, zxid, last_write_ms } = self;
        write!(
            f,
            "Cluster {cluster_id} took over from {former_cluster_id} with the data of member \
             {survivor}. Writes after zxid {zxid:#x}"
        )?;
        if let Some(time) = last_write_ms.and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok())
        {
            write!(f, " and after {time}")?;
        }
        write!(
            f,
            " may have been lost. Every session has ended, with its ephemeral nodes and locks."
        )
    }
}

/// The body of an answer that is not a success.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub reason: String,
}
