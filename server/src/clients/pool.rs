//! The memory that all connections together hold for requests and replies.
//!
//! As it fills, connections first stop reading ahead, then large requests wait, and last large
//! replies. So what waits leaves room for what it waits for. Small requests go on throughout.
//! Connections that sit on their share while others wait are closed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::Hub;
use super::connection::Closed;

/// Shares are counted in whole units, so that ordinary traffic never touches the pool.
pub const UNIT_BYTES: usize = 8 << 10;
/// How long a connection may sit on its share while others wait.
const PATIENCE: Duration = Duration::from_secs(1);
const ROUND: Duration = Duration::from_millis(10);
/// After so many rounds in which nothing came free, even holders that are not to blame are closed.
const ROUNDS_STUCK_MAX: u32 = 500;

pub struct Pool {
    held: AtomicUsize,
    limit: usize,
    wanted: Notify,
}

impl Pool {
    pub fn new(limit: usize) -> Self {
        Self { held: AtomicUsize::new(0), limit, wanted: Notify::new() }
    }

    pub fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    pub fn allows_reading_ahead(&self) -> bool {
        self.held() < self.limit / 2
    }

    pub fn allows_frame(&self, bytes: usize) -> bool {
        let held = self.held();
        held < self.limit / 8 * 5 || held + bytes <= self.limit / 8 * 7
    }

    pub fn is_spent(&self) -> bool {
        self.held() >= self.limit
    }

    /// Only what cannot be made to wait, such as events, gets it this far.
    pub fn is_overdrawn(&self) -> bool {
        self.held() >= 2 * self.limit
    }
}

/// Bytes that count until it is dropped.
pub struct Charge {
    pool: Arc<Pool>,
    bytes: usize,
}

impl Charge {
    pub fn new(pool: Arc<Pool>) -> Self {
        Self { pool, bytes: 0 }
    }

    pub fn set(&mut self, bytes: usize) {
        let bytes = bytes - bytes % UNIT_BYTES;
        if bytes != self.bytes {
            self.pool.held.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
            self.bytes = bytes;
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// One connection's part of the pool.
pub struct Share {
    pub charge: Charge,
    /// Since when the client has kept us waiting on it.
    idle_since: Option<Instant>,
    is_waiting: bool,
}

impl Share {
    pub fn new(pool: Arc<Pool>) -> Self {
        Self { charge: Charge::new(pool), idle_since: None, is_waiting: false }
    }

    pub fn pool(&self) -> &Pool {
        &self.charge.pool
    }

    /// A client owes us its reading of replies, and the rest of a request that it has begun.
    pub fn note_client(&mut self, owes: bool, has_progressed: bool) {
        let since = self.idle_since.filter(|_| !has_progressed);
        self.idle_since =
            (owes && self.charge.bytes > 0).then(|| since.unwrap_or_else(Instant::now));
    }

    /// The connection's task is woken when it is worth trying again.
    pub fn wait(&mut self) {
        self.is_waiting = true;
        self.pool().wanted.notify_one();
    }
}

impl Hub {
    pub(super) async fn keep_pool(&self) {
        let (mut held, mut rounds_stuck) = (0, 0);
        loop {
            self.pool.wanted.notified().await;
            sleep(ROUND).await;
            let is_stuck = std::mem::replace(&mut held, self.pool.held()) == held;
            rounds_stuck = if is_stuck { rounds_stuck + 1 } else { 0 };
            // Without a lease it is not the clients that keep replies from being sent.
            if self.contact.may_write() {
                self.close_idle_holders(rounds_stuck > ROUNDS_STUCK_MAX);
            }
            self.visit_connections(|connection, wakeups| {
                let mut line = connection.lock();
                if std::mem::take(&mut line.share.is_waiting) {
                    line.wake(wakeups);
                }
            });
        }
    }

    fn close_idle_holders(&self, is_stuck: bool) {
        let limit = self.pool.limit;
        let connections = self.registry.lock().connections();
        let idle_since = |share: &Share| {
            let overdue = share.idle_since.filter(|since| since.elapsed() > PATIENCE);
            overdue.or_else(|| (is_stuck && share.charge.bytes > 0).then(Instant::now))
        };
        let mut idle: Vec<_> = connections
            .iter()
            .filter_map(|connection| Some((idle_since(&connection.lock().share)?, connection)))
            .collect();
        idle.sort_by_key(|&(since, _)| since);
        let mut wakeups = Default::default();
        for (_, connection) in idle.into_iter().take_while(|_| !self.pool.allows_reading_ahead()) {
            let mut line = connection.lock();
            line.abandon(Closed::Hoarding { limit });
            line.wake(&mut wakeups);
        }
    }
}
