//! Waiting out a full disk. Every other failure of a disk ends the member.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::time::Duration;

use tokio::sync::watch;

/// What the room is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Without it the member can acknowledge nothing.
    Log,
    NextSegment,
    Snapshot,
    LeadersSnapshot,
}

impl Need {
    /// A try at a large file takes the room that the log needs, until it fails.
    fn retry_interval(self) -> Duration {
        match self {
            Self::Log => Duration::from_millis(100),
            Self::NextSegment => Duration::from_secs(1),
            Self::Snapshot | Self::LeadersSnapshot => Duration::from_secs(5),
        }
    }
}

/// The writes that wait for room, each with its error.
#[derive(Clone, Default)]
pub struct Room(watch::Sender<BTreeMap<(Need, u64), String>>);

impl Room {
    pub fn shortage(&self, need: Need) -> Shortage {
        Shortage { room: self.clone(), need, number: None }
    }

    /// A sentence for a person, if anything waits.
    pub fn alarm(&self) -> Option<String> {
        self.0.borrow().values().next().map(|error| format!("the disk is full: {error}"))
    }

    pub fn is_short(&self) -> bool {
        !self.0.borrow().is_empty()
    }

    pub fn is_log_stalled(&self) -> bool {
        self.0.borrow().keys().any(|&(need, _)| need == Need::Log)
    }

    pub fn changes(&self) -> watch::Receiver<impl Sized + use<>> {
        self.0.subscribe()
    }
}

/// One writer's wait. It shows in the [`Room`] from the first failure until it is dropped.
pub struct Shortage {
    room: Room,
    need: Need,
    number: Option<u64>,
}

impl Shortage {
    /// Returns when the write is worth another try, or with the error if room cannot cure it.
    pub async fn wait_out(&mut self, error: io::Error) -> io::Result<()> {
        if !matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) {
            return Err(error);
        }
        if self.number.is_none() {
            tracing::error!(%error, "the disk is full; waiting for room");
            self.room.0.send_modify(|waiting| {
                let number = waiting.keys().map(|&(_, number)| number + 1).max().unwrap_or(0);
                waiting.insert((self.need, *self.number.insert(number)), error.to_string());
            });
        }
        tokio::time::sleep(self.need.retry_interval()).await;
        Ok(())
    }

    /// Repeats `attempt` until there is room for it. Each must start from the beginning: after a
    /// failed sync nothing is known of what the earlier ones wrote.
    pub async fn outlast<T, F>(mut self, mut attempt: impl FnMut() -> F) -> io::Result<T>
    where
        F: Future<Output = io::Result<T>>,
    {
        loop {
            match attempt().await {
                Ok(done) => return Ok(done),
                Err(error) => self.wait_out(error).await?,
            }
        }
    }
}

impl Drop for Shortage {
    fn drop(&mut self) {
        if let Some(number) = self.number {
            self.room.0.send_modify(|waiting| drop(waiting.remove(&(self.need, number))));
        }
    }
}
