//! The figures that `mntr`, the `monitor` command and `/metrics` share, under ZooKeeper's names.

use std::path::Path;

use paddock_admin_api::{Member, MemberRole, Status};
use serde_json::Value;

use super::Admin;
use super::facts::{Latency, NANOS_PER_MS, Sizes, VERSION, to_four_places};
use crate::clients::{Access, Limit, Traffic};
use crate::metrics::{Series, Tally};
use crate::wire::EventKind;

const PERCENTILES: [(&str, f64); 4] = [("p50", 0.5), ("p95", 0.95), ("p99", 0.99), ("p999", 0.999)];

pub struct Figure {
    pub name: &'static str,
    pub help: &'static str,
    /// A number.
    pub value: Value,
    pub is_counter: bool,
}

/// What ZooKeeper calls a summary.
pub struct Spread {
    pub name: &'static str,
    pub help: &'static str,
    pub series: Series,
    /// How many of the series' units are shown as 1.
    pub unit: u64,
    /// Or only the median.
    pub has_percentiles: bool,
}

fn gauge(name: &'static str, help: &'static str, value: impl Into<Value>) -> Figure {
    Figure { name, help, value: value.into(), is_counter: false }
}

fn counter(name: &'static str, help: &'static str, value: u64) -> Figure {
    Figure { is_counter: true, ..gauge(name, help, value) }
}

impl Admin {
    /// In the order of `mntr`.
    pub(super) fn monitor(&self) -> Vec<(String, Value)> {
        let (status, traffic) = (self.status(), self.hub.traffic());
        let mode = self.mode(&status);
        let mut entries = vec![("version".into(), VERSION.into())];
        entries.push(("server_state".into(), mode.into()));
        let activity = match mode {
            "leader" => Some("leading"),
            "follower" => Some("following"),
            "observer" => Some("observing"),
            _ => None,
        };
        let peer_state = activity.map(|activity| format!("{activity} - {}", self.phase(&status)));
        entries.extend(peer_state.map(|state| ("peer_state".into(), state.into())));
        let figures = self.figures(&status, &traffic).into_iter();
        entries.extend(figures.map(|figure| (figure.name.into(), figure.value)));

        for Spread { name, series, unit, has_percentiles, .. } in self.spreads(&traffic) {
            let Tally { count, total, min, max } = series.tally;
            let mean = to_four_places(series.tally.mean() / unit as f64);
            let sum = (total / u128::from(unit)) as u64;
            let whole = [("min", min / unit), ("max", max / unit), ("cnt", count), ("sum", sum)];
            let percentiles = PERCENTILES
                .iter()
                .filter(|_| has_percentiles)
                .map(|&(label, at)| (label, series.samples.quantile(at).unwrap_or(0) / unit));
            entries.push((format!("avg_{name}"), mean.into()));
            for (label, value) in whole.into_iter().chain(percentiles) {
                entries.push((format!("{label}_{name}"), value.into()));
            }
        }
        entries
    }

    pub(super) fn figures(&self, status: &Status, traffic: &Traffic) -> Vec<Figure> {
        let mut figures = self.client_figures(traffic);
        figures.extend(self.data_figures());
        figures.extend(self.process_figures());
        if !self.config.ensemble.is_standalone() {
            let voters = status.members.iter().filter(|member| member.role == MemberRole::Voter);
            let searches = self.metrics.elections.lock().searches;
            figures.push(gauge("quorum_size", "Voters", voters.count()));
            figures.push(counter("looking_count", "Times that no leader was known", searches));
        }
        if let Some(proposals) = self.proposal_sizes(status) {
            figures.extend(self.leader_figures(status, proposals));
        }
        figures
    }

    fn client_figures(&self, traffic: &Traffic) -> Vec<Figure> {
        let (hub, Latency { min, mean, max }) = (&self.hub, traffic.latency().into());
        let (connections, refused) = (hub.connections(), hub.refusals.total(Limit::Connections));
        let outstanding: usize = connections.iter().map(|connection| connection.queued).sum();
        let read_only = connections.iter().filter(|connection| connection.is_read_only).count();
        vec![
            gauge("avg_latency", "Mean milliseconds from a request to its reply", mean),
            gauge("min_latency", "The quickest reply, in milliseconds", min),
            gauge("max_latency", "The slowest reply, in milliseconds", max),
            gauge("packets_received", "Requests received", traffic.received),
            gauge("packets_sent", "Replies and events sent", traffic.sent),
            gauge("num_alive_connections", "Open client connections", connections.len()),
            gauge("outstanding_requests", "Requests that wait for the log", outstanding),
            gauge("watch_count", "Watches on this member", hub.watch_count()),
            gauge("local_sessions", "Read-only sessions", read_only),
            gauge("auth_failed_count", "Connections that failed to log in", traffic.auth_failures),
            counter("bytes_received_count", "Bytes from clients", traffic.received_bytes),
            counter("response_bytes", "Bytes to clients", traffic.sent_bytes),
            counter("connection_rejected", "Connections refused for a limit", refused),
            counter("sessionless_connections_expired", "Silent connections", traffic.silences),
        ]
    }

    fn data_figures(&self) -> [Figure; 9] {
        let (totals, sessions) = {
            let state = self.hub.state();
            (state.totals(), state.sessions().len())
        };
        let (batches, operations, expired) = {
            let progress = self.hub.progress();
            (progress.batch_bytes.tally.count, progress.operations, progress.expired_sessions)
        };
        let (snapshot_bytes, log_bytes) = self.disk_bytes();
        [
            gauge("znode_count", "Nodes, with the root counted twice", self.node_count()),
            gauge("ephemerals_count", "Ephemeral nodes", totals.ephemerals),
            gauge("approximate_data_size", "Bytes of node names and data", totals.bytes),
            gauge("global_sessions", "Sessions in the ensemble", sessions),
            gauge("data_dir_size", "Bytes of snapshots", snapshot_bytes),
            gauge("log_dir_size", "Bytes of log", log_bytes),
            counter("proposal_count", "Batches applied", batches),
            counter("commit_count", "Operations applied", operations),
            counter("stale_sessions_expired", "Sessions expired", expired),
        ]
    }

    fn process_figures(&self) -> Vec<Figure> {
        let mut figures = vec![
            gauge("uptime", "Milliseconds since the start", self.uptime_ms()),
            gauge("max_file_descriptor_count", "Files allowed", self.host.open_files_max()),
        ];
        let open = self.host.disk().list(Path::new("/proc/self/fd")).unwrap_or_default();
        // One of them is the listing's own. There are none on a system without /proc.
        if let Some(count) = open.len().checked_sub(1) {
            figures.push(gauge("open_file_descriptor_count", "Open files and sockets", count));
        }
        figures
    }

    fn leader_figures(&self, status: &Status, proposals: Sizes) -> [Figure; 8] {
        let others = || status.members.iter().filter(|member| member.id != status.id);
        let synced = |role| synced(status, role).count();
        let since = self.metrics.elections.lock().leader_since;
        let led_ms = since.map_or(0, |since| since.elapsed().as_millis() as u64);
        [
            gauge("learners", "Other members in touch", others().filter_map(|it| it.lag).count()),
            gauge("synced_followers", "Other voters that keep up", synced(MemberRole::Voter)),
            gauge("synced_observers", "Observers that keep up", synced(MemberRole::Observer)),
            gauge(
                "synced_non_voting_followers",
                "Learners that keep up",
                synced(MemberRole::Learner),
            ),
            gauge("leader_uptime", "Milliseconds as the leader", led_ms),
            gauge("last_proposal_size", "Bytes of the last batch", proposals.last),
            gauge("min_proposal_size", "Bytes of the smallest batch", proposals.min),
            gauge("max_proposal_size", "Bytes of the largest batch", proposals.max),
        ]
    }

    pub(super) fn spreads(&self, traffic: &Traffic) -> Vec<Spread> {
        let time = |name, help, series| Spread {
            name,
            help,
            series,
            unit: NANOS_PER_MS,
            has_percentiles: false,
        };
        let latency = |name, help, access| Spread {
            has_percentiles: true,
            ..time(name, help, self.hub.latency(traffic, access))
        };
        let watchers = |name, event| {
            let series = self.hub.progress().watchers(event).clone();
            Spread { unit: 1, ..time(name, "Watches that one change fired", series) }
        };
        let metrics = &self.metrics;
        let syncs = metrics.log_sync_seconds.nanos.lock().clone();
        let snapshots = metrics.snapshot_seconds.nanos.lock().clone();
        let elections = metrics.elections.lock().nanos.clone();
        let mut load = Series::default();
        self.load_nanos.get().into_iter().for_each(|&nanos| load.note(nanos));
        vec![
            latency("readlatency", "Milliseconds to answer a read", Access::Read),
            latency("updatelatency", "Milliseconds to answer a write", Access::Write),
            time("fsynctime", "Milliseconds to write and sync the log", syncs),
            time("snapshottime", "Milliseconds to write a snapshot", snapshots),
            time("election_time", "Milliseconds without a leader before each new one", elections),
            time("dbinittime", "Milliseconds to load the data", load),
            watchers("node_created_watch_count", EventKind::Created),
            watchers("node_deleted_watch_count", EventKind::Deleted),
            watchers("node_changed_watch_count", EventKind::DataChanged),
            watchers("node_children_watch_count", EventKind::ChildrenChanged),
        ]
    }
}

/// On the leader: the other members of this role that keep up.
pub fn synced(status: &Status, role: MemberRole) -> impl Iterator<Item = &Member> {
    status.members.iter().filter(move |it| it.id != status.id && it.role == role && it.keeps_up())
}
