use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Need, Room, StorageError};
use crate::host::{Disk, File};

/// Ends the name of a file that is still being written. One found at a start is removed.
pub const UNFINISHED: &str = ".tmp";

/// A directory that this process alone writes to.
#[derive(Clone)]
pub struct Directory {
    pub disk: Arc<dyn Disk>,
    pub room: Room,
    path: PathBuf,
    _lock: Arc<dyn File>,
}

impl Directory {
    /// Creates and locks Paddock's own directory inside `configured`.
    pub fn claim(
        disk: Arc<dyn Disk>,
        room: Room,
        configured: &Path,
        lock: &str,
    ) -> Result<Self, StorageError> {
        let zookeepers = configured.join("version-2");
        let is_data = |name: &String| name.starts_with("snapshot.") || name.starts_with("log.");
        if disk.list(&zookeepers)?.iter().any(is_data) {
            return Err(StorageError::ZooKeeperData(zookeepers));
        }
        let path = configured.join("paddock");
        disk.create_directory(&path)?;
        let lock = disk.create(&path.join(lock))?;
        if !lock.try_lock()? {
            return Err(StorageError::InUse(configured.to_owned()));
        }
        for name in disk.list(&path)?.iter().filter(|name| name.ends_with(UNFINISHED)) {
            disk.remove(&path.join(name))?;
        }
        Ok(Self { disk, room, path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Numbers are padded, so that the order of names is the order of numbers.
    pub fn numbered_file(&self, prefix: &str, number: u64) -> PathBuf {
        self.file(&format!("{prefix}-{number:016x}"))
    }

    /// The numbers of the files with this prefix, rising.
    pub fn numbers(&self, prefix: &str) -> io::Result<Vec<u64>> {
        let number = |name: &String| {
            u64::from_str_radix(name.strip_prefix(prefix)?.strip_prefix('-')?, 16).ok()
        };
        Ok(self.disk.list(&self.path)?.iter().filter_map(number).collect())
    }

    /// The size of the files with this prefix. One that goes meanwhile counts as empty.
    pub fn bytes(&self, prefix: &str) -> u64 {
        let size = |number| self.disk.open(&self.numbered_file(prefix, number))?.size();
        self.numbers(prefix).into_iter().flatten().flat_map(size).sum()
    }

    /// Removes an unfinished file if writing it has failed, to leave the room to the log.
    pub fn discard_if_failed<T>(&self, path: &Path, written: io::Result<T>) -> io::Result<T> {
        written.inspect_err(|_| drop(self.disk.remove(path)))
    }

    /// Gives a synced file its final name, durably.
    pub async fn publish(&self, from: &Path, to: &Path, need: Need) -> io::Result<()> {
        self.room.shortage(need).outlast(|| async { self.disk.rename(from, to) }).await?;
        self.sync().await
    }

    /// Moves the files with this prefix into the subdirectory `name`.
    pub async fn set_aside(&self, prefix: &str, name: &str) -> io::Result<()> {
        let aside = self.file(name);
        let create = || async { self.disk.create_directory(&aside) };
        self.room.shortage(Need::Log).outlast(create).await?;
        for number in self.numbers(prefix)? {
            let file = self.numbered_file(prefix, number);
            self.disk.rename(&file, &aside.join(file.file_name().expect("it has a name")))?;
        }
        self.disk.sync_directory(&aside).await?;
        self.sync().await
    }

    pub async fn sync(&self) -> io::Result<()> {
        self.disk.sync_directory(&self.path).await
    }
}
