//! Quotas. Limits and usage are the text of ordinary nodes under `/zookeeper/quota`, so they need
//! no state of their own.

use super::path;
use super::tree::{Slot, Tree};
use crate::wire::ErrorCode;

pub const ROOT: &[u8] = b"/zookeeper/quota";
const LIMITS: &[u8] = b"zookeeper_limits";
const USAGE: &[u8] = b"zookeeper_stats";

/// A number of nodes and of data bytes, or a change in them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub count: i64,
    pub bytes: i64,
}

impl Usage {
    fn parse(text: Option<&[u8]>) -> Self {
        Self { count: field(text, "count").unwrap_or(0), bytes: field(text, "bytes").unwrap_or(0) }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }
}

/// The quota that governs a path: the deepest one at or above it.
#[derive(Clone, Copy)]
pub struct Quota {
    directory: Slot,
}

impl Quota {
    /// `root` is the slot of [`ROOT`]. A quota on `/` is ignored, as ZooKeeper has none.
    pub fn governing(tree: &Tree, root: Slot, path: &[u8]) -> Option<Self> {
        tree.children(root).next()?;
        let mut directory = root;
        let mirrored = path::names(path)?.map_while(|name| {
            directory = tree.child(directory, name)?;
            Some(directory)
        });
        let limited = mirrored.filter(|&directory| tree.child(directory, LIMITS).is_some());
        limited.last().map(|directory| Self { directory })
    }

    /// Refuses `change` if it passes a hard limit, and warns when it crosses a soft one.
    pub fn check(self, tree: &Tree, change: Usage) -> Result<(), ErrorCode> {
        let text = |name| tree.child(self.directory, name).map(|slot| tree[slot].data());
        let (Some(limits), Some(usage)) = (text(LIMITS), text(USAGE)) else { return Ok(()) };
        let before = Usage::parse(usage);
        let after = before.plus(change);
        let limit = |key| field(limits, key).filter(|&limit| limit >= 0);
        for (soft, hard, before, after) in [
            ("count", "countHardLimit", before.count, after.count),
            ("bytes", "byteHardLimit", before.bytes, after.bytes),
        ] {
            match (limit(hard), limit(soft)) {
                (Some(limit), _) if after != before && after > limit => {
                    return Err(ErrorCode::QuotaExceeded);
                }
                (None, Some(limit)) if before <= limit && after > limit => {
                    let quota = tree.path(self.directory);
                    let path = String::from_utf8_lossy(&quota[ROOT.len()..]);
                    tracing::warn!(?path, of = soft, limit, "a soft quota is exceeded");
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn record(self, tree: &mut Tree, change: Usage) {
        if let Some(slot) = tree.child(self.directory, USAGE) {
            let usage = Usage::parse(tree[slot].data()).plus(change);
            store(tree, slot, usage);
        }
    }
}

/// Whether a node at `path` holds a quota's usage.
pub fn is_usage_node(path: &[u8]) -> bool {
    measured_by(path).is_some()
}

/// Fills the usage node at `path` with the size of the subtree that it stands for.
pub fn recount(tree: &mut Tree, path: &[u8]) {
    let (Some(slot), Some(measured)) = (tree.find(path), measured_by(path)) else { return };
    let nodes = tree.find(measured).into_iter().flat_map(|top| tree.subtree(top));
    let sizes = nodes.map(|slot| Usage { count: 1, bytes: tree[slot].data_length() as i64 });
    let usage = sizes.fold(Usage::default(), Usage::plus);
    store(tree, slot, usage);
}

fn measured_by(path: &[u8]) -> Option<&[u8]> {
    let measured = path.strip_prefix(ROOT)?.strip_suffix(USAGE)?.strip_suffix(b"/")?;
    measured.starts_with(b"/").then_some(measured)
}

/// As in ZooKeeper, this changes no version and fires no watch.
fn store(tree: &mut Tree, slot: Slot, Usage { count, bytes }: Usage) {
    let text = format!("count={count},bytes={bytes}");
    tree.update(slot, |node| node.set_data(Some(text.as_bytes())));
}

/// A value from text such as `count=5,bytes=-1=;byteHardLimit=9`. What makes no sense is absent.
fn field(text: Option<&[u8]>, key: &str) -> Option<i64> {
    str::from_utf8(text?).ok()?.split([',', ';']).find_map(|pair| {
        let mut parts = pair.split('=');
        (parts.next()? == key).then(|| parts.next()?.parse().ok())?
    })
}
