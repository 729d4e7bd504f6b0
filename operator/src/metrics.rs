//! What the operator tells Prometheus and its probes. No pass reads any of it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use crate::api::EnsembleStatus;
use crate::resources::Names;

pub struct Metrics {
    leading: AtomicBool,
    in_touch: AtomicBool,
    passes: Counter,
    pass_failures: Counter,
    pass_seconds: Histogram,
    watch_failures: Counter,
    /// By namespace and name.
    ensembles: Mutex<BTreeMap<(String, String), LastSeen>>,
}

#[derive(Default)]
struct LastSeen {
    /// From the last pass that succeeded.
    status: Option<EnsembleStatus>,
    failures_in_a_row: u32,
}

type Gauges = Family<Vec<(&'static str, String)>, Gauge>;

impl Default for Metrics {
    fn default() -> Self {
        Self {
            leading: AtomicBool::default(),
            in_touch: AtomicBool::default(),
            passes: Counter::default(),
            pass_failures: Counter::default(),
            pass_seconds: Histogram::new(exponential_buckets(0.004, 2.0, 14)),
            watch_failures: Counter::default(),
            ensembles: Mutex::default(),
        }
    }
}

impl Metrics {
    /// Only the leader speaks of Ensembles, so that none is reported twice.
    pub fn set_leading(&self, leading: bool) {
        self.leading.store(leading, Ordering::Relaxed);
        self.ensembles.lock().clear();
    }

    pub fn set_in_touch(&self, in_touch: bool) {
        self.in_touch.store(in_touch, Ordering::Relaxed);
    }

    /// Whether the last use of the Lease worked, so that this replica leads or could.
    pub fn is_in_touch(&self) -> bool {
        self.in_touch.load(Ordering::Relaxed)
    }

    pub fn count_pass(&self, took: Duration) {
        self.passes.inc();
        self.pass_seconds.observe(took.as_secs_f64());
    }

    pub fn count_watch_failure(&self) {
        self.watch_failures.inc();
    }

    /// Returns how many passes over this Ensemble have now failed in a row.
    pub fn count_failure(&self, names: &Names) -> u32 {
        self.pass_failures.inc();
        let mut ensembles = self.ensembles.lock();
        let failures = &mut ensembles.entry(key(names)).or_default().failures_in_a_row;
        *failures = failures.saturating_add(1);
        *failures
    }

    pub fn show(&self, names: &Names, status: EnsembleStatus) {
        let seen = LastSeen { status: Some(status), failures_in_a_row: 0 };
        self.ensembles.lock().insert(key(names), seen);
    }

    pub fn forget(&self, names: &Names) {
        self.ensembles.lock().remove(&key(names));
    }

    pub fn text(&self) -> String {
        let mut registry = Registry::default();
        self.register_own(registry.sub_registry_with_prefix("paddock_operator"));
        self.register_ensembles(registry.sub_registry_with_prefix("paddock_ensemble"));
        let mut text = String::new();
        encode(&mut text, &registry).expect("a string takes any text");
        text
    }

    fn register_own(&self, registry: &mut Registry) {
        let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
        let leading = ConstGauge::new(i64::from(self.leading.load(Ordering::Relaxed)));
        registry.register("build", "The binary", version);
        registry.register("is_leader", "Whether this replica holds the Lease", leading);
        registry.register("passes", "Passes over an Ensemble", self.passes.clone());
        registry.register("pass_failures", "Passes that failed", self.pass_failures.clone());
        registry.register("pass_seconds", "Time that a pass takes", self.pass_seconds.clone());
        registry.register("watch_failures", "Watches that failed", self.watch_failures.clone());
    }

    fn register_ensembles(&self, registry: &mut Registry) {
        let [failures, replicas, ready, conditions] = <[Gauges; 4]>::default();
        for ((namespace, ensemble), seen) in self.ensembles.lock().iter() {
            let labels = vec![("namespace", namespace.clone()), ("ensemble", ensemble.clone())];
            failures.get_or_create(&labels).set(seen.failures_in_a_row.into());
            let Some(status) = &seen.status else { continue };
            replicas.get_or_create(&labels).set(status.replicas.into());
            ready.get_or_create(&labels).set(status.ready_replicas.into());
            for condition in &status.conditions {
                let own = [
                    ("condition", condition.type_.clone()),
                    ("status", condition.status.clone()),
                    ("reason", condition.reason.clone()),
                ];
                conditions.get_or_create(&[&labels[..], &own].concat()).set(1);
            }
        }
        registry.register("failed_passes", "Passes that have failed in a row", failures);
        registry.register("replicas", "Members, serving or not", replicas);
        registry.register("ready_replicas", "Members that serve", ready);
        registry.register("condition", "1 for the present state of each condition", conditions);
    }
}

fn key(names: &Names) -> (String, String) {
    (names.namespace.clone(), names.ensemble.clone())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn names(ensemble: &str) -> Names {
        Names { ensemble: ensemble.into(), namespace: "ns".into() }
    }

    fn status(ready: &str, reason: &str) -> EnsembleStatus {
        let condition = json!({
            "type": "Ready", "status": ready, "reason": reason, "message": "",
            "lastTransitionTime": "2030-01-01T00:00:00Z",
        });
        let conditions = vec![serde_json::from_value(condition).unwrap()];
        EnsembleStatus { conditions, ..EnsembleStatus::default() }
    }

    fn series(metrics: &Metrics, prefix: &str) -> Vec<String> {
        let text = metrics.text();
        text.lines().filter_map(|line| line.strip_prefix(prefix)).map(String::from).collect()
    }

    #[test]
    fn a_condition_has_one_series() {
        let metrics = Metrics::default();
        metrics.show(&names("zk"), status("True", "QuorumServing"));
        metrics.show(&names("zk"), status("False", "NoQuorum"));
        assert_eq!(
            series(&metrics, r#"paddock_ensemble_condition{namespace="ns",ensemble="zk","#),
            [r#"condition="Ready",status="False",reason="NoQuorum"} 1"#]
        );
    }

    #[test]
    fn series_go_with_their_ensemble_and_with_the_lease() {
        let metrics = Metrics::default();
        metrics.show(&names("gone"), status("True", "QuorumServing"));
        metrics.count_failure(&names("kept"));
        metrics.forget(&names("gone"));
        assert_eq!(
            series(&metrics, "paddock_ensemble_"),
            [r#"failed_passes{namespace="ns",ensemble="kept"} 1"#]
        );

        metrics.set_leading(false);
        assert_eq!(series(&metrics, "paddock_ensemble_"), [""; 0]);
    }

    #[test]
    fn failures_are_counted_for_each_ensemble_until_it_succeeds() {
        let metrics = Metrics::default();
        assert_eq!(["a", "a", "b"].map(|name| metrics.count_failure(&names(name))), [1, 2, 1]);
        metrics.show(&names("a"), EnsembleStatus::default());
        assert_eq!(["a", "b"].map(|name| metrics.count_failure(&names(name))), [1, 2]);
    }
}
