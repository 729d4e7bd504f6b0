//! One flush of the log, as it lies in a segment.
//!
//! ```text
//! header  sequence u64, body length u32, body CRC u32, header CRC u32
//! body    the markers, then records
//! zeros   to the end of the sector, so that a later flush never rewrites this one
//! ```
//!
//! The header's CRC is salted with a random number of the segment's. Neither what is left of a
//! recycled segment's earlier life nor a client's data can pass for a frame.

use bytes::{BufMut, Bytes};

use super::{Entry, Markers, Position};
use crate::wire::{Malformed, Reader, Writer};

pub const SECTOR_BYTES: usize = 512;
pub const HEADER_BYTES: usize = 20;

const ENTRY: u8 = 1;
const TRUNCATE: u8 = 2;

pub enum Record {
    Entry(Entry),
    /// Drops the entries from this index on.
    Truncate(u64),
}

/// A record as it was found or put in a frame.
pub enum Placed {
    Entry { position: Position, kind: u8, span: Span },
    Truncate(u64),
}

/// Where an entry's body is in its segment.
#[derive(Clone, Copy)]
pub struct Span {
    pub offset: u64,
    pub length: u32,
    /// An entry may be read again long after its frame was checked.
    pub crc: u32,
}

impl Span {
    fn of(body: &[u8], end: u64) -> Self {
        Self {
            offset: end - body.len() as u64,
            length: body.len() as u32,
            crc: crc32fast::hash(body),
        }
    }
}

pub struct Header {
    pub sequence: u64,
    length: usize,
    crc: u32,
}

impl Header {
    /// `None` unless a frame of this segment starts here.
    pub fn decode(bytes: &[u8], salt: u32) -> Option<Self> {
        let mut reader = Reader::new(bytes.get(..HEADER_BYTES)?);
        let (sequence, length, crc) =
            (reader.unsigned().ok()?, reader.unsigned_int().ok()?, reader.unsigned_int().ok()?);
        let header = Self { sequence, length: length as usize, crc };
        (length > 0 && bytes.starts_with(&header.encode(salt))).then_some(header)
    }

    fn encode(&self, salt: u32) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        let (fields, mut rest) = bytes.split_at_mut(HEADER_BYTES - 4);
        let mut out = &mut *fields;
        out.put_u64(self.sequence);
        out.put_u32(self.length.try_into().expect("far less than 4 GiB is ever in flight"));
        out.put_u32(self.crc);
        rest.put_u32(crc32fast::hash(fields) ^ salt);
        bytes
    }

    /// The body of the frame that starts at `bytes`, if all of it reached the disk.
    pub fn body<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        bytes
            .get(HEADER_BYTES..HEADER_BYTES + self.length)
            .filter(|body| crc32fast::hash(body) == self.crc)
    }

    pub fn frame_bytes(&self) -> usize {
        (HEADER_BYTES + self.length).next_multiple_of(SECTOR_BYTES)
    }
}

pub struct Frame {
    pub sequence: u64,
    pub markers: Markers,
    pub records: Vec<Record>,
}

impl Frame {
    /// Fills `out` with the frame as it will lie at `offset`.
    pub fn encode(&self, salt: u32, offset: u64, out: &mut Vec<u8>) -> Vec<Placed> {
        out.clear();
        out.resize(HEADER_BYTES, 0);
        out.put_buffer(&self.markers.vote);
        for marker in [self.markers.purged, self.markers.committed] {
            out.put_list(marker, put_position);
        }
        let place = |record: &Record| match *record {
            Record::Entry(Entry { position, kind, ref body }) => {
                out.put_u8(ENTRY);
                put_position(out, position);
                out.put_u8(kind);
                out.put_buffer(body);
                Placed::Entry { position, kind, span: Span::of(body, offset + out.len() as u64) }
            }
            Record::Truncate(index) => {
                out.put_u8(TRUNCATE);
                out.put_u64(index);
                Placed::Truncate(index)
            }
        };
        let placed = self.records.iter().map(place).collect();
        seal(out, self.sequence, salt);
        placed
    }

    /// Reads the body of the frame at `offset`.
    pub fn decode(body: &[u8], offset: u64) -> Result<(Markers, Vec<Placed>), Malformed> {
        let reader = &mut Reader::new(body);
        let markers = Markers {
            vote: Bytes::copy_from_slice(reader.buffer()?),
            purged: reader.list(position)?.pop(),
            committed: reader.list(position)?.pop(),
        };
        let mut records = Vec::new();
        while let Ok([tag]) = reader.array() {
            records.push(match tag {
                ENTRY => {
                    let (position, [kind], entry) =
                        (position(reader)?, reader.array()?, reader.buffer()?);
                    let end = offset + (HEADER_BYTES + body.len() - reader.rest().len()) as u64;
                    Placed::Entry { position, kind, span: Span::of(entry, end) }
                }
                TRUNCATE => Placed::Truncate(reader.unsigned()?),
                _ => return Err(Malformed),
            });
        }
        Ok((markers, records))
    }
}

/// Fills in the header of a frame whose body is complete, and pads it.
pub fn seal(frame: &mut Vec<u8>, sequence: u64, salt: u32) {
    let body = &frame[HEADER_BYTES..];
    let header = Header { sequence, length: body.len(), crc: crc32fast::hash(body) };
    frame[..HEADER_BYTES].copy_from_slice(&header.encode(salt));
    frame.resize(header.frame_bytes(), 0);
}

fn put_position(out: &mut Vec<u8>, position: Position) {
    out.put_u64(position.term);
    out.put_u64(position.index);
}

fn position(reader: &mut Reader) -> Result<Position, Malformed> {
    // So that counting on from it cannot overflow.
    let (term, index) = (reader.unsigned()?, reader.long()?.try_into().map_err(|_| Malformed)?);
    Ok(Position { term, index })
}
