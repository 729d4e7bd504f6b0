//! A client that writes, reads, watches and takes the lock at random, and moves between members.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::time::Duration;

use bytes::BufMut;
use fastrand::Rng;
use paddock_server::wire::{CreateMode, ErrorCode, OpCode, Reader, WatchMode, Writer};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::line::{Grant, Line, Reply};
use super::{EPHEMERALS, LOCK, Post, QUEUE, SESSION_TIMEOUT_MS, register_path, sequence_number};
use crate::history::{REGISTERS, Tag, Value, format_tag};

const CONNECT_TIME_MAX: Duration = Duration::from_millis(SESSION_TIMEOUT_MS / 3);
/// With no answer for this long, a client gives up its connection and its lock.
const SILENCE_MS_MAX: u64 = SESSION_TIMEOUT_MS * 2 / 3;
const STALENESS_MS_MAX: u64 = 1000;
const IN_FLIGHT_MAX: usize = 24;
const EVENT_XID: i32 = -1;

pub struct Worker {
    post: Post,
    id: usize,
    rng: Rng,
    requests: u64,
    last_zxid: i64,
    session: Option<Session>,
}

struct Session {
    grant: Grant,
    /// When the latest request to be answered was sent.
    vouched_ms: u64,
    /// When a silence as long as the timeout ended, for as long as that could still cost the session.
    lapsed_ms: Option<u64>,
    /// The version that each watched register had when the watch was set.
    watches: BTreeMap<usize, i32>,
    holds_lock: bool,
}

/// One connection's requests in flight.
#[derive(Default)]
struct Pipeline {
    sent: VecDeque<Sent>,
    last_entry: Option<Tag>,
    /// With no write to hold them up, reads show what a cut-off member is willing to answer.
    only_reads: bool,
    watches_queue: bool,
    /// The sequence number of the last entry that the watch has told of.
    last_announced: Option<u64>,
    last_event_zxid: i64,
}

struct Sent {
    action: Action,
    tag: Tag,
    at_ms: u64,
    /// The highest zxid that any client had seen by then.
    newest_zxid: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Set(usize),
    Get { register: usize, watch: bool },
    Sync,
    Enqueue,
    Announce,
    TryLock,
    CheckLock,
    Unlock,
    RestoreWatches,
    WatchQueue,
}

impl Worker {
    pub fn new(post: Post, id: usize, rng: Rng) -> Self {
        Self { post, id, rng, requests: 0, last_zxid: 0, session: None }
    }

    /// Runs until it is dropped, which leaves its session to expire.
    pub async fn run(mut self) {
        loop {
            let member = self.rng.usize(..self.post.members.len());
            if let Err(error) = self.visit(member).await {
                tracing::debug!(client = self.id, member, %error, "lost its connection");
            }
            if self.rng.u8(..20) == 0 {
                self.abandon_session();
            }
            sleep(Duration::from_millis(self.rng.u64(..50))).await;
        }
    }

    async fn visit(&mut self, member: usize) -> io::Result<()> {
        let (asked_ms, resume) =
            (self.post.now_ms(), self.session.as_ref().map(|session| session.grant));
        let (mut line, grant) =
            timeout(CONNECT_TIME_MAX, Line::open(&self.post, member, resume, self.last_zxid))
                .await??;
        let Some(grant) = grant else {
            self.expire();
            return Ok(());
        };
        let new = || Session {
            grant,
            vouched_ms: asked_ms,
            lapsed_ms: None,
            watches: BTreeMap::new(),
            holds_lock: false,
        };
        self.session.get_or_insert_with(new).vouch(asked_ms);

        let mut pipeline = Pipeline { only_reads: self.rng.u8(..4) == 0, ..Pipeline::default() };
        self.send(Action::RestoreWatches, &mut line, &mut pipeline);
        if self.rng.bool() {
            self.send(Action::WatchQueue, &mut line, &mut pipeline);
        }
        let stay_ms_max = [0, 3000, 20_000][self.rng.usize(..3)];
        let leave_at = Instant::now() + Duration::from_millis(self.rng.u64(..=stay_ms_max));
        let mut next_burst = Instant::now();
        while Instant::now() < leave_at {
            let patience = Duration::from_millis(
                (self.session().vouched_ms + SILENCE_MS_MAX).saturating_sub(self.post.now_ms()),
            );
            let exchange = async {
                tokio::select! {
                    biased;
                    reply = line.reply() => match reply? {
                        event @ Reply { xid: EVENT_XID, .. } => self.receive_event(&event, &mut pipeline),
                        reply => self.receive(&reply, &mut pipeline),
                    },
                    () = sleep_until(next_burst) => {
                        next_burst = Instant::now() + Duration::from_millis(self.rng.u64(1..80));
                        self.send_burst(&mut line, &mut pipeline);
                    }
                }
                line.flush().await
            };
            timeout(patience, exchange).await??;
        }
        Ok(())
    }

    fn expire(&mut self) {
        let now_ms = self.post.now_ms();
        let session = self.session();
        let silence_ms = now_ms - session.vouched_ms;
        let has_cause = silence_ms >= SESSION_TIMEOUT_MS || session.lapsed_ms.is_some();
        assert!(has_cause, "client {} was expired after {silence_ms} ms of silence", self.id);
        self.post.history.lock().expiries += 1;
        self.abandon_session();
    }

    /// As when the client's process is restarted. Nothing orders the new one's writes after the old
    /// one's, so it takes a new id.
    fn abandon_session(&mut self) {
        (self.session, self.last_zxid) = (None, 0);
        self.post.history.lock().note_lock_released(self.id);
        self.id += 100;
    }

    fn send_burst(&mut self, line: &mut Line, pipeline: &mut Pipeline) {
        for _ in 0..self.rng.usize(1..5).min(IN_FLIGHT_MAX.saturating_sub(pipeline.sent.len())) {
            let register = self.rng.usize(..REGISTERS);
            let actions: &[_] =
                match if pipeline.only_reads { self.rng.u8(9..15) } else { self.rng.u8(..20) } {
                    0..5 => &[Action::Set(register)],
                    5..9 => &[Action::Enqueue],
                    9..12 => &[Action::Get { register, watch: false }],
                    12..15 => &[Action::Get { register, watch: true }],
                    15..17 => &[Action::Sync, Action::Get { register, watch: false }],
                    17 if self.rng.u8(..10) == 0 => &[Action::Announce],
                    _ if !self.session().holds_lock => &[Action::TryLock, Action::CheckLock],
                    _ if self.rng.u8(..8) == 0 => &[Action::Unlock],
                    _ => &[],
                };
            actions.iter().for_each(|&action| self.send(action, line, pipeline));
        }
    }

    fn send(&mut self, action: Action, line: &mut Line, pipeline: &mut Pipeline) {
        self.requests += 1;
        let (tag, xid, history) =
            ((self.id, self.requests), self.requests as i32, self.post.history.clone());
        let mut history = history.lock();
        match action {
            Action::Set(register) => {
                // A few are large, to fill segments and the sockets' windows.
                let padding = if self.rng.u8(..100) == 0 { self.rng.usize(..100_000) } else { 0 };
                line.request(xid, OpCode::SetData, |out| {
                    out.put_buffer(register_path(register));
                    out.put_buffer(format_tag(tag) + &"x".repeat(padding));
                    out.put_i32(-1);
                });
            }
            Action::Get { register, watch } => {
                line.read(xid, OpCode::GetData, &register_path(register), watch)
            }
            Action::Sync => line.read(xid, OpCode::Sync, "/", false),
            Action::Enqueue => {
                history.note_entry_sent(tag, pipeline.last_entry.replace(tag));
                line.create(
                    xid,
                    &format!("{QUEUE}/{}", format_tag(tag)),
                    CreateMode::PersistentSequential,
                );
            }
            Action::Announce => line.create(
                xid,
                &format!("{EPHEMERALS}/{}", format_tag(tag)),
                CreateMode::Ephemeral,
            ),
            Action::TryLock => line.create(xid, LOCK, CreateMode::Ephemeral),
            Action::CheckLock => line.read(xid, OpCode::Exists, LOCK, false),
            Action::Unlock => {
                self.session().holds_lock = false;
                history.note_lock_released(self.id);
                line.request(xid, OpCode::Delete, |out| {
                    out.put_buffer(LOCK);
                    out.put_i32(-1);
                });
            }
            Action::WatchQueue => line.request(xid, OpCode::AddWatch, |out| {
                out.put_buffer(QUEUE);
                out.put_i32(WatchMode::Recursive as i32);
            }),
            Action::RestoreWatches => line.request(xid, OpCode::SetWatches, |out| {
                out.put_i64(self.last_zxid);
                out.put_list(self.session().watches.keys(), |out, &register| {
                    out.put_buffer(register_path(register))
                });
                (0..2).for_each(|_| out.put_length(0));
            }),
        }
        pipeline.sent.push_back(Sent {
            action,
            tag,
            at_ms: self.post.now_ms(),
            newest_zxid: history.newest_zxid_at(u64::MAX),
        });
    }

    fn receive_event(&mut self, event: &Reply, pipeline: &mut Pipeline) {
        let (id, path, mut history) = (self.id, event.event_path(), self.post.history.lock());
        history.events += 1;
        // Those that make up for a reconnect have none.
        let zxid = Some(event.zxid).filter(|&zxid| zxid >= 0);
        if let Some(zxid) = zxid {
            let previous = std::mem::replace(&mut pipeline.last_event_zxid, zxid);
            assert!(zxid > previous.max(self.last_zxid), "client {id} got an event out of order");
        }
        if path.starts_with(QUEUE) {
            let number = sequence_number(path);
            let previous = pipeline.last_announced.replace(number);
            assert!(
                pipeline.watches_queue && previous.is_none_or(|previous| number == previous + 1),
                "client {id} was told of entry {number} after {previous:?}"
            );
            return;
        }
        let watches = &mut self.session.as_mut().expect("a connected client has a session").watches;
        let register = (0..REGISTERS).find(|&register| path == register_path(register));
        let (register, version) = (register.and_then(|register| watches.remove_entry(&register)))
            .unwrap_or_else(|| panic!("client {id} got an event that it has no watch for"));
        history.note_watch_fired(register, version, zxid);
    }

    fn receive(&mut self, reply: &Reply, pipeline: &mut Pipeline) {
        let (id, now_ms, mut history) = (self.id, self.post.now_ms(), self.post.history.lock());
        let session = self.session.as_mut().expect("a connected client has a session");
        let Sent { action, tag, at_ms, newest_zxid } =
            pipeline.sent.pop_front().expect("a reply has a request");
        assert_eq!(reply.xid, tag.1 as i32, "client {id} got a reply out of order");
        let floor = match action {
            Action::Get { .. }
            | Action::CheckLock
            | Action::RestoreWatches
            | Action::WatchQueue => {
                self.last_zxid.max(history.newest_zxid_at(at_ms.saturating_sub(STALENESS_MS_MAX)))
            }
            Action::Sync => self.last_zxid.max(newest_zxid),
            _ => self.last_zxid.max(newest_zxid) + 1,
        };
        assert!(
            reply.zxid >= floor,
            "client {id} went back in time: {action:?} at {:#x}, not {floor:#x}",
            reply.zxid
        );
        let allowed_error = match action {
            Action::TryLock => ErrorCode::NodeExists as i32,
            Action::CheckLock => ErrorCode::NoNode as i32,
            _ => 0,
        };
        assert!(
            [0, allowed_error].contains(&reply.error),
            "client {id}'s {action:?} gave error {}",
            reply.error
        );
        self.last_zxid = reply.zxid;
        session.vouch(at_ms);
        history.note_reply(now_ms, tag, reply.zxid);
        session.watches.iter().for_each(|(&register, &version)| {
            history.note_still_current(register, version, reply.zxid)
        });

        match action {
            Action::Set(register) => {
                // An expiry for that silence would have come before this write.
                session.lapsed_ms.take_if(|lapsed_ms| at_ms > *lapsed_ms + SESSION_TIMEOUT_MS);
                history.note_value(
                    register,
                    reply.stat().version,
                    Value { written_by: Some(tag), mzxid: reply.zxid },
                );
            }
            Action::Get { register, watch } => {
                let (version, value) = reply.value();
                assert!(value.mzxid <= reply.zxid, "client {id} read a value from beyond its zxid");
                history.note_value(register, version, value);
                history.note_still_current(register, version, reply.zxid);
                session.watches.extend(watch.then_some((register, version)));
            }
            Action::Enqueue => {
                let path = Reader::new(&reply.body).text().expect("the reply holds a path");
                assert!(
                    !pipeline.watches_queue
                        || pipeline.last_announced == Some(sequence_number(path)),
                    "client {id} was not told of its own entry {path} first"
                );
                history.note_entry_acknowledged(tag, path[QUEUE.len() + 1..].to_owned());
            }
            Action::WatchQueue => pipeline.watches_queue = true,
            Action::CheckLock => {
                let owns =
                    reply.error == 0 && reply.stat().ephemeral_owner == session.grant.session_id;
                assert!(owns || !session.holds_lock, "client {id}'s lock was taken from it");
                session.holds_lock =
                    owns && pipeline.sent.iter().all(|sent| sent.action != Action::Unlock);
            }
            _ => {}
        }
        if session.holds_lock {
            history.note_lock_held(now_ms, id, session.vouched_ms + SILENCE_MS_MAX);
        }
    }

    fn session(&mut self) -> &mut Session {
        self.session.as_mut().expect("a connected client has a session")
    }
}

impl Session {
    fn vouch(&mut self, at_ms: u64) {
        if at_ms - self.vouched_ms >= SESSION_TIMEOUT_MS {
            self.lapsed_ms = Some(at_ms);
        }
        self.vouched_ms = at_ms;
    }
}
