//! Hands committed entries to the hub, and snapshots to and from the shelf.

use std::io;
use std::sync::Arc;

use futures::{Stream, TryStreamExt};
use openraft::alias::StoredMembershipOf;
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, LogIdOptionExt, RaftSnapshotBuilder, StoredMembership};

use super::{Entry, LogId, Snapshot, SnapshotMeta, Types};
use crate::host::Thread;
use crate::quorum::leader::Checkpoint;
use crate::quorum::{Local, formats};
use crate::state::{Batch, FEATURE_LEVEL, Image, State};
use crate::storage::{Arriving, SnapshotFile};

/// A long run of entries gives way to heartbeats this often.
const BYTES_PER_TURN: usize = 256 << 10;

pub struct Machine {
    local: Arc<Local>,
    applied: SnapshotMeta,
}

pub struct SnapshotData {
    pub snapshot: SnapshotFile,
    /// For one that has come from the leader: its file, and what was loaded from it.
    pub arrived: Option<Box<(Arriving, State)>>,
}

impl Machine {
    /// The hub must already hold the state of the shelf's current snapshot.
    pub fn new(local: Arc<Local>) -> Self {
        let applied = local.shelf.current().map(|snapshot| snapshot.meta).unwrap_or_default();
        local.applied_entries.send_replace(applied.last_log_id.next_index());
        Self { local, applied }
    }

    /// Returns the size of the entry's batch.
    async fn apply_entry(&mut self, Entry { log_id, payload }: Entry) -> io::Result<usize> {
        let Local { hub, in_flight, deadlines, shelf, checkpoint, .. } = &*self.local;
        self.applied.last_log_id = Some(log_id);
        let bytes = match payload {
            EntryPayload::Normal(proposal) => Some(proposal.0),
            EntryPayload::Membership(membership) => {
                self.applied.last_membership = StoredMembership::new(Some(log_id), membership);
                None
            }
            EntryPayload::Blank => None,
        };
        let batch = bytes.as_deref().map(Batch::decode).transpose()?;
        let is_accepted = hub.begin_entry(log_id.leader_id.term, batch.as_ref());
        let mut operations = 0;
        if let Some(batch) = batch.filter(|_| is_accepted) {
            let senders =
                batch.origin.and_then(|origin| in_flight.claim(origin)).unwrap_or_default();
            operations = hub.apply(batch, senders, |event| deadlines.observe(event)).await?;
        }

        if batch.is_none_or(|batch| batch.origin.is_none()) {
            let digest = hub.state().digest();
            *checkpoint.lock() = Some(Checkpoint { index: log_id.index, digest });
        }

        let level = hub.state().agreement().feature_level;
        if level > FEATURE_LEVEL {
            return Err(io::Error::other(format!(
                "the ensemble runs at feature level {level}, and this Paddock knows only {FEATURE_LEVEL}; upgrade it"
            )));
        }
        let size = bytes.map_or(0, |bytes| bytes.len());
        shelf.note_entry(size, operations);
        Ok(size)
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = SnapshotData;
    type SnapshotBuilder = Builder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembershipOf<Types>)> {
        Ok((self.applied.last_log_id, self.applied.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut bytes_this_turn = 0;
        while let Some((entry, responder)) = entries.try_next().await? {
            if bytes_this_turn > BYTES_PER_TURN {
                bytes_this_turn = 0;
                tokio::task::yield_now().await;
            }
            bytes_this_turn += self.apply_entry(entry).await?;
            self.local.applied_entries.send_replace(self.applied.last_log_id.next_index());
            responder.into_iter().for_each(|responder| responder.send(()));
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Builder {
        self.local.shelf.note_image_taken();
        let image = Some(self.local.hub.state().image());
        Builder { local: self.local.clone(), meta: self.applied.clone(), image }
    }

    async fn install_snapshot(
        &mut self,
        meta: &SnapshotMeta,
        data: SnapshotData,
    ) -> io::Result<()> {
        let Local { host, hub, in_flight, shelf, applied_entries, .. } = &*self.local;
        let (file, state) =
            *data.arrived.ok_or_else(|| io::Error::other("the snapshot was not loaded"))?;
        let (snapshots, index) = (shelf.snapshots.clone(), meta.last_log_id.index().unwrap_or(0));
        host.run(Thread::Background, async move { snapshots.adopt(file, index).await }).await?;
        tracing::info!(
            zxid = format_args!("{:#x}", state.zxid().0),
            "installed the leader's snapshot"
        );

        in_flight.skip_applied(&state);
        let old = hub.replace_state(state);
        // Freeing millions of nodes takes longer than an election timeout.
        host.start(Thread::Background, Box::pin(async move { drop(old) }));
        self.applied = meta.clone();
        applied_entries.send_replace(index + 1);
        shelf.note_image_taken();
        shelf.shelve(meta.clone(), data.snapshot)
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.local.shelf.current())
    }
}

pub struct Builder {
    local: Arc<Local>,
    meta: SnapshotMeta,
    image: Option<Image>,
}

impl RaftSnapshotBuilder<Types> for Builder {
    type SnapshotData = SnapshotData;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let Local { host, shelf, metrics, .. } = &*self.local;
        let image =
            self.image.take().ok_or_else(|| io::Error::other("the snapshot was already built"))?;
        let (index, label) =
            (self.meta.last_log_id.index().unwrap_or(0), formats::encode_label(&self.meta));
        let (snapshots, started) = (shelf.snapshots.clone(), tokio::time::Instant::now());
        let zxid = image.zxid;
        let snapshot = host
            .run(Thread::Background, async move { snapshots.write(index, label, &image).await })
            .await?;
        metrics.snapshot_seconds.observe(started.elapsed().as_secs_f64());
        *metrics.last_snapshot.lock() = Some((zxid, host.time_ms()));
        tracing::debug!(index, took = ?started.elapsed(), "wrote a snapshot");
        shelf.shelve(self.meta.clone(), snapshot.clone())?;
        Ok(Snapshot { meta: self.meta.clone(), snapshot: SnapshotData { snapshot, arrived: None } })
    }
}
