//! The clients. They speak the wire protocol, and keep time as the Java client does.

mod administrator;
mod auditor;
mod line;
mod monitor;
mod worker;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use futures::future::BoxFuture;
use paddock_admin_api::Status;
use paddock_server::host::Socket;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub use self::administrator::{Administrator, Desk, Errand};
pub use self::auditor::{audit, set_up};
pub use self::monitor::monitor;
pub use self::worker::Worker;
use crate::history::History;

pub const CLIENT_PORT: u16 = 2181;
pub const PEER_PORT: u16 = 2888;
pub const ELECTION_PORT: u16 = 3888;
pub const ADMIN_PORT: u16 = 8080;
pub const SESSION_TIMEOUT_MS: u64 = 4000;

const QUEUE: &str = "/queue";
const EPHEMERALS: &str = "/live";
const LOCK: &str = "/live/lock";

fn register_path(register: usize) -> String {
    format!("/register{register}")
}

fn sequence_number(name: &str) -> u64 {
    name[name.len() - 10..].parse().expect("a sequential node ends in ten digits")
}

/// A client's clock, and its place on the network.
pub trait Access: Send + Sync {
    fn now_ms(&self) -> u64;
    fn connect(&self, to: SocketAddr) -> BoxFuture<'_, io::Result<Socket>>;
}

/// What every client is given.
#[derive(Clone)]
pub struct Post {
    pub access: Arc<dyn Access>,
    pub members: Vec<IpAddr>,
    pub history: Arc<Mutex<History>>,
}

impl Post {
    fn now_ms(&self) -> u64 {
        self.access.now_ms()
    }

    fn client_address(&self, member: usize) -> SocketAddr {
        (self.members[member], CLIENT_PORT).into()
    }

    /// The error is the body of a refusal.
    async fn ask_admin_port(&self, member: usize, request: &str) -> Option<Result<Status, String>> {
        let mut socket =
            self.access.connect((self.members[member], ADMIN_PORT).into()).await.ok()?;
        socket.write_all(request.as_bytes()).await.ok()?;
        let mut response = String::new();
        socket.read_to_string(&mut response).await.ok()?;
        let (head, body) = response.split_once("\r\n\r\n")?;
        match head.split(' ').nth(1)? {
            "200" => serde_json::from_str(body).ok().map(Ok),
            _ => Some(Err(body.into())),
        }
    }
}
