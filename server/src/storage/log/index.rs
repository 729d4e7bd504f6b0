//! Where each entry is. The newest are in memory, and the rest only on disk.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;

use super::frame::Span;
use super::segment::Segment;
use super::{Entry, Position};
use crate::storage::StorageError;

/// Enough for replication and apply to find in memory what has only just been written.
const CACHE_BYTES_MAX: usize = 4 << 20;
/// What a cached body costs beside its own bytes.
const CACHE_OVERHEAD_BYTES: usize = 256;

#[derive(Default)]
pub struct Index {
    /// The index of the first entry, if there is one.
    first: u64,
    entries: VecDeque<Located>,
    /// The bodies of the last entries, which include all that are not on disk yet.
    cache: VecDeque<Bytes>,
    cache_bytes: usize,
}

#[derive(Clone)]
struct Located {
    term: u64,
    kind: u8,
    on_disk: Option<(Arc<Segment>, Span)>,
}

/// An entry that can be read without holding the index.
pub struct Handle {
    index: u64,
    located: Located,
    cached: Option<Bytes>,
}

impl Index {
    pub fn first_index(&self) -> Option<u64> {
        (!self.entries.is_empty()).then_some(self.first)
    }

    pub fn last(&self) -> Option<Position> {
        self.position(self.end().checked_sub(1)?)
    }

    pub fn position(&self, index: u64) -> Option<Position> {
        Some(Position { term: self.entries.get(self.offset(index)?)?.term, index })
    }

    /// Whether an entry with this index would leave no gap.
    pub fn continues_with(&self, index: u64) -> bool {
        self.entries.is_empty() || index == self.end()
    }

    pub fn push(&mut self, position: Position, kind: u8, body: Option<Bytes>) {
        assert!(self.continues_with(position.index), "the log would have a gap");
        self.first = self.first_index().unwrap_or(position.index);
        self.entries.push_back(Located { term: position.term, kind, on_disk: None });
        self.cache_bytes += body.as_ref().map_or(0, cost);
        self.cache.extend(body);
    }

    /// Notes that an entry is on disk, unless it has been truncated away meanwhile.
    pub fn place(&mut self, position: Position, segment: &Arc<Segment>, span: Span) {
        if self.position(position.index) == Some(position) {
            self.entries[(position.index - self.first) as usize].on_disk =
                Some((segment.clone(), span));
        }
        while self.cache_bytes > CACHE_BYTES_MAX && self.entries[self.uncached()].on_disk.is_some()
        {
            self.cache_bytes -= self.cache.pop_front().as_ref().map_or(0, cost);
        }
    }

    pub fn truncate(&mut self, from: u64) {
        while self.end() > from && self.entries.pop_back().is_some() {
            self.cache_bytes -= self.cache.pop_back().as_ref().map_or(0, cost);
        }
    }

    pub fn purge(&mut self, through: u64) {
        while self.first <= through && self.entries.pop_front().is_some() {
            self.first += 1;
            if self.cache.len() > self.entries.len() {
                self.cache_bytes -= self.cache.pop_front().as_ref().map_or(0, cost);
            }
        }
    }

    /// The entries there are in `start..end`.
    pub fn handles(&self, start: u64, end: u64) -> impl Iterator<Item = Handle> {
        (start.max(self.first)..end.min(self.end())).map(|index| {
            let offset = (index - self.first) as usize;
            let cached =
                offset.checked_sub(self.uncached()).map(|offset| self.cache[offset].clone());
            Handle { index, located: self.entries[offset].clone(), cached }
        })
    }

    fn offset(&self, index: u64) -> Option<usize> {
        index.checked_sub(self.first).map(|offset| offset as usize)
    }

    fn end(&self) -> u64 {
        self.first + self.entries.len() as u64
    }

    fn uncached(&self) -> usize {
        self.entries.len() - self.cache.len()
    }
}

fn cost(body: &Bytes) -> usize {
    body.len() + CACHE_OVERHEAD_BYTES
}

impl Handle {
    pub fn body_bytes(&self) -> usize {
        let on_disk = || self.located.on_disk.as_ref().map_or(0, |(_, span)| span.length as usize);
        self.cached.as_ref().map_or_else(on_disk, Bytes::len)
    }

    pub fn read(self) -> Result<Entry, StorageError> {
        let Located { term, kind, on_disk } = self.located;
        let body = match (self.cached, on_disk) {
            (Some(body), _) => body,
            (None, Some((segment, span))) => {
                let mut body = vec![0; span.length as usize];
                segment.file.read_at(span.offset, &mut body)?;
                if crc32fast::hash(&body) != span.crc {
                    return Err(StorageError::damaged(
                        &segment.path,
                        span.offset,
                        "an entry has changed",
                    ));
                }
                body.into()
            }
            (None, None) => unreachable!("an entry stays cached until it is on disk"),
        };
        Ok(Entry { position: Position { term, index: self.index }, kind, body })
    }
}
