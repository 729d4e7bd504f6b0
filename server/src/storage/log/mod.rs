//! The write-ahead log. Changes show at once to readers, and reach the disk in the order made.

mod frame;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod index;
mod recovery;
mod segment;
mod writer;

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot};

use self::frame::Record;
use self::index::{Handle, Index};
pub(super) use self::segment::{EMPTY_SEGMENT_BYTES, PREFIX, Segments};
use self::writer::LogWriter;
use super::{Need, StorageError};
use crate::host::Thread;
use crate::metrics::Timer;

/// Which entry. The pair names its content for good, on every member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub term: u64,
    pub index: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub position: Position,
    /// The kind and the body mean something only to the consensus layer.
    pub kind: u8,
    pub body: Bytes,
}

/// What the log holds beside entries.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Markers {
    /// Empty until the member has voted.
    pub vote: Bytes,
    /// The last entry that only a snapshot holds now.
    pub purged: Option<Position>,
    /// A hint, which saves asking the leader what to replay.
    pub committed: Option<Position>,
}

#[derive(Clone)]
pub struct Log(Arc<Shared>);

struct Shared {
    state: Mutex<LogState>,
    work: Notify,
    segments: Segments,
}

struct LogState {
    index: Index,
    markers: Markers,
    /// What the next flush writes, and whom it then tells.
    records: Vec<Record>,
    waiters: Vec<Box<dyn FnOnce() + Send>>,
}

/// Writes the log for as long as it is polled, and ends only if the disk fails.
pub type LogTask = BoxFuture<'static, io::Error>;

/// A log that has been checked, and not yet changed.
pub(super) struct Checked {
    segments: Segments,
    recovered: recovery::Recovered,
}

impl Checked {
    pub fn read(segments: Segments) -> Result<Self, StorageError> {
        Ok(Self { recovered: recovery::recover(&segments)?, segments })
    }

    pub fn purged_index(&self) -> Option<u64> {
        self.recovered.markers.purged.map(|purged| purged.index)
    }

    /// Goes on in a new segment, so that a torn frame is never written over.
    pub async fn open(self, sync_seconds: Timer) -> io::Result<(Log, LogTask)> {
        let Self { segments, recovered } = self;
        if let Some(frame) = &recovered.last_frame {
            segments.directory.room.shortage(Need::Log).outlast(|| frame.write_again()).await?;
        }
        let numbers = segments.directory.numbers(PREFIX)?;
        let number = recovered
            .segments
            .last()
            .map_or(numbers.first().copied().unwrap_or(1), |last| last.number + 1);
        for &unused in numbers.iter().rev().take_while(|&&unused| unused > number) {
            segments.directory.disk.remove(&segments.path(unused))?;
            segments.directory.sync().await?;
        }
        let first = segments.create_first(number).await?;

        let (index, markers) = (recovered.index, recovered.markers);
        let state = Mutex::new(LogState { index, markers, records: vec![], waiters: vec![] });
        let log = Log(Arc::new(Shared { state, work: Notify::new(), segments: segments.clone() }));
        let ((supplied, ready), (retired, returned)) =
            (mpsc::channel(1), mpsc::unbounded_channel());
        let (next_sequence, earlier) =
            (recovered.next_sequence.unwrap_or(1), recovered.segments.into());
        let writer =
            LogWriter { log: log.clone(), next_sequence, earlier, ready, retired, sync_seconds };
        let task = async move {
            let host = segments.host.clone();
            let writing = host.run(Thread::Log, writer.run(first));
            let supplying =
                host.run(Thread::Background, segments.supply(number + 1, supplied, returned));
            let (Err(error), _) = futures::future::select(writing, supplying).await.factor_first();
            error
        };
        Ok((log, Box::pin(task)))
    }
}

impl Log {
    pub fn markers(&self) -> Markers {
        let state = self.0.state.lock();
        // The hint can run ahead of the entries that reached this disk.
        let committed =
            state.markers.committed.filter(|&hint| state.index.position(hint.index) == Some(hint));
        Markers { committed, ..state.markers.clone() }
    }

    /// The last entry, even if it is purged.
    pub fn last(&self) -> Option<Position> {
        let state = self.0.state.lock();
        state.index.last().or(state.markers.purged)
    }

    /// The entries there are in `start..end`, up to and with the one that reaches `bytes_max`.
    pub fn read(&self, start: u64, end: u64, bytes_max: usize) -> Result<Vec<Entry>, StorageError> {
        let mut bytes = 0;
        let fits = |handle: &Handle| {
            let before = bytes;
            bytes += handle.body_bytes();
            before < bytes_max
        };
        let handles: Vec<_> =
            self.0.state.lock().index.handles(start, end).take_while(fits).collect();
        handles.into_iter().map(Handle::read).collect()
    }

    pub fn append(&self, entries: impl IntoIterator<Item = Entry>) {
        let mut state = self.0.state.lock();
        for entry in entries {
            state.index.push(entry.position, entry.kind, Some(entry.body.clone()));
            state.records.push(Record::Entry(entry));
        }
    }

    pub fn truncate(&self, from: u64) {
        let mut state = self.0.state.lock();
        state.index.truncate(from);
        state.records.push(Record::Truncate(from));
    }

    pub fn purge(&self, through: Position) {
        let mut state = self.0.state.lock();
        state.index.purge(through.index);
        state.markers.purged = Some(through);
    }

    pub fn set_vote(&self, vote: Bytes) {
        self.0.state.lock().markers.vote = vote;
    }

    pub fn set_committed(&self, committed: Option<Position>) {
        self.0.state.lock().markers.committed = committed;
    }

    /// Starts a flush, and calls `durable` once every change so far is on disk.
    pub fn flush_then(&self, durable: impl FnOnce() + Send + 'static) {
        self.0.state.lock().waiters.push(Box::new(durable));
        self.0.work.notify_one();
    }

    pub async fn flush(&self) -> io::Result<()> {
        let (durable, flushed) = oneshot::channel();
        self.flush_then(|| durable.send(()).unwrap_or_default());
        flushed.await.map_err(|_| io::Error::other("the log could not be written"))
    }

    /// The size of the log's files.
    pub fn bytes(&self) -> u64 {
        self.0.segments.directory.bytes(PREFIX)
    }
}
