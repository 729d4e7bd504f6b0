//! The commands of ZooKeeper's admin server, with its keys and types.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use paddock_admin_api::{MemberRole, Role};
use serde_json::{Value, json};

use super::Admin;
use super::facts::{
    self, Latency, NANOS_PER_MS, NOT_SERVING, Sizes, TRACE_MASK, VERSION, WatchSummary,
};
use super::figures::synced;
use super::routes::Refused;
use crate::clients::Summary;
use crate::config::{Address, MemberSpec};

/// ZooKeeper's words for a question about the ensemble, put to a standalone server.
const STANDALONE: &str = "server is not initialized";

/// A JSON object.
type Answer = Result<Value, Refused>;

struct Command {
    /// The first is the one in the answer.
    names: &'static [&'static str],
    run: fn(&Admin) -> Answer,
    /// The word that opens it to callers with no credential, if it is not open to all.
    guard: Option<&'static str>,
    needs_quorum: bool,
}

impl Command {
    const fn new(names: &'static [&'static str], run: fn(&Admin) -> Answer) -> Self {
        Self { names, run, guard: None, needs_quorum: true }
    }

    const fn guarded_by(self, word: &'static str) -> Self {
        Self { guard: Some(word), ..self }
    }

    const fn even_without_quorum(self) -> Self {
        Self { needs_quorum: false, ..self }
    }
}

const COMMANDS: &[Command] = &[
    Command::new(&["configuration", "conf", "config"], configuration),
    Command::new(&["connection_stat_reset", "crst"], reset_connections).guarded_by("crst"),
    Command::new(&["connections", "cons"], |it| Ok(connections(it, true))).guarded_by("cons"),
    Command::new(&["dirs"], directories),
    Command::new(&["dump"], dump).guarded_by("dump"),
    Command::new(&["environment", "env", "envi"], environment).even_without_quorum(),
    Command::new(&["get_trace_mask", "gtmk"], trace_mask).even_without_quorum(),
    Command::new(&["hash"], digests),
    Command::new(&["initial_configuration", "icfg"], no_settings).even_without_quorum(),
    Command::new(&["is_read_only", "isro"], |it| Ok(json!({ "read_only": it.is_read_only() }))),
    Command::new(&["last_snapshot", "lsnp"], last_snapshot),
    Command::new(&["leader", "lead"], leader),
    Command::new(&["monitor", "mntr"], |admin| Ok(admin.monitor().into_iter().collect())),
    // Nothing is counted for each observer.
    Command::new(&["observer_connection_stat_reset", "orst"], |_| Ok(json!({}))),
    Command::new(&["observers", "obsr"], observers),
    Command::new(&["restore", "rest"], no_snapshots).even_without_quorum(),
    Command::new(&["ruok"], |_| Ok(json!({}))),
    Command::new(&["server_stats", "srvr"], |admin| Ok(server(admin))),
    Command::new(&["set_trace_mask", "stmk"], trace_mask).guarded_by("stmk").even_without_quorum(),
    Command::new(&["snapshot", "snap"], no_snapshots).even_without_quorum(),
    Command::new(&["stat_reset", "srst"], reset_server).guarded_by("srst"),
    Command::new(&["stats", "stat"], |admin| Ok(merged(server(admin), connections(admin, false)))),
    Command::new(&["system_properties", "sysp"], no_settings).even_without_quorum(),
    Command::new(&["voting_view"], voting_view),
    Command::new(&["watch_summary", "wchs"], watch_summary).guarded_by("wchs"),
    Command::new(&["watches", "wchc"], watches_by_session).guarded_by("wchc"),
    Command::new(&["watches_by_path", "wchp"], watches_by_path).guarded_by("wchp"),
    Command::new(&["zabstate"], consensus).even_without_quorum(),
];

impl Admin {
    /// Nothing in it comes from a caller, and the path has only plain characters.
    pub(super) fn command_links(&self) -> String {
        let path = &self.config.clients.monitoring.commands_path;
        let link = |name| format!("<a href=\"{path}/{name}\">{name}</a>\n<br/>\n");
        COMMANDS.iter().map(|command| link(command.names[0])).collect()
    }

    /// As in ZooKeeper, most failures have status 200, and only `error` tells of them.
    pub(super) fn run_command(&self, name: &str, has_credential: bool) -> (StatusCode, Value) {
        let command = COMMANDS.iter().find(|command| command.names.contains(&name));
        let may_use = |word: &&str| has_credential || self.config.clients.whitelist.allows(word);
        let answer = match command {
            None => Err(failure(format!("Unknown command: {name}"))),
            Some(Command { guard: Some(word), .. }) if !may_use(word) => Err(Refused(
                StatusCode::UNAUTHORIZED,
                format!("this command needs {word} in 4lw.commands.whitelist, or a credential"),
            )),
            Some(command) if command.needs_quorum && !self.is_serving() => {
                Err(failure(NOT_SERVING))
            }
            Some(command) => (command.run)(self),
        };
        let name = command.map_or(name, |command| command.names[0]);
        match answer {
            Ok(keys) => (StatusCode::OK, merged(keys, json!({ "command": name, "error": null }))),
            Err(Refused(code, reason)) => (code, json!({ "command": name, "error": reason })),
        }
    }
}

fn failure(reason: impl Into<String>) -> Refused {
    Refused(StatusCode::OK, reason.into())
}

fn merged(mut object: Value, mut more: Value) -> Value {
    if let (Some(object), Some(more)) = (object.as_object_mut(), more.as_object_mut()) {
        object.append(more);
    }
    object
}

fn no_snapshots(_: &Admin) -> Answer {
    let reason = "Paddock does not move its tree over this port, as that would pass every ACL";
    Err(Refused(StatusCode::NOT_IMPLEMENTED, reason.into()))
}

fn no_settings(_: &Admin) -> Answer {
    let reason = "Paddock does not show its raw settings, which hold passwords; see configuration";
    Err(Refused(StatusCode::NOT_IMPLEMENTED, reason.into()))
}

fn reset_server(admin: &Admin) -> Answer {
    admin.hub.reset_traffic();
    Ok(json!({}))
}

fn reset_connections(admin: &Admin) -> Answer {
    admin.hub.reset_connections_traffic();
    Ok(json!({}))
}

fn trace_mask(_: &Admin) -> Answer {
    Ok(json!({ "tracemask": TRACE_MASK }))
}

fn environment(_: &Admin) -> Answer {
    Ok(facts::environment().into_iter().collect())
}

fn configuration(admin: &Admin) -> Answer {
    let (config, clients) = (&admin.config, &admin.config.clients);
    Ok(json!({
        "client_port": admin.client_ports().0,
        "data_dir": config.data_dir.to_string_lossy(),
        "data_log_dir": config.log_dir.to_string_lossy(),
        "tick_time": config.tick.as_millis(),
        "max_client_cnxns": clients.connections_per_address_max.unwrap_or(0),
        "min_session_timeout": clients.session_timeout_min.as_millis(),
        "max_session_timeout": clients.session_timeout_max.as_millis(),
        "server_id": config.my_id,
    }))
}

fn directories(admin: &Admin) -> Answer {
    let (snapshot_bytes, log_bytes) = admin.disk_bytes();
    Ok(json!({ "datadir_size": snapshot_bytes, "logdir_size": log_bytes }))
}

fn server(admin: &Admin) -> Value {
    let (status, traffic) = (admin.status(), admin.hub.traffic());
    let (snapshot_bytes, log_bytes) = admin.disk_bytes();
    let Latency { min, mean, max } = traffic.latency().into();
    let mut answer = json!({
        "version": VERSION,
        "read_only": admin.is_read_only(),
        "node_count": admin.node_count(),
        "server_stats": {
            "server_state": admin.mode(&status),
            "packets_received": traffic.received,
            "packets_sent": traffic.sent,
            "min_latency": min,
            "avg_latency": mean,
            "max_latency": max,
            "outstanding_requests": admin.outstanding(),
            "last_processed_zxid": status.zxid,
            "num_alive_client_connections": admin.hub.connection_count(),
            "data_dir_size": snapshot_bytes,
            "log_dir_size": log_bytes,
            "uptime": admin.uptime_ms(),
            "auth_failed_count": traffic.auth_failures,
        },
    });
    if let Some(Sizes { last, min, max }) = admin.proposal_sizes(&status) {
        answer["proposal_stats"] =
            json!({ "last_buffer_size": last, "min_buffer_size": min, "max_buffer_size": max });
    }
    answer
}

fn connections(admin: &Admin, in_full: bool) -> Value {
    let all = admin.hub.connections();
    let [plain, secure] = [false, true].map(|is_secure| {
        let wanted = all.iter().filter(|connection| connection.is_secure == is_secure);
        wanted.map(|it| connection(it, in_full)).collect::<Value>()
    });
    Value::from_iter([("connections", plain), ("secure_connections", secure)])
}

fn connection(connection: &Summary, in_full: bool) -> Value {
    let Summary { traffic, latest, .. } = connection;
    let brief = json!({
        "remote_socket_address": connection.peer.to_string(),
        "interest_ops": facts::interest_ops(connection),
        "outstanding_requests": connection.queued,
        "packets_received": traffic.received,
        "packets_sent": traffic.sent,
    });
    let Some((id, timeout_ms)) = connection.session.filter(|_| in_full) else { return brief };
    let Latency { min, mean, max } = traffic.latency().into();
    let rest = json!({
        "session_id": id.0,
        "last_operation": facts::last_operation(connection),
        "established": connection.established_ms,
        "session_timeout": timeout_ms,
        "last_cxid": latest.xid,
        "last_zxid": latest.zxid.0,
        "last_response_time": connection.replied_ms,
        "last_latency": latest.latency_nanos / NANOS_PER_MS,
        "min_latency": min,
        "avg_latency": mean as u64,
        "max_latency": max,
    });
    merged(brief, rest)
}

fn dump(admin: &Admin) -> Answer {
    let paths = admin.ephemerals().into_iter().map(|(id, paths)| (id.0.to_string(), paths));
    // The first is empty on ZooKeeper's followers too. Our deadlines are on no wall clock.
    Ok(json!({
        "expiry_time_to_session_ids": {},
        "session_id_to_ephemeral_paths": paths.collect::<Value>(),
    }))
}

fn watch_summary(admin: &Admin) -> Answer {
    let WatchSummary { connections, paths, watches } = admin.watch_summary();
    Ok(json!({ "num_connections": connections, "num_paths": paths, "num_total_watches": watches }))
}

fn watches_by_session(admin: &Admin) -> Answer {
    let paths = admin.watches_by_session().into_iter().map(|(id, paths)| (id.0.to_string(), paths));
    Ok(Value::from_iter([("session_id_to_watched_paths", paths.collect::<Value>())]))
}

fn watches_by_path(admin: &Admin) -> Answer {
    let watches = admin.watches_by_path().into_iter();
    let ids = watches.map(|(path, ids)| (path, ids.iter().map(|id| id.0).collect::<Value>()));
    Ok(Value::from_iter([("path_to_session_ids", ids.collect::<Value>())]))
}

fn digests(admin: &Admin) -> Answer {
    let digests = admin.hub.progress().digests.clone().into_iter();
    let digests = digests.map(|(zxid, digest)| json!({ "zxid": zxid.0, "digest": digest as i64 }));
    Ok(json!({ "digests": digests.collect::<Value>() }))
}

fn last_snapshot(admin: &Admin) -> Answer {
    let last = *admin.metrics.last_snapshot.lock();
    let (zxid, seconds) = last.map_or((-1, -1), |(zxid, time_ms)| (zxid.into(), time_ms / 1000));
    Ok(json!({ "zxid": format!("{zxid:x}"), "timestamp": seconds }))
}

fn leader(admin: &Admin) -> Answer {
    admin.own_spec().ok_or_else(|| failure(STANDALONE))?;
    let status = admin.status();
    let spec = status.leader.and_then(|id| admin.member_specs().remove(&id));
    Ok(json!({
        "is_leader": status.role == Role::Leader,
        "leader_id": status.leader.map_or(-1, |id| id as i64),
        "leader_ip": spec.map(|spec| spec.peer.host).unwrap_or_default(),
    }))
}

fn observers(admin: &Admin) -> Answer {
    let status = admin.status();
    let observers: Vec<_> = synced(&status, MemberRole::Observer)
        .map(|member| json!({ "sid": member.id, "remote_socket_address": member.peer_address }))
        .collect();
    Ok(json!({ "synced_observers": observers.len(), "observers": observers }))
}

fn voting_view(admin: &Admin) -> Answer {
    let status = admin.status();
    let describe = |spec: &MemberSpec| {
        json!({
            "server_addresses": [spec.peer.to_string()],
            "election_addresses": [election_address(spec).to_string()],
            "client_address": spec.client.as_ref().map(Address::to_string),
            "learner_type": "participant",
        })
    };
    let voters = admin.member_specs().into_iter().filter(|(id, _)| status.voters.contains(id));
    let view: BTreeMap<_, _> = voters.map(|(id, spec)| (id, describe(&spec))).collect();
    Ok(json!({ "current_config": view }))
}

fn consensus(admin: &Admin) -> Answer {
    let status = admin.status();
    let Some(own) = admin.own_spec() else { return Ok(json!({ "voting": false, "zabstate": "" })) };
    let describe = |address: &Address| {
        let (text, Address { host, port }) = (address.to_string(), address);
        json!({ "one": text, "all_addresses": [text], "all_host_strings": [host], "all_ports": [port] })
    };
    Ok(json!({
        "myid": status.id,
        "is_leader": status.role == Role::Leader,
        "quorum_address": describe(&own.peer),
        "election_address": describe(&election_address(&own)),
        "client_address": own.client.as_ref().map(Address::to_string),
        "voting": status.voters.contains(&status.id),
        "last_zxid": format!("{:#x}", status.zxid),
        "zab_epoch": status.zxid >> 32,
        "zab_counter": status.zxid as u32,
        "zabstate": admin.phase(&status),
    }))
}

fn election_address(spec: &MemberSpec) -> Address {
    Address::new(&spec.peer.host, spec.election_port)
}
