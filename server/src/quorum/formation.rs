//! Founding an ensemble, and finding one to join.
//!
//! Only the lowest voter founds, and only when every voter shows an empty disk. A majority is not
//! enough: A and B found, B is wiped, and B and C would found a second ensemble.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Duration;

use futures::future::join_all;
use prost::Message;
use tokio::time::{Instant, sleep};

use super::peers::messages::{KnownLeader, Report, Request, Welcome};
use super::peers::within;
use super::raft::{Membership, NodeId};
use super::reporter::LEASE;
use super::{Fatal, Quorum, formats};
use crate::config::{Address, EnsembleConfig, MemberSpec};

/// Probes slow down as a wait drags on, since each can take a TLS handshake.
const PROBE_INTERVAL_MIN: Duration = Duration::from_millis(100);
const PROBE_INTERVAL_MAX: Duration = Duration::from_millis(500);
const PROBE_TIME_MAX: Duration = Duration::from_secs(3);

#[derive(Debug, PartialEq)]
enum Verdict {
    Found(Vec<NodeId>),
    /// What for, in words for a person.
    Wait(String),
}

impl Quorum {
    /// Looks for the others whenever this member is not serving. The leader knows nothing of a
    /// member with a new disk until that member introduces itself.
    pub(super) async fn seek_ensemble(&self) -> Result<Infallible, Fatal> {
        let local = &self.local;
        self.finish_founding().await?;
        let mut last_served = Instant::now();
        loop {
            if local.hub.contact.is_serving() {
                last_served = Instant::now();
            } else if !self.keeps_up() {
                self.look_around().await?;
            }
            sleep((last_served.elapsed() / 20).clamp(PROBE_INTERVAL_MIN, PROBE_INTERVAL_MAX)).await;
        }
    }

    /// As a learner does that waits to be promoted.
    fn keeps_up(&self) -> bool {
        self.last_caught_up.lock().is_some_and(|at| at.elapsed() < LEASE)
    }

    async fn look_around(&self) -> Result<(), Fatal> {
        let local = &self.local;
        let (listed, membership) = (&local.config.ensemble, self.latest_membership());
        let voters = listed.voters().chain(membership.voter_ids().map(|id| id.member)).collect();
        let mut others = self.probe(BTreeSet::clone(&voters)).await;
        // One that we know with no vote may have been promoted since, or be a recovery's survivor.
        if local.seat.ensemble().is_some() && others.iter().all(|other| !other.is_serving) {
            let all = listed.members.keys().chain(membership.nodes().map(|(id, _)| &id.member));
            others.extend(self.probe(&all.copied().collect() - &voters).await);
        }
        let leaders = others.iter().filter_map(|other| other.leader.clone());
        if let Some(KnownLeader { node, term, spec }) = leaders.max_by_key(|leader| leader.term)
            && node != local.seat.id
        {
            // It may have been added while this member was away.
            local.peers.addresses.learn(node.member, &MemberSpec::from(spec).peer);
            let report =
                Report { term, announcement: Some(self.announcement()), ..Report::default() };
            if let Ok(answer) = local.peers.call(node, Request::Report(report)).await {
                self.note_welcome(&answer);
            }
            *self.waiting_for.lock() =
                Some(format!("waiting for member {}, the leader, to take it in", node.member));
        } else if let Some(pinned) = local.seat.ensemble() {
            *self.waiting_for.lock() =
                Some(format!("waiting for ensemble {pinned:016x} to have a leader"));
        } else {
            match judge(local.seat.id, &local.config.ensemble, &others) {
                Verdict::Found(voters) => self.found(voters).await?,
                Verdict::Wait(reason) => self.wait_for(reason),
            }
        }
        Ok(())
    }

    /// What those of `members` that answer say of themselves.
    pub(super) async fn probe(&self, members: BTreeSet<u64>) -> Vec<Welcome> {
        let others = members.into_iter().filter(|&member| member != self.local.seat.id.member);
        let probes = others.map(|member| within(PROBE_TIME_MAX, self.local.peers.probe(member)));
        join_all(probes).await.into_iter().flatten().collect()
    }

    fn wait_for(&self, reason: String) {
        if self.waiting_for.lock().replace(reason.clone()).as_ref() != Some(&reason) {
            tracing::info!("{reason}");
        }
    }

    async fn found(&self, voters: Vec<NodeId>) -> Result<(), Fatal> {
        let local = &self.local;
        let spec = |voter: &NodeId| {
            local.config.ensemble.members.get(&voter.member).cloned().unwrap_or_else(standalone)
        };
        // With reconfig on, an observer does not join just for being listed.
        let observers = (local.config.ensemble.members.iter())
            .filter(|(_, spec)| spec.observer && local.config.policy.reconfig)
            .map(|(&member, _)| NodeId::unseen(member));
        let nodes = voters.iter().copied().chain(observers).map(|id| (id, spec(&id)));
        let membership =
            Membership::new(vec![voters.iter().copied().collect()], BTreeMap::from_iter(nodes));
        let founding =
            formats::Membership::from(&membership.expect("each voter is a node")).encode_to_vec();
        local.seat.bind(local.host.random(), founding.into()).await?;
        self.finish_founding().await
    }

    async fn finish_founding(&self) -> Result<(), Fatal> {
        if let Some(founding) = self.local.seat.founding().await
            && !self.raft.is_initialized().await?
        {
            let decoded =
                formats::decode::<formats::Membership>(founding).and_then(Membership::try_from);
            let membership = decoded.map_err(std::io::Error::from)?;
            self.raft
                .initialize(membership)
                .await
                .map_err(|error| Fatal::Consensus(error.to_string()))?;
        }
        Ok(())
    }
}

/// A standalone server is an ensemble of one, whose address nobody ever uses.
fn standalone() -> MemberSpec {
    MemberSpec {
        peer: Address::new("localhost", 0),
        election_port: 0,
        observer: false,
        client: None,
    }
}

/// For a member with an empty disk, given the other voters that answered.
fn judge(me: NodeId, ensemble: &EnsembleConfig, others: &[Welcome]) -> Verdict {
    if ensemble.is_standalone() {
        return Verdict::Found(vec![me]);
    }
    let voters: Vec<_> = ensemble.voters().collect();
    if let Some(other) = others.iter().find(|other| other.is_bound) {
        return Verdict::Wait(format!(
            "waiting for the ensemble of member {} to have a leader",
            other.node.member
        ));
    }
    if let Some(other) = others.iter().find(|other| other.listed_voters != voters) {
        return Verdict::Wait(format!(
            "cannot found an ensemble: zoo.cfg lists the voters {voters:?} here, but {:?} on member {}",
            other.listed_voters, other.node.member
        ));
    }
    let present: BTreeSet<_> = others
        .iter()
        .map(|other| other.node)
        .chain([me])
        .filter(|node| voters.contains(&node.member))
        .collect();
    let absent: Vec<_> = voters
        .iter()
        .copied()
        .filter(|&voter| present.iter().all(|node| node.member != voter))
        .collect();
    let is_enough =
        absent.is_empty() || (ensemble.found_with_majority && present.len() > absent.len());
    match present.first() {
        Some(&founder) if is_enough && founder == me => {
            let placeholders = absent.into_iter().map(NodeId::unseen);
            Verdict::Found(present.into_iter().chain(placeholders).collect())
        }
        Some(founder) if is_enough => {
            Verdict::Wait(format!("waiting for member {} to found the ensemble", founder.member))
        }
        _ => Verdict::Wait(format!(
            "waiting for members {absent:?}: a new ensemble needs all its voters at first, unless paddock.foundWithMajority=true"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    /// One letter for each of members 1 to 3: `@` is the one judging, `E` is empty, `B` is bound,
    /// `L` lists other voters, and `-` does not answer.
    fn check(members: &str, found_with_majority: bool) -> String {
        let node = |member| NodeId { member, incarnation: 7 };
        let members: Vec<_> = (1..).zip(members.chars()).collect();
        let ensemble = EnsembleConfig {
            members: members.iter().map(|&(id, _)| (id, standalone())).collect(),
            found_with_majority,
            ..Config::default().ensemble
        };
        let welcome = |&(id, letter): &(u64, char)| Welcome {
            node: node(id),
            is_bound: letter == 'B',
            listed_voters: if letter == 'L' { vec![1, 2] } else { vec![1, 2, 3] },
            ..Welcome::default()
        };
        let others: Vec<_> =
            members.iter().filter(|(_, letter)| "EBL".contains(*letter)).map(welcome).collect();
        let me = members.iter().find(|(_, letter)| *letter == '@').unwrap().0;
        match judge(node(me), &ensemble, &others) {
            Verdict::Found(voters) => {
                let known = voters.iter().filter(|voter| voter.incarnation != 0).count();
                format!("founds with {known} of {}", voters.len())
            }
            Verdict::Wait(reason) => reason,
        }
    }

    #[test]
    fn an_ensemble_is_founded_only_once() {
        let cases = [
            ("the lowest founds when all are empty", "@EE", false, "founds with 3 of 3"),
            ("the others leave it to the lowest", "E@E", false, "waiting for member 1"),
            ("a majority is not enough", "@E-", false, "waiting for members [3]"),
            ("one member with data stops it", "@EB", false, "ensemble of member 3"),
            ("the lists must agree", "@LE", false, "[1, 2] on member 2"),
            ("the override keeps the absent voter's place", "-@E", true, "founds with 2 of 3"),
            ("the override needs a majority", "@--", true, "waiting for members [2, 3]"),
            ("the override never overrules data", "@B-", true, "ensemble of member 2"),
        ];
        for (promise, members, found_with_majority, expected) in cases {
            let verdict = check(members, found_with_majority);
            assert!(verdict.contains(expected), "{promise}: {verdict}");
        }
    }
}
