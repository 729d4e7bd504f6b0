//! The one place where the log is written. All that was asked for during a flush shares the next.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::mem;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::time::Instant;

use super::Log;
use super::frame::{Frame, Placed, SECTOR_BYTES};
use super::segment::Segment;
use crate::metrics::Timer;
use crate::storage::Need;

const BUFFER_BYTES_KEPT: usize = 2 << 20;

/// A segment that holds frames.
pub struct Written {
    pub number: u64,
    pub highest_index: Option<u64>,
}

impl Written {
    pub fn note(&mut self, index: u64) {
        self.highest_index = self.highest_index.max(Some(index));
    }
}

pub struct LogWriter {
    pub log: Log,
    pub next_sequence: u64,
    /// Oldest first, without the one being written.
    pub earlier: VecDeque<Written>,
    pub ready: mpsc::Receiver<Segment>,
    pub retired: mpsc::UnboundedSender<u64>,
    pub sync_seconds: Timer,
}

impl LogWriter {
    /// Returns only when the disk fails for another cause than being full.
    pub async fn run(mut self, mut segment: Segment) -> io::Result<Infallible> {
        loop {
            segment = self.fill(Arc::new(segment)).await?;
        }
    }

    /// Writes to `segment` until it is full and another is ready.
    async fn fill(&mut self, segment: Arc<Segment>) -> io::Result<Segment> {
        let mut written = Written { number: segment.number, highest_index: None };
        let mut offset = SECTOR_BYTES as u64;
        let mut buffer = Vec::new();
        loop {
            self.log.0.work.notified().await;
            let (frame, waiters) = {
                let mut shared = self.log.0.state.lock();
                if shared.waiters.is_empty() {
                    continue;
                }
                let (markers, records) = (shared.markers.clone(), mem::take(&mut shared.records));
                (
                    Frame { sequence: self.next_sequence, markers, records },
                    mem::take(&mut shared.waiters),
                )
            };
            let placed = frame.encode(segment.salt, offset, &mut buffer);
            let started = Instant::now();
            let write = || async {
                segment.file.write_at(offset, &buffer)?;
                segment.file.sync().await
            };
            self.log.0.segments.directory.room.shortage(Need::Log).outlast(write).await?;
            waiters.into_iter().for_each(|waiter| waiter());
            self.sync_seconds.observe(started.elapsed().as_secs_f64());
            self.next_sequence += 1;
            offset += buffer.len() as u64;
            buffer.clear();
            buffer.shrink_to(BUFFER_BYTES_KEPT);

            let mut shared = self.log.0.state.lock();
            for record in placed {
                if let Placed::Entry { position, span, .. } = record {
                    shared.index.place(position, &segment, span);
                    written.note(position.index);
                }
            }
            drop(shared);

            // Every frame carries the markers, so a segment matters only for its entries.
            let purged = frame.markers.purged.map(|purged| purged.index);
            while let Some(old) = self.earlier.pop_front_if(|old| old.highest_index <= purged) {
                let _ = self.retired.send(old.number);
            }
            if offset >= segment.capacity
                && let Ok(next) = self.ready.try_recv()
            {
                self.earlier.push_back(written);
                return Ok(next);
            }
        }
    }
}
