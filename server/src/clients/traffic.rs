//! What clients have sent and been sent. Each connection counts under its own lock, and the counts
//! are added up only when somebody asks.

use parking_lot::Mutex;
use tokio::time::Instant;

use super::Hub;
use super::connection::Line;
use crate::metrics::{Samples, Series, Tally, nanos};
use crate::state::Zxid;
use crate::wire::{OpCode, Request};

/// One of so many replies on a connection is a sample for the quantiles.
const REPLIES_PER_SAMPLE: u64 = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Frames.
    pub received: u64,
    /// Replies and events.
    pub sent: u64,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    /// Connections closed for it.
    pub auth_failures: u64,
    /// Connections closed for want of a handshake.
    pub silences: u64,
    /// Nanoseconds from reading a request to queueing its reply, by [`Access`].
    latencies: [Tally; 2],
}

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    /// Or a handshake.
    Write,
}

/// A connection's latest request and reply.
#[derive(Clone, Copy, Debug, Default)]
pub struct Latest {
    pub opcode: Option<OpCode>,
    /// Of those that the client counts up, which pings are not.
    pub xid: i32,
    pub zxid: Zxid,
    pub replied: Option<Instant>,
    pub latency_nanos: u64,
}

/// Replies that were queued together, to requests that were read together.
pub(super) struct Replies {
    pub access: Access,
    pub count: u32,
    pub asked: Instant,
    pub answered: Instant,
    pub zxid: Option<Zxid>,
}

#[derive(Default)]
pub(super) struct LatencySamples([Mutex<Samples>; 2]);

impl Traffic {
    pub(super) fn plus(self, other: &Self) -> Self {
        Self {
            received: self.received + other.received,
            sent: self.sent + other.sent,
            received_bytes: self.received_bytes + other.received_bytes,
            sent_bytes: self.sent_bytes + other.sent_bytes,
            auth_failures: self.auth_failures + other.auth_failures,
            silences: self.silences + other.silences,
            latencies: [0, 1].map(|access| self.latencies[access].plus(other.latencies[access])),
        }
    }

    /// In nanoseconds, of reads and writes together.
    pub fn latency(&self) -> Tally {
        self.latencies[0].plus(self.latencies[1])
    }
}

impl Line {
    pub fn note_request(&mut self, request: Request) {
        self.traffic.received += 1;
        self.latest.opcode = request.opcode.ok();
        if request.xid >= 0 {
            self.latest.xid = request.xid;
        }
    }

    /// As `cons` shows it.
    pub fn own_traffic(&self) -> Traffic {
        self.earlier_traffic.iter().fold(self.traffic, |sum, earlier| sum.plus(earlier))
    }
}

impl Hub {
    pub(super) fn note_replies(&self, line: &mut Line, replies: Replies) {
        let Replies { access, count, asked, answered, zxid } = replies;
        let latency = nanos(answered.saturating_duration_since(asked));
        let tally = &mut line.traffic.latencies[access as usize];
        let sampled = tally.count.div_ceil(REPLIES_PER_SAMPLE);
        tally.note(latency, count.into());
        let due = sampled..tally.count.div_ceil(REPLIES_PER_SAMPLE);
        // A sample is not worth a wait.
        if !due.is_empty()
            && let Some(mut samples) = self.latency_samples.0[access as usize].try_lock()
        {
            due.for_each(|_| samples.push(latency));
        }
        line.traffic.sent += u64::from(count);
        let latest = &mut line.latest;
        (latest.replied, latest.latency_nanos) = (Some(answered), latency);
        latest.zxid = zxid.unwrap_or(latest.zxid);
    }

    /// Of all connections there have been.
    pub fn traffic(&self) -> Traffic {
        let (connections, past) = {
            let registry = self.registry.lock();
            (registry.connections(), registry.past_traffic)
        };
        connections.iter().fold(past, |sum, connection| sum.plus(&connection.lock().traffic))
    }

    /// In nanoseconds.
    pub fn latency(&self, traffic: &Traffic, access: Access) -> Series {
        let samples = self.latency_samples.0[access as usize].lock().clone();
        Series { tally: traffic.latencies[access as usize], samples }
    }

    /// Starts the member's counts afresh. Each connection keeps its own.
    pub fn reset_traffic(&self) {
        self.visit_connections(|connection, _| {
            let mut line = connection.lock();
            line.earlier_traffic = Some(Box::new(line.own_traffic()));
            line.traffic = Traffic::default();
        });
        self.registry.lock().past_traffic = Traffic::default();
        self.latency_samples.0.iter().for_each(|samples| *samples.lock() = Samples::default());
    }

    /// Starts each connection's counts afresh. The member keeps its own.
    pub fn reset_connections_traffic(&self) {
        self.visit_connections(|connection, _| {
            let mut line = connection.lock();
            // A closed one may be handing in its counts already.
            if line.closed.is_none() {
                let mut registry = self.registry.lock();
                registry.past_traffic = registry.past_traffic.plus(&line.traffic);
                (line.traffic, line.earlier_traffic) = Default::default();
            }
        });
    }
}
