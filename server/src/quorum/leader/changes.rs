//! The next step towards a change that was asked for, or why there is none. There is no I/O here.

use std::collections::BTreeSet;

use paddock_admin_api::Change;

use super::plan::{Attendees, Step};
use crate::config::{MemberSpec, VOTERS_MAX};
use crate::quorum::calls::Call;
use crate::quorum::raft::{Membership, NodeId};

/// Voters, learners and observers together.
const MEMBERS_MAX: usize = 255;

#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Done,
    Take(Step),
    HandOffTo(NodeId),
    /// This member still has clients to see off.
    AwaitClientsOf(u64),
    /// Not as things stand.
    Block(String),
    /// Not at all.
    Refuse(String),
}

/// What the leader knows. The membership is committed, and has one set of voters.
pub struct Court<'a> {
    pub leader: NodeId,
    pub membership: &'a Membership,
    pub attendees: &'a Attendees,
    /// The nodes that keep up, and have answered since the call was made.
    pub sound: &'a BTreeSet<NodeId>,
    /// Whether an observer joins because the leader's zoo.cfg lists it.
    pub admits_listed: bool,
}

impl Court<'_> {
    pub fn rule_on(&self, call: &Call) -> Ruling {
        let ruling = match call {
            Call::Change(Change::Add { id, address }) => self.add(*id, address),
            Call::Change(Change::Promote { ids }) => self.promote(ids),
            Call::Change(Change::Demote { ids }) => self.demote(ids),
            Call::Change(Change::Remove { ids }) => self.remove(ids),
            Call::Change(Change::HandOffTo { id }) => self.hand_off_to(*id),
            Call::Change(Change::HandOffFrom { id }) => self.hand_off_from(*id),
            Call::Define { id, address } => self.define(*id, address),
            Call::SetVoters(ids) => self.elect(ids),
            Call::Status | Call::Hold { .. } | Call::Release { .. } => Ok(Ruling::Done),
        };
        ruling.unwrap_or_else(|obstacle| obstacle)
    }

    fn define(&self, member: u64, address: &str) -> Result<Ruling, Ruling> {
        let spec = parse(address)?;
        let nodes = || self.membership.nodes().filter(|(id, _)| id.member == member);
        match (nodes().find(|(_, it)| **it != spec), nodes().next()) {
            (Some((&id, old)), _) if old.peer != spec.peer && !self.can_lose(id) => {
                Err(Ruling::Block(format!("member {member} cannot move while the quorum needs it")))
            }
            (Some((&id, _)), _) => Ok(Ruling::Take(Step::Readdress(id, spec))),
            (None, Some(_)) => Ok(Ruling::Done),
            (None, None) => self.admit(member, spec),
        }
    }

    /// A sole voter is dialled by no other.
    fn can_lose(&self, node: NodeId) -> bool {
        let voters = self.voters();
        let others = voters.intersection(self.sound).filter(|&&id| id != node).count();
        voters.len() == 1 || !voters.contains(&node) || 2 * others > voters.len()
    }

    fn elect(&self, members: &BTreeSet<u64>) -> Result<Ruling, Ruling> {
        let node = |&member: &u64| {
            let any =
                self.membership.nodes().map(|(&id, _)| id).filter(|id| id.member == member).max();
            let best = self.voter(member).or(self.sound_node(member).ok()).or(any);
            best.map_or_else(|| refuse(format!("there is no member {member}")), Ok)
        };
        self.set_voters(members.iter().map(node).collect::<Result<_, _>>()?)
    }

    fn admit(&self, member: u64, spec: MemberSpec) -> Result<Ruling, Ruling> {
        match self.membership.nodes().count() < MEMBERS_MAX {
            true => Ok(Ruling::Take(Step::AddLearner(NodeId::unseen(member), spec))),
            false => refuse(format!("an ensemble has at most {MEMBERS_MAX} members")),
        }
    }

    fn add(&self, member: u64, address: &str) -> Result<Ruling, Ruling> {
        let spec = parse(address)?;
        if i64::try_from(member).is_err() {
            return refuse(format!("an id is at most {}", i64::MAX));
        }
        if spec.peer.is_wildcard() {
            return refuse(format!("the others cannot dial {}; give its host", spec.peer));
        }
        let rival =
            self.membership.nodes().find(|(id, it)| id.member == member || it.peer == spec.peer);
        match rival {
            Some((id, it))
                if (id.member, &it.peer, it.observer) == (member, &spec.peer, spec.observer) =>
            {
                Ok(Ruling::Done)
            }
            Some((id, it)) => refuse(format!("member {} is there already, as {it}", id.member)),
            None => self.admit(member, spec),
        }
    }

    fn promote(&self, members: &BTreeSet<u64>) -> Result<Ruling, Ruling> {
        let mut voters = self.voters();
        for &member in members.iter().filter(|&&member| self.voter(member).is_none()) {
            if self.spec(member)?.observer {
                return refuse(format!(
                    "member {member} is an observer; remove it, and add it anew"
                ));
            }
            voters.insert(self.sound_node(member)?);
        }
        if voters.len() > VOTERS_MAX {
            return refuse(format!("an ensemble has at most {VOTERS_MAX} voters"));
        }
        self.set_voters(voters)
    }

    fn demote(&self, members: &BTreeSet<u64>) -> Result<Ruling, Ruling> {
        members.iter().try_for_each(|&member| self.spec(member).map(drop))?;
        self.set_voters_without(members)
    }

    fn remove(&self, members: &BTreeSet<u64>) -> Result<Ruling, Ruling> {
        let leavers = || self.membership.nodes().filter(|(id, _)| members.contains(&id.member));
        let live = |id| self.attendees.get(id).filter(|attendee| attendee.is_live);
        let is_listed = |id: &NodeId| {
            let listed = self.attendees.get(&self.leader).and_then(|it| it.listed.get(&id.member));
            listed.is_some_and(|spec| spec.observer && self.admits_listed)
        };
        if let Some((id, _)) = leavers().find(|(id, _)| is_listed(id) && live(id).is_some()) {
            return Err(Ruling::Block(format!(
                "the leader's zoo.cfg lists the observer {}, which would join again; stop it first",
                id.member
            )));
        }
        match self.set_voters_without(members)? {
            Ruling::Done => {}
            step => return Ok(step),
        }
        let serving = leavers().find(|(id, _)| live(id).is_some_and(|it| it.is_serving));
        Ok(match (serving, leavers().next()) {
            // Being a learner is what tells a member to see its clients off.
            (Some((&id, spec)), _) if spec.observer => {
                Ruling::Take(Step::Readdress(id, MemberSpec { observer: false, ..spec.clone() }))
            }
            (Some((id, _)), _) => Ruling::AwaitClientsOf(id.member),
            (None, Some((&id, _))) => Ruling::Take(Step::RemoveLearner(id)),
            (None, None) => Ruling::Done,
        })
    }

    fn hand_off_to(&self, member: u64) -> Result<Ruling, Ruling> {
        self.spec(member)?;
        match self.voter(member) {
            Some(voter) if voter == self.leader => Ok(Ruling::Done),
            Some(voter) => self.heir_among(&[voter].into()),
            None => refuse(format!("member {member} has no vote, so it cannot lead")),
        }
    }

    fn hand_off_from(&self, member: u64) -> Result<Ruling, Ruling> {
        self.spec(member)?;
        if member == self.leader.member {
            self.heir_among(&self.voters())
        } else {
            Ok(Ruling::Done)
        }
    }

    fn set_voters_without(&self, members: &BTreeSet<u64>) -> Result<Ruling, Ruling> {
        let staying = self.membership.voter_ids().filter(|id| !members.contains(&id.member));
        self.set_voters(staying.collect())
    }

    fn set_voters(&self, voters: BTreeSet<NodeId>) -> Result<Ruling, Ruling> {
        if voters.is_empty() {
            return refuse("that would leave no voter".into());
        }
        if voters == self.voters() {
            return Ok(Ruling::Done);
        }
        for set in [&voters, &self.voters()] {
            if 2 * set.intersection(self.sound).count() <= set.len() {
                return Err(Ruling::Block(format!(
                    "that would cost the quorum: of the voters {:?}, {:?} are down or behind",
                    myids(set),
                    myids(set.difference(self.sound)),
                )));
            }
        }
        let staying = &voters & &self.voters();
        if staying.contains(&self.leader) {
            Ok(Ruling::Take(Step::SetVoters(voters)))
        } else if staying.is_empty() {
            // Only a voter can be handed the lead.
            self.set_voters(voters.into_iter().chain([self.leader]).collect())
        } else {
            self.heir_among(&staying)
        }
    }

    fn heir_among(&self, voters: &BTreeSet<NodeId>) -> Result<Ruling, Ruling> {
        let candidates: Vec<_> = voters.iter().filter(|&&id| id != self.leader).collect();
        if candidates.is_empty() {
            return refuse("there is no other voter to lead".into());
        }
        let is_fit = |id: &&&NodeId| {
            self.sound.contains(id) && self.attendees.get(id).is_some_and(|it| it.is_fit_to_lead)
        };
        let heir = candidates.iter().find(is_fit).map(|&&heir| Ruling::HandOffTo(heir));
        heir.ok_or_else(|| {
            Ruling::Block(format!(
                "none of the voters {:?} can lead: they are down, behind, stopping or out of room",
                myids(candidates)
            ))
        })
    }

    fn sound_node(&self, member: u64) -> Result<NodeId, Ruling> {
        let node = self.sound.iter().find(|id| id.member == member);
        node.copied().ok_or_else(|| Ruling::Block(format!("member {member} is down or behind")))
    }

    fn spec(&self, member: u64) -> Result<&MemberSpec, Ruling> {
        let node = self.membership.nodes().find(|(id, _)| id.member == member);
        node.map_or_else(|| refuse(format!("there is no member {member}")), |(_, spec)| Ok(spec))
    }

    fn voter(&self, member: u64) -> Option<NodeId> {
        self.membership.voter_ids().find(|id| id.member == member)
    }

    fn voters(&self) -> BTreeSet<NodeId> {
        self.membership.voter_ids().collect()
    }
}

fn parse(address: &str) -> Result<MemberSpec, Ruling> {
    address.parse().or_else(|invalid| refuse(format!("{address:?}: {invalid}")))
}

fn refuse<T>(reason: String) -> Result<T, Ruling> {
    Err(Ruling::Refuse(reason))
}

fn myids<'a>(nodes: impl IntoIterator<Item = &'a NodeId>) -> Vec<u64> {
    nodes.into_iter().map(|id| id.member).collect()
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{attendees, id, ids, membership, spec};
    use super::*;

    /// Member 1 leads. `present` is as for [`attendees`].
    fn rule(members: &str, present: &str, change: &str) -> Ruling {
        let (action, rest) = change.split_once(' ').unwrap();
        let numbers = || rest.split(' ').map_while(|word| word.parse().ok());
        let (ids, first) = (numbers().collect(), numbers().next().unwrap());
        let change = match action {
            "add" => Change::Add { id: first, address: rest[2..].into() },
            "promote" => Change::Promote { ids },
            "demote" => Change::Demote { ids },
            "remove" => Change::Remove { ids },
            "to" => Change::HandOffTo { id: first },
            _ => Change::HandOffFrom { id: first },
        };
        let attendees = &attendees(present);
        let sound = attendees.iter().filter(|(_, it)| it.is_caught_up).map(|(&id, _)| id).collect();
        Court {
            leader: id("1a"),
            membership: &membership(members),
            attendees,
            sound: &sound,
            admits_listed: true,
        }
        .rule_on(&Call::Change(change))
    }

    #[test]
    fn a_change_goes_step_by_step_and_may_be_repeated() {
        use Ruling::{AwaitClientsOf, Done, HandOffTo, Take};
        let voters = |names| Take(Step::SetVoters(ids(names)));
        let added = Take(Step::AddLearner(NodeId::unseen(2), spec(2)));
        let cases = [
            ("1a", "1a", "add 2 host2:2888:3888", added),
            ("1a + 2a", "1a", "add 2 host2:2888:3888", Done),
            ("1a + 2a 3a", "1a 2a 3a", "promote 2 3", voters("1a 2a 3a")),
            ("1a + 2a 2b", "1a 2b", "promote 2", voters("1a 2b")),
            ("1a 2a 3a", "1a 2a", "promote 2 3", Done),
            ("1a 2a 3a", "1a 2a", "demote 2 3", voters("1a")),
            ("1a 2a 3a", "1a 2a", "remove 3", voters("1a 2a")),
            ("1a 2a 3a", "1a 2a 3a", "remove 1 2", HandOffTo(id("3a"))),
            ("1a 2a + 3a", "1a 2a 3a!", "remove 3", AwaitClientsOf(3)),
            ("1a 2a + 3a", "1a 2a 3a", "remove 3", Take(Step::RemoveLearner(id("3a")))),
            ("1a 2a", "1a 2a", "remove 3", Done),
            ("1a 2a 3a", "1a 2a~ 3a", "from 1", HandOffTo(id("3a"))),
            ("1a 2a 3a", "1a 2a 3a", "from 2", Done),
            ("1a 2a 3a", "1a 2a 3a", "to 3", HandOffTo(id("3a"))),
            ("1a 2a 3a", "1a 2a 3a", "to 1", Done),
        ];
        for (members, present, change, expected) in cases {
            assert_eq!(rule(members, present, change), expected, "{change} on {members}");
        }
    }

    #[test]
    fn what_is_wrong_or_would_cost_the_quorum_is_turned_down_with_the_reason() {
        let nine = "0a 1a 2a 3a 5a 6a 7a 8a 9a + 4a";
        let cases = [
            ("1a 2a 3a", "1a 2a", "remove 2", "Block", "of the voters [1, 3], [3] are down"),
            ("1a 2a 3a 5a 6a", "1a 5a 6a", "demote 5 6", "Block", "[2, 3] are down"),
            ("1a + 2a 3a", "1a 2a 3a~", "promote 2 3", "Block", "member 3 is down or behind"),
            ("1a 2a 3a", "1a 2a", "to 3", "Block", "none of the voters [3] can lead"),
            ("1a + 4a", "1a 4a", "remove 4", "Block", "stop it first"),
            ("1a", "1a", "remove 1", "Refuse", "no voter"),
            ("1a", "1a", "from 1", "Refuse", "no other voter"),
            ("1a", "1a", "promote 2", "Refuse", "no member 2"),
            ("1a + 2a", "1a 2a", "to 2", "Refuse", "has no vote"),
            (nine, "1a 4a", "promote 4", "Refuse", "is an observer"),
            ("1a", "1a", "add 2 host1:2888:3888", "Refuse", "member 1 is there already"),
            ("1a 2a", "1a 2a", "add 2 other:2888:3888", "Refuse", "member 2 is there already"),
            ("1a", "1a", "add 2 0.0.0.0:2888:3888", "Refuse", "cannot dial"),
            ("1a", "1a", "add 2 host2", "Refuse", "expected HOST:PORT:PORT"),
        ];
        for (members, present, change, kind, reason) in cases {
            let ruling = format!("{:?}", rule(members, present, change));
            assert!(ruling.starts_with(kind) && ruling.contains(reason), "{change}: {ruling}");
        }
    }
}
