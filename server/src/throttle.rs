use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const INTERVAL: Duration = Duration::from_secs(5);

/// Keeps a warning that strangers can cause at will from flooding the log.
#[derive(Default)]
pub struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    pub fn allows(&self) -> bool {
        let mut last = self.0.lock();
        let allows = last.is_none_or(|last| last.elapsed() >= INTERVAL);
        if allows {
            *last = Some(Instant::now());
        }
        allows
    }
}
