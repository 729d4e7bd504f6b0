//! What the four-letter words and the commands both tell.

use std::collections::{BTreeMap, BTreeSet};

use paddock_admin_api::{Role, Status};

use super::Admin;
use crate::clients::Summary;
use crate::config::Address;
use crate::config::MemberSpec;
use crate::metrics::Tally;
use crate::state::SessionId;
use crate::wire::OpCode;

/// Clients choose features by this, so it names the ZooKeeper whose protocol we speak. Monitors
/// insist on a date, and a constant one keeps builds reproducible.
pub const VERSION: &str =
    concat!("3.9.5-paddock-", env!("CARGO_PKG_VERSION"), ", built on 1970-01-01 00:00 UTC");
pub const NOT_SERVING: &str = "This ZooKeeper instance is not currently serving requests";
/// There is no trace log, so the mask selects nothing whatever it is set to.
pub const TRACE_MASK: i64 = 0;
pub const NANOS_PER_MS: u64 = 1_000_000;

/// In milliseconds.
pub struct Latency {
    pub min: u64,
    pub mean: f64,
    pub max: u64,
}

/// In bytes, and -1 before there is any.
pub struct Sizes {
    pub last: i64,
    pub min: i64,
    pub max: i64,
}

pub struct WatchSummary {
    pub connections: usize,
    pub paths: usize,
    pub watches: usize,
}

impl Admin {
    pub(super) fn is_read_only(&self) -> bool {
        self.hub.contact.is_read_only()
    }

    /// If only reads.
    pub(super) fn is_serving(&self) -> bool {
        self.hub.contact.is_serving() || self.is_read_only()
    }

    pub(super) fn mode(&self, status: &Status) -> &'static str {
        match status.role {
            _ if self.is_read_only() => "read-only",
            _ if self.config.ensemble.is_standalone() => "standalone",
            Role::Leader => "leader",
            Role::Observer => "observer",
            Role::Follower | Role::Electing | Role::Learner | Role::Forming | Role::Loading => {
                "follower"
            }
        }
    }

    pub(super) fn leads_others(&self, status: &Status) -> bool {
        self.mode(status) == "leader"
    }

    /// The nearest of ZAB's phases.
    pub(super) fn phase(&self, status: &Status) -> &'static str {
        match status.leader {
            None => "election",
            Some(_) if self.hub.contact.is_serving() => "broadcast",
            Some(_) => "synchronization",
        }
    }

    /// ZooKeeper counts the root twice, and dashboards expect 5 of an empty tree.
    pub(super) fn node_count(&self) -> u64 {
        self.hub.state().totals().nodes + 1
    }

    pub(super) fn outstanding(&self) -> usize {
        self.hub.connections().iter().map(|connection| connection.queued).sum()
    }

    pub(super) fn uptime_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    /// A proposal is a batch of writes. Only the leader of an ensemble tells of them.
    pub(super) fn proposal_sizes(&self, status: &Status) -> Option<Sizes> {
        self.leads_others(status).then(|| {
            let bytes = &self.hub.progress().batch_bytes;
            let Tally { min, max, .. } = bytes.tally;
            let sizes = bytes.samples.latest().map(|last| [last, min, max].map(|it| it as i64));
            let [last, min, max] = sizes.unwrap_or([-1; 3]);
            Sizes { last, min, max }
        })
    }

    /// The plain one and the secure one, with -1 for none.
    pub(super) fn client_ports(&self) -> (i32, i32) {
        let clients = &self.config.clients;
        let port = |address: Option<&Address>| address.map_or(-1, |address| address.port.into());
        (port(clients.plain_address()), port(clients.secure_address()))
    }

    /// As `/zookeeper/config` has them, since zoo.cfg may be out of date.
    pub(super) fn member_specs(&self) -> BTreeMap<u64, MemberSpec> {
        let parse = |line: &str| {
            let (id, spec) = line.strip_prefix("server.")?.split_once('=')?;
            Some((id.parse().ok()?, spec.parse().ok()?))
        };
        let lines = text(self.hub.state().config_text());
        lines.lines().filter_map(parse).collect()
    }

    /// `None` on a standalone server.
    pub(super) fn own_spec(&self) -> Option<MemberSpec> {
        let listed = self.config.ensemble.members.get(&self.config.my_id)?;
        Some(self.member_specs().remove(&self.config.my_id).unwrap_or_else(|| listed.clone()))
    }

    pub(super) fn ephemerals(&self) -> BTreeMap<SessionId, Vec<String>> {
        let state = self.hub.state();
        let owners = state.sessions().map(|session| session.key.id);
        grouped(owners.flat_map(|id| state.ephemerals(id).map(move |path| (id, text(&path)))))
    }

    pub(super) fn watch_summary(&self) -> WatchSummary {
        let watches = self.hub.data_watches();
        let (sessions, paths): (BTreeSet<_>, BTreeSet<_>) = watches.iter().cloned().unzip();
        WatchSummary { connections: sessions.len(), paths: paths.len(), watches: watches.len() }
    }

    pub(super) fn watches_by_session(&self) -> BTreeMap<SessionId, Vec<String>> {
        grouped(self.hub.data_watches().into_iter().map(|(id, path)| (id, text(&path))))
    }

    pub(super) fn watches_by_path(&self) -> BTreeMap<String, Vec<SessionId>> {
        grouped(self.hub.data_watches().into_iter().map(|(id, path)| (text(&path), id)))
    }
}

impl From<Tally> for Latency {
    fn from(nanos: Tally) -> Self {
        let mean = to_four_places(nanos.mean() / NANOS_PER_MS as f64);
        Self { min: nanos.min / NANOS_PER_MS, mean, max: nanos.max / NANOS_PER_MS }
    }
}

pub fn to_four_places(value: f64) -> f64 {
    (value * 10_000.0).round() / 10_000.0
}

pub fn environment() -> [(&'static str, String); 5] {
    let system = rustix::system::uname();
    [
        ("zookeeper.version", VERSION.into()),
        ("host.name", text(system.nodename().to_bytes())),
        ("os.name", text(system.sysname().to_bytes())),
        ("os.arch", text(system.machine().to_bytes())),
        ("os.version", text(system.release().to_bytes())),
    ]
}

/// Java's bit for a socket that is being read, which that of a four-letter word is not.
pub fn interest_ops(connection: &Summary) -> u8 {
    connection.session.is_some().into()
}

pub fn last_operation(connection: &Summary) -> &'static str {
    use OpCode::*;
    let Some(opcode) = connection.latest.opcode else { return "SESS" };
    match opcode {
        Create | Create2 | CreateContainer | CreateTtl => "CREA",
        Delete => "DELE",
        Exists => "EXIS",
        GetData => "GETD",
        SetData => "SETD",
        GetAcl => "GETA",
        SetAcl => "SETA",
        GetChildren | GetChildren2 => "GETC",
        Sync => "SYNC",
        Ping => "PING",
        Check => "CHEC",
        Multi => "MULT",
        MultiRead => "MLTR",
        Reconfig => "RECO",
        CheckWatches => "CHKW",
        RemoveWatches => "REMW",
        SetWatches | SetWatches2 => "SETW",
        AddWatch => "ADDW",
        GetEphemerals => "GETE",
        GetAllChildrenNumber => "GETACN",
        WhoAmI => "HOMI",
        Auth | Sasl => "AUTH",
        CloseSession => "CLOS",
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn grouped<K: Ord, V>(pairs: impl Iterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups = BTreeMap::<K, Vec<V>>::new();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}
