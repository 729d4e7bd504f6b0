//! The memory that all connections together hold for requests and replies.
//!
//! While the pool is spent, small requests go on, large ones wait, and the connections that have
//! sat longest on their share are closed.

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
const PATIENCE: Duration = Duration::from_millis(500);
const ROUND: Duration = Duration::from_millis(10);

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

    pub fn is_spent(&self) -> bool {
        self.held() >= self.limit
    }

    /// Only what cannot be made to wait, such as events, gets it this far.
    pub fn is_overdrawn(&self) -> bool {
        self.held() >= 2 * self.limit
    }
}

/// One connection's part of the pool.
pub struct Share {
    pub pool: Arc<Pool>,
    bytes: usize,
    /// Since when it has held something without finishing a request or a reply.
    idle_since: Option<Instant>,
    is_waiting: bool,
}

impl Share {
    pub fn new(pool: Arc<Pool>) -> Self {
        Self { pool, bytes: 0, idle_since: None, is_waiting: false }
    }

    pub fn set(&mut self, bytes: usize, has_progressed: bool) {
        let bytes = bytes - bytes % UNIT_BYTES;
        if bytes != self.bytes {
            self.pool.held.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
            self.bytes = bytes;
        }
        let since = self.idle_since.filter(|_| !has_progressed);
        self.idle_since = (bytes > 0).then(|| since.unwrap_or_else(Instant::now));
    }

    /// The connection's task is woken when it is worth trying again.
    pub fn wait(&mut self) {
        self.is_waiting = true;
        self.pool.wanted.notify_one();
    }
}

impl Hub {
    pub(super) async fn keep_pool(&self) {
        loop {
            self.pool.wanted.notified().await;
            sleep(ROUND).await;
            self.close_idle_holders();
            self.visit_connections(|connection, wakeups| {
                let mut line = connection.lock();
                if std::mem::take(&mut line.share.is_waiting) {
                    line.wake(wakeups);
                }
            });
        }
    }

    fn close_idle_holders(&self) {
        let limit = self.pool.limit;
        let connections = self.registry.lock().connections();
        let mut idle: Vec<_> = connections
            .iter()
            .filter_map(|connection| Some((connection.lock().share.idle_since?, connection)))
            .filter(|(since, _)| since.elapsed() > PATIENCE)
            .collect();
        idle.sort_by_key(|&(since, _)| since);
        let mut wakeups = Default::default();
        for (_, connection) in idle.into_iter().take_while(|_| self.pool.held() > limit / 2) {
            let mut line = connection.lock();
            line.abandon(Closed::Hoarding { limit });
            line.wake(&mut wakeups);
        }
    }
}
