//! The znodes and the indexes over them. It knows the shape of the tree and none of its rules.
//!
//! Only [`Slots`] is stored. Everything else here is derived from it, and rebuilt on load.

mod children;
mod node;
mod slots;

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::Index;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use self::children::{Child, Families};
pub use self::node::{Kind, Meta, Node};
pub use self::slots::{Slot, Slots};
use super::{SessionId, path};
use crate::wire::{Malformed, Stat};

/// What an ephemeral node weighs beside its path. It stands for the time that its removal takes.
pub const EPHEMERAL_WEIGHT: usize = 256;

pub struct Tree {
    slots: Slots,
    families: Families,
    hasher: FixedState,
    free: Vec<Slot>,
    ephemerals: BTreeSet<(SessionId, Slot)>,
    ephemeral_weights: HashMap<SessionId, usize>,
    /// Containers and TTL nodes.
    reapable: BTreeSet<Slot>,
    totals: Totals,
    /// While a multi runs: what each changed slot held before.
    undo: Option<Vec<(Slot, Option<Node>)>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub nodes: u64,
    pub ephemerals: u64,
    /// Of names and data.
    pub bytes: u64,
    /// An estimate of the nodes' memory that is the same on every member.
    pub footprint: u64,
    /// The sum of the nodes' digests, so that the order of changes does not matter.
    pub digest: u64,
}

impl Tree {
    /// Indexes `slots`. `seed` keeps clients from choosing names that collide.
    pub fn new(slots: Slots, seed: u64) -> Result<Self, Malformed> {
        let mut tree = Self {
            free: slots.all().rev().filter(|&slot| slots.get(slot).is_none()).collect(),
            slots: slots.clone(),
            families: Families::default(),
            hasher: FixedState::with_seed(seed),
            ephemerals: BTreeSet::new(),
            ephemeral_weights: HashMap::new(),
            reapable: BTreeSet::new(),
            totals: Totals::default(),
            undo: None,
        };
        tree.free.reserve(slots.all().size_hint().0);
        slots.get(Slot::ROOT).ok_or(Malformed)?;
        for (slot, node) in slots.nodes() {
            slots.get(node.parent()).ok_or(Malformed)?;
            tree.link(slot, node);
        }
        // Nodes that are their own ancestors cannot be reached.
        if tree.subtree(Slot::ROOT).count() as u64 != tree.totals.nodes {
            return Err(Malformed);
        }
        for (_, slot) in tree.ephemerals.clone() {
            tree.weigh(slots.get(slot).ok_or(Malformed)?, 1);
        }
        Ok(tree)
    }

    pub fn slots(&self) -> &Slots {
        &self.slots
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn find(&self, path: &[u8]) -> Option<Slot> {
        path::names(path)?.try_fold(Slot::ROOT, |parent, name| self.child(parent, name))
    }

    pub fn child(&self, parent: Slot, name: &[u8]) -> Option<Slot> {
        self.families.find(parent, self.hash(name), |slot| self[slot].name() == name)
    }

    /// In no particular order.
    pub fn children(&self, parent: Slot) -> impl Iterator<Item = Slot> {
        self.families.list(parent)
    }

    pub fn child_count(&self, parent: Slot) -> usize {
        self.families.count(parent)
    }

    /// `top` and all its descendants. It uses no recursion, as trees can be very deep.
    pub fn subtree(&self, top: Slot) -> impl Iterator<Item = Slot> {
        let mut unvisited = vec![top];
        std::iter::from_fn(move || {
            let slot = unvisited.pop()?;
            unvisited.extend(self.children(slot));
            Some(slot)
        })
    }

    pub fn path(&self, slot: Slot) -> Vec<u8> {
        let names: Vec<_> = self.names_upwards(slot).collect();
        let mut path = Vec::new();
        for name in names.into_iter().rev() {
            path.push(b'/');
            path.extend_from_slice(name);
        }
        if path.is_empty() { b"/".to_vec() } else { path }
    }

    pub fn stat(&self, slot: Slot) -> Stat {
        let (node, num_children) = (&self[slot], self.child_count(slot) as i32);
        let meta = node.meta();
        Stat {
            czxid: meta.created.zxid.into(),
            mzxid: meta.modified.zxid.into(),
            ctime_ms: meta.created.time_ms,
            mtime_ms: meta.modified.time_ms,
            version: meta.version,
            // Creates plus deletes, in Java's arithmetic.
            cversion: (meta.children_created as i32).wrapping_mul(2).wrapping_sub(num_children),
            aversion: meta.aversion,
            ephemeral_owner: match meta.kind() {
                Kind::Ephemeral(SessionId(owner)) => owner,
                Kind::Persistent | Kind::Container | Kind::Ttl { .. } => 0,
            },
            data_length: node.data_length() as i32,
            num_children,
            pzxid: meta.pzxid.into(),
        }
    }

    pub fn ephemerals(&self, owner: SessionId) -> impl Iterator<Item = Slot> {
        self.ephemerals.range((owner, Slot::ROOT)..=(owner, Slot(u32::MAX))).map(|&(_, slot)| slot)
    }

    /// The lengths of the paths of a session's ephemerals, each with [`EPHEMERAL_WEIGHT`].
    pub fn ephemeral_weight(&self, owner: SessionId) -> usize {
        self.ephemeral_weights.get(&owner).copied().unwrap_or(0)
    }

    pub fn reapable(&self) -> impl Iterator<Item = Slot> {
        self.reapable.iter().copied()
    }

    pub fn insert(&mut self, node: Node) -> Slot {
        // With no free slot, the used ones have no gaps.
        let slot = self.free.pop().unwrap_or(Slot(self.totals.nodes as u32));
        // Room for every slot is made while there is nothing to copy, and costs nothing until used.
        if self.free.is_empty() && self.free.capacity() <= slot.index() {
            self.free = Vec::with_capacity(2 * slot.index());
        }
        self.link(slot, &node);
        self.weigh(&node, 1);
        *self.slots.entry(slot) = Some(node);
        self.remember(slot, None);
        slot
    }

    pub fn remove(&mut self, slot: Slot) -> Node {
        assert!(self.child_count(slot) == 0, "a node with children cannot be removed");
        let node = self.slots.entry(slot).take().expect("the slot is in use");
        self.unlink(slot, &node);
        self.weigh(&node, -1);
        self.free.push(slot);
        self.remember(slot, Some(&node));
        node
    }

    /// `edit` must leave the node's name, parent and kind as they are.
    pub fn update(&mut self, slot: Slot, edit: impl FnOnce(&mut Node)) {
        let node = self.slots.entry(slot).as_mut().expect("the slot is in use");
        if let Some(undo) = &mut self.undo {
            undo.push((slot, Some(node.clone())));
        }
        self.totals.subtract(node);
        edit(node);
        self.totals.add(node);
    }

    /// Starts to record changes, until [`Self::commit`] or [`Self::roll_back`].
    pub fn begin(&mut self) {
        self.undo = Some(Vec::new());
    }

    pub fn commit(&mut self) {
        self.undo = None;
    }

    pub fn roll_back(&mut self) {
        for (slot, before) in self.undo.take().into_iter().flatten().rev() {
            match (before, self.slots.get(slot)) {
                (None, _) => drop(self.remove(slot)),
                (Some(before), Some(_)) => self.update(slot, |node| *node = before),
                // Free slots are a stack, so in reverse order each node gets its own slot back.
                (Some(before), None) => assert_eq!(self.insert(before), slot),
            }
        }
    }

    fn remember(&mut self, slot: Slot, before: Option<&Node>) {
        if let Some(undo) = &mut self.undo {
            undo.push((slot, before.cloned()));
        }
    }

    fn link(&mut self, slot: Slot, node: &Node) {
        self.totals.add(node);
        match node.meta().kind() {
            Kind::Persistent => {}
            Kind::Ephemeral(owner) => drop(self.ephemerals.insert((owner, slot))),
            Kind::Container | Kind::Ttl { .. } => drop(self.reapable.insert(slot)),
        }
        if slot != Slot::ROOT {
            self.families.add(node.parent(), Child { slot, hash: self.hash(node.name()) });
        }
    }

    fn unlink(&mut self, slot: Slot, node: &Node) {
        self.totals.subtract(node);
        match node.meta().kind() {
            Kind::Persistent => {}
            Kind::Ephemeral(owner) => drop(self.ephemerals.remove(&(owner, slot))),
            Kind::Container | Kind::Ttl { .. } => drop(self.reapable.remove(&slot)),
        }
        self.families.remove(node.parent(), Child { slot, hash: self.hash(node.name()) });
    }

    fn weigh(&mut self, node: &Node, sign: isize) {
        let Kind::Ephemeral(owner) = node.meta().kind() else { return };
        let names = self.names_upwards(node.parent()).chain([node.name()]);
        let weight = EPHEMERAL_WEIGHT + names.map(|name| 1 + name.len()).sum::<usize>();
        match self.ephemeral_weight(owner).strict_add_signed(sign * weight as isize) {
            0 => self.ephemeral_weights.remove(&owner),
            total => self.ephemeral_weights.insert(owner, total),
        };
    }

    fn names_upwards(&self, slot: Slot) -> impl Iterator<Item = &[u8]> {
        let upwards = std::iter::successors(Some(slot), |&slot| Some(self[slot].parent()));
        upwards.take_while(|&slot| slot != Slot::ROOT).map(|slot| self[slot].name())
    }

    fn hash(&self, name: &[u8]) -> u32 {
        self.hasher.hash_one(name) as u32
    }
}

impl Index<Slot> for Tree {
    type Output = Node;

    fn index(&self, slot: Slot) -> &Node {
        self.slots.get(slot).expect("the slot is in use")
    }
}

impl Totals {
    fn add(&mut self, node: &Node) {
        self.nodes += 1;
        self.ephemerals += u64::from(matches!(node.meta().kind(), Kind::Ephemeral(_)));
        self.bytes += (node.name().len() + node.data_length()) as u64;
        self.footprint += node.footprint();
        self.digest = self.digest.wrapping_add(node.digest());
    }

    fn subtract(&mut self, node: &Node) {
        self.nodes -= 1;
        self.ephemerals -= u64::from(matches!(node.meta().kind(), Kind::Ephemeral(_)));
        self.bytes -= (node.name().len() + node.data_length()) as u64;
        self.footprint -= node.footprint();
        self.digest = self.digest.wrapping_sub(node.digest());
    }
}
