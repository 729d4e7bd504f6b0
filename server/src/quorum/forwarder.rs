//! Gets this member's writes into the log exactly once and in order, whoever leads.
//!
//! Batches are numbered and kept until they are applied here. In any doubt all are sent again, and
//! [`State::accept_batch`] skips what it has seen or what has come too soon.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, SinkExt, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use super::peers::messages::Request;
use super::peers::{Link, accepted, timed_out, within};
use super::raft::NodeId;
use super::{Fatal, Quorum};
use crate::clients::{Senders, Submission};
use crate::state::{Batch, Origin, State};

/// Enough to keep the leader busy. With more, batches would only be smaller.
const BATCHES_MAX: usize = 2;
const PATIENCE_MIN: Duration = Duration::from_millis(500);
const PATIENCE_MAX: Duration = Duration::from_secs(8);
const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// The batches that are sent and not yet applied.
pub struct InFlight {
    window: Mutex<Window>,
    progress: Notify,
}

struct Window {
    next: Origin,
    batches: VecDeque<(Origin, Bytes, Senders)>,
}

impl InFlight {
    pub fn new(incarnation: u64, boot: u64) -> Self {
        let window =
            Window { next: Origin { incarnation, boot, number: 1 }, batches: VecDeque::new() };
        Self { window: window.into(), progress: Notify::new() }
    }

    /// The batch is being applied. Returns its senders, if it is one of ours.
    pub fn claim(&self, origin: Origin) -> Option<Senders> {
        let (_, _, senders) =
            self.window.lock().batches.pop_front_if(|(ours, ..)| *ours == origin)?;
        self.progress.notify_one();
        Some(senders)
    }

    /// Forgets the batches that a snapshot's state has applied already.
    pub fn skip_applied(&self, state: &State) {
        let mut window = self.window.lock();
        if let Some(last) = state.last_batch_from(window.next.incarnation) {
            window.batches.retain(|(ours, ..)| (ours.boot, ours.number) > (last.boot, last.number));
            self.progress.notify_one();
        }
    }

    fn add(&self, Submission { operations, senders }: Submission) -> Bytes {
        let mut window = self.window.lock();
        let origin = window.next;
        window.next.number += 1;
        let batch = Bytes::from(
            Batch { time_ms: 0, origin: Some(origin), operations: &operations }.encode(),
        );
        window.batches.push_back((origin, batch.clone(), senders));
        batch
    }

    fn batches(&self) -> Vec<Bytes> {
        self.window.lock().batches.iter().map(|(_, batch, _)| batch.clone()).collect()
    }

    fn len(&self) -> usize {
        self.window.lock().batches.len()
    }
}

impl Quorum {
    pub(super) async fn forward_writes(&self) -> Result<Infallible, Fatal> {
        self.under_each_leader(|leader| async move {
            let mut patience = PATIENCE_MIN;
            loop {
                let Err(error) = self.forward_to(leader.id, &mut patience).await;
                tracing::debug!(%error, "sending the writes in flight again");
                sleep(RETRY_PAUSE).await;
            }
        })
        .await
    }

    async fn forward_to(&self, leader: NodeId, patience: &mut Duration) -> io::Result<Infallible> {
        let local = &self.local;
        let mut route = match leader == local.seat.id {
            true => Route::Local(self, FuturesUnordered::new()),
            false => Route::Remote(Box::new(local.peers.new_link(leader).await?)),
        };
        for batch in local.in_flight.batches() {
            route.send(batch).await?;
        }
        let mut waiting_since = Instant::now();
        loop {
            let in_flight = local.in_flight.len();
            tokio::select! {
                biased;
                error = route.failure() => return Err(error),
                () = local.in_flight.progress.notified() => (waiting_since, *patience) = (Instant::now(), PATIENCE_MIN),
                submission = local.hub.submissions.next(), if in_flight < BATCHES_MAX => {
                    if in_flight == 0 {
                        waiting_since = Instant::now();
                    }
                    route.send(local.in_flight.add(submission)).await?;
                }
                () = sleep_until(waiting_since + *patience), if in_flight > 0 => {
                    // If the cause is a slow disk or link, copies only add to its load.
                    let waited = std::mem::replace(patience, PATIENCE_MAX.min(2 * *patience));
                    return Err(timed_out(waited));
                }
            }
        }
    }
}

enum Route<'a> {
    Local(&'a Quorum, FuturesUnordered<BoxFuture<'a, io::Result<()>>>),
    Remote(Box<Link>),
}

impl Route<'_> {
    async fn send(&mut self, batch: Bytes) -> io::Result<()> {
        match *self {
            Self::Local(quorum, ref proposals) => {
                proposals.push(async move { quorum.take_batch(&batch).await }.boxed());
                Ok(())
            }
            Self::Remote(ref mut link) => {
                within(PATIENCE_MAX, link.send(Request::Forward(batch))).await
            }
        }
    }

    /// Waits for a batch to be refused, or for the link to end. Cancel-safe.
    async fn failure(&mut self) -> io::Error {
        loop {
            let result = match self {
                Self::Local(_, proposals) => match proposals.next().await {
                    Some(result) => result,
                    None => std::future::pending().await,
                },
                Self::Remote(link) => link.try_next().await.and_then(accepted).map(drop),
            };
            if let Err(error) = result {
                return error;
            }
        }
    }
}
