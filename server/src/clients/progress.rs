//! What monitoring is told of the batches that this process has applied.

use std::collections::VecDeque;

use crate::metrics::Series;
use crate::state::{State, Zxid};
use crate::wire::EventKind;

/// ZooKeeper's `hash` has the same spacing and length.
const ZXIDS_PER_DIGEST: u64 = 128;
const DIGESTS_KEPT: usize = 1024;

#[derive(Clone, Default)]
pub struct Progress {
    pub batch_bytes: Series,
    pub operations: u64,
    pub expired_sessions: u64,
    /// Of the tree, oldest first.
    pub digests: VecDeque<(Zxid, u64)>,
    watchers: [Series; 4],
}

impl Progress {
    /// How many connections heard of each such change, of those changes that any heard of.
    pub fn watchers(&mut self, event: EventKind) -> &mut Series {
        &mut self.watchers[event as usize - EventKind::Created as usize]
    }

    pub(super) fn note_operation(&mut self, state: &State) {
        self.operations += 1;
        let zxid = state.zxid();
        // Not every operation takes a zxid.
        if zxid.0.is_multiple_of(ZXIDS_PER_DIGEST)
            && self.digests.back().is_none_or(|&(last, _)| last != zxid)
        {
            if self.digests.len() == DIGESTS_KEPT {
                self.digests.pop_front();
            }
            self.digests.push_back((zxid, state.totals().digest));
        }
    }
}
