//! Applies committed batches, and tells this member's clients what came of them.

use std::sync::Arc;

use parking_lot::RwLockWriteGuard;
use tokio::time::Instant;

use super::answer::Answerer;
use super::connection::{Closed, Connection, Line, Pending, PendingKind};
use super::workers::Wakeups;
use super::{Hub, Senders};
use crate::state::{Batch, Changes, Origin, Outcome, Permission, Session, SessionId, State};
use crate::wire::{ConnectResponse, ErrorCode, Event, Malformed, ReplyHeader, Request};

/// Readers get a turn, and replies get going, after this many operations.
const OPERATIONS_PER_TURN: usize = 256;

/// What the leader needs to know to expire sessions.
pub enum SessionEvent {
    Attached(Session),
    Ended(SessionId),
}

impl Hub {
    /// Applies the next log entry, if it holds a batch. If that is the first arrival of a forwarded
    /// batch, `senders_of` is asked whether it came from here, and from whom. Returns the number of
    /// operations applied.
    pub fn apply(
        &self,
        term: u64,
        batch: Option<Batch>,
        senders_of: impl FnOnce(Origin) -> Option<Senders>,
        mut observe: impl FnMut(SessionEvent),
    ) -> Result<usize, Malformed> {
        // Declared first, so that no task wakes only to find the state still locked.
        let mut delivery = Delivery { hub: self, now: Instant::now(), wakeups: Wakeups::default() };
        let mut state = self.state.write();
        state.enter_term(term);
        let Some(batch) =
            batch.filter(|batch| batch.origin.is_none_or(|origin| state.accept_batch(origin)))
        else {
            return Ok(0);
        };
        let senders = batch.origin.and_then(senders_of).unwrap_or_default();
        let mut senders = senders.iter();
        let mut changes = Changes::default();
        let mut count = 0;

        for operation in batch.operations() {
            count += 1;
            let outcome = state.apply(operation?, batch.time_ms, &mut changes);
            // Events are queued first: one must precede every reply whose zxid covers it.
            delivery.notify_watchers(&state, &changes);
            let sender = senders.next();
            let previous = match outcome {
                Outcome::Attached(session) => {
                    observe(SessionEvent::Attached(session));
                    self.registry.lock().unbind(session.key.id).zip(Some(Closed::Superseded))
                }
                Outcome::Ended(id) => {
                    observe(SessionEvent::Ended(id));
                    self.registry.lock().unbind(id).zip(Some(Closed::SessionEnded))
                }
                Outcome::Written(_) | Outcome::Superseded | Outcome::Done => None,
            };
            if let Some(sender) = sender {
                delivery.complete(&state, sender, outcome);
            }
            if let Some((connection, reason)) = previous {
                connection.lock().dismiss(reason, &mut delivery.wakeups);
            }
            if count % OPERATIONS_PER_TURN == 0 {
                RwLockWriteGuard::unlocked_fair(&mut state, || delivery.wakeups.flush());
            }
        }
        Ok(count)
    }
}

struct Delivery<'a> {
    hub: &'a Hub,
    now: Instant,
    wakeups: Wakeups,
}

impl Delivery<'_> {
    fn notify_watchers(&mut self, state: &State, changes: &Changes) {
        let mut watches = self.hub.watches.lock();
        for change in changes.iter() {
            let event = Event { kind: change.kind, path: change.path, zxid: state.zxid().into() };
            watches.fire(change.kind, change.path, |connection| {
                let mut line = connection.lock();
                if state
                    .policy()
                    .authorize(line.credentials.caller(), Permission::READ, change.acl)
                    .is_ok()
                {
                    line.send_event(event);
                    line.wake(&mut self.wakeups);
                }
            });
        }
    }

    /// Replies to the connection's oldest write, and then to the reads behind it. They have to run
    /// now: a moment later they could see the same client's next write.
    fn complete(&mut self, state: &State, connection: &Arc<Connection>, outcome: Outcome) {
        let line = &mut *connection.lock();
        if line.closed.is_some() {
            return;
        }
        let pending = line.dequeue_if(|_| true).expect("a submitted write is queued");
        let header = ReplyHeader { xid: pending.xid, zxid: state.zxid().into() };
        match (outcome, &pending.kind) {
            (Outcome::Written(result), PendingKind::Write) => {
                if result == Err(ErrorCode::Marshalling) {
                    line.note_malformed(connection.peer, pending.bytes);
                }
                let _ =
                    header.encode(&mut line.out, |out| result.map(|written| written.encode(out)));
            }
            (Outcome::Ended(_), PendingKind::Write) => {
                header.succeed(&mut line.out, |_| {});
                line.close(Closed::SessionEnded);
            }
            (Outcome::Attached(session), &PendingKind::Handshake { has_read_only_flag }) => {
                let Session { key, timeout_ms, password } = session;
                ConnectResponse { timeout_ms, session_id: key.id.0, password }
                    .encode(has_read_only_flag, &mut line.out);
                line.session = Some(session);
                self.hub.registry.lock().bind(key.id, connection);
            }
            (Outcome::Superseded, _) => line.close(Closed::Superseded),
            _ => unreachable!("an outcome fits the request that it came from"),
        }
        self.note_answer(line, &pending);

        while line.closed.is_none()
            && let Some(read) = line.dequeue_if(Pending::is_read)
            && let PendingKind::Read { opcode, ref body } = read.kind
        {
            Answerer { hub: self.hub, state, connection, line }.answer(Request {
                xid: read.xid,
                opcode,
                body,
            });
            self.note_answer(line, &read);
        }
        line.wake(&mut self.wakeups);
    }

    fn note_answer(&self, line: &mut Line, pending: &Pending) {
        line.traffic.note_answers(1, self.now.saturating_duration_since(pending.since));
    }
}
