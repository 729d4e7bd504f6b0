//! Keeps every session's pipeline full, and times the replies.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use anyhow::{Context, Result};
use hdrhistogram::Histogram;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Args;
use super::servers::Servers;
use super::session::Session;
use super::workload::Script;

/// What the sessions share.
struct Load {
    in_flight: usize,
    measured: Range<Instant>,
    latencies: RefCell<Histogram<u64>>,
}

/// Requests that were sent together and are not answered yet.
struct Batch {
    sent: Instant,
    count: usize,
}

/// The latency in nanoseconds of each request that was answered in the measured time.
pub async fn apply(servers: &Servers, root: &str, args: &Args) -> Result<Histogram<u64>> {
    let mut sessions = Vec::new();
    for (index, address) in (0..args.sessions).zip(servers.addresses.iter().cycle()) {
        let session = Session::open(address, servers.tls.as_ref()).await?;
        sessions.push((session, Script::new(args, root, index), address.clone()));
    }

    let start = Instant::now() + args.warm_up;
    let load = Rc::new(Load {
        in_flight: args.in_flight.into(),
        measured: start..start + args.duration,
        latencies: RefCell::new(Histogram::new(3)?),
    });
    let mut tasks = JoinSet::new();
    for (session, script, address) in sessions {
        let load = Rc::clone(&load);
        tasks.spawn_local(async move { load.drive(session, script).await.context(address) });
    }
    while let Some(outcome) = tasks.join_next().await {
        outcome??;
    }
    Ok(load.latencies.borrow().clone())
}

impl Load {
    async fn drive(&self, mut session: Session, mut script: Script) -> Result<()> {
        let mut batches = VecDeque::new();
        let mut now = Instant::now();
        loop {
            let count = self.in_flight - session.in_flight();
            if count > 0 && now < self.measured.end {
                for _ in 0..count {
                    let (request, key) = script.next();
                    session.queue(request, Some(key));
                }
                batches.push_back(Batch { sent: now, count });
            }
            if session.in_flight() == 0 {
                return session.close().await;
            }

            session.exchange(now).await?;
            now = Instant::now();
            let mut answered = 0;
            while session.next_reply()?.is_some() {
                answered += 1;
            }
            self.retire(&mut batches, answered, now)?;
        }
    }

    /// Takes the oldest `answered` requests out of `batches`, and records how long they took.
    fn retire(
        &self,
        batches: &mut VecDeque<Batch>,
        mut answered: usize,
        now: Instant,
    ) -> Result<()> {
        while answered > 0 {
            let batch = batches.front_mut().expect("each request in flight is in a batch");
            let count = answered.min(batch.count);
            if self.measured.contains(&now) {
                let nanos = (now - batch.sent).as_nanos() as u64;
                self.latencies.borrow_mut().record_n(nanos, count as u64)?;
            }
            answered -= count;
            batch.count -= count;
            if batch.count == 0 {
                batches.pop_front();
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_reply_is_timed_from_its_own_batch_and_counts_only_while_measuring() {
        let origin = Instant::now();
        let at = |nanos| origin + Duration::from_nanos(nanos);
        let latencies = RefCell::new(Histogram::new(3).unwrap());
        let load = Load { in_flight: 6, measured: at(100)..at(200), latencies };
        let mut batches = [(0, 3), (40, 3)].map(|(t, count)| Batch { sent: at(t), count }).into();

        for (answered, now) in [(1, 99), (3, 150), (2, 200)] {
            load.retire(&mut batches, answered, at(now)).unwrap();
        }

        let latencies = load.latencies.borrow();
        assert_eq!((latencies.len(), latencies.count_at(150), latencies.count_at(110)), (3, 2, 1));
        assert!(batches.is_empty());
    }
}
