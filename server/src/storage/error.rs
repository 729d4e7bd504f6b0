use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{} is damaged at offset {offset}: {problem}", file.display())]
    Damaged { file: PathBuf, offset: u64, problem: &'static str },
    #[error("{} was written by a newer Paddock ({what} {version}); run that version", file.display())]
    TooNew { file: PathBuf, what: &'static str, version: u32 },
    #[error("{} is in use by another Paddock process", .0.display())]
    InUse(PathBuf),
    #[error(
        "{} holds ZooKeeper's data, which Paddock cannot take over; give Paddock a directory of its own",
        .0.display()
    )]
    ZooKeeperData(PathBuf),
    /// The directories are sound, but are not the ones that the settings describe.
    #[error("{}: {problem}", directory.display())]
    Mismatch { directory: PathBuf, problem: String },
}

impl StorageError {
    pub(super) fn damaged(file: &Path, offset: u64, problem: &'static str) -> Self {
        Self::Damaged { file: file.to_owned(), offset, problem }
    }
}

impl From<StorageError> for io::Error {
    fn from(error: StorageError) -> Self {
        match error {
            StorageError::Io(error) => error,
            other => Self::other(other),
        }
    }
}
