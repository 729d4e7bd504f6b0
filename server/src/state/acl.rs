//! Access control lists: what one may say, and whom it lets in.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::ops::Range;

use hashbrown::HashSet;
use ipnet::IpNet;
use triomphe::Arc;

use super::Policy;
use super::identity::{Caller, Identity};
use crate::wire::{AclEntry, AclList, ErrorCode, Reader, Writer};

/// The most that a list may grow to when its `auth` entries are expanded.
const EXPANDED_BYTES_MAX: usize = 1 << 20;
/// A check tries them one by one.
const NETWORKS_MAX: usize = 1024;
/// What a stored list takes beside its encoding.
const OVERHEAD_BYTES: usize = 128;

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
    /// Where each scheme and id is in `encoded`, in their order, with all its permissions.
    names: Box<[([Range<u32>; 2], i32)]>,
    networks: Box<[(IpNet, i32)]>,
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
            || caller.identities().any(|identity| self.0.permissions_of(identity) & wanted.0 != 0)
    }
}

impl Stored {
    fn permissions_of(&self, identity: Identity) -> i32 {
        match identity {
            Identity::Super => !0,
            Identity::Digest(name) | Identity::Sasl(name) | Identity::X509(name) => {
                let text = |at: &Range<u32>| &self.encoded[at.start as usize..at.end as usize];
                let wanted = [identity.scheme().as_bytes(), name];
                let found =
                    self.names.binary_search_by_key(&wanted, |(at, _)| at.each_ref().map(text));
                found.map_or(0, |index| self.names[index].1)
            }
            Identity::Ip(address) => {
                let covering =
                    self.networks.iter().filter(|(network, _)| network.contains(&address));
                covering.fold(0, |all, (_, permissions)| all | permissions)
            }
        }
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
    bytes: usize,
    sweep_at_bytes: usize,
}

impl Default for AclTable {
    fn default() -> Self {
        let open = store(AclList::OPEN);
        Self { lists: HashSet::from([open.clone()]), open, bytes: 0, sweep_at_bytes: 0 }
    }
}

impl AclTable {
    /// The list to store when `caller` asks for `asked`: no duplicates, and `auth` expanded.
    pub fn resolve(
        &mut self,
        asked: AclList,
        caller: Caller,
        policy: Policy,
    ) -> Result<Acl, ErrorCode> {
        if asked == AclList::OPEN {
            return Ok(self.open.clone());
        }
        let mut seen = HashSet::new();
        let mut entries = Vec::new();
        let mut expanded_bytes = 0;
        for entry in asked.entries().filter(|&entry| seen.insert(entry)) {
            if entry.scheme != b"auth" {
                validate(entry, policy)?;
                entries.push(entry);
                continue;
            }
            let before = entries.len();
            entries.extend(caller.identities().filter_map(|identity| {
                let scheme = identity.scheme().as_bytes();
                Some(AclEntry { scheme, id: Some(identity.name()?), ..entry })
            }));
            expanded_bytes += caller.0.len();
            if entries.len() == before || expanded_bytes > EXPANDED_BYTES_MAX {
                return Err(ErrorCode::InvalidAcl);
            }
        }
        let networks = entries.iter().filter(|entry| entry.scheme == b"ip");
        if entries.is_empty() || networks.count() > NETWORKS_MAX {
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
        // Sweeping only when the table has grown by a share keeps the cost per byte constant.
        let cost = |acl: &Acl| OVERHEAD_BYTES + acl.size();
        if self.bytes >= self.sweep_at_bytes {
            self.lists.retain(|acl| !acl.0.is_unique());
            self.bytes = self.lists.iter().map(cost).sum();
            self.sweep_at_bytes = self.bytes + self.bytes / 4;
        }
        let acl = store(list);
        self.bytes += cost(&acl);
        self.lists.insert(acl.clone());
        acl
    }
}

fn store(list: AclList) -> Acl {
    let (mut public, mut names, mut networks) = (0, BTreeMap::<_, i32>::new(), Vec::new());
    for AclEntry { permissions, scheme, id } in list.entries() {
        match (scheme, id) {
            (b"world", _) => public |= permissions,
            (b"ip", Some(id)) => networks.extend(network(id).zip(Some(permissions))),
            (_, Some(id)) => *names.entry([scheme, id]).or_default() |= permissions,
            (_, None) => {}
        }
    }
    let locate = |text: &[u8]| {
        let start = (text.as_ptr().addr() - list.bytes().as_ptr().addr()) as u32;
        start..start + text.len() as u32
    };
    Acl(Arc::new(Stored {
        encoded: list.bytes().into(),
        public,
        names: names
            .into_iter()
            .map(|(name, permissions)| (name.map(locate), permissions))
            .collect(),
        networks: networks.into(),
        checksum: crc32fast::hash(list.bytes()),
    }))
}

fn validate(entry: AclEntry, policy: Policy) -> Result<(), ErrorCode> {
    let id = entry.id.ok_or(ErrorCode::Marshalling);
    let valid = match entry.scheme {
        b"world" => id? == b"anyone",
        b"ip" => network(id?).is_some(),
        // Java splits at colons, drops empty parts from the end, and wants two.
        b"digest" => {
            id?.rsplit(|&byte| byte == b':').skip_while(|part| part.is_empty()).count() == 2
        }
        b"sasl" if policy.sasl_acls => is_principal(id?),
        // Java parses it as a distinguished name. One that is none would merely match nobody.
        b"x509" if policy.x509_acls => id?.is_empty() || id?.contains(&b'='),
        _ => false,
    };
    valid.then_some(()).ok_or(ErrorCode::InvalidAcl)
}

/// Any name will do, but one with an `@` has the shape `name[/host]@realm`.
fn is_principal(id: &[u8]) -> bool {
    let slashes = |part: &[u8]| part.iter().filter(|&&byte| byte == b'/').count();
    match id.split(|&byte| byte == b'@').collect::<Vec<_>>()[..] {
        [_] => true,
        [name, realm] => slashes(name) <= 1 && slashes(realm) == 0,
        _ => false,
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn entry<'a>(scheme: &'a str, id: &'a str, permission: Permission) -> AclEntry<'a> {
        AclEntry { permissions: permission.0, scheme: scheme.as_bytes(), id: Some(id.as_bytes()) }
    }

    #[test]
    fn an_identity_has_the_permissions_of_all_entries_that_name_it() {
        let acl = AclTable::default().intern_entries(&[
            entry("digest", "z:1", Permission::READ),
            entry("ip", "10.0.0.0/8", Permission::CREATE),
            entry("digest", "a:1", Permission::ADMIN),
            entry("digest", "z:1", Permission::WRITE),
            entry("ip", "10.1.1.1", Permission::DELETE),
            entry("sasl", "a:2", Permission::WRITE),
        ]);
        let identities = [b"z:1", b"a:1", b"a:2"].map(|id| Identity::Digest(id));
        assert_eq!(identities.map(|identity| acl.0.permissions_of(identity)), [3, 16, 0]);
        let namesakes = [Identity::Sasl(b"a:2"), Identity::X509(b"a:2"), Identity::Sasl(b"a:1")];
        assert_eq!(namesakes.map(|identity| acl.0.permissions_of(identity)), [2, 0, 0]);
        let addresses = [[10, 1, 1, 1], [10, 2, 2, 2], [11, 1, 1, 1]].map(IpAddr::from);
        assert_eq!(addresses.map(|ip| acl.0.permissions_of(Identity::Ip(ip))), [12, 4, 0]);
    }

    #[test]
    fn large_lists_that_are_out_of_use_do_not_pile_up_among_small_ones() {
        let mut table = AclTable::default();
        let mut intern =
            |id: String| table.intern_entries(&[entry("digest", &id, Permission::READ)]);
        let in_use: Vec<_> = (0..1000).map(|number| intern(format!("u:{number}"))).collect();
        (0..50).for_each(|number| drop(intern(format!("u:{number:060000}"))));
        assert!(table.lists.len() <= in_use.len() + 3, "{} are kept", table.lists.len());
    }
}
