//! Which slots hold each node's children.
//!
//! Nothing here grows in one large step: copying tens of megabytes would hold the core for longer
//! than an election timeout.

use std::slice;

use hashbrown::HashTable;

use super::Slot;

const CHUNK_PARENTS: usize = 256;
/// A table that reaches this size is split, and from then on grows a shard at a time.
const UNSHARDED_MAX: usize = 1 << 15;
const SHARDS: usize = 256;

/// By the parent's slot.
#[derive(Default)]
pub struct Families(Vec<Option<Box<Chunk>>>);

type Chunk = [Option<Box<Family>>; CHUNK_PARENTS];

/// One parent's children. It serves both to find one and to list them all.
enum Family {
    Small(HashTable<Child>),
    Large { shards: Box<[HashTable<Child>]>, count: usize },
}

/// It carries the hash of its name, so that a table can grow without visiting any node.
#[derive(Clone, Copy)]
pub struct Child {
    pub slot: Slot,
    pub hash: u32,
}

impl Families {
    pub fn find(&self, parent: Slot, hash: u32, is_it: impl Fn(Slot) -> bool) -> Option<Slot> {
        let tables = self.family(parent)?.tables();
        let is_it = |child: &Child| child.hash == hash && is_it(child.slot);
        tables[shard(hash, tables.len())].find(spread(hash), is_it).map(|child| child.slot)
    }

    pub fn count(&self, parent: Slot) -> usize {
        match self.family(parent) {
            Some(Family::Small(table)) => table.len(),
            Some(Family::Large { count, .. }) => *count,
            None => 0,
        }
    }

    pub fn list(&self, parent: Slot) -> impl Iterator<Item = Slot> {
        self.family(parent).map_or(&[][..], Family::tables).iter().flatten().map(|child| child.slot)
    }

    pub fn add(&mut self, parent: Slot, child: Child) {
        let new = || Box::new(Family::Small(HashTable::new()));
        let family = &mut **self.place(parent).get_or_insert_with(new);
        family.add(child);
        if let Family::Small(table) = family
            && table.len() == UNSHARDED_MAX
        {
            let mut large =
                Family::Large { shards: vec![HashTable::new(); SHARDS].into(), count: 0 };
            table.iter().for_each(|&child| large.add(child));
            *family = large;
        }
    }

    pub fn remove(&mut self, parent: Slot, Child { slot, hash }: Child) {
        let family = self.place(parent).as_mut().expect("the parent lists its child");
        let table = family.table_to_change(hash, -1);
        let entry = table.find_entry(spread(hash), |child| child.slot == slot);
        entry.ok().expect("the parent lists its child").remove();
        if table.len() < table.capacity() / 8 {
            // Listing visits the whole table, so a drained queue must not stay large.
            table.shrink_to(2 * table.len(), |child| spread(child.hash));
        }
        if self.count(parent) == 0 {
            *self.place(parent) = None;
        }
    }

    fn family(&self, parent: Slot) -> Option<&Family> {
        let chunk = self.0.get(parent.index() / CHUNK_PARENTS)?.as_ref()?;
        chunk[parent.index() % CHUNK_PARENTS].as_deref()
    }

    fn place(&mut self, parent: Slot) -> &mut Option<Box<Family>> {
        let chunk = parent.index() / CHUNK_PARENTS;
        if chunk >= self.0.len() {
            self.0.resize_with(chunk + 1, || None);
        }
        let chunk = self.0[chunk].get_or_insert_with(|| Box::new([const { None }; _]));
        &mut chunk[parent.index() % CHUNK_PARENTS]
    }
}

impl Family {
    fn tables(&self) -> &[HashTable<Child>] {
        match self {
            Self::Small(table) => slice::from_ref(table),
            Self::Large { shards, .. } => shards,
        }
    }

    fn add(&mut self, child: Child) {
        let table = self.table_to_change(child.hash, 1);
        table.insert_unique(spread(child.hash), child, |child| spread(child.hash));
    }

    fn table_to_change(&mut self, hash: u32, change: isize) -> &mut HashTable<Child> {
        match self {
            Self::Small(table) => table,
            Self::Large { shards, count } => {
                *count = count.strict_add_signed(change);
                &mut shards[shard(hash, SHARDS)]
            }
        }
    }
}

/// A table takes a bucket from a hash's low bits and a tag from its top seven.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

/// By the bits between those. `tables` is a power of two.
fn shard(hash: u32, tables: usize) -> usize {
    (hash >> 17) as usize & (tables - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_keeps_every_child_as_it_is_split_and_drained() {
        let (mut families, parent, size) = (Families::default(), Slot(1000), 3 * UNSHARDED_MAX);
        let child = |slot: usize| Child {
            slot: Slot(slot as u32),
            hash: (slot as u32).wrapping_mul(0x9e37_79b9),
        };
        (0..size).for_each(|slot| families.add(parent, child(slot)));
        let tables = families.family(parent).unwrap().tables();
        assert!(tables.iter().all(|table| table.len() < UNSHARDED_MAX / 10));

        (1..size).step_by(2).for_each(|slot| families.remove(parent, child(slot)));
        for Child { slot, hash } in (0..size).map(child) {
            assert_eq!(
                families.find(parent, hash, |_| true),
                Some(slot).filter(|slot| slot.0 % 2 == 0)
            );
        }
        assert_eq!((families.count(parent), families.list(parent).count()), (size / 2, size / 2));

        (0..size).step_by(2).for_each(|slot| families.remove(parent, child(slot)));
        assert!(families.family(parent).is_none());
    }
}
