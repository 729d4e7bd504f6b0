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
use crate::storage::directory::{Directory, UNFINISHED};
use crate::storage::preamble::{Magic, PREAMBLE_BYTES};
use crate::storage::{Need, StorageError};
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
        let create = || self.create(number, None, 0, Need::Log);
        let segment = self.directory.room.shortage(Need::Log).outlast(create).await?;
        Ok(Segment { capacity: FIRST_SEGMENT_BYTES, ..segment })
    }

    /// Sends each next segment to `ready`, and takes back from `retired` those that are purged.
    pub async fn supply(
        self,
        mut next_number: u64,
        ready: mpsc::Sender<Segment>,
        mut retired: mpsc::UnboundedReceiver<u64>,
    ) -> io::Result<Infallible> {
        let (mut spares, mut shortage) = (Vec::new(), None);
        loop {
            tokio::select! {
                biased;
                Some(number) = retired.recv() => self.retire(number, &mut spares).await?,
                Ok(permit) = ready.reserve() => {
                    let need = Need::NextSegment;
                    match self.create(next_number, spares.pop(), SEGMENT_BYTES, need).await {
                        Ok(segment) => {
                            permit.send(segment);
                            (next_number, shortage) = (next_number + 1, None);
                        }
                        // Between tries it goes on retiring segments, which may make the room.
                        Err(error) => {
                            let shortage = shortage.get_or_insert_with(|| self.directory.room.shortage(need));
                            shortage.wait_out(error).await?;
                        }
                    }
                }
                // The writer has stopped, and has the reason to give.
                else => std::future::pending().await,
            }
        }
    }

    pub fn path(&self, number: u64) -> PathBuf {
        self.directory.numbered_file(PREFIX, number)
    }

    /// One at a time and durably, so that a crash leaves no gap in the numbers.
    async fn retire(&self, number: u64, spares: &mut Vec<PathBuf>) -> io::Result<()> {
        let (disk, path) = (&self.directory.disk, self.path(number));
        let is_wanted = spares.len() < SPARES_MAX && disk.open(&path)?.size()? < 2 * SEGMENT_BYTES;
        if is_wanted && disk.rename(&path, &self.spare_path(number)).is_ok() {
            spares.push(self.spare_path(number));
        } else {
            disk.remove(&path)?;
        }
        self.directory.sync().await
    }

    fn spare_path(&self, number: u64) -> PathBuf {
        self.directory.file(&format!("spare-{number:x}{UNFINISHED}"))
    }

    async fn create(
        &self,
        number: u64,
        spare: Option<PathBuf>,
        capacity: u64,
        need: Need,
    ) -> io::Result<Segment> {
        static ZEROS: [u8; 64 << 10] = [0; _];
        let disk = &self.directory.disk;
        let (file, unfinished) = match spare {
            Some(spare) => (disk.open(&spare)?, spare),
            None => (disk.create(&self.spare_path(number))?, self.spare_path(number)),
        };
        // A salt of zero would let a run of zeros pass more easily for a frame.
        let salt = self.host.random() as u32 | 1;
        let fill = async {
            for offset in (file.size()?..capacity).step_by(ZEROS.len()) {
                file.write_at(offset, &ZEROS)?;
            }
            file.write_at(0, &header(self.incarnation, number, salt))?;
            file.sync().await
        };
        self.directory.discard_if_failed(&unfinished, fill.await)?;
        let path = self.path(number);
        self.directory.publish(&unfinished, &path, need).await?;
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
