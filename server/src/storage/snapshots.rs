//! Snapshot files. Each is named for the last log entry that it covers, and holds a label, which
//! belongs to the consensus layer, and then an [`Image`].

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;

use super::chunk_file::{self, Appender, ChunkReader};
use super::directory::{Directory, UNFINISHED};
use super::preamble::Magic;
use super::{Need, StorageError};
use crate::host::File;
use crate::state::{FEATURE_LEVEL, Image, Loader, State};

pub(super) const PREFIX: &str = "snapshot";
const MAGIC: Magic = Magic(*b"PADDOCKS");

#[derive(Clone)]
pub struct Snapshots(pub(super) Directory);

/// An open snapshot. It stays readable after its name has been purged.
#[derive(Clone)]
pub struct SnapshotFile {
    pub file: Arc<dyn File>,
    pub label: Bytes,
}

/// A snapshot that has been read back whole.
pub struct Loaded {
    pub snapshot: SnapshotFile,
    pub state: State,
}

/// A snapshot on its way in from the leader. Dropping it removes what has arrived.
pub struct Arriving {
    directory: Directory,
    path: PathBuf,
    appender: Appender,
}

impl Snapshots {
    pub async fn write(&self, index: u64, label: Bytes, image: &Image) -> io::Result<SnapshotFile> {
        let unfinished = self.0.file(&format!("writing{UNFINISHED}"));
        let write = || async {
            let file = self.0.disk.create(&unfinished)?;
            let chunks = [label.to_vec()].into_iter().chain(image.chunks());
            let written = chunk_file::write(file.clone(), MAGIC, chunks).await;
            self.0.discard_if_failed(&unfinished, written).map(|()| file)
        };
        let file = self.0.room.shortage(Need::Snapshot).outlast(write).await?;
        self.0.publish(&unfinished, &self.path(index), Need::Snapshot).await?;
        Ok(SnapshotFile { file, label })
    }

    /// `transfer` tells apart transfers that overlap.
    pub fn receive(&self, transfer: u64) -> io::Result<Arriving> {
        let path = self.0.file(&format!("receiving-{transfer:x}{UNFINISHED}"));
        let appender = Appender::new(self.0.disk.create(&path)?);
        Ok(Arriving { directory: self.0.clone(), path, appender })
    }

    pub async fn adopt(&self, arrived: Arriving, index: u64) -> io::Result<()> {
        self.0.publish(&arrived.path, &self.path(index), Need::LeadersSnapshot).await
    }

    /// Removes all but the newest `keep`, and any that the log no longer continues from because it
    /// is purged through `purged`. Returns the indexes that are left.
    pub fn prune(&self, keep: usize, purged: Option<u64>) -> io::Result<Vec<u64>> {
        let mut indexes = self.0.numbers(PREFIX)?;
        let stranded = indexes.partition_point(|&index| Some(index) < purged);
        let surplus =
            indexes.len().saturating_sub(keep).max(stranded).min(indexes.len().saturating_sub(1));
        indexes.drain(..surplus).try_for_each(|index| self.0.disk.remove(&self.path(index)))?;
        Ok(indexes)
    }

    pub fn bytes(&self) -> u64 {
        self.0.bytes(PREFIX)
    }

    /// The newest sound snapshot from which the log continues.
    pub(super) fn load_newest(
        &self,
        purged: Option<u64>,
        seed: u64,
    ) -> Result<Option<Loaded>, StorageError> {
        let usable = self.0.numbers(PREFIX)?.into_iter().filter(|&index| Some(index) >= purged);
        let mut first_damage = None;
        for index in usable.rev() {
            match load(&self.0, self.path(index), seed) {
                Err(error @ StorageError::Damaged { .. }) => {
                    tracing::warn!(%error, "trying an older snapshot, with more of the log");
                    first_damage.get_or_insert(error);
                }
                loaded => return loaded.map(Some),
            }
        }
        let Some(purged) = purged else { return Ok(None) };
        let missing =
            || StorageError::damaged(&self.path(purged), 0, "it is missing, and the log needs it");
        Err(first_damage.unwrap_or_else(missing))
    }

    fn path(&self, index: u64) -> PathBuf {
        self.0.numbered_file(PREFIX, index)
    }
}

impl Arriving {
    pub async fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.appender.append(bytes).await
    }

    pub async fn finish(&mut self, seed: u64) -> Result<Loaded, StorageError> {
        self.appender.sync().await?;
        load(&self.directory, self.path.clone(), seed)
    }
}

impl Drop for Arriving {
    fn drop(&mut self) {
        // The name is gone if it was adopted, and otherwise the next start removes it.
        let _ = self.directory.disk.remove(&self.path);
    }
}

fn load(directory: &Directory, path: PathBuf, seed: u64) -> Result<Loaded, StorageError> {
    let file = directory.disk.open(&path)?;
    let mut reader = ChunkReader::new(file.clone(), &path, MAGIC)?;
    let label = reader.next_chunk()?.ok_or_else(|| reader.damaged("it is empty"))?.into();
    let mut loader = Loader::default();
    while let Some(chunk) = reader.next_chunk()? {
        let fed = loader.feed(&chunk);
        if loader.feature_level() > FEATURE_LEVEL {
            return Err(StorageError::TooNew {
                file: path,
                what: "feature level",
                version: loader.feature_level(),
            });
        }
        fed.map_err(|_| reader.damaged("a record is malformed"))?;
    }
    let state =
        loader.finish(seed).map_err(|_| reader.damaged("its nodes do not match its digest"))?;
    Ok(Loaded { snapshot: SnapshotFile { file, label }, state })
}
