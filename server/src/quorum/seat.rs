//! Who this member is, and which ensemble it belongs to.

use std::io;
use std::sync::OnceLock;

use bytes::Bytes;
use tokio::sync::{Mutex, watch};

use super::raft::NodeId;
use crate::storage::{Directory, Identity, Succession};

pub struct Seat {
    pub id: NodeId,
    pub boot: u64,
    /// `paddock.clusterId`.
    pinned: Option<u64>,
    /// Set only once it is on disk. After a recovery, it takes a restart to change.
    bound: OnceLock<u64>,
    /// As on disk.
    successions: watch::Sender<Vec<Succession>>,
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
            successions: watch::Sender::new(identity.successions.clone()),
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

    /// Ties the disk to an ensemble. It does nothing if it is tied or pinned to another.
    pub async fn bind(&self, cluster_id: u64, founding: Bytes) -> io::Result<()> {
        let bind = |identity: &mut Identity| {
            if identity.cluster_id.is_none() && self.pinned.is_none_or(|it| it == cluster_id) {
                (identity.cluster_id, identity.founding) = (Some(cluster_id), founding);
            }
        };
        if self.cluster_id().is_none() && self.update(bind).await?.cluster_id == Some(cluster_id) {
            self.bound.get_or_init(|| {
                tracing::info!(
                    cluster_id = format_args!("{cluster_id:016x}"),
                    "bound to an ensemble"
                );
                cluster_id
            });
        }
        Ok(())
    }

    /// The first membership, on the member that founded the ensemble.
    pub async fn founding(&self) -> Option<Bytes> {
        Some(self.identity.lock().await.founding.clone()).filter(|founding| !founding.is_empty())
    }

    /// Makes the next start set the data aside.
    pub async fn condemn(&self) -> io::Result<()> {
        self.update(|identity| identity.condemned = true).await.map(drop)
    }

    async fn update(&self, change: impl FnOnce(&mut Identity)) -> io::Result<Identity> {
        let mut stored = self.identity.lock().await;
        let mut identity = stored.clone();
        change(&mut identity);
        if identity != *stored {
            identity.write(&self.directory).await?;
            self.successions.send_replace(identity.successions.clone());
            stored.clone_from(&identity);
        }
        Ok(identity)
    }
}

/// Recovery from a lost majority.
impl Seat {
    pub fn successions(&self) -> Vec<Succession> {
        self.successions.borrow().clone()
    }

    pub fn succession_of(&self, cluster_id: u64) -> Option<Succession> {
        self.successions.borrow().iter().find(|it| it.former == cluster_id).copied()
    }

    /// Waits until the ensemble that this process belongs to has been given up.
    pub async fn succeeded(&self) -> Succession {
        let mut changes = self.successions.subscribe();
        loop {
            if let Some(succession) = self.ensemble().and_then(|id| self.succession_of(id)) {
                return succession;
            }
            let _ = changes.changed().await;
        }
    }

    /// Makes the next start go on alone, with `membership`. Of two calls, the first stands.
    pub async fn begin_recovery(
        &self,
        new: Succession,
        membership: Bytes,
    ) -> io::Result<Succession> {
        self.update(|identity| {
            if identity.cluster_id == Some(new.former) {
                identity.successions.push(new);
                (identity.cluster_id, identity.recovery) = (Some(new.successor), membership);
            }
        })
        .await?;
        self.succession_of(new.former).ok_or_else(|| io::Error::other("its ensemble has changed"))
    }

    pub async fn pending_recovery(&self) -> Option<Bytes> {
        Some(self.identity.lock().await.recovery.clone()).filter(|recovery| !recovery.is_empty())
    }

    pub async fn end_recovery(&self) -> io::Result<()> {
        self.update(|identity| identity.recovery.clear()).await.map(drop)
    }

    /// Another member has gone on without us. The next start sets the data aside, and joins it.
    pub async fn give_way_to(&self, successions: Vec<Succession>) -> io::Result<()> {
        let give_way = |identity: &mut Identity| {
            let ours = identity.cluster_id.or(self.pinned);
            if successions.iter().any(|it| Some(it.former) == ours) {
                identity.cluster_id = successions.last().map(|last| last.successor);
                identity.successions = successions;
                (identity.condemned, identity.given_up) = (true, true);
            }
        };
        self.update(give_way).await.map(drop)
    }
}
