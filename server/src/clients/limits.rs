//! The limits that follow from a member's memory, and the record of what any limit has refused.

use std::net::SocketAddr;

use prometheus_client::metrics::counter::Counter;

use crate::config::ClientConfig;
use crate::throttle::Throttle;

/// For the code, the log's cache and the threads.
const RESERVED_BYTES: u64 = 64 << 20;
const BUFFER_BYTES_MIN: u64 = 8 << 20;
const BUFFER_BYTES_MAX: u64 = 256 << 20;
const BYTES_PER_WATCH: u64 = 512;
/// What a connection can hold that is too little for the pool to count.
const BYTES_PER_CONNECTION: u64 = 8 << 10;
const BYTES_PER_SESSION: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// What this member can hold. The ensemble's limit is the lowest of any voter.
    pub data_bytes: u64,
    /// For all connections together.
    pub buffer_bytes: usize,
    pub watches: usize,
    pub connections: usize,
    /// They outlive their connections, so the limits on those do not bound them.
    pub sessions: usize,
}

impl Limits {
    /// The tree gets only a quarter, because there can be two of it: a snapshot holds on to the nodes
    /// that are replaced while it is written, and a refill loads a tree beside the old one.
    pub fn new(config: &ClientConfig, memory_bytes: u64) -> Self {
        let usable = memory_bytes.saturating_sub(RESERVED_BYTES).max(memory_bytes / 4);
        let buffer_bytes = (usable / 8).clamp(BUFFER_BYTES_MIN, BUFFER_BYTES_MAX);
        Self {
            data_bytes: config.data_bytes_max.unwrap_or(usable / 4),
            buffer_bytes: config.buffer_bytes_max.unwrap_or(buffer_bytes) as usize,
            watches: config.watches_max.unwrap_or((usable / 8 / BYTES_PER_WATCH) as usize),
            connections: (usable / 8 / BYTES_PER_CONNECTION) as usize,
            sessions: (usable / 16 / BYTES_PER_SESSION) as usize,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Frame,
    Connections,
    Sessions,
    Buffers,
    Watches,
    Data,
    Ephemerals,
}

impl Limit {
    /// In the order of their declaration, with their labels in `/metrics`.
    const LABELS: [&str; 7] =
        ["frame", "connections", "sessions", "buffers", "watches", "data", "ephemerals"];
}

#[derive(Default)]
pub struct Refusals([(Counter, Throttle); Limit::LABELS.len()]);

impl Refusals {
    pub fn count(&self, limit: Limit) {
        self.0[limit as usize].0.inc();
    }

    /// Counts a refusal that a client can repeat at will, and now and then logs it.
    pub fn report(&self, limit: Limit, client: SocketAddr, cause: impl std::fmt::Display) {
        self.count(limit);
        if self.0[limit as usize].1.allows() {
            tracing::warn!(%client, limit = Limit::LABELS[limit as usize], %cause, "refused a client");
        }
    }

    pub fn total(&self, limit: Limit) -> u64 {
        self.0[limit as usize].0.get()
    }

    pub fn by_label(&self) -> impl Iterator<Item = (&'static str, u64)> {
        Limit::LABELS.into_iter().zip(self.0.iter().map(|(counter, _)| counter.get()))
    }
}
