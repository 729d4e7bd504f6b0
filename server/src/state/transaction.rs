//! The rules of each write. Checks run in ZooKeeper's order, because the first failure decides
//! which error a client sees.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::quota::{self, Quota, Usage};
use super::tree::{EPHEMERAL_WEIGHT, Kind, Meta, Node, Slot};
use super::{BUILT_IN, Caller, Changes, Excess, Permission, SessionId, Stamp, State, path};
use crate::wire::{
    AclList, Create, CreateMode, ErrorCode, EventKind, OpCode, Step, Version, Written,
};

/// Ten digits are all that lock and queue recipes parse.
const SEQUENCE_MAX: u64 = 9_999_999_999;
/// A session ends in one step, which spells out the path of each of its ephemerals.
const EPHEMERAL_WEIGHT_MAX: u64 = 64 << 20;

/// The steps that share one zxid. A step that fails has changed nothing.
pub(super) struct Transaction<'s> {
    state: &'s mut State,
    changes: &'s mut Changes,
    at: Stamp,
    /// Usage is settled at the end, so each item of a multi is checked against the usage before
    /// the multi, as in ZooKeeper.
    charges: Vec<(Vec<u8>, Usage)>,
    /// Counting a subtree is slow, so it is done once however often a multi makes its node.
    new_usage_nodes: BTreeSet<Vec<u8>>,
}

/// Whose write it is.
#[derive(Clone, Copy)]
pub(super) struct Author<'a> {
    pub session: SessionId,
    pub caller: Caller<'a>,
}

impl<'s> Transaction<'s> {
    /// Runs `steps` under the next zxid.
    pub fn run<T>(
        state: &'s mut State,
        changes: &'s mut Changes,
        time_ms: i64,
        steps: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let at = Stamp { zxid: state.next_zxid(), time_ms };
        let mut transaction =
            Self { state, changes, at, charges: vec![], new_usage_nodes: BTreeSet::new() };
        let result = steps(&mut transaction);
        transaction.settle_quotas();
        result
    }

    pub fn step<'a>(&mut self, step: Step<'a>, author: Author) -> Result<Written<'a>, ErrorCode> {
        match step {
            Step::Create(create) => self.create(create, author),
            Step::Delete { path, version } => self.delete(path, version, author.caller),
            Step::SetData { path, data, version } => {
                self.set_data(path, data, version, author.caller)
            }
            Step::SetAcl { path, acl, version } => self.set_acl(path, acl, version, author.caller),
            Step::Check { path, version } => self.check(path, version, author.caller),
        }
    }

    pub fn multi<'a>(&mut self, steps: &[Step<'a>], author: Author) -> Written<'a> {
        self.state.tree.begin();
        let mut results = Vec::with_capacity(steps.len());
        for &step in steps {
            match self.step(step, author) {
                Ok(written) => results.push(written),
                Err(code) => {
                    self.state.tree.roll_back();
                    self.changes.clear();
                    self.charges.clear();
                    self.new_usage_nodes.clear();
                    return Written::RolledBack {
                        items: steps.len(),
                        failed_at: results.len(),
                        code,
                    };
                }
            }
        }
        self.state.tree.commit();
        Written::Multi(results)
    }

    pub fn end_session(&mut self, id: SessionId) {
        self.state.sessions.live.remove(&id);
        let tree = &self.state.tree;
        let mut owned: Vec<_> = tree.ephemerals(id).map(|slot| (tree.path(slot), slot)).collect();
        owned.sort_unstable();
        owned.iter().for_each(|(path, slot)| self.remove(*slot, path));
    }

    fn create<'a>(&mut self, create: Create<'a>, author: Author) -> Result<Written<'a>, ErrorCode> {
        let mode = create.mode.ok_or(ErrorCode::BadArguments)?;
        let kind = self.kind_of(&create, mode, author.session)?;
        let parent_path = parent_of(create.path)?;
        let acl =
            self.state.acls.resolve(create.acl, author.caller, self.state.agreement.policy)?;
        let parent = self.state.open(parent_path, Permission::CREATE, author.caller)?;

        let parent_meta = self.state.tree[parent].meta();
        let path = match parent_meta.children_created {
            _ if !mode.is_sequential() => Cow::Borrowed(create.path),
            sequence @ ..=SEQUENCE_MAX => {
                Cow::Owned([create.path, format!("{sequence:010}").as_bytes()].concat())
            }
            _ => return Err(ErrorCode::BadArguments),
        };
        let (_, name) = path::split(validated(&path)?).expect("a valid path has a slash");
        if name.is_empty() || self.state.tree.child(parent, name).is_some() {
            return Err(ErrorCode::NodeExists);
        }
        if let Kind::Ephemeral(_) = parent_meta.kind() {
            return Err(ErrorCode::NoChildrenForEphemerals);
        }
        let node = Node::new(parent, name, create.data, Meta::new(kind, acl, self.at));
        if let Kind::Ephemeral(owner) = kind {
            self.allow_ephemeral(owner, &path)?;
        }
        self.allow_growth(node.footprint() as i64)?;
        self.reserve(&path, Usage { count: 1, bytes: length(create.data) })?;

        self.changes.push(EventKind::Created, &path, &node.meta().acl);
        let slot = self.state.tree.insert(node);
        self.children_changed(parent, parent_path, 1);
        if quota::is_usage_node(&path) {
            self.new_usage_nodes.insert(path.to_vec());
        }
        let stat = (create.opcode != OpCode::Create).then(|| self.state.tree.stat(slot));
        Ok(Written::Created { path, stat })
    }

    fn kind_of(
        &self,
        create: &Create,
        mode: CreateMode,
        session: SessionId,
    ) -> Result<Kind, ErrorCode> {
        match (mode.has_ttl(), u64::try_from(create.ttl_ms)) {
            (true, _) if !self.state.agreement.policy.ttl_nodes => Err(ErrorCode::Unimplemented),
            (true, Ok(ms @ 1..=Kind::TTL_MS_MAX)) => Ok(Kind::Ttl { ms }),
            (true, _) | (false, Ok(_)) => Err(ErrorCode::BadArguments),
            _ if create.opcode == OpCode::CreateContainer => Ok(Kind::Container),
            _ if mode.is_ephemeral() => Ok(Kind::Ephemeral(session)),
            _ => Ok(Kind::Persistent),
        }
    }

    fn delete(
        &mut self,
        path: &[u8],
        version: Version,
        caller: Caller,
    ) -> Result<Written<'static>, ErrorCode> {
        if BUILT_IN.contains(&path) {
            return Err(ErrorCode::BadArguments);
        }
        self.state.open(parent_of(path)?, Permission::DELETE, caller)?;
        let slot = self.state.tree.find(path).ok_or(ErrorCode::NoNode)?;
        expect(version, self.state.tree[slot].meta().version)?;
        if self.state.tree.child_count(slot) > 0 {
            return Err(ErrorCode::NotEmpty);
        }
        self.remove(slot, path);
        Ok(Written::Deleted)
    }

    /// Deletes a childless node, with no checks.
    pub fn remove(&mut self, slot: Slot, path: &[u8]) {
        let node = self.state.tree.remove(slot);
        self.changes.push(EventKind::Deleted, path, &node.meta().acl);
        let (parent_path, _) = path::split(path).expect("a node's path has a slash");
        self.children_changed(node.parent(), parent_path, 0);
        if self.quota(path).is_some() {
            self.charges.push((path.to_vec(), Usage { count: -1, bytes: -length(node.data()) }));
        }
    }

    fn set_data(
        &mut self,
        path: &[u8],
        data: Option<&[u8]>,
        version: Version,
        caller: Caller,
    ) -> Result<Written<'static>, ErrorCode> {
        let slot = self.find_valid(path)?;
        self.state.authorize(slot, Permission::WRITE, caller)?;
        let node = &self.state.tree[slot];
        let (growth, found) = (length(data) - length(node.data()), node.meta().version);
        // The quota's refusal outranks a bad version, but only a write that happens is charged.
        let charged = self.charges.len();
        self.reserve(path, Usage { count: 0, bytes: growth })?;
        let allowed = expect(version, found).and_then(|()| self.allow_growth(growth));
        allowed.inspect_err(|_| self.charges.truncate(charged))?;
        // Java's int wraps, and busy nodes do get there.
        self.store(slot, path, data, found.wrapping_add(1));
        Ok(Written::Updated(self.state.tree.stat(slot)))
    }

    /// Replaces a node's data, with no checks.
    pub fn store(&mut self, slot: Slot, path: &[u8], data: Option<&[u8]>, version: i32) {
        self.state.tree.update(slot, |node| {
            node.set_data(data);
            node.edit_meta(|meta| (meta.version, meta.modified) = (version, self.at));
            self.changes.push(EventKind::DataChanged, path, &node.meta().acl);
        });
    }

    fn set_acl(
        &mut self,
        path: &[u8],
        acl: AclList,
        version: Version,
        caller: Caller,
    ) -> Result<Written<'static>, ErrorCode> {
        validated(path)?;
        let acl = self.state.acls.resolve(acl, caller, self.state.agreement.policy)?;
        let slot = self.state.open(path, Permission::ADMIN, caller)?;
        expect(version, self.state.tree[slot].meta().aversion)?;
        self.allow_growth(acl.size() as i64 - self.state.tree[slot].meta().acl.size() as i64)?;
        self.state.tree.update(slot, |node| {
            node.edit_meta(|meta| (meta.acl, meta.aversion) = (acl, meta.aversion.wrapping_add(1)));
        });
        Ok(Written::Updated(self.state.tree.stat(slot)))
    }

    fn check(
        &self,
        path: &[u8],
        version: Version,
        caller: Caller,
    ) -> Result<Written<'static>, ErrorCode> {
        let slot = self.find_valid(path)?;
        self.state.authorize(slot, Permission::READ, caller)?;
        expect(version, self.state.tree[slot].meta().version)?;
        Ok(Written::Checked)
    }

    /// A path that leads to a node is valid, so the usual write is spared the validation.
    fn find_valid(&self, path: &[u8]) -> Result<Slot, ErrorCode> {
        match self.state.tree.find(path) {
            Some(slot) if !path.is_empty() => Ok(slot),
            _ => validated(path).and(Err(ErrorCode::NoNode)),
        }
    }

    fn children_changed(&mut self, parent: Slot, path: &[u8], created: u64) {
        self.state.tree.update(parent, |node| {
            node.edit_meta(|meta| {
                meta.children_created += created;
                meta.pzxid = self.at.zxid;
            });
            self.changes.push(EventKind::ChildrenChanged, path, &node.meta().acl);
        });
    }

    fn allow_growth(&mut self, bytes: i64) -> Result<(), ErrorCode> {
        let limit = self.state.agreement.data_bytes_max;
        let is_over = bytes > 0 && self.state.totals().footprint + bytes as u64 > limit;
        self.refuse_if(is_over, Excess::Data { limit })
    }

    fn allow_ephemeral(&mut self, owner: SessionId, path: &[u8]) -> Result<(), ErrorCode> {
        let limit = EPHEMERAL_WEIGHT_MAX.min(self.state.agreement.data_bytes_max / 4);
        let weight = self.state.tree.ephemeral_weight(owner) + EPHEMERAL_WEIGHT + path.len();
        self.refuse_if(weight as u64 > limit, Excess::Ephemerals { limit })
    }

    fn refuse_if(&mut self, is_over: bool, excess: Excess) -> Result<(), ErrorCode> {
        if is_over {
            self.changes.excess = Some(excess);
            return Err(ErrorCode::QuotaExceeded);
        }
        Ok(())
    }

    fn quota(&self, path: &[u8]) -> Option<Quota> {
        Quota::governing(&self.state.tree, self.state.quota_root, path)
    }

    fn reserve(&mut self, path: &[u8], change: Usage) -> Result<(), ErrorCode> {
        if change != Usage::default()
            && let Some(quota) = self.quota(path)
        {
            if self.state.agreement.policy.enforce_quota {
                quota.check(&self.state.tree, change)?;
            }
            self.charges.push((path.to_vec(), change));
        }
        Ok(())
    }

    fn settle_quotas(self) {
        for (path, change) in &self.charges {
            if let Some(quota) = self.quota(path) {
                quota.record(&mut self.state.tree, *change);
            }
        }
        self.new_usage_nodes.iter().for_each(|path| quota::recount(&mut self.state.tree, path));
    }
}

fn validated(path: &[u8]) -> Result<&[u8], ErrorCode> {
    path::is_valid(path).then_some(path).ok_or(ErrorCode::BadArguments)
}

/// The little that create and delete ask of a path before they look for its parent.
fn parent_of(path: &[u8]) -> Result<&[u8], ErrorCode> {
    let (parent, _) =
        path::split(path).filter(|_| !path.contains(&0)).ok_or(ErrorCode::BadArguments)?;
    Ok(parent)
}

fn expect(version: Version, actual: i32) -> Result<(), ErrorCode> {
    version.accepts(actual).then_some(()).ok_or(ErrorCode::BadVersion)
}

fn length(data: Option<&[u8]>) -> i64 {
    data.map_or(0, |data| data.len() as i64)
}
