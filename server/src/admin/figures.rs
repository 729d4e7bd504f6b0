//! The figures that `mntr` and `/metrics` share, under ZooKeeper's names.

use std::time::Duration;

use paddock_admin_api::{Member, MemberRole, Role, Status};

use super::Admin;
use crate::clients::Limit;
use crate::state::Totals;

pub struct Figure {
    pub name: &'static str,
    pub help: &'static str,
    pub value: f64,
}

impl Admin {
    pub(super) fn figures(&self, status: &Status) -> Vec<Figure> {
        let hub = &self.hub;
        let (totals, sessions) = {
            let state = hub.state();
            (state.totals(), state.sessions().len())
        };
        let (traffic, (snapshot_bytes, log_bytes)) = (hub.traffic(), self.disk_bytes());
        let members = |wanted: &dyn Fn(&Member) -> bool| {
            status.members.iter().filter(|member| wanted(member)).count() as f64
        };
        let synced = |role| {
            members(&|member| member.id != status.id && member.role == role && member.keeps_up())
        };

        let mut figures = vec![
            (
                "avg_latency",
                "Mean milliseconds from a request to its reply",
                fractional_ms(traffic.latency_mean()),
            ),
            (
                "min_latency",
                "The quickest reply, in milliseconds",
                traffic.latency_min.unwrap_or_default().as_millis() as f64,
            ),
            (
                "max_latency",
                "The slowest reply, in milliseconds",
                traffic.latency_max.as_millis() as f64,
            ),
            ("packets_received", "Requests received", traffic.received as f64),
            ("packets_sent", "Replies and events sent", traffic.sent as f64),
            ("num_alive_connections", "Open client connections", hub.connection_count() as f64),
            (
                "connection_rejected",
                "Connections refused for a limit",
                hub.refusals.total(Limit::Connections) as f64,
            ),
            ("outstanding_requests", "Requests that wait for the log", self.outstanding() as f64),
            (
                "znode_count",
                "Nodes, with the root counted twice as ZooKeeper does",
                node_count(totals) as f64,
            ),
            ("ephemerals_count", "Ephemeral nodes", totals.ephemerals as f64),
            ("approximate_data_size", "Bytes of node names and data", totals.bytes as f64),
            ("watch_count", "Watches on this member", hub.watch_count() as f64),
            ("global_sessions", "Sessions in the ensemble", sessions as f64),
            ("data_dir_size", "Bytes of snapshots", snapshot_bytes as f64),
            ("log_dir_size", "Bytes of log", log_bytes as f64),
            ("uptime", "Milliseconds since the start", self.started.elapsed().as_millis() as f64),
        ];
        if !self.config.ensemble.is_standalone() {
            figures.push((
                "quorum_size",
                "Voters",
                members(&|member| member.role == MemberRole::Voter),
            ));
            if status.role == Role::Leader {
                figures.extend([
                    (
                        "learners",
                        "Other members in touch",
                        members(&|member| member.id != status.id && member.lag.is_some()),
                    ),
                    ("synced_followers", "Other voters that keep up", synced(MemberRole::Voter)),
                    ("synced_observers", "Observers that keep up", synced(MemberRole::Observer)),
                ]);
            }
        }
        figures.into_iter().map(|(name, help, value)| Figure { name, help, value }).collect()
    }

    pub(super) fn outstanding(&self) -> usize {
        self.hub.connections().iter().map(|connection| connection.queued).sum()
    }
}

/// ZooKeeper counts the root twice, and dashboards expect 5 of an empty tree.
pub fn node_count(totals: Totals) -> u64 {
    totals.nodes + 1
}

/// To ZooKeeper's four places.
pub fn fractional_ms(duration: Duration) -> f64 {
    (duration.as_nanos() / 100) as f64 / 10_000.0
}
