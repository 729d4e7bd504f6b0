//! Finding a member whose state has parted from the others'.
//!
//! Every member notes its digest at each entry that the leader wrote of its own accord, and reports
//! the latest. A majority decides, since the leader is as likely to be wrong as any.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use tokio::time::sleep;

use crate::quorum::Quorum;
use crate::quorum::raft::NodeId;

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Checkpoint {
    #[prost(uint64, tag = 1)]
    pub index: u64,
    #[prost(fixed64, tag = 2)]
    pub digest: u64,
}

impl Quorum {
    /// An idle ensemble writes nothing.
    pub(super) async fn mark_checkpoints(&self, term: u64) -> Infallible {
        let zxid = || self.local.hub.state().zxid();
        let mut marked = None;
        loop {
            sleep(CHECKPOINT_INTERVAL).await;
            if marked.replace(zxid()).is_none_or(|marked| marked != zxid()) {
                self.commit(term, &[]).await;
            }
        }
    }

    pub(super) fn is_outvoted(&self, member: NodeId, checkpoint: Checkpoint) -> bool {
        let rivals = self.roll.rivals_of(checkpoint);
        if rivals.is_empty() {
            return false;
        }
        if self.roll.disagreements.allows() {
            let (member, entry) = (member.member, checkpoint.index);
            tracing::error!(member, entry, "members disagree on the state");
        }
        have_a_majority(&rivals, &self.committed_membership().voter_ids().collect())
    }
}

/// Whether most voters are among `rivals`, with one digest.
fn have_a_majority(rivals: &[(NodeId, u64)], voters: &BTreeSet<NodeId>) -> bool {
    let votes = || rivals.iter().filter(|(id, _)| voters.contains(id)).map(|&(_, digest)| digest);
    votes().any(|digest| 2 * votes().filter(|&other| other == digest).count() > voters.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_majority_of_voters_that_agree_outvotes_a_member() {
        let node = |member| NodeId { member, incarnation: 1 };
        let cases = [
            ("two of three do", 3, vec![(1, 7), (2, 7)], true),
            ("one of three does not, even the leader", 3, vec![(1, 7)], false),
            ("two that differ from each other do not", 3, vec![(1, 7), (2, 8)], false),
            ("an observer has no say", 3, vec![(1, 7), (4, 7)], false),
            ("half is not most", 4, vec![(1, 7), (2, 7)], false),
        ];
        for (promise, voters, rivals, expected) in cases {
            let rivals: Vec<_> = rivals.iter().map(|&(id, digest)| (node(id), digest)).collect();
            let voters = (1..=voters).map(node).collect();
            assert_eq!(have_a_majority(&rivals, &voters), expected, "{promise}");
        }
    }
}
