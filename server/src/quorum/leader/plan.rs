//! What the leader should change next about its ensemble. These are pure functions of what the
//! members have said, so any leader can take over at any step.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use crate::config::{MemberSpec, Policy};
use crate::quorum::raft::{Membership, NodeId};
use crate::state::Agreement;

/// A node that has announced itself to this leader.
#[derive(Clone, Debug)]
pub struct Attendee {
    /// What its binary, its zoo.cfg and its memory allow.
    pub offer: Agreement,
    /// The `server.N` lines of its zoo.cfg.
    pub listed: BTreeMap<u64, MemberSpec>,
    /// Whether it still reports.
    pub is_live: bool,
    pub is_caught_up: bool,
    pub is_serving: bool,
    pub is_fit_to_lead: bool,
}

pub type Attendees = BTreeMap<NodeId, Attendee>;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    AddLearner(NodeId, MemberSpec),
    /// In one joint change. Voters that are left out become learners, unless it swaps a disk.
    SetVoters(BTreeSet<NodeId>),
    RemoveLearner(NodeId),
    Readdress(NodeId, MemberSpec),
}

impl Step {
    pub fn swaps_a_disk(&self, membership: &Membership) -> bool {
        let Self::SetVoters(voters) = self else { return false };
        let is_replaced =
            |old: NodeId| voters.iter().any(|new| new.member == old.member && *new != old);
        membership.voter_ids().any(is_replaced)
    }
}

/// A member with a new disk joins as a learner, and once caught up takes its old self's place.
/// With `follows_files`, an observer that the leader's zoo.cfg lists simply joins, and a member
/// moves to where its own says. Which members vote is left alone.
pub fn next_step(
    leader: NodeId,
    membership: &Membership,
    attendees: &Attendees,
    follows_files: bool,
) -> Option<Step> {
    let voters = match &membership.get_joint_config()[..] {
        [voters] => voters,
        joint => return joint.last().cloned().map(Step::SetVoters),
    };
    let live = || attendees.iter().filter(|(_, attendee)| attendee.is_live);
    let namesakes = |id: NodeId| {
        membership.nodes().filter(move |(other, _)| other.member == id.member && **other != id)
    };

    let admit = |(&id, _): (&NodeId, _)| {
        let listed = attendees
            .get(&leader)?
            .listed
            .get(&id.member)
            .filter(|spec| spec.observer && follows_files);
        let spec = namesakes(id).map(|(_, spec)| spec).next().or(listed)?;
        (membership.get_node(&id).is_none() && id.member != leader.member)
            .then(|| Step::AddLearner(id, spec.clone()))
    };
    let promote = |id: NodeId| {
        attendees.get(&id).filter(|attendee| attendee.is_live && attendee.is_caught_up)?;
        let old = voters.iter().find(|voter| voter.member == id.member && **voter != leader)?;
        Some(Step::SetVoters(
            voters.iter().copied().filter(|voter| voter != old).chain([id]).collect(),
        ))
    };
    let is_live = |id: &NodeId| attendees.get(id).is_some_and(|attendee| attendee.is_live);
    let retire = |id: NodeId| {
        (!is_live(&id) && namesakes(id).any(|(other, _)| is_live(other)))
            .then_some(Step::RemoveLearner(id))
    };
    let readdress = |(&id, committed): (&NodeId, &MemberSpec)| {
        let spec =
            MemberSpec { observer: committed.observer, ..address_of(id, attendees)?.clone() };
        (spec != *committed && (follows_files || committed.peer.is_wildcard()))
            .then_some(Step::Readdress(id, spec))
    };

    (live().find_map(admit))
        .or_else(|| membership.non_write_voter_ids().find_map(promote))
        .or_else(|| membership.non_write_voter_ids().find_map(retire))
        .or_else(|| membership.nodes().find_map(readdress))
}

/// A member knows its own address best, unless it calls itself `0.0.0.0`.
fn address_of(id: NodeId, attendees: &Attendees) -> Option<&MemberSpec> {
    let witnesses = [attendees.get(&id)?].into_iter().chain(attendees.values());
    witnesses
        .filter_map(|witness| witness.listed.get(&id.member))
        .find(|spec| !spec.peer.is_wildcard())
}

/// What to move to from `current`. A setting changes when every voter's file agrees on it, the level
/// rises when every node supports it, and the data limit is the lowest of any voter. With `settle`,
/// nodes that have not announced themselves are not waited for.
pub fn next_agreement(
    current: Agreement,
    membership: &Membership,
    attendees: &Attendees,
    settle: bool,
) -> Agreement {
    let all_of = |ids: Vec<NodeId>| {
        let announced: Vec<_> = ids.iter().filter_map(|id| attendees.get(id)).collect();
        Some(announced)
            .filter(|announced| !announced.is_empty() && (settle || announced.len() == ids.len()))
    };
    let nodes = all_of(membership.nodes().map(|(&id, _)| id).collect());
    let level = nodes.and_then(|nodes| nodes.iter().map(|node| node.offer.feature_level).min());
    let voters = all_of(membership.voter_ids().collect());
    let policy = voters.as_ref().map(|voters| {
        let wishes = voters.iter().map(|voter| voter.offer.policy.bits());
        let (by_all, by_any) = wishes.fold((!0, 0), |(all, any), bits| (all & bits, any | bits));
        Policy::from_bits(current.policy.bits() & by_any | by_all)
    });
    // An absent voter may be the one that set the limit.
    let data_limits = (membership.voter_ids())
        .filter_map(|id| Some(attendees.get(&id)?.offer.data_bytes_max))
        .chain(voters.is_none().then_some(current.data_bytes_max));
    Agreement {
        feature_level: level.unwrap_or(0).max(current.feature_level),
        policy: policy.unwrap_or(current.policy),
        data_bytes_max: data_limits.min().expect("there is a voter"),
    }
}

/// The text of `/zookeeper/config`. Version 0 is how ZooKeeper says that reconfig is off.
pub fn config_text(membership: &Membership) -> String {
    // A learner serves nobody, and clients such as Curator dial whoever is listed.
    let voters: BTreeSet<_> = membership.voter_ids().map(|id| id.member).collect();
    let serving =
        membership.nodes().filter(|(id, spec)| spec.observer || voters.contains(&id.member));
    let members: BTreeMap<_, _> = serving.map(|(id, spec)| (id.member, spec)).collect();
    let mut text = String::new();
    for (id, spec) in members {
        let _ = writeln!(text, "server.{id}={spec}");
    }
    text + "version=0"
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{FIRST, attendees, id, ids, membership, spec};
    use super::*;

    #[test]
    fn a_new_disk_votes_only_once_it_is_refilled() {
        let voters = |names| Some(Step::SetVoters(ids(names)));
        let add = |name| Some(Step::AddLearner(id(name), spec(id(name).member)));
        let cases = [
            ("a settled ensemble is left alone", "1a 2a 3a", "1a 2a 3a", None),
            ("a silent voter keeps its place", "1a 2a 3a", "1a 2a", None),
            ("a new disk joins as a learner", "1a 2a 3a", "1a 2a 3b~", add("3b")),
            ("it waits while it is behind", "1a 2a 3a + 3b", "1a 2a 3b~", None),
            ("then it takes its old place", "1a 2a 3a + 3b", "1a 2a 3b", voters("1a 2a 3b")),
            ("a half-made change is finished", "1a 2a 3a | 1a 2a 3b", "1a", voters("1a 2a 3b")),
            (
                "a learner wiped again goes",
                "1a 2a 3a + 3b 3c",
                "1a 3c~",
                Some(Step::RemoveLearner(id("3b"))),
            ),
            ("a listed observer joins", "1a 2a 3a", "1a 4a~", add("4a")),
            ("an observer never votes", "1a 2a 3a + 4a", "1a 4a", None),
            ("editing zoo.cfg adds no voter", "1a 2a 3a", "1a 5a", None),
            ("nobody displaces the leader", "1a 2a 3a", "1a 1b", None),
        ];
        for (promise, members, present, expected) in cases {
            assert_eq!(
                next_step(id("1a"), &membership(members), &attendees(present), true),
                expected,
                "{promise}"
            );
        }
    }

    #[test]
    fn a_member_that_calls_itself_a_wildcard_is_published_as_the_others_know_it() {
        let mut present = attendees("1a 2a");
        let mut list_first_as = |witness, text: &str| {
            present.get_mut(&id(witness)).unwrap().listed.insert(1, text.parse().unwrap());
        };
        list_first_as("1a", "0.0.0.0:2888:3888");
        list_first_as("2a", "moved:2888:3888");
        let expected = Step::Readdress(id("1a"), "moved:2888:3888".parse().unwrap());
        assert_eq!(next_step(id("1a"), &membership("1a 2a"), &present, true), Some(expected));
    }

    #[test]
    fn a_setting_changes_only_when_every_voter_agrees() {
        let cases = [
            ("all agree", 0b000, vec![0b110, 0b110, 0b110], 0b110),
            ("each setting goes by itself", 0b000, vec![0b110, 0b100, 0b101], 0b100),
            ("turning off needs all too", 0b011, vec![0b001, 0b000, 0b000], 0b001),
            ("an absent voter has a say", 0b000, vec![0b111, 0b111], 0b000),
        ];
        for (promise, current, wishes, expected) in cases {
            let mut present = attendees(&"1a 2a 3a"[..3 * wishes.len() - 1]);
            present
                .values_mut()
                .zip(wishes)
                .for_each(|(voter, bits)| voter.offer.policy = Policy::from_bits(bits));
            let Agreement { policy, .. } = next_agreement(
                Agreement { policy: Policy::from_bits(current), ..FIRST },
                &membership("1a 2a 3a"),
                &present,
                false,
            );
            assert_eq!(policy.bits(), expected, "{promise}");
        }
    }

    #[test]
    fn the_data_limit_is_what_the_smallest_voter_can_hold() {
        let cases = [
            ("the smallest decides", "1a 2a 3a", [90, 70, 80], 70),
            ("it falls without waiting for all", "1a 2a", [90, 30, 0], 30),
            ("it rises only when all have spoken", "1a 2a", [90, 70, 0], 50),
            ("an observer has no say", "1a 2a 4a", [90, 70, 10], 50),
        ];
        for (promise, names, limits, expected) in cases {
            let mut present = attendees(names);
            for (attendee, limit) in present.values_mut().zip(limits) {
                attendee.offer.data_bytes_max = limit;
            }
            let agreed = next_agreement(FIRST, &membership("1a 2a 3a + 4a"), &present, false);
            assert_eq!(agreed.data_bytes_max, expected, "{promise}");
        }
    }

    #[test]
    fn the_feature_level_rises_only_when_learners_too_support_it() {
        let (members, mut present) = (membership("1a + 4a"), attendees("1a 4a"));
        for (upgraded, expected) in [("1a", 1), ("4a", 2)] {
            present.get_mut(&id(upgraded)).unwrap().offer.feature_level = 2;
            assert_eq!(next_agreement(FIRST, &members, &present, false).feature_level, expected);
        }
    }
}
