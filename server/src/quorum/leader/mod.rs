//! What only the leader does: take batches and reports, expire sessions, reap nodes, and keep the
//! membership and the replicated settings in step with the members.

mod changes;
mod deadlines;
mod digests;
#[cfg(test)]
mod fixtures;
mod plan;
mod roll;
mod steward;

use std::convert::Infallible;
use std::io;

use openraft::ReadPolicy;
use openraft::type_config::TypeConfigExt;
use openraft::vote::leader_id_std::CommittedLeaderId;
use tokio::time::{Instant, sleep};

pub use self::deadlines::Deadlines;
pub use self::digests::Checkpoint;
pub use self::roll::Roll;
use super::peers::messages::{Report, Response};
use super::raft::{NodeId, Proposal, Types};
use super::reporter::{LEASE, REPORT_INTERVAL};
use super::{Fatal, Quorum};
use crate::state::{Batch, Operation, SessionId};

/// The leader's own batches are kept as small as clients' are.
const OPERATIONS_PER_BATCH: usize = 1000;

impl Quorum {
    /// Stamps a member's batch and proposes it.
    pub(super) async fn take_batch(&self, batch: &[u8]) -> io::Result<()> {
        self.require_room()?;
        let stamped =
            Batch { time_ms: self.local.host.time_ms(), ..Batch::decode(batch)? }.encode();
        self.raft.client_write(Proposal(stamped.into())).await.map(drop).map_err(io::Error::other)
    }

    /// Answers how many entries are committed, once a quorum has confirmed that we still lead.
    pub(super) async fn take_report(&self, from: NodeId, report: Report) -> io::Result<Response> {
        self.local.deadlines.hear(report.sessions_heard.iter().copied().map(SessionId));
        let checkpoint = report.checkpoint;
        self.roll.note(from, report);
        if self.latest_membership().nodes().all(|(id, _)| id.member != from.member) {
            return Ok(Response::Stranger(()));
        }
        if let Some(checkpoint) = checkpoint.filter(|&own| self.is_outvoted(from, own)) {
            return Ok(Response::Outvoted(checkpoint.index));
        }
        let (committed, _) =
            self.raft.get_read_log_id(ReadPolicy::ReadIndex).await.map_err(io::Error::other)?;
        *self.leadership_confirmed.lock() = Some(Instant::now());
        Ok(Response::Committed(committed.index() + 1))
    }

    pub(super) async fn lead(&self) -> Result<Infallible, Fatal> {
        self.under_each_leader(|leader| async move {
            self.local.deadlines.stop();
            if leader.id != self.local.seat.id {
                return std::future::pending().await;
            }
            // The state is the whole truth only when earlier leaders' entries are applied.
            while self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await.is_err() {
                sleep(REPORT_INTERVAL).await;
            }
            let term = leader.term;
            let chores = async { tokio::join!(self.reap_nodes(term), self.mark_checkpoints(term)) };
            tokio::join!(self.expire_sessions(term), self.steward(term), chores).0
        })
        .await
    }

    async fn expire_sessions(&self, term: u64) -> Result<Infallible, Fatal> {
        let deadlines = &self.local.deadlines;
        deadlines.start(self.local.hub.state().sessions());
        let mut last_step = Instant::now();
        loop {
            sleep(REPORT_INTERVAL).await;
            let mut elapsed = std::mem::replace(&mut last_step, Instant::now()).elapsed();
            while self
                .leadership_confirmed
                .lock()
                .is_some_and(|confirmed| confirmed.elapsed() < LEASE / 2)
            {
                let overdue = deadlines.advance(std::mem::take(&mut elapsed), OPERATIONS_PER_BATCH);
                if !self.propose(term, overdue.into_iter().map(Operation::ExpireSession)).await {
                    break;
                }
            }
        }
    }

    async fn reap_nodes(&self, term: u64) -> Infallible {
        let (local, config) = (&self.local, &self.local.config.reaper);
        let never_used_ms = config.never_used_after.map(|after| after.as_millis() as u64);
        let per_pass = (config.deletes_per_minute_max as f64 * config.interval.as_secs_f64() / 60.0)
            .ceil() as usize;
        loop {
            sleep(config.interval).await;
            let due: Vec<_> = local
                .hub
                .state()
                .due_for_reaping(local.host.time_ms(), never_used_ms)
                .take(per_pass)
                .collect();
            // Paths can be long.
            for paths in due.chunks(OPERATIONS_PER_BATCH / 10) {
                self.propose(
                    term,
                    paths.iter().map(|path| Operation::Reap { path, never_used_ms }),
                )
                .await;
            }
        }
    }

    /// Whether there was something to propose, and it is now applied.
    async fn propose<'a>(
        &self,
        term: u64,
        operations: impl Iterator<Item = Operation<'a>>,
    ) -> bool {
        let mut encoded = Vec::new();
        operations.for_each(|operation| operation.encode(&mut encoded));
        !encoded.is_empty() && self.commit(term, &encoded).await
    }

    /// What a leader decided holds only in its own term, so it is never forwarded or sent again.
    async fn commit(&self, term: u64, operations: &[u8]) -> bool {
        let batch = Batch { time_ms: self.local.host.time_ms(), origin: None, operations }.encode();
        let (result, applied) = Types::oneshot();
        let write =
            self.raft.write(Proposal(batch.into())).with_leader(CommittedLeaderId::new(term));
        write.responder(openraft::impls::OneshotResponder::new(result)).await.is_ok()
            && applied.await.is_ok_and(|result| result.is_ok())
    }
}
