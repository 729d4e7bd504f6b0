use paddock_admin_api::Role;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use super::Admin;
use super::figures::Figure;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

impl Admin {
    pub(super) fn metrics_text(&self) -> String {
        let (status, metrics) = (self.status(), self.metrics.clone());
        let mut registry = Registry::default();
        for Figure { name, help, value } in self.figures(&status) {
            registry.register(name, help, ConstGauge::new(value));
        }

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
        ] {
            own.register(name, help, ConstGauge::new(value));
        }
        own.register(
            "leader_changes",
            "Leaders that this member has learned of",
            metrics.leader_changes,
        );
        own.register(
            "log_sync_seconds",
            "Time to write and sync the log",
            metrics.log_sync_seconds,
        );
        own.register("snapshot_seconds", "Time to write a snapshot", metrics.snapshot_seconds);

        let mut text = String::new();
        encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}
