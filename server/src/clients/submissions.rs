//! Writes on their way to the log. They gather for as long as the quorum is busy with earlier
//! ones, so batches grow with the load and a lone write waits for nothing.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Hub;
use super::connection::Connection;
use super::pool::Charge;

/// A batch takes no more once it has this much.
const BATCH_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct Submissions {
    batches: Mutex<VecDeque<Submission>>,
    arrived: Notify,
}

pub struct Submission {
    pub operations: Vec<u8>,
    pub senders: Senders,
}

/// The connection that each operation of a batch came from, in runs.
#[derive(Default)]
pub struct Senders {
    runs: Vec<(Arc<Connection>, usize)>,
    /// For the batch, which outlives any sender that is closed meanwhile.
    charge: Option<Charge>,
}

impl Senders {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Arc<Connection>> {
        self.runs.iter().flat_map(|(connection, count)| std::iter::repeat_n(connection, *count))
    }
}

impl Hub {
    pub(super) fn submit(&self, sender: &Arc<Connection>, operations: &[u8], count: usize) {
        let mut batches = self.submissions.batches.lock();
        if batches.back().is_none_or(|batch| batch.operations.len() >= BATCH_BYTES) {
            batches.push_back(Submission { operations: Vec::new(), senders: Senders::default() });
        }
        let batch = batches.back_mut().expect("there is an open batch");
        batch.operations.extend_from_slice(operations);
        batch.senders.runs.push((sender.clone(), count));
        let charge = batch.senders.charge.get_or_insert_with(|| Charge::new(self.pool.clone()));
        charge.set(batch.operations.len());
        drop(batches);
        self.submissions.arrived.notify_one();
    }
}

impl Submissions {
    /// Cancel-safe.
    pub async fn next(&self) -> Submission {
        loop {
            if let Some(batch) = self.batches.lock().pop_front() {
                return batch;
            }
            self.arrived.notified().await;
        }
    }
}
