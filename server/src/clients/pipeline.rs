//! A session's requests, in order.
//!
//! A write is submitted as soon as it is read. A read is answered at once if nothing is ahead of
//! it, and otherwise waits in the queue for delivery to answer it. A request that cannot be taken
//! yet stays in the input, and with it all that follow: that is the only backpressure there is.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use parking_lot::{MutexGuard, RwLockReadGuard};
use tokio::time::Instant;

use super::Hub;
use super::answer::Answerer;
use super::connection::{Closed, Connection, Line, Pending, PendingKind};
use super::pool::UNIT_BYTES;
use super::screen::Screen;
use super::socket::{ClientSocket, READ_BYTES, first_frame};
use super::traffic::{Access, Replies};
use crate::state::{Operation, SessionKey, State};
use crate::wire::{OpCode, Read, Request};

const QUEUED_REQUESTS_MAX: usize = 4096;
const QUEUED_BYTES_MAX: usize = 4 << 20;
/// The writes ahead of these can make their replies larger than they were weighed.
const QUEUED_READS_MAX: usize = 128;
/// No request is taken while this much waits to be sent.
const UNSENT_BYTES_HIGH: usize = 1 << 20;
/// So much is received beyond a request that has to wait, to hear the pings behind it.
const BLOCKED_INPUT_BYTES_MAX: usize = 256 << 10;
/// The core waits while a burst holds the state.
const BURST_TIME_MAX: Duration = Duration::from_millis(1);

pub struct Pipeline<'a> {
    hub: &'a Hub,
    connection: &'a Arc<Connection>,
    socket: &'a mut ClientSocket,
    session: SessionKey,
    heard_in_round: Option<u64>,
    /// The sync that has been asked for covers this many bytes of input.
    sync_asked_through: u64,
    /// If so, it needs no lease.
    is_read_only: bool,
    /// Not before required authentication, so that a stranger's session runs out.
    renews_session: bool,
    screen: Screen,
}

/// Why no more requests were taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pause {
    NeedsInput,
    Blocked,
    /// It has had its share of the state and of the thread.
    Yielding,
}

/// One run through the input.
struct Burst<'a> {
    started: Instant,
    /// Locked at the first read, so that a burst of writes never waits for the core.
    state: Option<RwLockReadGuard<'a, State>>,
    consumed: usize,
    operations: Vec<u8>,
    writes: usize,
    answers: u32,
}

impl<'a> Pipeline<'a> {
    pub fn new(
        hub: &'a Hub,
        connection: &'a Arc<Connection>,
        socket: &'a mut ClientSocket,
        session: SessionKey,
    ) -> Self {
        let (is_read_only, screen) = (connection.lock().is_read_only, Screen::default());
        Self {
            hub,
            connection,
            socket,
            session,
            heard_in_round: None,
            sync_asked_through: 0,
            is_read_only,
            renews_session: false,
            screen,
        }
    }

    /// Serves requests until the connection is to be closed.
    pub fn poll(&mut self, cx: &mut Context) -> Poll<Result<Infallible, Closed>> {
        loop {
            let (pause, input_room) = self.turn(cx)?;
            let sent = self.socket.unsent() > 0
                && self.may_write()
                && self.socket.poll_send(cx)?.is_ready();
            let received = input_room > 0
                && !self.is_last_input()
                && self.socket.poll_receive(input_room, cx)?.is_ready();
            // Where its pings cannot get through, a client shows that it lives by reading, and it is
            // not to blame if there is nothing to read.
            let is_muted = input_room == 0 && (sent || self.socket.unsent() == 0);
            if ((received && !self.socket.at_end) || is_muted) && self.renews_session {
                self.hub.contact.hear(self.session.id, &mut self.heard_in_round);
            }
            if pause == Pause::Yielding {
                // Unlike a plain wake-up, this lets the thread look at its other sockets first.
                ready!(pin!(tokio::task::yield_now()).poll(cx));
            } else if !sent && !received && self.screen.poll(cx).is_pending() {
                return Poll::Pending;
            }
        }
    }

    fn may_write(&self) -> bool {
        self.is_read_only || self.hub.contact.may_write()
    }

    fn is_last_input(&self) -> bool {
        self.socket.at_end || self.hub.is_draining()
    }

    /// Takes what requests it can, and collects what there is to send. Also returns how many bytes
    /// may be received.
    fn turn(&mut self, cx: &mut Context) -> Result<(Pause, usize), Closed> {
        let mut line = self.connection.lock();
        let pause = match self.socket.input() {
            [] => Pause::NeedsInput,
            // An answer worked out now could be stale, and would go out with the next lease.
            _ if !self.may_write() => Pause::Blocked,
            _ => self.take_requests(&mut line),
        };
        if self.is_last_input() && pause == Pause::NeedsInput && line.queue.is_empty() {
            line.close(if self.socket.at_end { Closed::HungUp } else { Closed::Stopping });
        }
        line.closed.map_or(Ok(()), Err)?;
        self.renews_session = !self.is_read_only && line.credentials.suffice(&self.hub.config.auth);
        let input_room = self.input_room(pause, &mut line);
        line.hand_over_output(self.socket);
        line.waker.get_or_insert_with(|| cx.waker().clone());
        Ok((pause, input_room))
    }

    fn input_room(&mut self, pause: Pause, line: &mut Line) -> usize {
        let (pool, socket) = (&self.hub.pool, &mut *self.socket);
        let (received, reads_ahead) = (socket.input().len(), pool.allows_reading_ahead());
        // A frame is counted in full before it is read, so that it can always be finished.
        if pause == Pause::NeedsInput && pool.allows_frame(socket.first_frame_bytes()) {
            socket.expected = socket.first_frame_bytes();
        }
        let room = match pause {
            _ if !reads_ahead => socket.expected.max(UNIT_BYTES - 1).saturating_sub(received),
            Pause::NeedsInput => READ_BYTES,
            Pause::Blocked | Pause::Yielding => BLOCKED_INPUT_BYTES_MAX.saturating_sub(received),
        };
        if room == 0 && pause == Pause::NeedsInput {
            line.share.wait();
        }
        room
    }

    fn take_requests(&mut self, line: &mut MutexGuard<Line>) -> Pause {
        let mut burst = Burst {
            started: Instant::now(),
            state: None,
            consumed: 0,
            operations: Vec::new(),
            writes: 0,
            answers: 0,
        };
        let pause = self.run_burst(&mut burst, line).unwrap_or_else(|reason| {
            line.close(reason);
            Pause::Blocked
        });
        let zxid = burst.state.map(|state| state.zxid());
        if burst.writes > 0 {
            self.hub.submit(self.connection, &burst.operations, burst.writes);
        }
        if burst.answers > 0 {
            let (count, asked, answered) = (burst.answers, burst.started, Instant::now());
            let replies = Replies { access: Access::Read, count, asked, answered, zxid };
            self.hub.note_replies(line, replies);
        }
        self.socket.consume(burst.consumed);
        pause
    }

    fn run_burst(
        &mut self,
        burst: &mut Burst<'a>,
        line: &mut MutexGuard<Line>,
    ) -> Result<Pause, Closed> {
        let (hub, connection, input) = (self.hub, self.connection, self.socket.input());
        let (limit, is_resumed) = (hub.config.frame_bytes_max, self.session.generation > 0);
        while let Some(frame) = first_frame(&input[burst.consumed..], limit, is_resumed)? {
            let request =
                Request::decode(frame).map_err(|_| Closed::Malformed { size: frame.len() })?;
            let end = burst.consumed + size_of::<i32>() + frame.len();
            let verdict = Screen::judge(hub, line, request);
            if request.opcode == Ok(OpCode::Sync) && verdict.is_none() {
                let received_through_frame = self.socket.received - (input.len() - end) as u64;
                if line.synced_through < received_through_frame {
                    if self.sync_asked_through < received_through_frame {
                        self.sync_asked_through = self.socket.received;
                        hub.contact.request_sync(connection, self.socket.received);
                    }
                    return Ok(Pause::Blocked);
                }
            }
            if !has_room(line, self.socket.unsent()) {
                return Ok(Pause::Blocked);
            }
            // A write only moves from the input to the queue, but a read adds its reply.
            let is_large_read = |state: &RwLockReadGuard<State>| {
                !request.opcode.is_ok_and(OpCode::is_write)
                    && queued_bytes(request, state).is_none_or(|bytes| bytes >= UNIT_BYTES)
            };
            if hub.pool.is_spent()
                && (line.out.len() + self.socket.unsent() + line.queued_bytes >= UNIT_BYTES
                    || burst.state.as_ref().is_some_and(is_large_read))
            {
                line.share.wait();
                return Ok(Pause::Blocked);
            }

            let pending =
                |bytes, kind| Pending { xid: request.xid, since: burst.started, bytes, kind };
            match (request.opcode, &burst.state) {
                (Ok(opcode), _) if opcode.is_write() && verdict.is_none() => {
                    let (session, caller) = (self.session, line.credentials.caller());
                    if burst.writes == 0 {
                        burst.operations.reserve(2 * (input.len() - burst.consumed));
                    }
                    Operation::Write { session, caller, opcode, body: request.body }
                        .encode(&mut burst.operations);
                    burst.writes += 1;
                    let bytes = frame.len() + caller.0.len();
                    line.enqueue(pending(bytes, PendingKind::Write));
                }
                (_, None) => {
                    // The state comes first in the lock order. The line may change meanwhile.
                    burst.state = Some(MutexGuard::unlocked(line, || hub.state.read()));
                    continue;
                }
                (_, Some(state)) if let Some(verdict) = verdict => {
                    if !line.queue.is_empty()
                        || self.screen.carry_out(verdict, request, (hub, state, line)).is_pending()
                    {
                        return Ok(Pause::Blocked);
                    }
                    burst.answers += 1;
                }
                (_, Some(state)) if line.queue.is_empty() => {
                    Answerer { hub, state, connection, line }.answer(request);
                    burst.answers += 1;
                }
                (opcode, Some(state)) => match queued_bytes(request, state) {
                    Some(bytes) if line.queued_bytes + bytes <= QUEUED_BYTES_MAX => {
                        line.enqueue(pending(
                            bytes,
                            PendingKind::Read { opcode, body: request.body.into() },
                        ));
                    }
                    _ => return Ok(Pause::Blocked),
                },
            }
            line.note_request(request);
            burst.consumed = end;
            if request.opcode.is_ok_and(may_be_slow) && burst.started.elapsed() > BURST_TIME_MAX {
                return Ok(Pause::Yielding);
            }
        }
        Ok(Pause::NeedsInput)
    }
}

/// What a read counts for in the queue. Queued reads run on the core, and whether or not the client
/// is reading, so they are weighed by their replies. `None` if it has to wait for an empty queue.
fn queued_bytes(request: Request, state: &State) -> Option<usize> {
    let reply_bytes = match request.opcode.map(|opcode| Read::decode(opcode, request.body)) {
        Ok(Ok(Read::Node { lookup, path, .. })) => state.weigh(lookup, path),
        Ok(Ok(Read::Multi(items))) => {
            items.iter().map(|&(lookup, path)| state.weigh(lookup, path)).sum()
        }
        // The writes behind an auth need its identity, and the reads before it must not have it.
        Ok(Ok(
            Read::Auth { .. }
            | Read::Sasl { .. }
            | Read::GetEphemerals { .. }
            | Read::SetWatches(_),
        )) => {
            return None;
        }
        _ => 0,
    };
    Some(request.size() + reply_bytes)
}

fn has_room(line: &Line, unsent: usize) -> bool {
    line.closed.is_none()
        && line.queue.len() < QUEUED_REQUESTS_MAX
        && line.queued_bytes < QUEUED_BYTES_MAX
        && line.queued_reads < QUEUED_READS_MAX
        && line.out.len() + unsent < UNSENT_BYTES_HIGH
}

/// Whether the cost can be out of proportion to the request. After other requests, looking at the
/// clock would be a cost of its own.
fn may_be_slow(opcode: OpCode) -> bool {
    use OpCode::*;
    matches!(opcode, GetChildren | GetChildren2 | GetAllChildrenNumber | GetEphemerals | MultiRead)
}
