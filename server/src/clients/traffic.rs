use std::time::Duration;

/// Counted by each connection under its own lock, and added up only when somebody asks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Frames.
    pub received: u64,
    /// Replies and events.
    pub sent: u64,
    pub answered: u64,
    /// From reading a request to queueing its reply.
    pub latency_total: Duration,
    pub latency_min: Option<Duration>,
    pub latency_max: Duration,
}

impl Traffic {
    pub(super) fn note_answers(&mut self, count: u32, latency: Duration) {
        if count > 0 {
            self.sent += u64::from(count);
            self.answered += u64::from(count);
            self.latency_total += latency * count;
            self.latency_min = Some(self.latency_min.map_or(latency, |min| min.min(latency)));
            self.latency_max = self.latency_max.max(latency);
        }
    }

    pub(super) fn plus(self, other: &Self) -> Self {
        Self {
            received: self.received + other.received,
            sent: self.sent + other.sent,
            answered: self.answered + other.answered,
            latency_total: self.latency_total + other.latency_total,
            latency_min: self.latency_min.into_iter().chain(other.latency_min).min(),
            latency_max: self.latency_max.max(other.latency_max),
        }
    }

    pub fn latency_mean(&self) -> Duration {
        self.latency_total.div_f64(self.answered.max(1) as f64)
    }
}
