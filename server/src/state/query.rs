//! Reads of the tree. Each writes the body of its reply straight into the connection's buffer.

use bytes::BufMut;

use super::identity::user_of;
use super::tree::Slot;
use super::{Caller, Permission, SessionId, State};
use crate::wire::{AclEntry, ErrorCode, Lookup, MultiHeader, OpCode, Stat, Writer};

impl State {
    pub fn look_up(
        &self,
        lookup: Lookup,
        path: &[u8],
        caller: Caller,
        out: &mut Vec<u8>,
    ) -> Result<(), ErrorCode> {
        let tree = &self.tree;
        let wanted =
            if lookup == Lookup::Acl { Permission::READ_OR_ADMIN } else { Permission::READ };
        let slot = match self.open(path, wanted, caller) {
            Err(_) if lookup == Lookup::Exists && path.contains(&0) => Err(ErrorCode::BadArguments),
            opened => opened,
        }?;
        match lookup {
            Lookup::Exists => {}
            Lookup::Data => out.put_nullable(tree[slot].data()),
            Lookup::Children | Lookup::ChildrenAndStat => {
                out.put_length(tree.child_count(slot));
                tree.children(slot).for_each(|child| out.put_buffer(tree[child].name()));
            }
            Lookup::Acl => self.show_acl(slot, caller, out),
            Lookup::DescendantCount if slot == Slot::ROOT => {
                out.put_u32(tree.totals().nodes as u32 - 1)
            }
            Lookup::DescendantCount => out.put_length(tree.subtree(slot).count() - 1),
        }
        if !matches!(lookup, Lookup::Children | Lookup::DescendantCount) {
            tree.stat(slot).encode(out);
        }
        Ok(())
    }

    /// The items succeed or fail one by one, and fail once the reply has reached `bytes_max`.
    pub fn look_up_many(
        &self,
        items: &[(Lookup, &[u8])],
        caller: Caller,
        bytes_max: usize,
        out: &mut Vec<u8>,
    ) {
        let limit = out.len() + bytes_max;
        for &(lookup, path) in items {
            let start = out.len();
            let opcode = if lookup == Lookup::Data { OpCode::GetData } else { OpCode::GetChildren };
            MultiHeader::success(opcode, out);
            let result = match start < limit {
                true => self.look_up(lookup, path, caller, out),
                false => Err(ErrorCode::Marshalling),
            };
            if let Err(code) = result {
                out.truncate(start);
                MultiHeader::failure(Some(code), out);
            }
        }
        MultiHeader::end(out);
    }

    /// Roughly the bytes that [`Self::look_up`] would write, or the work it would do in such terms.
    pub fn weigh(&self, lookup: Lookup, path: &[u8]) -> usize {
        const CHILD_BYTES: usize = 64;
        const NAMES_MEASURED: usize = 128;
        let tree = &self.tree;
        tree.find(path).map_or(0, |slot| match lookup {
            Lookup::Exists => 0,
            Lookup::Data => tree[slot].data_length(),
            Lookup::Acl => tree[slot].meta().acl.size(),
            Lookup::Children | Lookup::ChildrenAndStat => {
                let names =
                    tree.children(slot).take(NAMES_MEASURED).map(|child| tree[child].name().len());
                CHILD_BYTES * tree.child_count(slot) + names.sum::<usize>()
            }
            Lookup::DescendantCount => CHILD_BYTES * tree.totals().nodes as usize,
        })
    }

    /// With no access check.
    pub fn stat(&self, path: &[u8]) -> Option<Stat> {
        self.tree.find(path).map(|slot| self.tree.stat(slot))
    }

    /// The paths of a session's ephemeral nodes.
    pub fn ephemerals(&self, owner: SessionId) -> impl Iterator<Item = Vec<u8>> {
        self.tree.ephemerals(owner).map(|slot| self.tree.path(slot))
    }

    /// A password's hash is shown only to those who could replace the list anyway.
    fn show_acl(&self, slot: Slot, caller: Caller, out: &mut Vec<u8>) {
        let is_admin = self.authorize(slot, Permission::ADMIN, caller).is_ok();
        let entries: Vec<_> = self.tree[slot].meta().acl.list().entries().collect();
        out.put_list(entries, |out, entry| match entry.id {
            Some(id) if entry.scheme == b"digest" && !is_admin => {
                AclEntry { id: Some(&[user_of(id), b":x"].concat()), ..entry }.encode(out);
            }
            _ => entry.encode(out),
        });
    }
}
