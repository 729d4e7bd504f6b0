use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio::time::Instant;

/// A runtime whose clock moves only when it is told to. One that is not run is a stopped process,
/// and one that is dropped is a killed one.
pub struct Process {
    runtime: Runtime,
    /// What its clock showed at the start, and what the world's did.
    started: (Instant, u64),
}

impl Process {
    pub fn new(seed: u64, now_ms: u64) -> Self {
        let mut builder = Builder::new_current_thread();
        seed_scheduler(&mut builder, seed);
        let runtime =
            builder.enable_time().start_paused(true).build().expect("a runtime can be built");
        let started = (runtime.block_on(async { Instant::now() }), now_ms);
        Self { runtime, started }
    }

    pub fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.runtime.spawn(task)
    }

    /// Runs its tasks through the millisecond that ends at `now_ms`. Any earlier time that it has
    /// missed passes at a stroke.
    pub fn run_until(&self, now_ms: u64) {
        let until = self.started.0 + Duration::from_millis(now_ms - self.started.1);
        self.runtime.block_on(async {
            let missed = (until - Instant::now()).saturating_sub(Duration::from_millis(1));
            if !missed.is_zero() {
                tokio::time::advance(missed).await;
            }
            tokio::time::sleep_until(until).await;
        });
    }
}

#[cfg(simulation)]
fn seed_scheduler(builder: &mut Builder, seed: u64) {
    builder.rng_seed(tokio::runtime::RngSeed::from_bytes(&seed.to_le_bytes()));
}

#[cfg(not(simulation))]
fn seed_scheduler(_: &mut Builder, _: u64) {
    panic!("this build cannot replay a seed: run it with `cargo sim`");
}
