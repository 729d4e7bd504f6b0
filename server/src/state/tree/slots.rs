//! Numbered places for nodes, in chunks that are copied on write.

use triomphe::Arc;

use super::Node;

const CHUNK_SLOTS: usize = 256;

/// Where a node is kept. Members number their slots differently, so no result may depend on one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(pub u32);

impl Slot {
    pub const ROOT: Self = Self(0);

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A clone costs one pointer per chunk, and does not change when the original does.
#[derive(Clone, Default)]
pub struct Slots(Vec<Arc<[Option<Node>; CHUNK_SLOTS]>>);

impl Slots {
    pub fn get(&self, slot: Slot) -> Option<&Node> {
        self.0.get(slot.index() / CHUNK_SLOTS)?[slot.index() % CHUNK_SLOTS].as_ref()
    }

    /// Grows to hold `slot` if need be.
    pub fn entry(&mut self, slot: Slot) -> &mut Option<Node> {
        let chunk = slot.index() / CHUNK_SLOTS;
        if chunk >= self.0.len() {
            self.0.resize_with(chunk + 1, || Arc::new([const { None }; CHUNK_SLOTS]));
        }
        &mut Arc::make_mut(&mut self.0[chunk])[slot.index() % CHUNK_SLOTS]
    }

    /// Every slot there is, used or not.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Slot> + use<> {
        (0..(self.0.len() * CHUNK_SLOTS) as u32).map(Slot)
    }

    /// For each slot, how many nodes come before it.
    pub fn ranks(&self) -> Vec<u32> {
        let mut nodes = 0;
        let rank = |slot| {
            let before = nodes;
            nodes += u32::from(self.get(slot).is_some());
            before
        };
        self.all().map(rank).collect()
    }

    pub fn nodes(&self) -> impl Iterator<Item = (Slot, &Node)> {
        self.all().filter_map(|slot| Some((slot, self.get(slot)?)))
    }
}
