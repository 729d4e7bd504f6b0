//! Who watches what. Watches belong to a connection, and are not replicated.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::connection::{Connection, ConnectionId};
use crate::state::{SessionId, path};
use crate::wire::{EventKind, WatchFilter, WatchMode};

/// A set of the kinds of watch that one connection has on one path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds(u8);

impl Kinds {
    pub const DATA: Self = Self(1);
    pub const CHILDREN: Self = Self(2);
    pub const PERSISTENT: Self = Self(4);
    pub const RECURSIVE: Self = Self(8);
    const ONE_SHOT: Self = Self::DATA.or(Self::CHILDREN);
    const ON_DATA: Self = Self::DATA.or(Self::PERSISTENT).or(Self::RECURSIVE);
    const ALL: Self = Self::ON_DATA.or(Self::CHILDREN);

    const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The watches on a node that hear of this event on it.
    fn hearing(event: EventKind) -> Self {
        match event {
            EventKind::Created | EventKind::DataChanged => Self::ON_DATA,
            EventKind::Deleted => Self::ALL,
            EventKind::ChildrenChanged => Self::CHILDREN.or(Self::PERSISTENT),
        }
    }
}

impl From<WatchMode> for Kinds {
    fn from(mode: WatchMode) -> Self {
        match mode {
            WatchMode::Persistent => Self::PERSISTENT,
            WatchMode::Recursive => Self::RECURSIVE,
        }
    }
}

impl From<WatchFilter> for Kinds {
    fn from(filter: WatchFilter) -> Self {
        match filter {
            WatchFilter::Children => Self::CHILDREN,
            WatchFilter::Data => Self::DATA,
            WatchFilter::Any => Self::ALL,
            WatchFilter::Persistent => Self::PERSISTENT,
            WatchFilter::Recursive => Self::RECURSIVE,
        }
    }
}

#[derive(Default)]
pub struct Watches {
    /// Recursive watches stand apart, so that a change never wades through its ancestors' others.
    on_node: Table,
    on_subtree: Table,
    /// No recursive watch has had a longer path, so longer ancestors need no look-up.
    subtree_path_bytes_max: usize,
    watchers: HashMap<ConnectionId, Watcher>,
    count: usize,
    /// Of all watchers, each of which may have half.
    weight: usize,
    weight_max: usize,
}

type Table = HashMap<Arc<[u8]>, BTreeMap<ConnectionId, Kinds>>;

struct Watcher {
    connection: Arc<Connection>,
    session: SessionId,
    paths: HashSet<Arc<[u8]>>,
    weight: usize,
}

/// How many watches a connection's watches on this path count for.
fn weight(path: &[u8]) -> usize {
    1 + path.len() / 256
}

impl Watches {
    pub fn new(weight_max: usize) -> Self {
        Self { weight_max, ..Self::default() }
    }

    pub fn has_room(&self, connection: ConnectionId, path: &[u8]) -> bool {
        let watcher = self.watchers.get(&connection);
        let own = watcher.map_or(0, |watcher| watcher.weight) + weight(path);
        // The last part is kept for those that have few, so that two clients cannot take it all.
        let kept = if own > self.weight_max / 1024 { self.weight_max / 8 } else { 0 };
        (self.weight + weight(path) + kept <= self.weight_max && own <= self.weight_max / 2)
            || watcher.is_some_and(|watcher| watcher.paths.contains(path))
    }

    /// `kind` is a single kind.
    pub fn add(
        &mut self,
        connection: &Arc<Connection>,
        session: SessionId,
        path: &[u8],
        kind: Kinds,
    ) {
        let table = if kind == Kinds::RECURSIVE {
            self.subtree_path_bytes_max = self.subtree_path_bytes_max.max(path.len());
            &mut self.on_subtree
        } else {
            &mut self.on_node
        };
        let path =
            table.get_key_value(path).map_or_else(|| path.into(), |(known, _)| Arc::clone(known));
        let kinds = table.entry(path.clone()).or_default().entry(connection.id).or_default();
        self.count += usize::from(!kinds.intersects(kind));
        *kinds = kinds.or(kind);
        let new = || Watcher {
            connection: connection.clone(),
            session,
            paths: HashSet::new(),
            weight: 0,
        };
        let (watcher, added) =
            (self.watchers.entry(connection.id).or_insert_with(new), weight(&path));
        if watcher.paths.insert(path) {
            watcher.weight += added;
            self.weight += added;
        }
    }

    pub fn holds(&self, connection: ConnectionId, path: &[u8], kinds: Kinds) -> bool {
        let held = |table: &Table| table.get(path)?.get(&connection).copied();
        [&self.on_node, &self.on_subtree]
            .into_iter()
            .filter_map(held)
            .any(|held| held.intersects(kinds))
    }

    pub fn remove(&mut self, connection: ConnectionId, path: &[u8], kinds: Kinds) {
        for table in [&mut self.on_node, &mut self.on_subtree] {
            let Some(holders) = table.get_mut(path) else { continue };
            let Some(held) = holders.get_mut(&connection) else { continue };
            self.count -= held.and(kinds).0.count_ones() as usize;
            held.0 &= !kinds.0;
            if held.0 == 0 {
                holders.remove(&connection);
            }
            if holders.is_empty() {
                table.remove(path);
            }
        }
        if !self.holds(connection, path, Kinds::ALL)
            && let Some(watcher) = self.watchers.get_mut(&connection)
            && watcher.paths.remove(path)
        {
            watcher.weight -= weight(path);
            self.weight -= weight(path);
            if watcher.paths.len() < watcher.paths.capacity() / 8 {
                watcher.paths.shrink_to(2 * watcher.paths.len());
            }
        }
    }

    pub fn forget(&mut self, connection: ConnectionId) {
        let Some(watcher) = self.watchers.remove(&connection) else { return };
        self.weight -= watcher.weight;
        for path in watcher.paths {
            self.remove(connection, &path, Kinds::ALL);
        }
    }

    /// Calls `notify` once for each connection that hears of the event, and uses up its one-shot
    /// watches.
    pub fn fire(&mut self, event: EventKind, path: &[u8], mut notify: impl FnMut(&Connection)) {
        if self.on_node.is_empty() && self.on_subtree.is_empty() {
            return;
        }
        let hearing = Kinds::hearing(event);
        let on_node = self.on_node.get(path).into_iter().flatten();
        let mut hearers: Vec<_> =
            on_node.filter(|(_, held)| held.intersects(hearing)).map(|(&id, _)| id).collect();
        if hearing.intersects(Kinds::RECURSIVE) {
            let tops = path::ancestors(path)
                .chain([path])
                .take_while(|top| top.len() <= self.subtree_path_bytes_max);
            hearers
                .extend(tops.filter_map(|top| self.on_subtree.get(top)).flat_map(BTreeMap::keys));
            hearers.sort_unstable();
            hearers.dedup();
        }
        for id in hearers {
            notify(&self.watchers[&id].connection);
            self.remove(id, path, hearing.and(Kinds::ONE_SHOT));
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn data_watches(&self) -> Vec<(SessionId, Arc<[u8]>)> {
        let on_data = self.all().filter(|(_, _, kinds)| kinds.intersects(Kinds::ON_DATA));
        on_data.map(|(path, id, _)| (self.watchers[&id].session, path.clone())).collect()
    }

    fn all(&self) -> impl Iterator<Item = (&Arc<[u8]>, ConnectionId, Kinds)> {
        let paths = self.on_node.iter().chain(&self.on_subtree);
        paths.flat_map(|(path, holders)| holders.iter().map(move |(&id, &kinds)| (path, id, kinds)))
    }
}
