//! When to take a snapshot, and what can go once one is taken.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Raft, Snapshot, SnapshotData, SnapshotMeta};
use crate::config::StorageConfig;
use crate::host::{Host, Thread};
use crate::quorum::Fatal;
use crate::storage::{Log, SnapshotFile, Snapshots};

/// By default a snapshot is due when the log has grown by this much or by the size of the last
/// snapshot, whichever is more. So snapshots never write more than the log does.
const LOG_BYTES_MIN: u64 = 32 << 20;
/// What an entry can take on disk beside its batch.
const ENTRY_OVERHEAD_BYTES: u64 = 512;
/// openraft ignores a request for a snapshot while it is busy with one.
const RETRY: Duration = Duration::from_secs(1);

pub struct Shelf {
    pub snapshots: Snapshots,
    config: StorageConfig,
    tally: Mutex<Tally>,
    changed: Notify,
}

#[derive(Default)]
struct Tally {
    current: Option<(SnapshotMeta, SnapshotFile)>,
    snapshot_bytes: u64,
    /// Since the last snapshot.
    log_bytes: u64,
    writes: u64,
    is_current_damaged: bool,
    needs_pruning: bool,
}

impl Shelf {
    pub fn new(snapshots: Snapshots, config: StorageConfig) -> Self {
        Self { snapshots, config, tally: Mutex::default(), changed: Notify::new() }
    }

    pub fn current(&self) -> Option<Snapshot> {
        let (meta, snapshot) = self.tally.lock().current.clone()?;
        Some(Snapshot { meta, snapshot: SnapshotData { snapshot, arrived: None } })
    }

    pub fn shelve(&self, meta: SnapshotMeta, snapshot: SnapshotFile) -> io::Result<()> {
        let mut tally = self.tally.lock();
        // The leader's may have been installed while an older one was being written.
        if tally.current.as_ref().is_none_or(|(current, _)| current.last_log_id <= meta.last_log_id)
        {
            tally.snapshot_bytes = snapshot.file.size()?;
            tally.current = Some((meta, snapshot));
            tally.is_current_damaged = false;
        }
        tally.needs_pruning = true;
        self.changed.notify_one();
        Ok(())
    }

    /// The current snapshot has rotted on disk, and no member can be filled from it.
    pub fn replace_current(&self) {
        if !std::mem::replace(&mut self.tally.lock().is_current_damaged, true) {
            tracing::warn!("a member found our snapshot damaged; taking another");
            self.changed.notify_one();
        }
    }

    pub fn note_entry(&self, bytes: usize, writes: usize) {
        let mut tally = self.tally.lock();
        tally.log_bytes += bytes as u64 + ENTRY_OVERHEAD_BYTES;
        tally.writes += writes as u64;
        if self.is_due(&tally) {
            self.changed.notify_one();
        }
    }

    pub fn note_image_taken(&self) {
        let mut tally = self.tally.lock();
        (tally.log_bytes, tally.writes) = (0, 0);
    }

    pub async fn keep(
        &self,
        host: &(dyn Host + 'static),
        raft: &Raft,
        log: &Log,
    ) -> Result<Infallible, Fatal> {
        loop {
            let _ = tokio::time::timeout(RETRY, self.changed.notified()).await;
            if self.is_due(&self.tally.lock()) {
                raft.trigger().snapshot().await?;
            }
            if std::mem::take(&mut self.tally.lock().needs_pruning) {
                let (snapshots, keep) = (self.snapshots.clone(), self.config.snapshots_kept);
                let purged = log.markers().purged.map(|purged| purged.index);
                let kept = host
                    .run(Thread::Background, async move { snapshots.prune(keep, purged) })
                    .await?;
                // The log stays back to the oldest snapshot, in case the newer ones are damaged,
                // and so that a member that is only a little behind needs no snapshot.
                if let [oldest, _, ..] = kept[..] {
                    raft.trigger().purge_log(oldest).await?;
                }
            }
        }
    }

    fn is_due(&self, tally: &Tally) -> bool {
        let log_bytes_max =
            self.config.snapshot_after_bytes.unwrap_or(tally.snapshot_bytes.max(LOG_BYTES_MIN));
        tally.is_current_damaged
            || tally.log_bytes >= log_bytes_max
            || self.config.snapshot_after_writes.is_some_and(|max| tally.writes >= max)
    }
}
