//! Memberships and attendees for table tests.

use std::collections::{BTreeMap, BTreeSet};

use super::plan::{Attendee, Attendees};
use crate::config::{MemberSpec, Policy};
use crate::quorum::raft::{Membership, NodeId};
use crate::state::Agreement;

pub const FIRST: Agreement =
    Agreement { feature_level: 1, policy: Policy::from_bits(0), data_bytes_max: 50 };

/// `2b` is the second disk of member 2.
pub fn id(name: &str) -> NodeId {
    NodeId { member: name[..1].parse().unwrap(), incarnation: name.as_bytes()[1].into() }
}

pub fn ids(names: &str) -> BTreeSet<NodeId> {
    names.split_whitespace().map(id).collect()
}

/// Member 4 is an observer.
pub fn spec(member: u64) -> MemberSpec {
    let role = if member == 4 { ":observer" } else { "" };
    format!("host{member}:2888:3888{role}").parse().unwrap()
}

/// Voter sets between bars, then learners after a plus.
pub fn membership(text: &str) -> Membership {
    let sets = text.split('+').next().unwrap().split('|').map(ids).collect();
    let nodes = ids(&text.replace(['|', '+'], " ")).into_iter().map(|id| (id, spec(id.member)));
    Membership::new(sets, BTreeMap::from_iter(nodes)).unwrap()
}

/// A name that ends in `~` is behind, and one that ends in `!` serves clients.
pub fn attendees(names: &str) -> Attendees {
    let listed: BTreeMap<_, _> = (1..=5).map(|member| (member, spec(member))).collect();
    let attendee = |name: &str| Attendee {
        offer: FIRST,
        listed: listed.clone(),
        is_live: true,
        is_caught_up: !name.ends_with('~'),
        is_serving: name.ends_with('!'),
        is_fit_to_lead: true,
    };
    names.split_whitespace().map(|name| (id(name), attendee(name))).collect()
}
