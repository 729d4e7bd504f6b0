//! What every file starts with: what it is, its format version, and a CRC of the two.

use std::path::Path;

use super::StorageError;

pub const FORMAT_VERSION: u32 = 1;
pub const PREAMBLE_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub struct Magic(pub [u8; 8]);

impl Magic {
    pub fn preamble(self) -> [u8; PREAMBLE_BYTES] {
        self.with_version(FORMAT_VERSION)
    }

    /// The CRC is what tells a newer format from a damaged version number.
    pub fn check(self, bytes: &[u8], path: &Path) -> Result<(), StorageError> {
        let version =
            bytes.get(8..).and_then(<[u8]>::first_chunk).map(|bytes| u32::from_be_bytes(*bytes));
        match version.filter(|&version| bytes.starts_with(&self.with_version(version))) {
            Some(FORMAT_VERSION) => Ok(()),
            Some(version) => {
                Err(StorageError::TooNew { file: path.to_owned(), what: "format", version })
            }
            None => Err(StorageError::damaged(path, 0, "it does not start as Paddock's files do")),
        }
    }

    pub(super) fn with_version(self, version: u32) -> [u8; PREAMBLE_BYTES] {
        let mut bytes = [0; PREAMBLE_BYTES];
        bytes[..8].copy_from_slice(&self.0);
        bytes[8..12].copy_from_slice(&version.to_be_bytes());
        let crc = crc32fast::hash(&bytes[..12]);
        bytes[12..].copy_from_slice(&crc.to_be_bytes());
        bytes
    }
}
