//! What has to be measured as it happens. All other figures are read from the state when asked for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use tokio::time::Instant;

use crate::state::Zxid;

const SAMPLES_KEPT: usize = 1024;

#[derive(Clone)]
pub struct Metrics {
    pub log_sync_seconds: Timer,
    pub snapshot_seconds: Timer,
    pub leader_changes: Counter,
    pub elections: Arc<Mutex<Elections>>,
    /// The last that this process wrote, with the wall clock's milliseconds.
    pub last_snapshot: Arc<Mutex<Option<(Zxid, i64)>>>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            log_sync_seconds: Timer::new(0.000_125),
            snapshot_seconds: Timer::new(0.004),
            leader_changes: Counter::default(),
            elections: Arc::default(),
            last_snapshot: Arc::default(),
        }
    }
}

/// One time, in both Prometheus's form and ZooKeeper's.
#[derive(Clone)]
pub struct Timer {
    pub histogram: Histogram,
    pub nanos: Arc<Mutex<Series>>,
}

impl Timer {
    fn new(first_bucket_seconds: f64) -> Self {
        let histogram = Histogram::new(exponential_buckets(first_bucket_seconds, 2.0, 16));
        Self { histogram, nanos: Arc::default() }
    }

    pub fn observe(&self, seconds: f64) {
        self.histogram.observe(seconds);
        self.nanos.lock().note((seconds * 1e9) as u64);
    }
}

#[derive(Clone, Default)]
pub struct Elections {
    /// How often the member has found itself without a leader.
    pub searches: u64,
    /// How long it was without one, before each leader that it learned of.
    pub nanos: Series,
    pub leader_since: Option<Instant>,
    searching_since: Option<Instant>,
}

impl Elections {
    pub fn note_no_leader(&mut self) {
        self.searches += 1;
        (self.leader_since, self.searching_since) = (None, Some(Instant::now()));
    }

    pub fn note_leader(&mut self) {
        self.nanos.note(self.searching_since.take().map_or(0, |since| nanos(since.elapsed())));
        self.leader_since = Some(Instant::now());
    }
}

/// A tally of all values, and the latest ones for quantiles.
#[derive(Clone, Default)]
pub struct Series {
    pub tally: Tally,
    pub samples: Samples,
}

impl Series {
    pub fn note(&mut self, value: u64) {
        self.tally.note(value, 1);
        self.samples.push(value);
    }
}

/// All fields are 0 until there is a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub count: u64,
    /// Deep pipelines can wait through 64 bits of nanoseconds in a few days.
    pub total: u128,
    pub min: u64,
    pub max: u64,
}

impl Tally {
    /// `times` is at least 1.
    pub fn note(&mut self, value: u64, times: u64) {
        self.min = if self.count == 0 { value } else { self.min.min(value) };
        self.max = self.max.max(value);
        self.count += times;
        self.total += u128::from(value) * u128::from(times);
    }

    pub fn plus(self, other: Self) -> Self {
        let mins = [self, other].into_iter().filter(|it| it.count > 0).map(|it| it.min);
        Self {
            count: self.count + other.count,
            total: self.total + other.total,
            min: mins.min().unwrap_or(0),
            max: self.max.max(other.max),
        }
    }

    pub fn mean(self) -> f64 {
        self.total as f64 / self.count.max(1) as f64
    }
}

#[derive(Clone, Default)]
pub struct Samples(VecDeque<u64>);

impl Samples {
    pub fn push(&mut self, value: u64) {
        if self.0.len() == SAMPLES_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(value);
    }

    pub fn latest(&self) -> Option<u64> {
        self.0.back().copied()
    }

    /// The least sample that `fraction` of them do not exceed.
    pub fn quantile(&self, fraction: f64) -> Option<u64> {
        let rank = ((fraction * self.0.len() as f64).ceil() as usize).checked_sub(1)?;
        Some(*Vec::from(self.0.clone()).select_nth_unstable(rank).1)
    }
}

pub fn nanos(duration: Duration) -> u64 {
    duration.as_nanos() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tally_covers_all_values_and_quantiles_the_latest() {
        let mut series = Series::default();
        assert_eq!(series.samples.quantile(0.5), None);
        (1..=2048).for_each(|value| series.note(value));
        let Series { tally, samples } = series;
        assert_eq!((tally.min, tally.mean(), tally.max), (1, 1024.5, 2048));
        assert_eq!([0.5, 0.999].map(|it| samples.quantile(it)), [Some(1536), Some(2047)]);
        assert_eq!(Tally::default().plus(tally), tally);
    }
}
