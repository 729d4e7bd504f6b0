use std::fmt::{self, Write};

use paddock_admin_api::{Role, Status};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use super::Admin;
use super::figures::{Figure, Spread};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

impl Admin {
    pub(super) fn metrics_text(&self) -> String {
        let (status, metrics) = (self.status(), self.metrics.clone());
        let mut registry = Registry::default();

        let (hub, refusals) = (&self.hub, Family::<_, Counter>::default());
        for (limit, count) in hub.refusals.by_label() {
            refusals.get_or_create(&[("limit", limit)]).inc_by(count);
        }
        let (data_bytes, data_bytes_max) = {
            let state = hub.state();
            (state.totals().footprint, state.agreement().data_bytes_max)
        };

        let own = registry.sub_registry_with_prefix("paddock");
        own.register("build", "The binary", Info::new([("version", crate::VERSION)]));
        for (name, help, value) in [
            ("ready", "Whether /readyz says yes", i64::from(status.ready)),
            ("is_leader", "Whether this member leads", i64::from(status.role == Role::Leader)),
            ("zxid", "The last write applied", status.zxid as i64),
            (
                "pending_settings",
                "Settings in zoo.cfg that are not in effect",
                status.pending_settings.len() as i64,
            ),
            ("disk_full", "Whether a write waits for room", i64::from(self.room.is_short())),
            ("data_bytes", "The tree, as its limit counts it", data_bytes as i64),
            ("data_limit_bytes", "The limit of the tree", data_bytes_max as i64),
            ("buffer_bytes", "Requests and replies held", hub.buffer_bytes() as i64),
            ("buffer_limit_bytes", "The limit of those", hub.limits.buffer_bytes as i64),
            ("watch_limit", "The limit of watches", hub.limits.watches as i64),
        ] {
            own.register(name, help, ConstGauge::new(value));
        }
        if let Some(tls) = &status.tls {
            own.register(
                "certificate_expiry_timestamp_seconds",
                "When the member's certificate expires",
                ConstGauge::new(tls.expires_at),
            );
        }
        if let Some(tls) = &status.client_tls {
            own.register(
                "client_port_certificate_expiry_timestamp_seconds",
                "When the certificate that the member shows to clients expires",
                ConstGauge::new(tls.expires_at),
            );
        }
        let lags = Family::<_, Gauge>::default();
        for (id, lag) in status.members.iter().filter_map(|it| Some((it.id, it.lag?))) {
            lags.get_or_create(&[("member", id.to_string())]).set(lag as i64);
        }
        own.register("member_lag_entries", "On the leader: log entries that a member lacks", lags);
        own.register("refusals", "Requests and connections refused for a limit", refusals);
        own.register(
            "leader_changes",
            "Leaders that this member has learned of",
            metrics.leader_changes,
        );
        own.register(
            "log_sync_seconds",
            "Time to write and sync the log",
            metrics.log_sync_seconds.histogram,
        );
        own.register(
            "snapshot_seconds",
            "Time to write a snapshot",
            metrics.snapshot_seconds.histogram,
        );

        let mut text = String::new();
        self.zookeepers_metrics(&status, &mut text)
            .and_then(|()| encode(&mut text, &registry))
            .expect("a string takes any text");
        text
    }

    /// The library has no summaries, and would add `_total` to the name of each counter.
    fn zookeepers_metrics(&self, status: &Status, out: &mut String) -> fmt::Result {
        let traffic = self.hub.traffic();
        for Figure { name, help, value, is_counter } in self.figures(status, &traffic) {
            // OpenMetrics allows no counter without that suffix.
            let kind = if is_counter { "unknown" } else { "gauge" };
            writeln!(out, "# HELP {name} {help}.\n# TYPE {name} {kind}\n{name} {value}")?;
        }
        for Spread { name, help, series, unit, has_percentiles } in self.spreads(&traffic) {
            writeln!(out, "# HELP {name} {help}.\n# TYPE {name} summary")?;
            for &quantile in if has_percentiles { &[0.5, 0.9, 0.99][..] } else { &[0.5] } {
                let value = series.samples.quantile(quantile).map_or(f64::NAN, |it| it as f64);
                writeln!(out, "{name}{{quantile=\"{quantile}\"}} {}", value / unit as f64)?;
            }
            writeln!(out, "{name}_count {}", series.tally.count)?;
            writeln!(out, "{name}_sum {}", series.tally.total as f64 / unit as f64)?;
        }
        Ok(())
    }
}
