use std::fmt::Debug;
use std::io;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};
use prost::Message;
use tokio::time::Instant;

use super::{Entry, LogId, Types, Vote};
use crate::quorum::pacer::Voting;
use crate::quorum::{Fatal, Local, formats};
use crate::storage::{Log, StorageError};

/// openraft's own limits count entries, whose sizes vary ten-thousandfold.
const READ_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct LogStore {
    pub log: Log,
    pub(in crate::quorum) local: Arc<Local>,
}

impl LogStore {
    fn read(&self, start: u64, end: u64, bytes_max: usize) -> io::Result<Vec<Entry>> {
        let stored = self.log.read(start, end, bytes_max).inspect_err(|error| {
            // A start checks the whole log, and sets it aside.
            if let StorageError::Damaged { .. } = error {
                let is_refillable = self.local.can_be_spared();
                let _ = self
                    .local
                    .fatal
                    .send(Fatal::Untrusted { reason: error.to_string(), is_refillable });
            }
        })?;
        Ok(stored.into_iter().map(Entry::try_from).collect::<Result<_, _>>()?)
    }
}

impl RaftLogReader<Types> for LogStore {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<Entry>> {
        let start = match range.start_bound() {
            Bound::Included(&index) => index,
            Bound::Excluded(&index) => index + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&index) => index + 1,
            Bound::Excluded(&index) => index,
            Bound::Unbounded => u64::MAX,
        };
        self.read(start, end, usize::MAX)
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start, end, READ_BYTES)
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        let stored = Some(self.log.markers().vote).filter(|vote| !vote.is_empty());
        Ok(stored.map(formats::decode::<formats::Vote>).transpose()?.map(Into::into))
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let last_purged_log_id = self.log.markers().purged.map(Into::into);
        Ok(LogState { last_purged_log_id, last_log_id: self.log.last().map(Into::into) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        let (term, started) = (vote.leader_id.term, Instant::now());
        self.local.votes.send_replace(Voting { term, synced_in: None });
        self.log.set_vote(formats::Vote::from(*vote).encode_to_vec().into());
        self.log.flush().await?;
        self.local.votes.send_replace(Voting { term, synced_in: Some(started.elapsed()) });
        Ok(())
    }

    /// It rides along with the next flush.
    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.log.set_committed(committed.map(Into::into));
        Ok(())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.log.markers().committed.map(Into::into))
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry, IntoIter: Send> + Send,
    {
        self.log.append(entries.into_iter().map(Into::into));
        self.log.flush_then(|| callback.io_completed(Ok(())));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.log.truncate(last.next_index());
        self.log.flush().await
    }

    /// Nothing waits for it: if a crash undoes it, the snapshot still covers those entries.
    async fn purge(&mut self, through: LogId) -> io::Result<()> {
        self.log.purge(through.into());
        self.log.flush_then(|| {});
        Ok(())
    }
}
