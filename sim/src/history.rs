//! What the clients saw, and the promises that it must keep. A broken one is a panic.
//!
//! Every reply carries a zxid, so there is no order to search for: it is enough to check that the
//! order of zxids agrees with real time, and that every answer agrees with that order.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use paddock_admin_api::Status;

pub const REGISTERS: usize = 3;

/// Names a request: the client, and its count of requests.
pub type Tag = (usize, u64);

#[derive(Default)]
pub struct History {
    /// The highest zxid in any reply, as of each time.
    newest_zxids: BTreeMap<u64, i64>,
    pub replies: u64,
    pub events: u64,
    /// By version.
    registers: [BTreeMap<i32, Value>; REGISTERS],
    /// A version that some client still held to be the latest as of some zxid.
    still_current: BTreeMap<(usize, i32), i64>,
    /// A watch on a version fired, with this zxid unless it was made up for on a reconnect.
    fired: Vec<(usize, i32, Option<i64>)>,
    /// The entries of the queue: which entry was sent just before on the same connection, and the
    /// name that was acknowledged.
    entries: BTreeMap<Tag, (Option<Tag>, Option<String>)>,
    /// Until when each client takes itself to hold the lock.
    lock_beliefs: BTreeMap<usize, u64>,
    pub lock_grants: u64,
    pub expiries: u64,
    digests: BTreeMap<u64, String>,
    /// The latest of each member that answered when it was last asked.
    pub statuses: BTreeMap<u64, Status>,
    fingerprint: DefaultHasher,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value {
    pub written_by: Option<Tag>,
    pub mzxid: i64,
}

/// One member's tree at the end.
#[derive(Debug, PartialEq, Eq)]
pub struct Audit {
    pub registers: Vec<(i32, Value)>,
    /// In order of sequence number.
    pub queue: Vec<String>,
    pub ephemerals: Vec<String>,
}

impl History {
    pub fn note_reply(&mut self, now_ms: u64, tag: Tag, zxid: i64) {
        self.newest_zxids.insert(now_ms, self.newest_zxid_at(now_ms).max(zxid));
        self.replies += 1;
        (now_ms, tag, zxid).hash(&mut self.fingerprint);
    }

    pub fn newest_zxid_at(&self, time_ms: u64) -> i64 {
        self.newest_zxids.range(..=time_ms).next_back().map_or(0, |(_, &zxid)| zxid)
    }

    /// The same for two runs only if every reply came at the same moment with the same zxid.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint.finish()
    }

    pub fn note_value(&mut self, register: usize, version: i32, value: Value) {
        let known = self.registers[register].entry(version).or_insert_with(|| value.clone());
        assert_eq!(*known, value, "version {version} of register {register} has two values");
    }

    /// The client has seen `zxid`, and neither a later version nor an event that tells of one.
    pub fn note_still_current(&mut self, register: usize, version: i32, zxid: i64) {
        let as_of = self.still_current.entry((register, version)).or_default();
        *as_of = zxid.max(*as_of);
    }

    pub fn note_watch_fired(&mut self, register: usize, version: i32, zxid: Option<i64>) {
        self.fired.push((register, version, zxid));
    }

    pub fn note_entry_sent(&mut self, tag: Tag, after: Option<Tag>) {
        self.entries.insert(tag, (after, None));
    }

    pub fn note_entry_acknowledged(&mut self, tag: Tag, name: String) {
        self.entries.entry(tag).and_modify(|(_, acknowledged)| *acknowledged = Some(name));
    }

    pub fn note_lock_held(&mut self, now_ms: u64, client: usize, until_ms: u64) {
        let rival = self
            .lock_beliefs
            .iter()
            .find(|&(&other, &until_ms)| other != client && until_ms > now_ms);
        assert!(
            rival.is_none() || until_ms <= now_ms,
            "client {client} holds the lock, and so does {rival:?}"
        );
        self.lock_grants += u64::from(self.lock_beliefs.insert(client, until_ms).is_none());
    }

    pub fn note_lock_released(&mut self, client: usize) {
        self.lock_beliefs.remove(&client);
    }

    pub fn note_status(&mut self, member: u64, status: Option<Status>) {
        self.statuses.remove(&member);
        let Some(status) = status else { return };
        if status.feature_level > 0 {
            let digest = self.digests.entry(status.zxid).or_insert_with(|| status.digest.clone());
            assert_eq!(
                *digest, status.digest,
                "member {member} has another tree at zxid {:#x}",
                status.zxid
            );
        }
        self.statuses.insert(member, status);
    }

    pub fn ready_members(&self) -> usize {
        self.statuses.values().filter(|status| status.ready).count()
    }

    pub fn check(&mut self, audit: &Audit) {
        assert_eq!(audit.ephemerals, [""; 0], "ephemerals have outlived their sessions");
        for (register, (last, value)) in audit.registers.iter().enumerate() {
            self.note_value(register, *last, value.clone());
            self.check_register(register, *last);
        }
        for &(register, version, zxid) in &self.fired {
            assert!(
                version < audit.registers[register].0,
                "a watch fired for no change of register {register}"
            );
            let next = self.registers[register].get(&(version + 1));
            assert!(
                next.zip(zxid).is_none_or(|(next, zxid)| next.mzxid == zxid),
                "a watch fired for a later change than the next"
            );
        }
        self.check_queue(&audit.queue);
    }

    fn check_register(&self, register: usize, last: i32) {
        let versions = &self.registers[register];
        assert_eq!(versions.keys().last(), Some(&last), "a write to register {register} is lost");
        assert!(
            versions.values().is_sorted_by(|a, b| a.mzxid < b.mzxid),
            "versions and zxids disagree"
        );
        let writers: BTreeSet<_> = versions.values().map(|value| value.written_by).collect();
        assert_eq!(
            writers.len(),
            versions.len(),
            "a write to register {register} was applied twice"
        );
        for (&(_, version), &as_of) in self.still_current.range((register, 0)..(register + 1, 0)) {
            let next = versions.range(version + 1..).next();
            assert!(
                next.is_none_or(|(_, next)| next.mzxid > as_of),
                "a client at zxid {as_of:#x} had version {version} of register {register}, and no word of {next:x?}"
            );
        }
    }

    fn check_queue(&self, queue: &[String]) {
        let mut applied = BTreeMap::new();
        let mut latest_of_client = BTreeMap::new();
        for name in queue {
            let tag = parse_tag(name.as_bytes()).expect("only clients add to the queue");
            assert!(applied.insert(tag, name).is_none(), "entry {name} was applied twice");
            assert!(
                latest_of_client.insert(tag.0, tag.1) < Some(tag.1),
                "entry {name} was applied out of order"
            );
            let (after, _) = self.entries[&tag];
            assert!(
                after.is_none_or(|after| applied.contains_key(&after)),
                "the write before {name} was skipped"
            );
        }
        for (tag, (_, acknowledged)) in
            self.entries.iter().filter(|(_, (_, acknowledged))| acknowledged.is_some())
        {
            assert_eq!(
                applied.get(tag).copied(),
                acknowledged.as_ref(),
                "an acknowledged write is lost"
            );
        }
    }
}

/// The text that starts a value or an entry's name.
pub fn format_tag((client, count): Tag) -> String {
    format!("{client}-{count}-")
}

pub fn parse_tag(text: &[u8]) -> Option<Tag> {
    let mut numbers =
        text.split(|&byte| byte == b'-').map(|part| str::from_utf8(part).ok()?.parse::<u64>().ok());
    Some((numbers.next()?? as usize, numbers.next()??))
}
