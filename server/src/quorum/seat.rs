//! Who this member is, and which ensemble it belongs to.

use std::io;
use std::sync::OnceLock;

use bytes::Bytes;
use tokio::sync::Mutex;

use super::raft::NodeId;
use crate::storage::{Directory, Identity};

pub struct Seat {
    pub id: NodeId,
    pub boot: u64,
    /// `paddock.clusterId`.
    pinned: Option<u64>,
    /// Set only once it is on disk.
    bound: OnceLock<u64>,
    identity: Mutex<Identity>,
    directory: Directory,
}

impl Seat {
    pub fn new(identity: Identity, directory: Directory, pinned: Option<u64>) -> Self {
        Self {
            id: NodeId { member: identity.member, incarnation: identity.incarnation },
            boot: identity.boot,
            pinned,
            bound: identity.cluster_id.map(OnceLock::from).unwrap_or_default(),
            identity: identity.into(),
            directory,
        }
    }

    /// The ensemble that it has founded or joined.
    pub fn cluster_id(&self) -> Option<u64> {
        self.bound.get().copied()
    }

    /// The only ensemble that it may deal with, if there is one yet.
    pub fn ensemble(&self) -> Option<u64> {
        self.cluster_id().or(self.pinned)
    }

    /// Ties the disk to an ensemble for good. It does nothing if it is tied or pinned to another.
    pub async fn bind(&self, cluster_id: u64, founding: Bytes) -> io::Result<()> {
        let mut identity = self.identity.lock().await;
        if identity.cluster_id.is_none() && self.pinned.is_none_or(|pinned| pinned == cluster_id) {
            let bound = Identity { cluster_id: Some(cluster_id), founding, ..identity.clone() };
            bound.write(&self.directory).await?;
            *identity = bound;
            self.bound.get_or_init(|| cluster_id);
            tracing::info!(cluster_id = format_args!("{cluster_id:016x}"), "bound to an ensemble");
        }
        Ok(())
    }

    /// The first membership, on the member that founded the ensemble.
    pub async fn founding(&self) -> Option<Bytes> {
        Some(self.identity.lock().await.founding.clone()).filter(|founding| !founding.is_empty())
    }

    /// Makes the next start set the data aside.
    pub async fn condemn(&self) -> io::Result<()> {
        let mut identity = self.identity.lock().await;
        identity.condemned = true;
        identity.write(&self.directory).await
    }
}
