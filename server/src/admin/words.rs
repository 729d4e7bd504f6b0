//! The four-letter words. Tools parse these by position, so the shapes are ZooKeeper's.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

use serde_json::Value;

use super::Admin;
use super::facts::{
    self, Latency, NANOS_PER_MS, NOT_SERVING, Sizes, TRACE_MASK, VERSION, WatchSummary,
};
use crate::clients::{Latest, Summary, Words};

const ANSWERED_WITHOUT_QUORUM: [&str; 5] = ["ruok", "isro", "envi", "gtmk", "stmk"];

type Answer = fn(&Admin, &mut String) -> fmt::Result;

impl Words for Admin {
    fn answer(&self, word: &str) -> Option<String> {
        let answer: Answer = match word {
            "ruok" => |_, out| out.write_str("imok"),
            "isro" => writability,
            "envi" => environment,
            "gtmk" | "stmk" => |_, out| write!(out, "{TRACE_MASK}"),
            "srvr" => |admin, out| server(admin, false, out),
            "stat" => |admin, out| server(admin, true, out),
            "mntr" => monitor,
            "conf" => configuration,
            "cons" => |admin, out| connections(admin, true, out),
            "dump" => dump,
            "dirs" => directories,
            "hash" => digests,
            "wchs" => watch_summary,
            "wchc" => |admin, out| groups(admin.watches_by_session(), "", out).and(writeln!(out)),
            "wchp" => |admin, out| groups(admin.watches_by_path(), "", out).and(writeln!(out)),
            "srst" => |admin, out| {
                admin.hub.reset_traffic();
                writeln!(out, "Server stats reset.")
            },
            "crst" => |admin, out| {
                admin.hub.reset_connections_traffic();
                writeln!(out, "Connection stats reset.")
            },
            _ => return None,
        };
        // A client in a read-only session asks `isro` to find a member that can write.
        let clients = &self.config.clients;
        if !(clients.whitelist.allows(word) || word == "isro" && clients.read_only_after.is_some())
        {
            return Some(format!("{word} is not executed because it is not in the whitelist.\n"));
        }
        if !self.is_serving() && !ANSWERED_WITHOUT_QUORUM.contains(&word) {
            return Some(format!("{NOT_SERVING}\n"));
        }
        let mut out = String::new();
        answer(self, &mut out).expect("a string takes any text");
        Some(out)
    }
}

fn writability(admin: &Admin, out: &mut String) -> fmt::Result {
    out.write_str(match admin.is_serving() {
        true if admin.is_read_only() => "ro",
        true => "rw",
        false => "null",
    })
}

fn server(admin: &Admin, with_clients: bool, out: &mut String) -> fmt::Result {
    let (status, traffic) = (admin.status(), admin.hub.traffic());
    writeln!(out, "Zookeeper version: {VERSION}")?;
    if admin.is_read_only() {
        writeln!(out, "READ-ONLY mode; serving only read-only clients")?;
    }
    if with_clients {
        writeln!(out, "Clients:")?;
        connections(admin, false, out)?;
    }
    let Latency { min, mean, max } = traffic.latency().into();
    writeln!(out, "Latency min/avg/max: {min}/{mean:.4}/{max}")?;
    writeln!(out, "Received: {}\nSent: {}", traffic.received, traffic.sent)?;
    writeln!(out, "Connections: {}", admin.hub.connection_count())?;
    writeln!(out, "Outstanding: {}", admin.outstanding())?;
    writeln!(out, "Zxid: {:#x}\nMode: {}", status.zxid, admin.mode(&status))?;
    writeln!(out, "Node count: {}", admin.node_count())?;
    if let Some(Sizes { last, min, max }) = admin.proposal_sizes(&status) {
        writeln!(out, "Proposal sizes last/min/max: {last}/{min}/{max}")?;
    }
    Ok(())
}

fn monitor(admin: &Admin, out: &mut String) -> fmt::Result {
    admin.monitor().into_iter().try_for_each(|(name, value)| match value {
        Value::String(text) => writeln!(out, "zk_{name}\t{text}"),
        number => writeln!(out, "zk_{name}\t{number}"),
    })
}

fn environment(_: &Admin, out: &mut String) -> fmt::Result {
    writeln!(out, "Environment:")?;
    facts::environment().iter().try_for_each(|(key, value)| writeln!(out, "{key}={value}"))
}

fn configuration(admin: &Admin, out: &mut String) -> fmt::Result {
    let (config, clients) = (&admin.config, &admin.config.clients);
    let ((plain, secure), (snapshot_bytes, log_bytes)) = (admin.client_ports(), admin.disk_bytes());
    writeln!(out, "clientPort={plain}\nsecureClientPort={secure}")?;
    writeln!(out, "dataDir={}\ndataDirSize={snapshot_bytes}", config.data_dir.display())?;
    writeln!(out, "dataLogDir={}\ndataLogSize={log_bytes}", config.log_dir.display())?;
    writeln!(out, "tickTime={}", config.tick.as_millis())?;
    writeln!(out, "maxClientCnxns={}", clients.connections_per_address_max.unwrap_or(0))?;
    writeln!(out, "minSessionTimeout={}", clients.session_timeout_min.as_millis())?;
    writeln!(out, "maxSessionTimeout={}", clients.session_timeout_max.as_millis())?;
    writeln!(out, "serverId={}", config.my_id)?;
    let Some(own) = admin.own_spec() else { return Ok(()) };
    writeln!(out, "electionPort={}\nquorumPort={}", own.election_port, own.peer.port)?;
    writeln!(out, "peerType={}\nmembership: ", u8::from(own.observer))?;
    out.write_str(&String::from_utf8_lossy(admin.hub.state().config_text()))
}

fn connections(admin: &Admin, in_full: bool, out: &mut String) -> fmt::Result {
    for connection in admin.hub.connections() {
        let Summary { peer, established_ms, replied_ms, queued, traffic, .. } = connection;
        write!(out, " /{peer}[{}](queued={queued}", facts::interest_ops(&connection))?;
        write!(out, ",recved={},sent={}", traffic.received, traffic.sent)?;
        if let Some((id, timeout_ms)) = connection.session.filter(|_| in_full) {
            let Latest { xid, zxid, latency_nanos, .. } = connection.latest;
            let Latency { min, mean, max } = traffic.latency().into();
            write!(out, ",sid={id},lop={}", facts::last_operation(&connection))?;
            write!(
                out,
                ",est={established_ms},to={timeout_ms},lcxid={xid:#x},lzxid={:#x}",
                zxid.0
            )?;
            write!(out, ",lresp={replied_ms},llat={}", latency_nanos / NANOS_PER_MS)?;
            write!(out, ",minlat={min},avglat={},maxlat={max}", mean as u64)?;
        }
        writeln!(out, ")")?;
    }
    writeln!(out)
}

fn dump(admin: &Admin, out: &mut String) -> fmt::Result {
    let sessions: Vec<_> =
        admin.hub.state().sessions().map(|it| (it.key.id, it.timeout_ms)).collect();
    writeln!(out, "SessionTracker dump:\nGlobal Sessions({}):", sessions.len())?;
    sessions.iter().try_for_each(|(id, timeout_ms)| writeln!(out, "{id}\t{timeout_ms}ms"))?;
    let ephemerals = admin.ephemerals();
    writeln!(out, "ephemeral nodes dump:\nSessions with Ephemerals ({}):", ephemerals.len())?;
    groups(ephemerals, ":", out)?;
    writeln!(out, "Connections dump:")?;
    admin.hub.connections().iter().try_for_each(|Summary { peer, session, .. }| {
        writeln!(out, "\tip: /{peer} sessionId: {:#x}", session.map_or(0, |(id, _)| id.0))
    })
}

fn directories(admin: &Admin, out: &mut String) -> fmt::Result {
    let (snapshot_bytes, log_bytes) = admin.disk_bytes();
    writeln!(out, "datadir_size: {snapshot_bytes}\nlogdir_size: {log_bytes}")
}

fn digests(admin: &Admin, out: &mut String) -> fmt::Result {
    let digests = admin.hub.progress().digests.clone();
    digests.iter().try_for_each(|&(zxid, digest)| writeln!(out, "{:x}: {}", zxid.0, digest as i64))
}

fn watch_summary(admin: &Admin, out: &mut String) -> fmt::Result {
    let WatchSummary { connections, paths, watches } = admin.watch_summary();
    writeln!(out, "{connections} connections watching {paths} paths\nTotal watches:{watches}")
}

fn groups(
    groups: BTreeMap<impl Display, Vec<impl Display>>,
    after_key: &str,
    out: &mut String,
) -> fmt::Result {
    for (key, values) in groups {
        writeln!(out, "{}{after_key}", printable(key))?;
        values.iter().try_for_each(|value| writeln!(out, "\t{}", printable(value)))?;
    }
    Ok(())
}

/// A watch may be set on any bytes at all, and must not pass for lines of the answer.
fn printable(path: impl Display) -> String {
    let breaks_lines = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    path.to_string().replace(breaks_lines, "\u{fffd}")
}
