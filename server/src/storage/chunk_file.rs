//! A file that is written once, in checksummed chunks: the identity, and snapshots.
//!
//! ```text
//! preamble (length u32, bytes, crc u32)* and last an empty chunk
//! ```
//!
//! Each CRC covers all that came before it, so a lost or swapped chunk shows too.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::BufMut;

use super::StorageError;
use super::preamble::{Magic, PREAMBLE_BYTES};
use crate::host::File;
use crate::wire::Writer;

/// A sync of the log can have to wait for other files' dirty pages, so few are left to pile up.
const SYNC_EVERY_BYTES: u64 = 8 << 20;

/// Appends to a file, and syncs it as it grows.
pub struct Appender {
    file: Arc<dyn File>,
    size: u64,
    synced: u64,
}

impl Appender {
    pub fn new(file: Arc<dyn File>) -> Self {
        Self { file, size: 0, synced: 0 }
    }

    pub async fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_at(self.size, bytes)?;
        self.size += bytes.len() as u64;
        if self.size - self.synced >= SYNC_EVERY_BYTES {
            self.sync().await?;
        }
        Ok(())
    }

    pub async fn sync(&mut self) -> io::Result<()> {
        self.synced = self.size;
        self.file.sync().await
    }
}

/// Writes and syncs a whole file. No chunk may be empty.
pub async fn write(
    file: Arc<dyn File>,
    magic: Magic,
    chunks: impl Iterator<Item = Vec<u8>>,
) -> io::Result<()> {
    let mut appender = Appender::new(file);
    let mut crc = crc32fast::Hasher::new();
    let mut out = magic.preamble().to_vec();
    for chunk in chunks.chain([Vec::new()]) {
        out.put_buffer(&chunk);
        crc.update(&chunk);
        out.put_u32(crc.clone().finalize());
        appender.append(&out).await?;
        out.clear();
    }
    appender.sync().await
}

pub struct ChunkReader {
    file: Arc<dyn File>,
    path: PathBuf,
    size: u64,
    chunk_start: u64,
    offset: u64,
    crc: crc32fast::Hasher,
}

impl ChunkReader {
    pub fn new(file: Arc<dyn File>, path: &Path, magic: Magic) -> Result<Self, StorageError> {
        let (size, crc) = (file.size()?, crc32fast::Hasher::new());
        let mut reader = Self { file, path: path.to_owned(), size, chunk_start: 0, offset: 0, crc };
        magic.check(&reader.take(PREAMBLE_BYTES)?, path)?;
        Ok(reader)
    }

    /// `None` at the end.
    pub fn next_chunk(&mut self) -> Result<Option<Vec<u8>>, StorageError> {
        self.chunk_start = self.offset;
        let length = self.take_u32()?;
        let chunk = self.take(length as usize)?;
        self.crc.update(&chunk);
        if self.take_u32()? != self.crc.clone().finalize() {
            return Err(self.damaged("a checksum does not match"));
        }
        // A zeroed length before an old checksum would pass for the end.
        if chunk.is_empty() && self.offset != self.size {
            return Err(self.damaged("it goes on past its end"));
        }
        Ok(Some(chunk).filter(|chunk| !chunk.is_empty()))
    }

    pub fn damaged(&self, problem: &'static str) -> StorageError {
        StorageError::damaged(&self.path, self.chunk_start, problem)
    }

    fn take_u32(&mut self) -> Result<u32, StorageError> {
        Ok(u32::from_be_bytes(self.take(4)?.try_into().expect("four bytes were taken")))
    }

    fn take(&mut self, length: usize) -> Result<Vec<u8>, StorageError> {
        if length as u64 > self.size - self.offset {
            return Err(self.damaged("it ends too soon"));
        }
        let mut bytes = vec![0; length];
        self.file.read_at(self.offset, &mut bytes)?;
        self.offset += length as u64;
        Ok(bytes)
    }
}
