//! The replicated state: the tree, sessions, ACLs and quotas.
//!
//! Applying an operation reads only that operation and this state: no clock, no file, no local
//! setting. So members that apply the same log hold the same state and assign the same zxids.

mod acl;
mod agreement;
mod changes;
#[cfg(any(test, fuzzing))]
pub(crate) mod examples;
mod first_values;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod identity;
mod image;
mod operation;
pub mod path;
mod policy;
mod query;
mod quota;
mod sessions;
#[cfg(test)]
mod tests;
mod transaction;
mod tree;

use std::collections::BTreeMap;

use self::acl::AclTable;
pub use self::acl::{Acl, Permission};
pub use self::agreement::Agreement;
pub use self::changes::{Change, Changes, Excess};
pub use self::first_values::FirstValues;
pub use self::identity::{Caller, Identity, user_of};
pub use self::image::{Image, Loader};
pub use self::operation::{Batch, Operation, Origin};
pub use self::policy::Policy;
use self::sessions::Sessions;
pub use self::sessions::{Session, SessionId, SessionKey};
use self::transaction::{Author, Transaction};
pub use self::tree::Totals;
use self::tree::{Kind, Meta, Node, Slot, Tree};
use crate::wire::{AclEntry, AclList, ErrorCode, Malformed, Write, Written};

/// The highest feature level that this binary can apply. Any change to what an operation does,
/// even a bug fix, takes effect only at a new level, which is entered once every member has it.
pub const FEATURE_LEVEL: u32 = 1;

pub const CONFIG: &[u8] = b"/zookeeper/config";
const BUILT_IN: [&[u8]; 4] = [b"/", b"/zookeeper", quota::ROOT, CONFIG];

/// A place in the history of writes: an epoch in the high half, and a counter in the low one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Zxid(pub u64);

impl From<Zxid> for i64 {
    fn from(zxid: Zxid) -> Self {
        zxid.0 as i64
    }
}

/// When a write happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    pub zxid: Zxid,
    pub time_ms: i64,
}

/// What came of an operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome<'a> {
    Written(Result<Written<'a>, ErrorCode>),
    /// The session is new, or has moved to the connection that asked.
    Attached(Session),
    /// The session was closed, or has expired.
    Ended(SessionId),
    /// The operation came from a connection that no longer holds its session, and did nothing.
    Superseded,
    /// Nobody waits to hear of it.
    Done,
}

pub struct State {
    tree: Tree,
    quota_root: Slot,
    acls: AclTable,
    sessions: Sessions,
    /// The last batch applied from each incarnation.
    streams: BTreeMap<u64, Origin>,
    zxid: Zxid,
    /// The consensus term of the last entry.
    term: u64,
    agreement: Agreement,
}

impl State {
    /// A state with the four built-in nodes. `seed` affects only the order of listings.
    pub fn new(seed: u64) -> Self {
        let mut acls = AclTable::default();
        let open = Meta::new(Kind::Persistent, acls.intern(AclList::OPEN), Stamp::default());
        let readers =
            AclEntry { permissions: Permission::READ.0, scheme: b"world", id: Some(b"anyone") };
        let read_only = Meta { acl: acls.intern_entries(&[readers]), aversion: -1, ..open.clone() };
        let nodes = [
            (0, "", &open),
            (0, "zookeeper", &open),
            (1, "quota", &open),
            (1, "config", &read_only),
        ];
        let mut image = Image::default();
        for (slot, (parent, name, meta)) in (0..).map(Slot).zip(nodes) {
            *image.slots.entry(slot) =
                Some(Node::new(Slot(parent), name.as_bytes(), Some(b""), meta.clone()));
        }
        Self::from_image(image, acls, seed).expect("the built-in nodes form a tree")
    }

    fn from_image(image: Image, acls: AclTable, seed: u64) -> Result<Self, Malformed> {
        let Image { zxid, term, agreement, digest: _, streams, sessions, slots } = image;
        let tree = Tree::new(slots, seed)?;
        let quota_root = tree.find(quota::ROOT).ok_or(Malformed)?;
        tree.find(CONFIG).ok_or(Malformed)?;
        Ok(Self { tree, quota_root, acls, sessions, streams, zxid, term, agreement })
    }

    pub fn image(&self) -> Image {
        Image {
            zxid: self.zxid,
            term: self.term,
            agreement: self.agreement,
            digest: self.totals().digest,
            streams: self.streams.clone(),
            sessions: self.sessions.clone(),
            slots: self.tree.slots().clone(),
        }
    }

    pub fn zxid(&self) -> Zxid {
        self.zxid
    }

    pub fn agreement(&self) -> Agreement {
        self.agreement
    }

    /// Equal on all members that have applied the same entries. Members of different releases compare it,
    /// so a change to it needs a new feature level.
    pub fn digest(&self) -> u64 {
        let (sessions, tree) = (&self.sessions, self.totals().digest);
        let fields = [self.zxid.0, tree, sessions.last_id, sessions.live.len() as u64];
        xxhash_rust::xxh3::xxh3_64(fields.map(u64::to_le_bytes).as_flattened())
    }

    pub fn totals(&self) -> Totals {
        self.tree.totals()
    }

    pub fn session(&self, id: SessionId) -> Option<&Session> {
        self.sessions.live.get(&id)
    }

    pub fn sessions(&self) -> impl ExactSizeIterator<Item = &Session> {
        self.sessions.live.values()
    }

    pub fn last_batch_from(&self, incarnation: u64) -> Option<Origin> {
        self.streams.get(&incarnation).copied()
    }

    /// The text of `/zookeeper/config`.
    pub fn config_text(&self) -> &[u8] {
        self.tree[self.config_slot()].data().unwrap_or_default()
    }

    pub fn may_reconfigure(&self, caller: Caller) -> Result<bool, ErrorCode> {
        self.agreement.policy.reconfig.then_some(()).ok_or(ErrorCode::ReconfigDisabled)?;
        Ok(self.authorize(self.config_slot(), Permission::WRITE, caller).is_ok())
    }

    /// The containers and TTL nodes that [`Operation::Reap`] would delete at `time_ms`.
    pub fn due_for_reaping(
        &self,
        time_ms: i64,
        never_used_ms: Option<u64>,
    ) -> impl Iterator<Item = Vec<u8>> {
        let due =
            self.tree.reapable().filter(move |&slot| self.is_due(slot, time_ms, never_used_ms));
        due.map(|slot| self.tree.path(slot))
    }

    /// Called for each log entry. A new leader's first entry opens a new epoch.
    pub fn enter_term(&mut self, term: u64) {
        if term != self.term {
            self.term = term;
            let epoch = (self.zxid.0 >> 32) + 1;
            self.zxid = Zxid(epoch << 32 | u64::from(FirstValues::get().zxid_counter));
        }
    }

    /// Whether to apply a forwarded batch. Members send a batch again whenever they are in doubt,
    /// and links lose some, so only the very next one of a stream gives exactly once and in order.
    pub fn accept_batch(&mut self, origin: Origin) -> bool {
        let is_next = match self.streams.get(&origin.incarnation) {
            Some(last) if origin.boot == last.boot => origin.number == last.number + 1,
            Some(last) if origin.boot < last.boot => false,
            _ => origin.number == 1,
        };
        if is_next {
            self.streams.insert(origin.incarnation, origin);
        }
        is_next
    }

    /// Applies one operation, and leaves in `changes` what it did to the tree.
    pub fn apply<'a>(
        &mut self,
        operation: Operation<'a>,
        time_ms: i64,
        changes: &mut Changes,
    ) -> Outcome<'a> {
        changes.clear();
        changes.excess = None;
        match operation {
            Operation::Write { session, .. } | Operation::ExpireSession(session)
                if !self.sessions.is_current(session) =>
            {
                Outcome::Superseded
            }
            Operation::Write { session, caller, opcode, body } => {
                let author = Author { session: session.id, caller };
                Transaction::run(self, changes, time_ms, |transaction| {
                    match Write::decode(opcode, body) {
                        Ok(Write::Single(step)) => Outcome::Written(transaction.step(step, author)),
                        Ok(Write::Multi(steps)) => {
                            Outcome::Written(Ok(transaction.multi(&steps, author)))
                        }
                        Ok(Write::Reconfig) => Outcome::Written(Err(ErrorCode::ReconfigDisabled)),
                        Ok(Write::CloseSession) => {
                            transaction.end_session(session.id);
                            Outcome::Ended(session.id)
                        }
                        Err(Malformed) => Outcome::Written(Err(ErrorCode::Marshalling)),
                    }
                })
            }
            Operation::OpenSession { timeout_ms, password } => {
                self.next_zxid();
                Outcome::Attached(self.sessions.open(timeout_ms, password, time_ms))
            }
            Operation::AttachSession { session, timeout_ms } => self
                .sessions
                .attach(session, timeout_ms)
                .map_or(Outcome::Superseded, Outcome::Attached),
            Operation::ExpireSession(session) => {
                Transaction::run(self, changes, time_ms, |transaction| {
                    transaction.end_session(session.id)
                });
                Outcome::Ended(session.id)
            }
            Operation::Reap { path, never_used_ms } => {
                if let Some(slot) = self.tree.find(path)
                    && self.is_due(slot, time_ms, never_used_ms)
                {
                    Transaction::run(self, changes, time_ms, |transaction| {
                        transaction.remove(slot, path)
                    });
                }
                Outcome::Done
            }
            Operation::Configure(agreement) => {
                let feature_level = agreement.feature_level.max(self.agreement.feature_level);
                self.agreement = Agreement { feature_level, ..agreement };
                Outcome::Done
            }
            Operation::PublishConfig(text) => {
                // With reconfig on, the version is the zxid of this very change.
                let versioned = (text.strip_suffix(b"=0"))
                    .filter(|_| self.agreement.policy.reconfig)
                    .map(|rest| [rest, format!("={:x}", self.zxid.0 + 1).as_bytes()].concat());
                let slot = self.config_slot();
                Transaction::run(self, changes, time_ms, |transaction| {
                    transaction.store(slot, CONFIG, versioned.as_deref().or(Some(text)), -1);
                });
                Outcome::Done
            }
            Operation::Recover => {
                self.leap_past_lost_writes(time_ms);
                // Their clients may hold locks that this history never granted.
                let sessions: Vec<_> = self.sessions.live.keys().copied().collect();
                Transaction::run(self, changes, time_ms, |transaction| {
                    sessions.into_iter().for_each(|id| transaction.end_session(id));
                });
                Outcome::Done
            }
        }
    }

    /// The lost members may have been epochs ahead, but cannot have held an election each second.
    fn leap_past_lost_writes(&mut self, time_ms: i64) {
        const START_OF_2020: i64 = 1_577_836_800;
        const EPOCH_MAX: i64 = i32::MAX as i64 / 2;
        let from_clock = (time_ms / 1000 - START_OF_2020).clamp(0, EPOCH_MAX) as u64;
        self.zxid = Zxid(from_clock.max((self.zxid.0 >> 32) + 1) << 32);
    }

    /// A counter that runs out carries into the epoch, and no client notices.
    fn next_zxid(&mut self) -> Zxid {
        self.zxid.0 += 1;
        self.zxid
    }

    fn open(&self, path: &[u8], wanted: Permission, caller: Caller) -> Result<Slot, ErrorCode> {
        let slot = self.tree.find(path).ok_or(ErrorCode::NoNode)?;
        self.authorize(slot, wanted, caller).map(|()| slot)
    }

    fn authorize(&self, slot: Slot, wanted: Permission, caller: Caller) -> Result<(), ErrorCode> {
        self.agreement.policy.authorize(caller, wanted, &self.tree[slot].meta().acl)
    }

    fn config_slot(&self) -> Slot {
        self.tree.find(CONFIG).expect("built-in nodes cannot be deleted")
    }

    fn is_due(&self, slot: Slot, time_ms: i64, never_used_ms: Option<u64>) -> bool {
        let meta = self.tree[slot].meta();
        let idle_ms = u64::try_from(time_ms.saturating_sub(meta.modified.time_ms)).unwrap_or(0);
        let has_lapsed = match meta.kind() {
            Kind::Container => {
                meta.children_created > 0 || never_used_ms.is_some_and(|ms| idle_ms > ms)
            }
            Kind::Ttl { ms } => idle_ms > ms,
            Kind::Persistent | Kind::Ephemeral(_) => false,
        };
        has_lapsed && self.tree.child_count(slot) == 0
    }
}
