//! Slows elections down until they can finish.
//!
//! An election takes several syncs and round trips in a row. Where those outlast openraft's fixed
//! timeout, each election would be overtaken by the next, for ever. So after a member has voted it
//! stands back for a while: longer if its own disk is slow, and twice as long for each term that has
//! led to nothing.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::sleep;

use super::{Fatal, Quorum};

const BACKOFF_UNIT: Duration = Duration::from_millis(150);
const DOUBLINGS_MAX: u32 = 5;
/// The candidate and its voters each sync a vote twice, and then the first entry.
const SYNCS_PER_ELECTION: u32 = 6;
/// A longer sync was a stall, such as a wait for room, and says little of the next.
const SYNC_TIME_MAX: Duration = Duration::from_millis(500);

/// The member's latest vote.
#[derive(Clone, Copy, Default)]
pub struct Voting {
    pub term: u64,
    /// `None` while the vote is on its way to the disk.
    pub synced_in: Option<Duration>,
}

impl Quorum {
    pub(super) async fn pace_elections(&self) -> Result<Infallible, Fatal> {
        let (mut votes, mut confirmations) =
            (self.local.votes.subscribe(), self.confirmed.subscribe());
        // The first term since a quorum last confirmed this member's contact.
        let mut first_term = None;
        let mut pause = None;
        loop {
            tokio::select! {
                biased;
                _ = votes.changed() => {
                    self.raft.runtime_config().elect(false);
                    // An earlier confirmation says nothing of this vote.
                    if confirmations.borrow_and_update().has_changed() {
                        first_term = None;
                    }
                    let Voting { term, synced_in } = *votes.borrow_and_update();
                    let failed_terms = term.saturating_sub(*first_term.get_or_insert(term));
                    pause = synced_in.map(|sync| pause_after(failed_terms, sync, self.local.host.random()));
                    continue;
                }
                _ = confirmations.changed(), if first_term.is_some() => first_term = None,
                () = sleep(pause.unwrap_or_default()), if pause.is_some() => {}
            }
            pause = None;
            self.raft.runtime_config().elect(true);
        }
    }
}

/// The jitter keeps members that voted together from standing together.
fn pause_after(failed_terms: u64, sync: Duration, random: u64) -> Duration {
    let doublings = failed_terms.min(DOUBLINGS_MAX.into());
    let pause =
        BACKOFF_UNIT * ((1 << doublings) - 1) + sync.min(SYNC_TIME_MAX) * SYNCS_PER_ELECTION;
    pause.mul_f64(1.0 + (random % 500) as f64 / 1000.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_follows_the_disk_and_the_failures_but_not_a_stall() {
        let cases = [(0, 1, 6), (0, 200, 1200), (2, 0, 450), (99, 0, 4650), (0, 60_000, 3000)];
        for (failed_terms, sync_ms, expected_ms) in cases {
            let pause = pause_after(failed_terms, Duration::from_millis(sync_ms), 0);
            assert_eq!(pause, Duration::from_millis(expected_ms));
        }
    }
}
