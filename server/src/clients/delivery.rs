//! Applies committed batches, and tells this member's clients what came of them.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{MutexGuard, RwLockWriteGuard};
use tokio::time::Instant;

use super::answer::Answerer;
use super::audit::Record;
use super::connection::{Closed, Connection, Line, Pending, PendingKind};
use super::progress::Progress;
use super::traffic::Replies;
use super::workers::Wakeups;
use super::{Access, Hub, Limit, Senders};
use crate::state::{
    Batch, Changes, Excess, Operation, Outcome, Permission, Session, SessionId, State,
};
use crate::wire::{ConnectResponse, ErrorCode, Event, Malformed, ReplyHeader, Request};

/// Readers get a turn, and replies get going, after this many operations or this long.
const TURN_OPERATIONS_MAX: usize = 256;
const TURN_TIME_MAX: Duration = Duration::from_millis(1);
const OPERATIONS_PER_CLOCK_READ: usize = 8;

/// What the leader needs to know to expire sessions.
pub enum SessionEvent {
    Attached(Session),
    Ended(SessionId),
}

impl Hub {
    /// Starts on the next log entry. Returns whether it holds a batch that is to be applied.
    pub fn begin_entry(&self, term: u64, batch: Option<&Batch>) -> bool {
        let mut state = self.state.write();
        state.enter_term(term);
        batch.is_some_and(|batch| batch.origin.is_none_or(|origin| state.accept_batch(origin)))
    }

    /// `senders` is empty unless the batch came from this member. Returns the number of operations.
    pub async fn apply(
        &self,
        batch: Batch<'_>,
        senders: Senders,
        observe: impl Fn(SessionEvent),
    ) -> Result<usize, Malformed> {
        let (mut operations, mut senders) = (batch.operations().peekable(), senders.iter());
        let (mut changes, mut count) = (Changes::default(), 0);
        let (audits, mut records) = (self.config.monitoring.audits, Vec::new());
        self.progress.lock().batch_bytes.note(batch.operations.len() as u64);
        while operations.peek().is_some() {
            let started = Instant::now();
            {
                // Dropped last, so that no task wakes only to find the state still locked.
                let mut delivery =
                    Delivery { hub: self, now: started, wakeups: Wakeups::default() };
                let mut state = self.state.write();
                let mut progress = self.progress.lock();
                for operation in operations.by_ref().take(TURN_OPERATIONS_MAX) {
                    let (operation, sender) = (operation?, senders.next());
                    let outcome = state.apply(operation, batch.time_ms, &mut changes);
                    progress.note_operation(&state);
                    if let (Operation::ExpireSession(_), Outcome::Ended(_)) = (operation, &outcome)
                    {
                        progress.expired_sessions += 1;
                    }
                    if audits && let Some(sender) = sender {
                        records.extend(Record::of(operation, &outcome, &changes, sender.peer.ip()));
                    }
                    // Events are queued first: one must precede every reply whose zxid covers it.
                    delivery.notify_watchers(&state, &changes, &mut progress);
                    delivery.deliver(&state, &changes, outcome, sender, &observe);
                    count += 1;
                    if count % OPERATIONS_PER_CLOCK_READ == 0 && started.elapsed() > TURN_TIME_MAX {
                        break;
                    }
                }
                MutexGuard::unlock_fair(progress);
                RwLockWriteGuard::unlock_fair(state);
            }
            for record in records.drain(..) {
                record.write().await;
            }
            // Heartbeats share this thread.
            if started.elapsed() > TURN_TIME_MAX {
                tokio::task::yield_now().await;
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
    fn deliver(
        &mut self,
        state: &State,
        changes: &Changes,
        outcome: Outcome,
        sender: Option<&Arc<Connection>>,
        observe: impl Fn(SessionEvent),
    ) {
        let previous_holder = match outcome {
            Outcome::Attached(session) => {
                observe(SessionEvent::Attached(session));
                self.hub.registry.lock().unbind(session.key.id).zip(Some(Closed::Superseded))
            }
            Outcome::Ended(id) => {
                observe(SessionEvent::Ended(id));
                self.hub.registry.lock().unbind(id).zip(Some(Closed::SessionEnded))
            }
            Outcome::Written(_) | Outcome::Superseded | Outcome::Done => None,
        };
        if let Some(sender) = sender {
            if let Some(excess) = changes.excess {
                let limit = match excess {
                    Excess::Data { .. } => Limit::Data,
                    Excess::Ephemerals { .. } => Limit::Ephemerals,
                };
                self.hub.refusals.report(limit, sender.peer, excess);
            }
            self.complete(state, sender, outcome);
        }
        if let Some((connection, reason)) = previous_holder {
            connection.lock().dismiss(reason, &mut self.wakeups);
        }
    }

    fn notify_watchers(&mut self, state: &State, changes: &Changes, progress: &mut Progress) {
        let mut watches = self.hub.watches.lock();
        for change in changes.iter() {
            let event = Event { kind: change.kind, path: change.path, zxid: state.zxid().into() };
            let mut fired = 0;
            watches.fire(change.kind, change.path, |connection| {
                fired += 1;
                let mut line = connection.lock();
                if state
                    .agreement()
                    .policy
                    .authorize(line.credentials.caller(), Permission::READ, change.acl)
                    .is_ok()
                {
                    line.send_event(event);
                    line.wake(&mut self.wakeups);
                }
            });
            if fired > 0 {
                progress.watchers(change.kind).note(fired);
            }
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
                    let size = pending.bytes - line.credentials.caller().0.len();
                    line.note_malformed(connection.peer, size);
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
        self.note_answer(state, line, &pending);

        while line.closed.is_none()
            && let Some(read) = line.dequeue_if(Pending::is_read)
            && let PendingKind::Read { opcode, ref body } = read.kind
        {
            Answerer { hub: self.hub, state, connection, line }.answer(Request {
                xid: read.xid,
                opcode,
                body,
            });
            self.note_answer(state, line, &read);
            line.bound_backlog();
        }
        line.wake(&mut self.wakeups);
    }

    fn note_answer(&self, state: &State, line: &mut Line, pending: &Pending) {
        let access = if pending.is_read() { Access::Read } else { Access::Write };
        let (asked, answered, zxid) = (pending.since, self.now, Some(state.zxid()));
        self.hub.note_replies(line, Replies { access, count: 1, asked, answered, zxid });
    }
}
