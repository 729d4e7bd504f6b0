//! What clients need from the member's contact with the leader.
//!
//! The member sends a [`Report`] every so often, and at once when a sync waits. The answer proves
//! that the member is up to date as of the sending. That one round trip keeps sessions alive,
//! completes syncs, and renews the lease without which nothing is written to a client.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::connection::{Closed, Connection};
use super::workers::Wakeups;
use super::{Hub, Reconfiguration};
use crate::state::SessionId;
use crate::wire::ErrorCode;

#[derive(Default)]
pub struct Contact {
    /// When the lease runs out. `None` while the member is not serving.
    lease: RwLock<Option<Instant>>,
    /// Whether it offers reads without a quorum.
    read_only: AtomicBool,
    /// Whether a connection found the lease run out, and waits for the next.
    holding: AtomicBool,
    next: Mutex<Report>,
    /// Counts reports, so that a session enters itself only once in each.
    round: AtomicU64,
    sync_wanted: Notify,
    reconfiguration: Mutex<Option<Reconfiguration>>,
    reconfiguration_wanted: Notify,
}

#[derive(Default)]
pub struct Report {
    /// The sessions that have shown signs of life.
    pub heard: BTreeSet<SessionId>,
    /// With the number of bytes that each had received.
    syncs: Vec<(Arc<Connection>, u64)>,
}

impl Contact {
    pub fn is_serving(&self) -> bool {
        self.lease.read().is_some()
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only.load(Ordering::SeqCst)
    }

    /// Moves all that has come up since the last call into `report`.
    pub fn gather(&self, report: &mut Report) {
        let mut next = self.next.lock();
        self.round.fetch_add(1, Ordering::SeqCst);
        report.heard.append(&mut next.heard);
        report.syncs.append(&mut next.syncs);
    }

    pub async fn sync_wanted(&self) {
        self.sync_wanted.notified().await;
    }

    /// It lasts until contact is confirmed again.
    pub fn turn_read_only(&self) {
        self.read_only.store(true, Ordering::SeqCst);
    }

    pub async fn next_reconfiguration(&self) -> Reconfiguration {
        loop {
            if let Some(reconfiguration) = self.reconfiguration.lock().take() {
                return reconfiguration;
            }
            self.reconfiguration_wanted.notified().await;
        }
    }

    /// One may wait behind the one that is under way.
    pub(super) fn request_reconfiguration(&self, next: Reconfiguration) -> Result<(), ErrorCode> {
        match &mut *self.reconfiguration.lock() {
            Some(_) => return Err(ErrorCode::ReconfigInProgress),
            waiting => *waiting = Some(next),
        }
        self.reconfiguration_wanted.notify_one();
        Ok(())
    }

    pub(super) fn lose(&self) {
        *self.lease.write() = None;
        self.read_only.store(false, Ordering::SeqCst);
    }

    /// If not, the connection's task is woken when it may.
    pub(super) fn may_write(&self) -> bool {
        let may = self.lease.read().is_some_and(|until| Instant::now() < until);
        if !may {
            self.holding.store(true, Ordering::SeqCst);
        }
        may
    }

    /// `last_round` is the caller's note of when it last did this.
    pub(super) fn hear(&self, session: SessionId, last_round: &mut Option<u64>) {
        let round = Some(self.round.load(Ordering::SeqCst));
        if std::mem::replace(last_round, round) != round {
            self.next.lock().heard.insert(session);
        }
    }

    pub(super) fn request_sync(&self, connection: &Arc<Connection>, received: u64) {
        self.next.lock().syncs.push((connection.clone(), received));
        self.sync_wanted.notify_one();
    }
}

impl Hub {
    /// The leader has answered `report`, and all that it had committed is applied here.
    pub fn confirm(&self, report: Report, lease_until: Instant) {
        if self.contact.is_read_only() {
            self.stop_serving(Closed::QuorumBack);
        }
        *self.contact.lease.write() = Some(lease_until);
        let mut wakeups = Wakeups::default();
        for (connection, received) in report.syncs {
            let mut line = connection.lock();
            line.synced_through = line.synced_through.max(received);
            line.wake(&mut wakeups);
        }
        if self.contact.holding.swap(false, Ordering::SeqCst) {
            self.wake_connections();
        }
    }
}
