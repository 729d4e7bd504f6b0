//! One znode in one allocation.

use triomphe::{Arc, HeaderSliceWithLengthProtected, ThinArc};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Slot;
use crate::state::{Acl, FirstValues, SessionId, Stamp, Zxid};

/// Longer data gets an allocation of its own, so that copying a node stays cheap.
const INLINE_BYTES_MAX: usize = 512;
/// A header, and a place in the slots and among the parent's children.
const OVERHEAD_BYTES: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Persistent,
    Ephemeral(SessionId),
    Container,
    Ttl { ms: u64 },
}

impl Kind {
    const CONTAINER: u64 = 1 << 63;
    const TTL: u64 = 0xff << 56;
    pub const TTL_MS_MAX: u64 = (1 << 40) - 1;

    /// The `ephemeralOwner` of ZooKeeper's files.
    pub fn pack(self) -> u64 {
        match self {
            Self::Persistent => 0,
            Self::Ephemeral(SessionId(id)) => id,
            Self::Container => Self::CONTAINER,
            Self::Ttl { ms } => Self::TTL | ms,
        }
    }

    pub fn unpack(owner: u64) -> Self {
        match owner {
            0 => Self::Persistent,
            Self::CONTAINER => Self::Container,
            _ if owner & !Self::TTL_MS_MAX == Self::TTL => {
                Self::Ttl { ms: owner & Self::TTL_MS_MAX }
            }
            _ => Self::Ephemeral(SessionId(owner)),
        }
    }
}

/// All that is stored of a node, apart from its name and data.
#[derive(Clone, Debug)]
pub struct Meta {
    pub created: Stamp,
    pub modified: Stamp,
    pub pzxid: Zxid,
    /// Children ever created: the next sequential suffix, and the source of `cversion`.
    pub children_created: u64,
    pub version: i32,
    pub aversion: i32,
    /// A packed [`Kind`].
    pub owner: u64,
    pub acl: Acl,
}

impl Meta {
    pub fn new(kind: Kind, acl: Acl, at: Stamp) -> Self {
        let FirstValues { children_created, version, .. } = FirstValues::get();
        Self {
            created: at,
            modified: at,
            pzxid: at.zxid,
            children_created,
            version,
            aversion: 0,
            owner: kind.pack(),
            acl,
        }
    }

    pub fn kind(&self) -> Kind {
        Kind::unpack(self.owner)
    }
}

#[derive(Clone, Debug)]
struct Header {
    meta: Meta,
    parent: Slot,
    name_length: u32,
    /// Of the name and data, so that the digest need not read them again.
    checksum: u32,
    is_null: bool,
    long_data: Option<ThinArc<(), u8>>,
}

/// A header, then the name, then short data. A clone shares the allocation, and a change to a
/// shared node copies it first, so that a snapshot's view stands still.
#[derive(Clone, Debug)]
pub struct Node(ThinArc<Header, u8>);

impl Node {
    pub fn new(parent: Slot, name: &[u8], data: Option<&[u8]>, meta: Meta) -> Self {
        let bytes = data.unwrap_or_default();
        let is_long = bytes.len() > INLINE_BYTES_MAX;
        let header = Header {
            meta,
            parent,
            name_length: name.len() as u32,
            checksum: checksum(name, bytes),
            is_null: data.is_none(),
            long_data: is_long.then(|| ThinArc::from_header_and_slice((), bytes)),
        };
        let inline = [name, if is_long { &[] } else { bytes }].concat();
        Self(ThinArc::from_header_and_slice(header, &inline))
    }

    pub fn meta(&self) -> &Meta {
        &self.header().meta
    }

    pub fn parent(&self) -> Slot {
        self.header().parent
    }

    pub fn name(&self) -> &[u8] {
        &self.0.slice[..self.header().name_length as usize]
    }

    /// Null and empty are different values to a client.
    pub fn data(&self) -> Option<&[u8]> {
        let header = self.header();
        match &header.long_data {
            Some(long) => Some(&long.slice),
            None => (!header.is_null).then(|| &self.0.slice[header.name_length as usize..]),
        }
    }

    pub fn data_length(&self) -> usize {
        self.data().map_or(0, <[u8]>::len)
    }

    /// What it counts for against the data limit. An ACL counts in full even if it is shared.
    pub fn footprint(&self) -> u64 {
        (OVERHEAD_BYTES + self.name().len() + self.data_length() + self.meta().acl.size()) as u64
    }

    pub fn edit_meta(&mut self, edit: impl FnOnce(&mut Meta)) {
        self.edit(|node| edit(&mut node.header_mut().meta));
    }

    pub fn set_data(&mut self, data: Option<&[u8]>) {
        match data {
            // The usual write replaces a value with one of the same size, and needs no allocation.
            Some(data) if data.len() == self.data_length() && data.len() <= INLINE_BYTES_MAX => {
                let (name_length, checksum) = (self.name().len(), checksum(self.name(), data));
                self.edit(|node| {
                    node.slice_mut()[name_length..].copy_from_slice(data);
                    node.header_mut().checksum = checksum;
                    node.header_mut().is_null = false;
                });
            }
            _ => *self = Self::new(self.parent(), self.name(), data, self.meta().clone()),
        }
    }

    /// This node's share of the tree's digest. It leaves out slots, which differ between members.
    pub fn digest(&self) -> u64 {
        let Header { meta, checksum, is_null, .. } = self.header();
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let fields = [
            meta.created.zxid.0,
            meta.created.time_ms as u64,
            meta.modified.zxid.0,
            meta.modified.time_ms as u64,
            meta.pzxid.0,
            meta.children_created << 1 | u64::from(*is_null),
            meta.owner,
            pair(meta.version as u32, meta.aversion as u32),
            pair(meta.acl.checksum(), *checksum),
        ];
        xxh3_64(fields.map(u64::to_le_bytes).as_flattened())
    }

    fn header(&self) -> &Header {
        &self.0.header.header
    }

    fn edit(&mut self, edit: impl FnOnce(&mut HeaderSliceWithLengthProtected<Header, u8>)) {
        if ThinArc::strong_count(&self.0) > 1 {
            self.0 = ThinArc::from_header_and_slice(self.header().clone(), &self.0.slice);
        }
        self.0.with_arc_mut(|arc| edit(Arc::get_mut(arc).expect("no other handle is left")));
    }
}

fn checksum(name: &[u8], data: &[u8]) -> u32 {
    xxh3_64_with_seed(data, xxh3_64(name)) as u32
}
