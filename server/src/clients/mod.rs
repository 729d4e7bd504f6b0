//! Client connections: their order, watches and authentication.
//!
//! ```text
//! socket → pipeline ─ read ──→ answer ──────────────────────→ socket
//!                   └ write ─→ submissions → (the log) → delivery → socket
//! ```
//!
//! Nothing here knows of consensus. The quorum takes [`Submissions`], keeps up [`Contact`], and
//! hands back committed batches through [`Hub::apply`].
//!
//! Locks are taken in this order: the state, a connection, then any other. Delivery, which has
//! the state to itself, is free to take the progress and the watches first.

mod answer;
mod audit;
mod connection;
mod contact;
mod credentials;
mod delivery;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod handshake;
mod limits;
mod listener;
mod pipeline;
mod pool;
mod progress;
mod registry;
mod screen;
mod socket;
mod submissions;
mod tls_gate;
mod traffic;
mod watches;
mod workers;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard, RwLock, RwLockReadGuard};
use tokio::time::{sleep, timeout};

pub use self::connection::{Closed, Summary};
pub use self::contact::{Contact, Report};
pub use self::credentials::Credentials;
pub use self::delivery::SessionEvent;
pub use self::limits::{Limit, Limits, Refusals};
pub use self::listener::{Port, Words, serve};
use self::pool::Pool;
use self::progress::Progress;
use self::registry::Registry;
pub use self::screen::Reconfiguration;
pub use self::submissions::{Senders, Submission, Submissions};
use self::traffic::LatencySamples;
pub use self::traffic::{Access, Latest, Traffic};
use self::watches::Watches;
use self::workers::Wakeups;
use crate::config::ClientConfig;
use crate::host::Host;
use crate::state::{SessionId, State};

/// For the answers that are in flight when a member stops.
const DRAIN_TIME_MAX: Duration = Duration::from_secs(3);
const DRAIN_POLL: Duration = Duration::from_millis(2);

/// What the client threads and the core share.
pub struct Hub {
    host: Arc<dyn Host>,
    config: ClientConfig,
    state: RwLock<State>,
    watches: Mutex<Watches>,
    registry: Mutex<Registry>,
    progress: Mutex<Progress>,
    latency_samples: LatencySamples,
    pool: Arc<Pool>,
    draining: AtomicBool,
    log_stalled: AtomicBool,
    pub limits: Limits,
    pub refusals: Refusals,
    pub submissions: Submissions,
    pub contact: Contact,
}

impl Hub {
    pub fn new(host: Arc<dyn Host>, config: ClientConfig) -> Self {
        config.auth.sasl.iter().for_each(credentials::keep_fresh);
        let limits = Limits::new(&config, host.memory_bytes_max());
        Self {
            state: RwLock::new(State::new(host.random())),
            host,
            config,
            watches: Mutex::new(Watches::new(limits.watches)),
            registry: Mutex::default(),
            progress: Mutex::default(),
            latency_samples: LatencySamples::default(),
            pool: Arc::new(Pool::new(limits.buffer_bytes)),
            draining: AtomicBool::new(false),
            log_stalled: AtomicBool::new(false),
            limits,
            refusals: Refusals::default(),
            submissions: Submissions::default(),
            contact: Contact::default(),
        }
    }

    pub fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read()
    }

    /// Swaps in the state of a snapshot, and returns the old one. The clients have to go: their
    /// replies and events lay in the entries that the snapshot skips.
    pub fn replace_state(&self, new: State) -> State {
        let mut state = self.state.write();
        self.stop_serving(Closed::SnapshotInstalled);
        std::mem::replace(&mut state, new)
    }

    /// Closes every session's connection, and takes no more until contact is renewed.
    pub fn stop_serving(&self, reason: Closed) {
        self.contact.lose();
        self.visit_connections(|connection, wakeups| connection.lock().dismiss(reason, wakeups));
    }

    /// Stops reading requests, and closes each connection once those that it has read are answered.
    pub async fn drain(&self) {
        self.draining.store(true, Ordering::SeqCst);
        self.wake_connections();
        let drained = async {
            while self.has_sessions_connected() {
                sleep(DRAIN_POLL).await;
            }
        };
        let _ = timeout(DRAIN_TIME_MAX, drained).await;
    }

    /// As [`Hub::drain`], but it takes connections again once contact is renewed.
    pub async fn drain_for_now(&self) {
        self.drain().await;
        self.stop_serving(Closed::NotServing);
        self.draining.store(false, Ordering::SeqCst);
    }

    /// While the log cannot be written, new connections would only pile up.
    pub fn set_log_stalled(&self, is_stalled: bool) {
        self.log_stalled.store(is_stalled, Ordering::SeqCst);
    }

    pub fn connection_count(&self) -> usize {
        self.registry.lock().len()
    }

    fn has_sessions_connected(&self) -> bool {
        let connections = self.registry.lock().connections();
        connections.iter().any(|connection| connection.lock().greeted)
    }

    pub fn connections(&self) -> Vec<Summary> {
        let connections = self.registry.lock().connections();
        let now_ms = self.host.time_ms();
        connections.iter().map(|connection| connection.summary(now_ms)).collect()
    }

    /// Delivery waits while this is held.
    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock()
    }

    pub fn buffer_bytes(&self) -> usize {
        self.pool.held()
    }

    pub fn watch_count(&self) -> usize {
        self.watches.lock().count()
    }

    /// Who watches the data of which path.
    pub fn data_watches(&self) -> Vec<(SessionId, Arc<[u8]>)> {
        self.watches.lock().data_watches()
    }

    fn takes_connections(&self) -> bool {
        self.contact.is_serving() && !self.is_draining() && !self.log_stalled.load(Ordering::SeqCst)
    }

    fn is_draining(&self) -> bool {
        self.draining.load(Ordering::SeqCst)
    }

    fn wake_connections(&self) {
        self.visit_connections(|connection, wakeups| connection.lock().wake(wakeups));
    }

    fn visit_connections(&self, visit: impl Fn(&connection::Connection, &mut Wakeups)) {
        let connections = self.registry.lock().connections();
        let mut wakeups = Wakeups::default();
        connections.iter().for_each(|connection| visit(connection, &mut wakeups));
    }
}
