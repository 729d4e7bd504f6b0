//! What has to be measured as it happens. All other figures are read from the state when asked for.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

#[derive(Clone)]
pub struct Metrics {
    pub log_sync_seconds: Histogram,
    pub snapshot_seconds: Histogram,
    pub leader_changes: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            log_sync_seconds: Histogram::new(exponential_buckets(0.000_125, 2.0, 16)),
            snapshot_seconds: Histogram::new(exponential_buckets(0.004, 2.0, 16)),
            leader_changes: Counter::default(),
        }
    }
}
