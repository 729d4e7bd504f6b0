use std::ops::Range;

use super::Acl;
use crate::wire::EventKind;

/// What one operation did to the tree, in the order in which watchers must hear of it. It is
/// reused from one operation to the next, so that recording a change allocates nothing.
#[derive(Default)]
pub struct Changes {
    paths: Vec<u8>,
    items: Vec<(EventKind, Range<usize>, Acl)>,
    /// The limit of the server's own for which the operation was refused.
    pub excess: Option<Excess>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Excess {
    #[error("the data has reached its limit of {} MiB (paddock.maxDataMb, or a voter's memory)", .limit >> 20)]
    Data { limit: u64 },
    #[error("the session's ephemerals have reached their limit of {} MiB of paths", .limit >> 20)]
    Ephemerals { limit: u64 },
}

#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    pub kind: EventKind,
    pub path: &'a [u8],
    /// A watcher hears of the change only if this lets it read.
    pub acl: &'a Acl,
}

impl Changes {
    pub fn iter(&self) -> impl Iterator<Item = Change<'_>> {
        self.items.iter().map(|(kind, path, acl)| Change {
            kind: *kind,
            path: &self.paths[path.clone()],
            acl,
        })
    }

    pub(super) fn push(&mut self, kind: EventKind, path: &[u8], acl: &Acl) {
        let start = self.paths.len();
        self.paths.extend_from_slice(path);
        self.items.push((kind, start..self.paths.len(), acl.clone()));
    }

    pub(super) fn clear(&mut self) {
        self.paths.clear();
        self.items.clear();
    }
}
