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
use super::socket::{ClientSocket, first_frame};
use crate::state::{Operation, SessionKey, State};
use crate::wire::{OpCode, Request};

const QUEUED_REQUESTS_MAX: usize = 4096;
const QUEUED_BYTES_MAX: usize = 4 << 20;
/// Delivery answers these whether or not the client is reading, and holds up all writes meanwhile.
const QUEUED_READS_MAX: usize = 128;
/// No request is taken while this much waits to be sent.
const UNSENT_BYTES_HIGH: usize = 1 << 20;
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
        Self { hub, connection, socket, session, heard_in_round: None, sync_asked_through: 0 }
    }

    /// Serves requests until the connection is to be closed.
    pub fn poll(&mut self, cx: &mut Context) -> Poll<Result<Infallible, Closed>> {
        loop {
            let pause = self.turn(cx)?;
            let mut needs_turn = false;
            if self.socket.unsent() > 0 && self.hub.contact.may_write() {
                needs_turn |= self.socket.poll_send(cx)?.is_ready();
            }
            if pause == Pause::Yielding {
                // Unlike a plain wake-up, this lets the thread look at its other sockets first.
                ready!(pin!(tokio::task::yield_now()).poll(cx));
                continue;
            }
            if pause == Pause::NeedsInput {
                needs_turn |= self.socket.poll_receive(cx)?.is_ready();
            }
            if !needs_turn {
                return Poll::Pending;
            }
        }
    }

    /// Takes what requests it can, and collects what there is to send.
    fn turn(&mut self, cx: &mut Context) -> Result<Pause, Closed> {
        let mut line = self.connection.lock();
        let pause = match self.socket.input() {
            [] => Pause::NeedsInput,
            _ => self.take_requests(&mut line),
        };
        let is_last_input = self.socket.at_end || self.hub.is_draining();
        if is_last_input && pause == Pause::NeedsInput && line.queue.is_empty() {
            line.close(if self.socket.at_end { Closed::HungUp } else { Closed::Stopping });
        }
        line.closed.map_or(Ok(()), Err)?;
        self.socket.refill(&mut line.out);
        line.waker.get_or_insert_with(|| cx.waker().clone());
        Ok(if is_last_input && pause == Pause::NeedsInput { Pause::Blocked } else { pause })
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
        drop(burst.state);
        if burst.writes > 0 {
            self.hub.submissions.push(self.connection, &burst.operations, burst.writes);
        }
        if burst.answers > 0 {
            line.traffic.note_answers(burst.answers, burst.started.elapsed());
        }
        if burst.consumed > 0 {
            self.socket.consume(burst.consumed);
            self.hub.contact.hear(self.session.id, &mut self.heard_in_round);
        }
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
            if request.opcode == Ok(OpCode::Sync) {
                let received_through_frame = self.socket.received - (input.len() - end) as u64;
                if line.synced_through < received_through_frame {
                    if self.sync_asked_through < received_through_frame {
                        self.sync_asked_through = self.socket.received;
                        hub.contact.request_sync(connection, self.socket.received);
                    }
                    return Ok(Pause::Blocked);
                }
            }
            if !has_room(line, request, self.socket.unsent()) {
                return Ok(Pause::Blocked);
            }

            let pending =
                |kind| Pending { xid: request.xid, since: burst.started, bytes: frame.len(), kind };
            match request.opcode {
                Ok(opcode) if opcode.is_write() => {
                    let (session, caller) = (self.session, line.credentials.caller());
                    if burst.writes == 0 {
                        burst.operations.reserve(2 * (input.len() - burst.consumed));
                    }
                    Operation::Write { session, caller, opcode, body: request.body }
                        .encode(&mut burst.operations);
                    burst.writes += 1;
                    line.enqueue(pending(PendingKind::Write));
                }
                opcode if !line.queue.is_empty() => {
                    line.enqueue(pending(PendingKind::Read { opcode, body: request.body.into() }));
                }
                _ => {
                    let Some(state) = &burst.state else {
                        // The state comes first in the lock order. The line may be closed meanwhile.
                        burst.state = Some(MutexGuard::unlocked(line, || hub.state.read()));
                        continue;
                    };
                    Answerer { hub, state, connection, line }.answer(request);
                    burst.answers += 1;
                }
            }
            line.traffic.received += 1;
            burst.consumed = end;
            if request.opcode.is_ok_and(may_be_slow) && burst.started.elapsed() > BURST_TIME_MAX {
                return Ok(Pause::Yielding);
            }
        }
        Ok(Pause::NeedsInput)
    }
}

fn has_room(line: &Line, request: Request, unsent: usize) -> bool {
    // Queued reads run on the core, which is no place for a long scan. And they run with the
    // identities that the connection has by then, so those must not change.
    let is_unfit_to_queue = matches!(
        request.opcode,
        Ok(OpCode::Auth | OpCode::GetAllChildrenNumber | OpCode::GetEphemerals)
    );
    let must_wait_its_turn = is_unfit_to_queue && !line.queue.is_empty();
    line.closed.is_none()
        && !must_wait_its_turn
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
