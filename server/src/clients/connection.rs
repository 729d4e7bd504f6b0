//! The part of a connection that its own task shares with the core.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::task::Waker;

use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use super::Traffic;
use super::credentials::Credentials;
use super::socket::ClientSocket;
use super::workers::{Wakeups, Worker};
use crate::state::{Session, SessionId};
use crate::wire::{Event, OpCode};

/// Events cannot be held back, so a client that leaves this much of them unread is dropped.
const UNSENT_EVENT_BYTES_MAX: usize = 64 << 20;
/// Replies are held back long before this, unless their nodes grew while the reads were queued.
pub const UNSENT_BYTES_MAX: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub u64);

pub struct Connection {
    pub id: ConnectionId,
    pub peer: SocketAddr,
    established_ms: i64,
    line: Mutex<Line>,
}

pub struct Line {
    /// Replies and events, in the order in which the client must see them.
    pub out: Vec<u8>,
    /// Requests that wait for a write. The first is always a write or the handshake.
    pub queue: VecDeque<Pending>,
    pub queued_reads: usize,
    pub queued_bytes: usize,
    pub credentials: Credentials,
    /// Whether the client has asked for a session, as opposed to a four-letter word.
    pub greeted: bool,
    pub session: Option<Session>,
    /// This member holds every write that was committed when so many bytes had been received.
    pub synced_through: u64,
    pub closed: Option<Closed>,
    pub traffic: Traffic,
    /// The connection's task, while it sleeps.
    pub waker: Option<Waker>,
    worker: Worker,
    /// How much of `out` is events.
    event_bytes: usize,
    has_sent_malformed: bool,
}

pub struct Pending {
    pub xid: i32,
    pub since: Instant,
    pub bytes: usize,
    pub kind: PendingKind,
}

pub enum PendingKind {
    Handshake { has_read_only_flag: bool },
    Write,
    Read { opcode: Result<OpCode, i32>, body: Box<[u8]> },
}

/// Why a connection ends. Its session lives on, unless the reason says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Closed {
    #[error("the client hung up")]
    HungUp,
    #[error("its four-letter word was answered")]
    WordAnswered,
    #[error("its session was closed or has expired")]
    SessionEnded,
    #[error("its session has moved to another connection")]
    Superseded,
    #[error("this member is not serving")]
    NotServing,
    #[error("this member is stopping")]
    Stopping,
    #[error("this member installed a snapshot")]
    SnapshotInstalled,
    #[error("no handshake came in time")]
    Silent,
    #[error("the client has seen zxid {0:#x}, which this ensemble has not reached")]
    FromTheFuture(i64),
    #[error("a frame of {size} bytes is outside the limit of {limit} (jute.maxbuffer)")]
    Oversized { size: i32, limit: usize },
    #[error("a frame of {size} bytes is malformed")]
    Malformed { size: usize },
    #[error("opcode {0} is unknown")]
    UnknownOpcode(i32),
    #[error("authentication failed: an unknown scheme, or over 8 KiB of identities")]
    AuthFailed,
    #[error("over {} MiB wait for the client to read them", .limit >> 20)]
    NotReading { limit: usize },
}

impl Closed {
    /// Whether a person should hear of it.
    pub(super) fn is_clients_fault(self) -> bool {
        use Closed::*;
        matches!(
            self,
            FromTheFuture(_)
                | Oversized { .. }
                | Malformed { .. }
                | UnknownOpcode(_)
                | AuthFailed
                | NotReading { .. }
        )
    }
}

/// A connection as monitoring sees it.
pub struct Summary {
    pub peer: SocketAddr,
    pub established_ms: i64,
    /// With its timeout in milliseconds.
    pub session: Option<(SessionId, u32)>,
    pub queued: usize,
    pub traffic: Traffic,
}

impl Connection {
    pub fn new(id: ConnectionId, peer: SocketAddr, established_ms: i64, worker: Worker) -> Self {
        let line = Line {
            out: Vec::new(),
            queue: VecDeque::new(),
            queued_reads: 0,
            queued_bytes: 0,
            credentials: Credentials::new(peer.ip()),
            greeted: false,
            session: None,
            synced_through: 0,
            closed: None,
            traffic: Traffic::default(),
            waker: None,
            worker,
            event_bytes: 0,
            has_sent_malformed: false,
        };
        Self { id, peer, established_ms, line: Mutex::new(line) }
    }

    pub fn lock(&self) -> MutexGuard<'_, Line> {
        self.line.lock()
    }

    pub fn summary(&self) -> Summary {
        let line = self.lock();
        Summary {
            peer: self.peer,
            established_ms: self.established_ms,
            session: line.session.map(|session| (session.key.id, session.timeout_ms)),
            queued: line.queue.len(),
            traffic: line.traffic,
        }
    }
}

impl Line {
    pub fn enqueue(&mut self, pending: Pending) {
        self.queued_bytes += pending.bytes;
        self.queued_reads += usize::from(pending.is_read());
        self.queue.push_back(pending);
    }

    pub fn dequeue_if(&mut self, wanted: impl FnOnce(&Pending) -> bool) -> Option<Pending> {
        let pending = self.queue.pop_front_if(|pending| wanted(pending))?;
        self.queued_bytes -= pending.bytes;
        self.queued_reads -= usize::from(pending.is_read());
        Some(pending)
    }

    pub fn send_event(&mut self, event: Event) {
        if self.event_bytes > UNSENT_EVENT_BYTES_MAX {
            self.close(Closed::NotReading { limit: UNSENT_EVENT_BYTES_MAX });
        }
        if self.closed.is_none() {
            let before = self.out.len();
            event.encode(&mut self.out);
            self.event_bytes += self.out.len() - before;
            self.traffic.sent += 1;
        }
    }

    pub fn hand_over_output(&mut self, socket: &mut ClientSocket) {
        socket.refill(&mut self.out);
        if self.out.is_empty() {
            self.event_bytes = 0;
        }
    }

    /// Logs only the first, so that one client cannot flood the log.
    pub fn note_malformed(&mut self, peer: SocketAddr, size: usize) {
        if !std::mem::replace(&mut self.has_sent_malformed, true) {
            tracing::warn!(client = %peer, cause = %Closed::Malformed { size }, "refused a request");
        }
    }

    /// What is already in `out` is still sent, and nothing more is added to it.
    pub fn close(&mut self, reason: Closed) {
        self.closed.get_or_insert(reason);
    }

    /// Closes the connection from outside its task, if it is a session's.
    pub fn dismiss(&mut self, reason: Closed, wakeups: &mut Wakeups) {
        if self.greeted {
            self.close(reason);
            self.wake(wakeups);
        }
    }

    pub fn wake(&mut self, wakeups: &mut Wakeups) {
        if let Some(waker) = self.waker.take() {
            wakeups.push(&self.worker, waker);
        }
    }
}

impl Pending {
    pub fn is_read(&self) -> bool {
        matches!(self.kind, PendingKind::Read { .. })
    }
}
