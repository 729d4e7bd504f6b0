//! Reading the log back at a start.
//!
//! There is one flush at a time, so a crash can tear only the last frame, and that one was never
//! acknowledged. A bad frame with a later one behind it is damage, and is never passed over.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::Markers;
use super::frame::{Frame, Header, Placed, SECTOR_BYTES};
use super::index::Index;
use super::segment::{PREFIX, Segment, Segments};
use super::writer::Written;
use crate::storage::StorageError;

#[derive(Default)]
pub struct Recovered {
    pub index: Index,
    pub markers: Markers,
    pub next_sequence: Option<u64>,
    /// Up to the last segment that holds a frame.
    pub segments: Vec<Written>,
    pub last_frame: Option<LastFrame>,
}

/// It may have been read from the page cache alone: a crash can have come before its sync, and a
/// sync that failed is not made good by another.
pub struct LastFrame {
    segment: Arc<Segment>,
    offset: usize,
    bytes: Vec<u8>,
}

impl LastFrame {
    pub async fn write_again(&self) -> io::Result<()> {
        self.segment.file.write_at(self.offset as u64, &self.bytes)?;
        self.segment.file.sync().await
    }
}

pub fn recover(segments: &Segments) -> Result<Recovered, StorageError> {
    let numbers = segments.directory.numbers(PREFIX)?;
    if let Some(pair) = numbers.windows(2).find(|pair| pair[1] != pair[0] + 1) {
        return Err(StorageError::damaged(&segments.path(pair[0] + 1), 0, "it is missing"));
    }
    let mut recovered = Recovered::default();
    let mut in_use = 0;
    for &number in &numbers {
        let (segment, bytes) = segments.read(number)?;
        let segment = Arc::new(segment);
        recovered.segments.push(Written { number, highest_index: None });
        if let Some(frame) = recovered.replay(&segment, &bytes)? {
            in_use = recovered.segments.len();
            let (offset, bytes) = (frame.start, bytes[frame].to_vec());
            recovered.last_frame = Some(LastFrame { segment, offset, bytes });
        }
    }
    recovered.segments.truncate(in_use);

    let expected_first = recovered.markers.purged.map_or(0, |purged| purged.index + 1);
    if recovered.index.first_index().is_some_and(|first| first != expected_first) {
        return Err(StorageError::damaged(
            &segments.path(numbers[0]),
            0,
            "the segment before it is missing",
        ));
    }
    Ok(recovered)
}

impl Recovered {
    /// Returns where the segment's last frame is.
    pub fn replay(
        &mut self,
        segment: &Arc<Segment>,
        bytes: &[u8],
    ) -> Result<Option<Range<usize>>, StorageError> {
        const LOST: &str = "a frame does not match its checksum, and later ones do";
        let damaged =
            |offset: usize, problem| StorageError::damaged(&segment.path, offset as u64, problem);
        let header_at = |offset| Header::decode(bytes.get(offset..)?, segment.salt);

        let (mut offset, mut last) = (SECTOR_BYTES, None);
        while let Some(header) = header_at(offset)
            && let Some(body) = header.body(&bytes[offset..])
        {
            if self.next_sequence.is_some_and(|expected| header.sequence != expected) {
                return Err(match &self.last_frame {
                    Some(earlier) if last.is_none() => {
                        let end = earlier.offset + earlier.bytes.len();
                        StorageError::damaged(&earlier.segment.path, end as u64, LOST)
                    }
                    _ => damaged(offset, "a frame is out of sequence"),
                });
            }
            let frame = Frame::decode(body, offset as u64).ok();
            frame
                .and_then(|frame| self.apply(frame, segment))
                .ok_or_else(|| damaged(offset, "a frame is malformed"))?;
            self.next_sequence = Some(header.sequence + 1);
            last = Some(offset..bytes.len().min(offset + header.frame_bytes()));
            offset += header.frame_bytes();
        }
        let mut later = (offset + SECTOR_BYTES..bytes.len()).step_by(SECTOR_BYTES);
        if later.any(|offset| header_at(offset).is_some()) {
            return Err(damaged(offset, LOST));
        }
        Ok(last)
    }

    fn apply(
        &mut self,
        (markers, records): (Markers, Vec<Placed>),
        segment: &Arc<Segment>,
    ) -> Option<()> {
        let purged = markers.purged.map(|purged| purged.index);
        purged.into_iter().for_each(|through| self.index.purge(through));
        self.markers = markers;
        for record in records {
            match record {
                Placed::Truncate(from) => self.index.truncate(from),
                Placed::Entry { position, .. } if Some(position.index) <= purged => {}
                Placed::Entry { position, kind, span } => {
                    self.index.continues_with(position.index).then_some(())?;
                    self.index.push(position, kind, None);
                    self.index.place(position, segment, span);
                    self.segments.last_mut()?.note(position.index);
                }
            }
        }
        Some(())
    }
}
