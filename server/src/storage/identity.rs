//! Whose data directory this is.

use std::io;

use bytes::Bytes;
use prost::Message;

use super::chunk_file::{self, ChunkReader};
use super::directory::{Directory, UNFINISHED};
use super::preamble::Magic;
use super::{Need, StorageError};

const NAME: &str = "identity";
const MAGIC: Magic = Magic(*b"PADDOCKI");

#[derive(Clone, PartialEq, Eq, Message)]
pub struct Identity {
    /// `myid`.
    #[prost(uint64, tag = 1)]
    pub member: u64,
    /// Drawn when the directory is made. A member that lost its data is a stranger to the
    /// ensemble, and cannot vote as if it remembered.
    #[prost(fixed64, tag = 2)]
    pub incarnation: u64,
    /// How often a process has started on this incarnation.
    #[prost(uint64, tag = 3)]
    pub boot: u64,
    /// Set on founding or on first being addressed by an ensemble. Only a recovery changes it.
    #[prost(fixed64, optional, tag = 4)]
    pub cluster_id: Option<u64>,
    #[prost(bool, tag = 5)]
    pub standalone: bool,
    /// On the founder: the first membership, in case it stops before that reaches the log.
    #[prost(bytes = "bytes", tag = 6)]
    pub founding: Bytes,
    /// The data cannot be trusted, and the next start must set it aside.
    #[prost(bool, tag = 7)]
    pub condemned: bool,
    /// The recoveries that led to `cluster_id`, oldest first.
    #[prost(message, repeated, tag = 8)]
    pub successions: Vec<Succession>,
    /// On a survivor: the membership to go on with, until that reaches the log.
    #[prost(bytes = "bytes", tag = 9)]
    pub recovery: Bytes,
    /// It is condemned because its ensemble was given up in a recovery, and not for damage.
    #[prost(bool, tag = 10)]
    pub given_up: bool,
}

/// One ensemble was given up, and another began from a survivor's data.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Succession {
    #[prost(fixed64, tag = 1)]
    pub former: u64,
    #[prost(fixed64, tag = 2)]
    pub successor: u64,
    #[prost(uint64, tag = 3)]
    pub survivor: u64,
    #[prost(uint64, tag = 4)]
    pub zxid: u64,
    #[prost(int64, optional, tag = 5)]
    pub last_write_ms: Option<i64>,
}

impl Identity {
    pub(super) fn read(directory: &Directory) -> Result<Option<Self>, StorageError> {
        let path = directory.file(NAME);
        let file = match directory.disk.open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let mut reader = ChunkReader::new(file, &path, MAGIC)?;
        let identity = reader.next_chunk()?.and_then(|chunk| Self::decode(&chunk[..]).ok());
        identity.map(Some).ok_or_else(|| reader.damaged("it holds no identity"))
    }

    /// Replaces the stored identity, atomically and durably.
    pub async fn write(&self, directory: &Directory) -> io::Result<()> {
        let unfinished = directory.file(&format!("{NAME}{UNFINISHED}"));
        let write = || async {
            let file = directory.disk.create(&unfinished)?;
            chunk_file::write(file, MAGIC, [self.encode_to_vec()].into_iter()).await
        };
        directory.room.shortage(Need::Log).outlast(write).await?;
        directory.publish(&unfinished, &directory.file(NAME), Need::Log).await
    }
}
