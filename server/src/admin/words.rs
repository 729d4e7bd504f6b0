//! The four-letter words. Tools parse these by position, so the shapes are ZooKeeper's.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

use paddock_admin_api::Role;

use super::Admin;
use super::figures::{Figure, fractional_ms, node_count};
use crate::clients::{Summary, Traffic, Words};

/// Clients choose features by this, so it names the ZooKeeper whose protocol we speak.
const ZOOKEEPER_VERSION: &str = concat!("3.9.5-paddock-", env!("CARGO_PKG_VERSION"));
/// Monitors insist on a date. A constant one keeps builds reproducible.
const BUILT_ON: &str = "1970-01-01 00:00 UTC";
const NOT_SERVING: &str = "This ZooKeeper instance is not currently serving requests\n";

type Answer = fn(&Admin, &mut String) -> fmt::Result;

impl Words for Admin {
    fn answer(&self, word: &str) -> Option<String> {
        let (answer, needs_quorum): (Answer, bool) = match word {
            "ruok" => (|_, out| out.write_str("imok"), false),
            "isro" => {
                (|admin, out| out.write_str(if admin.is_serving() { "rw" } else { "null" }), false)
            }
            "envi" => (Admin::environment, false),
            "srvr" => (|admin, out| admin.server(false, out), true),
            "stat" => (|admin, out| admin.server(true, out), true),
            "mntr" => (Admin::monitor, true),
            "conf" => (Admin::configuration, true),
            "cons" => (|admin, out| admin.connections(true, out), true),
            "dump" => (Admin::dump, true),
            "dirs" => (Admin::directories, true),
            "wchs" => (Admin::watch_summary, true),
            "wchc" => (|admin, out| grouped(admin.watches(), out), true),
            "wchp" => (
                |admin, out| grouped(admin.watches().map(|(session, path)| (path, session)), out),
                true,
            ),
            _ => return None,
        };
        if !self.config.clients.whitelist.allows(word) {
            return Some(format!("{word} is not executed because it is not in the whitelist.\n"));
        }
        if needs_quorum && !self.is_serving() {
            return Some(NOT_SERVING.into());
        }
        let mut out = String::new();
        answer(self, &mut out).expect("a string takes any text");
        Some(out)
    }
}

impl Admin {
    fn is_serving(&self) -> bool {
        self.hub.contact.is_serving()
    }

    fn mode(&self, role: Role) -> &'static str {
        match role {
            _ if self.config.ensemble.is_standalone() => "standalone",
            Role::Leader => "leader",
            Role::Observer => "observer",
            Role::Follower | Role::Electing | Role::Learner | Role::Forming | Role::Loading => {
                "follower"
            }
        }
    }

    fn server(&self, with_clients: bool, out: &mut String) -> fmt::Result {
        let (status, traffic) = (self.status(), self.hub.traffic());
        writeln!(out, "Zookeeper version: {ZOOKEEPER_VERSION}, built on {BUILT_ON}")?;
        if with_clients {
            writeln!(out, "Clients:")?;
            self.connections(false, out)?;
        }
        let (min, mean, max) = latencies(&traffic);
        writeln!(out, "Latency min/avg/max: {min}/{mean:.4}/{max}")?;
        writeln!(out, "Received: {}\nSent: {}", traffic.received, traffic.sent)?;
        writeln!(
            out,
            "Connections: {}\nOutstanding: {}",
            self.hub.connection_count(),
            self.outstanding()
        )?;
        writeln!(out, "Zxid: {:#x}\nMode: {}", status.zxid, self.mode(status.role))?;
        writeln!(out, "Node count: {}", node_count(self.hub.state().totals()))
    }

    fn monitor(&self, out: &mut String) -> fmt::Result {
        let status = self.status();
        writeln!(out, "zk_version\t{ZOOKEEPER_VERSION}, built on {BUILT_ON}")?;
        writeln!(out, "zk_server_state\t{}", self.mode(status.role))?;
        self.figures(&status)
            .iter()
            .try_for_each(|Figure { name, value, .. }| writeln!(out, "zk_{name}\t{value}"))
    }

    fn environment(&self, out: &mut String) -> fmt::Result {
        let system = rustix::system::uname();
        writeln!(out, "Environment:\nzookeeper.version={ZOOKEEPER_VERSION}, built on {BUILT_ON}")?;
        [
            ("host.name", system.nodename()),
            ("os.name", system.sysname()),
            ("os.arch", system.machine()),
            ("os.version", system.release()),
        ]
        .iter()
        .try_for_each(|(key, value)| writeln!(out, "{key}={}", value.to_string_lossy()))
    }

    fn configuration(&self, out: &mut String) -> fmt::Result {
        let (config, clients) = (&self.config, &self.config.clients);
        let (snapshot_bytes, log_bytes) = self.disk_bytes();
        writeln!(out, "clientPort={}\nsecureClientPort=-1", clients.address.port)?;
        writeln!(out, "dataDir={}\ndataDirSize={snapshot_bytes}", config.data_dir.display())?;
        writeln!(out, "dataLogDir={}\ndataLogSize={log_bytes}", config.log_dir.display())?;
        writeln!(out, "tickTime={}", config.tick.as_millis())?;
        writeln!(out, "maxClientCnxns={}", clients.connections_per_address_max.unwrap_or(0))?;
        writeln!(out, "minSessionTimeout={}", clients.session_timeout_min.as_millis())?;
        writeln!(out, "maxSessionTimeout={}", clients.session_timeout_max.as_millis())?;
        writeln!(out, "serverId={}", config.my_id)?;
        let Some(own) = config.ensemble.members.get(&config.my_id) else { return Ok(()) };
        writeln!(out, "electionPort={}\nquorumPort={}", own.election_port, own.peer.port)?;
        writeln!(out, "peerType={}\nmembership: ", u8::from(own.observer))?;
        out.write_str(&String::from_utf8_lossy(self.hub.state().config_text()))
    }

    fn connections(&self, in_full: bool, out: &mut String) -> fmt::Result {
        for Summary { peer, established_ms, session, queued, traffic } in self.hub.connections() {
            write!(
                out,
                " /{peer}[1](queued={queued},recved={},sent={}",
                traffic.received, traffic.sent
            )?;
            if let Some((id, timeout_ms)) = session.filter(|_| in_full) {
                let (min, mean, max) = latencies(&traffic);
                write!(
                    out,
                    ",sid={id},est={established_ms},to={timeout_ms},minlat={min},avglat={mean:.0},maxlat={max}"
                )?;
            }
            writeln!(out, ")")?;
        }
        writeln!(out)
    }

    fn dump(&self, out: &mut String) -> fmt::Result {
        {
            let state = self.hub.state();
            writeln!(out, "SessionTracker dump:\nGlobal Sessions({}):", state.sessions().len())?;
            state.sessions().try_for_each(|session| {
                writeln!(out, "{}\t{}ms", session.key.id, session.timeout_ms)
            })?;
            let ids = state.sessions().map(|session| session.key.id);
            let owners: Vec<_> = ids.filter(|&id| state.ephemerals(id).next().is_some()).collect();
            writeln!(out, "ephemeral nodes dump:\nSessions with Ephemerals ({}):", owners.len())?;
            for owner in owners {
                writeln!(out, "{owner}:")?;
                state
                    .ephemerals(owner)
                    .try_for_each(|path| writeln!(out, "\t{}", printable(&path)))?;
            }
        }
        writeln!(out, "Connections dump:")?;
        self.connections(true, out)
    }

    fn directories(&self, out: &mut String) -> fmt::Result {
        let (snapshot_bytes, log_bytes) = self.disk_bytes();
        writeln!(out, "datadir_size: {snapshot_bytes}\nlogdir_size: {log_bytes}")
    }

    fn watch_summary(&self, out: &mut String) -> fmt::Result {
        let (mut sessions, mut paths): (Vec<_>, Vec<_>) =
            self.hub.data_watches().into_iter().unzip();
        writeln!(
            out,
            "{} connections watching {} paths",
            distinct(&mut sessions),
            distinct(&mut paths)
        )?;
        writeln!(out, "Total watches:{}", paths.len())
    }

    fn watches(&self) -> impl Iterator<Item = (impl Display + Ord, impl Display + Ord)> {
        self.hub.data_watches().into_iter().map(|(session, path)| (session, printable(&path)))
    }
}

fn latencies(traffic: &Traffic) -> (u128, f64, u128) {
    let min = traffic.latency_min.unwrap_or_default();
    (min.as_millis(), fractional_ms(traffic.latency_mean()), traffic.latency_max.as_millis())
}

/// A watch may be set on any bytes at all, and must not pass for lines of the answer.
fn printable(path: &[u8]) -> String {
    String::from_utf8_lossy(path).replace(char::is_control, "\u{fffd}")
}

fn distinct<T: Ord>(items: &mut [T]) -> usize {
    items.sort_unstable();
    items.chunk_by(T::eq).count()
}

fn grouped<K: Display + Ord, V: Display>(
    pairs: impl Iterator<Item = (K, V)>,
    out: &mut String,
) -> fmt::Result {
    let mut groups = BTreeMap::<K, Vec<V>>::new();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    for (key, values) in groups {
        writeln!(out, "{key}")?;
        values.iter().try_for_each(|value| writeln!(out, "\t{value}"))?;
    }
    writeln!(out)
}
