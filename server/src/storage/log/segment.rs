//! The log's files, and the task that keeps the next one ready.
//!
//! A segment is one sector of header (preamble, incarnation u64, number u64, salt u32, CRC u32)
//! and then frames. It is filled before use, because syncing a write that does not grow the file
//! needs no journal commit. Purged segments are used again, which spares the filling.

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::BufMut;
use tokio::sync::mpsc;

use super::frame::SECTOR_BYTES;
use crate::host::{File, Host};
use crate::storage::StorageError;
use crate::storage::directory::{Directory, UNFINISHED};
use crate::storage::preamble::{Magic, PREAMBLE_BYTES};
use crate::wire::Reader;

pub const PREFIX: &str = "log";
pub const EMPTY_SEGMENT_BYTES: u64 = SECTOR_BYTES as u64;
const MAGIC: Magic = Magic(*b"PADDOCKL");
const SEGMENT_BYTES: u64 = 8 << 20;
/// The segment that a start opens is not filled, so that starting is quick, and is soon left.
const FIRST_SEGMENT_BYTES: u64 = 1 << 20;
const SPARES_MAX: usize = 8;

pub struct Segment {
    pub number: u64,
    pub path: PathBuf,
    pub file: Arc<dyn File>,
    pub salt: u32,
    /// The writer moves on once it has passed this size. The last frame may go beyond it.
    pub capacity: u64,
}

/// The segments of one incarnation.
#[derive(Clone)]
pub struct Segments {
    pub host: Arc<dyn Host>,
    pub directory: Directory,
    pub incarnation: u64,
}

impl Segments {
    /// Opens a segment, and returns all its bytes with it.
    pub fn read(&self, number: u64) -> Result<(Segment, Vec<u8>), StorageError> {
        let path = self.path(number);
        let file = self.directory.disk.open(&path)?;
        let mut bytes = vec![0; file.size()? as usize];
        file.read_at(0, &mut bytes)?;
        MAGIC.check(&bytes, &path)?;
        let mut reader = Reader::new(&bytes[PREAMBLE_BYTES..]);
        match (reader.unsigned(), reader.unsigned(), reader.unsigned_int()) {
            (Ok(incarnation), _, Ok(salt))
                if bytes.starts_with(&header(incarnation, number, salt)) =>
            {
                if incarnation != self.incarnation {
                    let problem = "the log belongs with another dataDir; check dataLogDir".into();
                    return Err(StorageError::Mismatch {
                        directory: self.directory.path().into(),
                        problem,
                    });
                }
                Ok((Segment { number, path, file, salt, capacity: 0 }, bytes))
            }
            _ => Err(StorageError::damaged(&path, 0, "its header does not match its checksum")),
        }
    }

    pub async fn create_first(&self, number: u64) -> io::Result<Segment> {
        let segment = self.create(number, None, 0).await?;
        Ok(Segment { capacity: FIRST_SEGMENT_BYTES, ..segment })
    }

    /// Sends each next segment to `ready`, and takes back from `retired` those that are purged.
    pub async fn supply(
        self,
        mut next_number: u64,
        ready: mpsc::Sender<Segment>,
        mut retired: mpsc::UnboundedReceiver<u64>,
    ) -> io::Result<Infallible> {
        let mut spares = Vec::new();
        loop {
            tokio::select! {
                biased;
                Ok(permit) = ready.reserve() => {
                    permit.send(self.create(next_number, spares.pop(), SEGMENT_BYTES).await?);
                    next_number += 1;
                }
                Some(number) = retired.recv() => {
                    let (disk, path) = (&self.directory.disk, self.path(number));
                    if spares.len() < SPARES_MAX && disk.open(&path)?.size()? < 2 * SEGMENT_BYTES {
                        spares.push(self.spare_path(number));
                        disk.rename(&path, &self.spare_path(number))?;
                    } else {
                        disk.remove(&path)?;
                    }
                    // One at a time, so that a crash leaves no gap in the numbers.
                    self.directory.sync().await?;
                }
                // The writer has stopped, and has the reason to give.
                else => std::future::pending().await,
            }
        }
    }

    pub fn path(&self, number: u64) -> PathBuf {
        self.directory.numbered_file(PREFIX, number)
    }

    fn spare_path(&self, number: u64) -> PathBuf {
        self.directory.file(&format!("spare-{number:x}{UNFINISHED}"))
    }

    async fn create(
        &self,
        number: u64,
        spare: Option<PathBuf>,
        capacity: u64,
    ) -> io::Result<Segment> {
        static ZEROS: [u8; 64 << 10] = [0; _];
        let disk = &self.directory.disk;
        let (file, unfinished) = match spare {
            Some(spare) => (disk.open(&spare)?, spare),
            None => (disk.create(&self.spare_path(number))?, self.spare_path(number)),
        };
        for offset in (file.size()?..capacity).step_by(ZEROS.len()) {
            file.write_at(offset, &ZEROS)?;
        }
        // A salt of zero would let a run of zeros pass more easily for a frame.
        let salt = self.host.random() as u32 | 1;
        file.write_at(0, &header(self.incarnation, number, salt))?;
        file.sync().await?;
        let path = self.path(number);
        self.directory.publish(&unfinished, &path).await?;
        Ok(Segment { number, file: disk.open(&path)?, path, salt, capacity })
    }
}

fn header(incarnation: u64, number: u64, salt: u32) -> Vec<u8> {
    let mut header = MAGIC.preamble().to_vec();
    header.put_u64(incarnation);
    header.put_u64(number);
    header.put_u32(salt);
    header.put_u32(crc32fast::hash(&header));
    header.resize(SECTOR_BYTES, 0);
    header
}
