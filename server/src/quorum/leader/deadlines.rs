//! When each session expires. Deadlines are not replicated: a new leader gives every session a
//! full timeout.
//!
//! They are kept on a clock of their own, which runs only while the leader is able to hear from
//! clients. A stall or a lost quorum therefore counts against no session.

use std::collections::BTreeSet;
use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::clients::SessionEvent;
use crate::quorum::reporter::{LEASE, REPORT_INTERVAL};
use crate::state::{Session, SessionId, SessionKey};

/// The most that the clock moves in one step, and so the most that it lags.
pub const STEP_MAX: Duration = REPORT_INTERVAL.saturating_mul(2);

/// Empty unless this member leads.
#[derive(Default)]
pub struct Deadlines(Mutex<Option<Schedule>>);

#[derive(Default)]
struct Schedule {
    now: Duration,
    sessions: HashMap<SessionId, (Session, Duration)>,
    by_deadline: BTreeSet<(Duration, SessionId)>,
}

impl Deadlines {
    pub fn start<'a>(&self, sessions: impl Iterator<Item = &'a Session>) {
        let mut schedule = Schedule::default();
        sessions.for_each(|&session| schedule.renew(session));
        *self.0.lock() = Some(schedule);
    }

    pub fn stop(&self) {
        *self.0.lock() = None;
    }

    pub fn observe(&self, event: SessionEvent) {
        match (&mut *self.0.lock(), event) {
            (Some(schedule), SessionEvent::Attached(session)) => schedule.renew(session),
            (Some(schedule), SessionEvent::Ended(id)) => schedule.forget(id),
            (None, _) => {}
        }
    }

    pub fn hear(&self, ids: impl Iterator<Item = SessionId>) {
        let Some(schedule) = &mut *self.0.lock() else { return };
        for id in ids {
            if let Some(&(session, _)) = schedule.sessions.get(&id) {
                schedule.renew(session);
            }
        }
    }

    /// Moves the clock on, and returns up to `limit` sessions that are overdue. They stay so until
    /// their end is observed.
    pub fn advance(&self, elapsed: Duration, limit: usize) -> Vec<SessionKey> {
        let Some(schedule) = &mut *self.0.lock() else { return Vec::new() };
        schedule.now += elapsed.min(STEP_MAX);
        let overdue =
            schedule.by_deadline.iter().take_while(|&&(deadline, _)| deadline < schedule.now);
        overdue.take(limit).map(|(_, id)| schedule.sessions[id].0.key).collect()
    }
}

impl Schedule {
    fn renew(&mut self, session: Session) {
        self.forget(session.key.id);
        let deadline =
            self.now + STEP_MAX + Duration::from_millis(session.timeout_ms.into()) + LEASE;
        self.sessions.insert(session.key.id, (session, deadline));
        self.by_deadline.insert((deadline, session.key.id));
    }

    fn forget(&mut self, id: SessionId) {
        if let Some((_, deadline)) = self.sessions.remove(&id) {
            self.by_deadline.remove(&(deadline, id));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: SessionKey = SessionKey { id: SessionId(1), generation: 0 };
    const SESSION: Session = Session { key: KEY, timeout_ms: 4000, password: [0; 16] };

    /// Counts steps of `elapsed` until a session is overdue.
    fn steps_to_expiry(deadlines: &Deadlines, elapsed: Duration) -> Option<usize> {
        (1..1000).find(|_| !deadlines.advance(elapsed, 1).is_empty())
    }

    fn leading() -> Deadlines {
        let deadlines = Deadlines::default();
        deadlines.start([SESSION].iter());
        deadlines
    }

    #[test]
    fn a_session_expires_a_timeout_and_a_lease_after_it_was_last_heard() {
        let deadlines = leading();
        (0..50).for_each(|_| assert_eq!(deadlines.advance(REPORT_INTERVAL, 1), []));
        deadlines.hear([KEY.id].into_iter());
        assert_eq!(steps_to_expiry(&deadlines, REPORT_INTERVAL), Some(53));
    }

    #[test]
    fn a_stall_of_the_leader_counts_as_one_step() {
        assert_eq!(steps_to_expiry(&leading(), Duration::from_secs(60)), Some(27));
    }

    #[test]
    fn expiry_names_the_latest_generation_and_stops_once_applied() {
        let (deadlines, key) = (leading(), SessionKey { generation: 1, ..KEY });
        deadlines.observe(SessionEvent::Attached(Session { key, ..SESSION }));
        steps_to_expiry(&deadlines, STEP_MAX).unwrap();
        assert_eq!(deadlines.advance(STEP_MAX, 9), [key]);
        deadlines.observe(SessionEvent::Ended(key.id));
        assert_eq!(steps_to_expiry(&deadlines, STEP_MAX), None);
    }
}
