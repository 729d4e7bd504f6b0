//! Access control lists: what one may say, and whom it lets in.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::net::IpAddr;

use hashbrown::HashSet;
use ipnet::IpNet;
use triomphe::Arc;

use super::identity::{Caller, Identity};
use crate::wire::{AclEntry, AclList, ErrorCode, Reader, Writer};

/// The most that a list may grow to when its `auth` entries are expanded.
const EXPANDED_BYTES_MAX: usize = 1 << 20;

/// Permission bits. Holding any one of them is enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permission(pub(super) i32);

impl Permission {
    pub const READ: Self = Self(1);
    pub const WRITE: Self = Self(2);
    pub const CREATE: Self = Self(4);
    pub const DELETE: Self = Self(8);
    pub const ADMIN: Self = Self(16);
    pub const READ_OR_ADMIN: Self = Self(Self::READ.0 | Self::ADMIN.0);
}

/// A stored list, shared by all the nodes that have it.
#[derive(Clone, Debug)]
pub struct Acl(Arc<Stored>);

#[derive(Debug)]
struct Stored {
    encoded: Box<[u8]>,
    /// What `world:anyone` may do, which settles nearly every check.
    public: i32,
    checksum: u32,
}

impl Acl {
    pub fn list(&self) -> AclList<'_> {
        AclList::decode(&mut Reader::new(&self.0.encoded)).expect("only whole lists are stored")
    }

    /// Of the list, in bytes.
    pub(super) fn size(&self) -> usize {
        self.0.encoded.len()
    }

    pub(super) fn checksum(&self) -> u32 {
        self.0.checksum
    }

    /// The same for two handles on one stored list, for as long as either lives.
    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(super) fn grants(&self, wanted: Permission, caller: Caller) -> bool {
        self.0.public & wanted.0 != 0
            || caller.identities().any(|identity| {
                let mut entries = self.list().entries();
                identity == Identity::Super
                    || entries
                        .any(|entry| entry.permissions & wanted.0 != 0 && names(entry, identity))
            })
    }
}

fn names(entry: AclEntry, identity: Identity) -> bool {
    match (entry.scheme, identity) {
        (b"digest", Identity::Digest(digest)) => entry.id == Some(digest),
        (b"ip", Identity::Ip(address)) => {
            entry.id.and_then(network).is_some_and(|network| network.contains(&address))
        }
        _ => false,
    }
}

fn network(id: &[u8]) -> Option<IpNet> {
    let id = str::from_utf8(id).ok()?;
    id.parse().ok().or_else(|| id.parse::<IpAddr>().ok().map(IpNet::from))
}

/// Keeps one copy of each list in use.
#[derive(Debug)]
pub(super) struct AclTable {
    lists: HashSet<Acl>,
    open: Acl,
    sweep_at: usize,
}

impl Default for AclTable {
    fn default() -> Self {
        let open = store(AclList::OPEN);
        Self { lists: HashSet::from([open.clone()]), open, sweep_at: 0 }
    }
}

impl AclTable {
    /// The list to store when `caller` asks for `asked`: no duplicates, and `auth` expanded.
    pub fn resolve(&mut self, asked: AclList, caller: Caller) -> Result<Acl, ErrorCode> {
        if asked == AclList::OPEN {
            return Ok(self.open.clone());
        }
        let mut seen = HashSet::new();
        let mut entries = Vec::new();
        let mut expanded_bytes = 0;
        for entry in asked.entries().filter(|&entry| seen.insert(entry)) {
            if entry.scheme != b"auth" {
                validate(entry)?;
                entries.push(entry);
                continue;
            }
            let before = entries.len();
            entries.extend(caller.identities().filter_map(|identity| match identity {
                Identity::Digest(id) => Some(AclEntry { scheme: b"digest", id: Some(id), ..entry }),
                Identity::Ip(_) | Identity::Super => None,
            }));
            expanded_bytes += caller.0.len();
            if entries.len() == before || expanded_bytes > EXPANDED_BYTES_MAX {
                return Err(ErrorCode::InvalidAcl);
            }
        }
        if entries.is_empty() {
            return Err(ErrorCode::InvalidAcl);
        }
        Ok(self.intern_entries(&entries))
    }

    pub fn intern_entries(&mut self, entries: &[AclEntry]) -> Acl {
        let mut encoded = Vec::new();
        encoded.put_list(entries, |out, entry| entry.encode(out));
        self.intern(AclList::decode(&mut Reader::new(&encoded)).expect("it was just encoded"))
    }

    pub fn intern(&mut self, list: AclList) -> Acl {
        if let Some(acl) = self.lists.get(list.bytes()) {
            return acl.clone();
        }
        // Sweeping only when the table has doubled keeps the cost per list constant.
        if self.lists.len() >= self.sweep_at {
            self.lists.retain(|acl| !acl.0.is_unique());
            self.sweep_at = 2 * self.lists.len();
        }
        let acl = store(list);
        self.lists.insert(acl.clone());
        acl
    }
}

fn store(list: AclList) -> Acl {
    let public = list.entries().filter(|entry| entry.scheme == b"world");
    Acl(Arc::new(Stored {
        encoded: list.bytes().into(),
        public: public.fold(0, |all, entry| all | entry.permissions),
        checksum: crc32fast::hash(list.bytes()),
    }))
}

fn validate(entry: AclEntry) -> Result<(), ErrorCode> {
    let id = entry.id.ok_or(ErrorCode::Marshalling);
    let valid = match entry.scheme {
        b"world" => id? == b"anyone",
        b"ip" => network(id?).is_some(),
        // Java splits at colons, drops empty parts from the end, and wants two.
        b"digest" => {
            id?.rsplit(|&byte| byte == b':').skip_while(|part| part.is_empty()).count() == 2
        }
        _ => false,
    };
    valid.then_some(()).ok_or(ErrorCode::InvalidAcl)
}

impl Borrow<[u8]> for Acl {
    fn borrow(&self) -> &[u8] {
        &self.0.encoded
    }
}

impl Hash for Acl {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.encoded.hash(hasher);
    }
}

impl PartialEq for Acl {
    fn eq(&self, other: &Self) -> bool {
        self.0.encoded == other.0.encoded
    }
}

impl Eq for Acl {}
