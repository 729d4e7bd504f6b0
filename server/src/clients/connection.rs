//! The part of a connection that its own task shares with the core.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use super::credentials::Credentials;
use super::pool::{Pool, Share, UNIT_BYTES};
use super::socket::ClientSocket;
use super::workers::{Wakeups, Worker};
use super::{Latest, Limit, Traffic};
use crate::state::{Session, SessionId};
use crate::wire::{Event, OpCode};

/// Requests wait long before this, so it is reached by events, or by nodes that grew while reads of
/// them were queued.
const BACKLOG_BYTES_MAX: usize = 128 << 20;
/// The same, while all connections together hold too much.
const BACKLOG_BYTES_MAX_OVERDRAWN: usize = 8 * UNIT_BYTES;
/// An emptied queue that has grown past this is given back.
const QUEUE_PLACES_KEPT: usize = 256;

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
    /// Its session is this member's alone, made while there is no quorum.
    pub is_read_only: bool,
    /// This member holds every write that was committed when so many bytes had been received.
    pub synced_through: u64,
    pub closed: Option<Closed>,
    pub is_secure: bool,
    /// Since the member's counts or its own were last reset.
    pub traffic: Traffic,
    /// What is still its own, from before the member's counts were reset.
    pub earlier_traffic: Option<Box<Traffic>>,
    pub latest: Latest,
    pub share: Share,
    /// The connection's task, while it sleeps.
    pub waker: Option<Waker>,
    worker: Worker,
    /// What the connection's task holds outside the line.
    socket_bytes: usize,
    /// How many of the bytes that the socket has received are counted.
    received_bytes: u64,
    /// The part of `queued_bytes` that is not counted with the submissions.
    queued_read_bytes: usize,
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
    #[error("its addauth failed: the scheme is off or refuses it, or its identities pass 8 KiB")]
    AuthFailed,
    #[error("its SASL exchange failed")]
    SaslFailed,
    #[error("it made a request without the authentication that is required")]
    AuthRequired,
    #[error("this member has its quorum back, and ends read-only sessions")]
    QuorumBack,
    #[error("over {} KiB wait for the client to read them", .limit >> 10)]
    NotReading { limit: usize },
    #[error("it sat on unread replies or an unfinished request while others waited for the buffers' {} MiB (paddock.maxBufferMb)", .limit >> 20)]
    Hoarding { limit: usize },
    #[error(
        "this member takes {limit} watches, and one connection half of them (paddock.maxWatches)"
    )]
    TooManyWatches { limit: usize },
}

impl Closed {
    /// Whether a person should hear of it.
    pub(super) fn is_clients_fault(self) -> bool {
        use Closed::*;
        self.limit().is_some()
            || matches!(self, FromTheFuture(_) | Malformed { .. } | UnknownOpcode(_) | AuthFailed)
            || matches!(self, SaslFailed | AuthRequired)
    }

    pub(super) fn limit(self) -> Option<Limit> {
        match self {
            Self::Oversized { .. } => Some(Limit::Frame),
            Self::NotReading { .. } | Self::Hoarding { .. } => Some(Limit::Buffers),
            Self::TooManyWatches { .. } => Some(Limit::Watches),
            _ => None,
        }
    }
}

/// A connection as monitoring sees it.
pub struct Summary {
    pub peer: SocketAddr,
    pub established_ms: i64,
    /// With its timeout in milliseconds.
    pub session: Option<(SessionId, u32)>,
    pub is_read_only: bool,
    pub is_secure: bool,
    pub queued: usize,
    pub traffic: Traffic,
    pub latest: Latest,
    /// When the latest reply was queued, or 0.
    pub replied_ms: i64,
}

impl Connection {
    pub fn new(
        id: ConnectionId,
        peer: SocketAddr,
        established_ms: i64,
        worker: Worker,
        pool: Arc<Pool>,
    ) -> Self {
        let line = Line {
            out: Vec::new(),
            queue: VecDeque::new(),
            queued_reads: 0,
            queued_bytes: 0,
            credentials: Credentials::new(peer.ip()),
            greeted: false,
            session: None,
            is_read_only: false,
            synced_through: 0,
            closed: None,
            is_secure: false,
            traffic: Traffic::default(),
            earlier_traffic: None,
            latest: Latest::default(),
            share: Share::new(pool),
            waker: None,
            worker,
            socket_bytes: 0,
            received_bytes: 0,
            queued_read_bytes: 0,
            has_sent_malformed: false,
        };
        Self { id, peer, established_ms, line: Mutex::new(line) }
    }

    pub fn lock(&self) -> MutexGuard<'_, Line> {
        self.line.lock()
    }

    pub fn summary(&self, now_ms: i64) -> Summary {
        let line = self.lock();
        Summary {
            peer: self.peer,
            established_ms: self.established_ms,
            session: line.session.map(|session| (session.key.id, session.timeout_ms)),
            queued: line.queue.len(),
            is_read_only: line.is_read_only,
            is_secure: line.is_secure,
            traffic: line.own_traffic(),
            latest: line.latest,
            replied_ms: line
                .latest
                .replied
                .map_or(0, |at| now_ms - at.elapsed().as_millis() as i64),
        }
    }
}

impl Line {
    pub fn enqueue(&mut self, pending: Pending) {
        self.queued_bytes += pending.bytes;
        if pending.is_read() {
            self.queued_reads += 1;
            self.queued_read_bytes += pending.bytes;
        }
        self.queue.push_back(pending);
    }

    pub fn dequeue_if(&mut self, wanted: impl FnOnce(&Pending) -> bool) -> Option<Pending> {
        let pending = self.queue.pop_front_if(|pending| wanted(pending))?;
        self.queued_bytes -= pending.bytes;
        if pending.is_read() {
            self.queued_reads -= 1;
            self.queued_read_bytes -= pending.bytes;
        }
        if self.queue.is_empty() {
            self.queue.shrink_to(QUEUE_PLACES_KEPT);
        }
        Some(pending)
    }

    pub fn send_event(&mut self, event: Event) {
        if self.closed.is_none() {
            event.encode(&mut self.out);
            self.traffic.sent += 1;
            self.bound_backlog();
        }
    }

    /// For after adding output that could not be made to wait.
    pub fn bound_backlog(&mut self) {
        self.update_share();
        let limit = match self.share.pool().is_overdrawn() {
            true => BACKLOG_BYTES_MAX_OVERDRAWN,
            false => BACKLOG_BYTES_MAX,
        };
        if self.out.len() > limit {
            self.abandon(Closed::NotReading { limit });
        }
    }

    pub fn hand_over_output(&mut self, socket: &mut ClientSocket) {
        let waiting = self.out.len();
        socket.refill(&mut self.out);
        self.traffic.sent_bytes += (waiting - self.out.len()) as u64;
        self.traffic.received_bytes += socket.received - self.received_bytes;
        self.received_bytes = socket.received;
        if !self.is_abandoned() {
            self.socket_bytes = socket.held_bytes();
            self.update_share();
            self.share.note_client(socket.waits_for_client(), socket.take_progress());
        }
    }

    fn update_share(&mut self) {
        self.share.charge.set(self.out.len() + self.queued_read_bytes + self.socket_bytes);
    }

    /// Closes the connection, and drops what was still to be sent.
    pub fn abandon(&mut self, reason: Closed) {
        self.closed = Some(reason);
        (self.out, self.queue) = Default::default();
        (self.queued_reads, self.queued_bytes, self.queued_read_bytes, self.socket_bytes) =
            (0, 0, 0, 0);
        self.update_share();
        self.share.note_client(false, false);
    }

    pub fn is_abandoned(&self) -> bool {
        self.closed.and_then(Closed::limit) == Some(Limit::Buffers)
    }

    /// Logs only the first, so that one client cannot flood the log.
    pub fn note_malformed(&mut self, peer: SocketAddr, size: usize) {
        if !std::mem::replace(&mut self.has_sent_malformed, true) {
            tracing::warn!(client = %peer, cause = %Closed::Malformed { size }, "refused a request");
        }
    }

    /// What is already in `out` is still sent, and nothing more is added to it.
    pub fn close(&mut self, reason: Closed) {
        if self.closed.is_none() {
            self.closed = Some(reason);
            self.traffic.silences += u64::from(reason == Closed::Silent);
            self.traffic.auth_failures += u64::from(matches!(
                reason,
                Closed::AuthFailed | Closed::SaslFailed | Closed::AuthRequired
            ));
        }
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
