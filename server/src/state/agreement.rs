use bytes::BufMut;

use super::Policy;
use crate::wire::{Malformed, Reader};

/// The terms on which every member applies the log. The leader derives them from what the members
/// announce, and changes them by a log entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Agreement {
    /// 0 until the first leader has configured the ensemble.
    pub feature_level: u32,
    pub policy: Policy,
    /// No write takes the tree's footprint past this.
    pub data_bytes_max: u64,
}

impl Agreement {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_u32(self.feature_level);
        out.put_u32(self.policy.bits());
        out.put_u64(self.data_bytes_max);
    }

    pub(super) fn decode(reader: &mut Reader) -> Result<Self, Malformed> {
        Ok(Self {
            feature_level: reader.unsigned_int()?,
            policy: Policy::from_bits(reader.unsigned_int()?),
            data_bytes_max: reader.unsigned()?,
        })
    }
}
