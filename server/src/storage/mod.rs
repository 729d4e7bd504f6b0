//! What a member keeps on disk: its identity, the log and snapshots.
//!
//! ```text
//! dataDir/paddock/     identity, snapshot-<index>, admin-token
//! dataLogDir/paddock/  log-<number>
//! ```

mod chunk_file;
mod directory;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod identity;
mod log;
mod preamble;
mod room;
mod snapshots;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use self::directory::Directory;
pub use self::error::StorageError;
pub use self::identity::{Identity, Succession};
use self::log::{Checked, Segments};
pub use self::log::{Entry, Log, LogTask, Position};
pub use self::room::{Need, Room};
pub use self::snapshots::{Arriving, Loaded, SnapshotFile, Snapshots};
use crate::config::Config;
use crate::host::Host;
use crate::metrics::Timer;

/// A member's directories, locked and read.
pub struct Storage {
    pub identity: Identity,
    /// Where the identity is kept.
    pub directory: Directory,
    pub log: Log,
    pub log_task: LogTask,
    pub snapshots: Snapshots,
    pub newest_snapshot: Option<Loaded>,
}

/// A member's directories, locked and not yet read.
pub struct Claimed {
    data: Directory,
    logs: Directory,
}

impl Storage {
    pub fn claim(host: &dyn Host, config: &Config, room: &Room) -> Result<Claimed, StorageError> {
        // Each has a lock of its own, as the two may be one directory.
        let claim = |path, lock| Directory::claim(host.disk(), room.clone(), path, lock);
        let data = claim(&config.data_dir, "data.lock")?;
        Ok(Claimed { data, logs: claim(&config.log_dir, "log.lock")? })
    }

    /// Reads the directories, and counts a boot.
    pub async fn open(
        host: Arc<dyn Host>,
        config: Config,
        claimed: Claimed,
        sync_seconds: Timer,
    ) -> Result<Self, StorageError> {
        let opener = Opener { host, config: &config, data: claimed.data, logs: claimed.logs };
        let (mut identity, (log, newest_snapshot)) = opener.read_or_start_afresh().await?;

        // The log comes first, so that an identity with no log always means that it was lost.
        let (log, log_task) = log.open(sync_seconds).await?;
        identity.boot += 1;
        identity.write(&opener.data).await?;
        let snapshots = Snapshots(opener.data.clone());
        Ok(Self { identity, directory: opener.data, log, log_task, snapshots, newest_snapshot })
    }
}

type Contents = (Checked, Option<Loaded>);

struct Opener<'a> {
    host: Arc<dyn Host>,
    config: &'a Config,
    data: Directory,
    logs: Directory,
}

impl Opener<'_> {
    async fn read_or_start_afresh(&self) -> Result<(Identity, Contents), StorageError> {
        let mut identity = match self.read_identity() {
            Ok(Some(identity)) => identity,
            Ok(None) => return self.afresh(Identity::default()),
            // The identity is what would keep it from founding, unless zoo.cfg does that too.
            Err(error @ (StorageError::Damaged { .. } | StorageError::Mismatch { .. }))
                if self.may_lose_identity() =>
            {
                tracing::error!(%error, "the data is damaged");
                return self.set_aside("damaged", Identity::default()).await;
            }
            Err(error) => return Err(error),
        };
        let former_ids = &self.config.ensemble.former_cluster_ids;
        if identity.cluster_id.is_some_and(|stored| former_ids.contains(&stored)) {
            // Or a crash part-way would leave an identity whose log seems to be lost.
            (identity.condemned, identity.given_up) = (true, true);
            identity.write(&self.data).await?;
            return self.set_aside("given-up", Identity::default()).await;
        }
        self.check_against_settings(&identity)?;
        if !identity.condemned {
            match self.read(&identity) {
                Err(error @ StorageError::Damaged { .. })
                    if self.config.ensemble.can_spare(identity.member) =>
                {
                    tracing::error!(%error, "the data is damaged");
                    identity.condemned = true;
                    identity.write(&self.data).await?;
                }
                contents => return Ok((identity, contents?)),
            }
        }
        // Keeping the cluster id means that it can join, but never found.
        let Identity { cluster_id, successions, given_up, .. } = identity;
        let why = if given_up { "given-up" } else { "damaged" };
        self.set_aside(why, Identity { cluster_id, successions, ..Identity::default() }).await
    }

    /// `None` for directories that hold no data.
    fn read_identity(&self) -> Result<Option<Identity>, StorageError> {
        let identity = Identity::read(&self.data)?;
        match &identity {
            None => self.clear_unfinished_first_start()?,
            Some(identity) => self.check_log_exists(identity)?,
        }
        Ok(identity)
    }

    fn may_lose_identity(&self) -> bool {
        let Config { ensemble, my_id, data_dir, log_dir, .. } = self.config;
        // With two directories, one of them may only be misnamed or not mounted.
        ensemble.cluster_id.is_some() && ensemble.can_spare(*my_id) && data_dir == log_dir
    }

    async fn set_aside(
        &self,
        why: &str,
        heritage: Identity,
    ) -> Result<(Identity, Contents), StorageError> {
        // A crash here repeats the move, which must not overwrite what the first one saved.
        let aside = format!("{why}-{}", self.host.time_ms());
        self.data.set_aside(snapshots::PREFIX, &aside).await?;
        self.logs.set_aside(log::PREFIX, &aside).await?;
        tracing::warn!(kept_in = %self.data.file(&aside).display(), "starting empty, to be refilled by the leader");
        self.afresh(heritage)
    }

    fn afresh(&self, heritage: Identity) -> Result<(Identity, Contents), StorageError> {
        let identity = Identity {
            member: self.config.my_id,
            // Zero stands for a member that has not been seen yet.
            incarnation: self.host.random().max(1),
            standalone: self.config.ensemble.is_standalone(),
            ..heritage
        };
        let contents = self.read(&identity)?;
        Ok((identity, contents))
    }

    fn read(&self, identity: &Identity) -> Result<Contents, StorageError> {
        let (host, directory) = (self.host.clone(), self.logs.clone());
        let log = Checked::read(Segments { host, directory, incarnation: identity.incarnation })?;
        let snapshot =
            Snapshots(self.data.clone()).load_newest(log.purged_index(), self.host.random())?;
        Ok((log, snapshot))
    }

    /// With no identity, all there may be is the empty segment of a first start that was cut short.
    fn clear_unfinished_first_start(&self) -> Result<(), StorageError> {
        if self.logs.bytes(log::PREFIX) > log::EMPTY_SEGMENT_BYTES
            || self.data.bytes(snapshots::PREFIX) > 0
        {
            return Err(self.mismatch(
                "the identity file is missing, but there are snapshots or logs; put it back, \
                 or empty both dataDir and dataLogDir to start with no data"
                    .into(),
            ));
        }
        for number in self.logs.numbers(log::PREFIX)? {
            self.logs.disk.remove(&self.logs.numbered_file(log::PREFIX, number))?;
        }
        Ok(())
    }

    fn check_log_exists(&self, identity: &Identity) -> Result<(), StorageError> {
        if !identity.condemned && self.logs.numbers(log::PREFIX)?.is_empty() {
            return Err(self.mismatch(format!(
                "its log is not in {}; correct dataLogDir, or empty dataDir to start with no data",
                self.logs.path().display()
            )));
        }
        Ok(())
    }

    fn check_against_settings(&self, identity: &Identity) -> Result<(), StorageError> {
        let Config { my_id, ensemble, .. } = self.config;
        let problem = if identity.standalone && !ensemble.is_standalone() {
            "this is the data of a standalone server, but zoo.cfg lists an ensemble".into()
        } else if !identity.standalone && ensemble.is_standalone() {
            "this is the data of an ensemble's member, but zoo.cfg describes a standalone server"
                .into()
        } else if identity.member != *my_id {
            format!("this is the data of member {}, but myid is {my_id}", identity.member)
        } else if let (Some(stored), Some(wanted)) = (identity.cluster_id, ensemble.cluster_id)
            && stored != wanted
            && identity.successions.iter().all(|succession| succession.former != wanted)
        {
            format!(
                "this is the data of ensemble {stored:016x}, but paddock.clusterId is {wanted:016x}"
            )
        } else {
            return Ok(());
        };
        Err(self.mismatch(problem))
    }

    fn mismatch(&self, problem: String) -> StorageError {
        StorageError::Mismatch { directory: self.data.path().into(), problem }
    }
}
