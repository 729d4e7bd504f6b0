//! Simulated clients. They speak the wire protocol, and keep time as the Java client does.

mod auditor;
mod line;
mod monitor;
mod worker;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::auditor::{audit, set_up};
pub use self::monitor::monitor;
pub use self::worker::Worker;
use crate::history::History;
use crate::world::Endpoint;

pub const CLIENT_PORT: u16 = 2181;
pub const ADMIN_PORT: u16 = 8080;
pub const SESSION_TIMEOUT_MS: u64 = 4000;

const QUEUE: &str = "/queue";
const EPHEMERALS: &str = "/live";
const LOCK: &str = "/live/lock";

fn register_path(register: usize) -> String {
    format!("/register{register}")
}

/// What every client is given.
#[derive(Clone)]
pub struct Post {
    pub endpoint: Endpoint,
    pub members: Vec<IpAddr>,
    pub history: Arc<Mutex<History>>,
}

impl Post {
    fn now_ms(&self) -> u64 {
        self.endpoint.network.now_ms()
    }

    fn client_address(&self, member: usize) -> SocketAddr {
        (self.members[member], CLIENT_PORT).into()
    }
}
