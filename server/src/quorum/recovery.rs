//! Going on from one survivor of a lost majority.
//!
//! The survivor notes the decision in its identity and starts again. Before it speaks to anyone, it
//! ends its log with two entries of its own: one makes it the only voter, and one ends every
//! session. It then commits the whole log, since any entry in it may have been acknowledged.
//!
//! The lost members may return, with writes that are no longer history. So the ensemble takes a new
//! cluster id, and tells whoever greets it under the former one to set its data aside.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use openraft::EntryPayload;
use paddock_admin_api::{Recover, Recovery};
use prost::Message;

use super::peers::messages::Welcome;
use super::raft::{self, Membership, NodeId, Proposal};
use super::{CallError, Fatal, Local, Quorum, formats};
use crate::clients::Closed;
use crate::config::{MemberSpec, parse_cluster_id};
use crate::state::{Batch, Operation};
use crate::storage::{Log, Position, Succession};

/// For the answer to whoever asked.
const RESTART_DELAY: Duration = Duration::from_millis(200);
/// How far back the time of the last write is looked for.
const ENTRIES_SEARCHED: u64 = 64;

impl Quorum {
    /// Any thread may ask.
    pub async fn recover(self: Arc<Self>, request: Recover) -> Result<Recovery, CallError> {
        self.on_core(async move |quorum| quorum.decide_to_recover(&request.cluster_id).await).await
    }

    async fn decide_to_recover(&self, former: &str) -> Result<Recovery, CallError> {
        let (local, seat) = (&self.local, &self.local.seat);
        let refused = |reason| Err(CallError::Refused(reason));
        let Ok(former) = parse_cluster_id(former) else {
            return refused(format!("{former:?} is not a cluster id"));
        };
        if let Some(done) = seat.succession_of(former) {
            return Ok(done.into());
        }
        let (latest, last) = (self.latest_membership(), self.log.last());
        let membership = latest.membership();
        let own = local.config.ensemble.members.get(&seat.id.member);
        let Some(own) = own.filter(|_| seat.cluster_id() == Some(former) && last.is_some()) else {
            return refused(format!("this member has no data of ensemble {former:016x}"));
        };
        if local.hub.contact.is_serving() {
            return refused("the ensemble has a quorum".into());
        }
        let others = self.probe(membership.nodes().map(|(id, _)| id.member).collect()).await;
        if let Some(reason) = objection(seat.id, last, membership, &others) {
            return refused(reason);
        }

        let succession = Succession {
            former,
            successor: local.host.random(),
            survivor: seat.id.member,
            zxid: local.hub.state().zxid().0,
            last_write_ms: last.and_then(|last| last_write_ms(&self.log, last.index)),
        };
        let membership =
            formats::Membership::from(&alone(seat.id, own, membership)).encode_to_vec();
        let noted = seat.begin_recovery(succession, membership.into()).await;
        Ok(noted.map_err(|error| CallError::Unavailable(error.to_string()))?.into())
    }

    pub(super) async fn restart_when_succeeded(&self) -> Result<Infallible, Fatal> {
        let succession = self.local.seat.succeeded().await;
        self.local.hub.stop_serving(Closed::NotServing);
        tokio::time::sleep(RESTART_DELAY).await;
        Err(Fatal::Recovered(succession.into()))
    }
}

impl Local {
    /// Called before consensus starts. A crash part-way only repeats it.
    pub(super) async fn finish_recovery(&self, log: &Log) -> io::Result<()> {
        let Some(membership) = self.seat.pending_recovery().await else { return Ok(()) };
        let membership = formats::decode::<formats::Membership>(membership)?.try_into()?;
        let snapshot = self.shelf.current().and_then(|snapshot| snapshot.meta.last_log_id);
        // The leader's snapshot had been installed, and the log not yet made to follow it.
        if let Some(ahead) = snapshot.filter(|&it| Some(it) > log.last().map(Into::into)) {
            log.truncate(ahead.index + 1);
            log.purge(ahead.into());
        }
        let last = log.last().ok_or_else(|| io::Error::other("there is no log to recover"))?;
        let vote = raft::Vote::from(formats::decode::<formats::Vote>(log.markers().vote)?);
        let term = last.term.max(vote.leader_id.term) + 1;

        let mut operations = Vec::new();
        Operation::Recover.encode(&mut operations);
        let batch = Batch { time_ms: self.host.time_ms(), origin: None, operations: &operations };
        let payloads = [
            EntryPayload::Membership(membership),
            EntryPayload::Normal(Proposal(batch.encode().into())),
        ];
        let entry = |(index, payload)| raft::Entry { log_id: raft::log_id(term, index), payload };
        log.set_vote(
            formats::Vote::from(raft::Vote::new(term, self.seat.id)).encode_to_vec().into(),
        );
        log.append((last.index + 1..).zip(payloads).map(entry).map(Into::into));
        log.flush().await?;
        self.seat.end_recovery().await
    }
}

impl From<Succession> for Recovery {
    fn from(Succession { former, successor, survivor, zxid, last_write_ms }: Succession) -> Self {
        let [former_cluster_id, cluster_id] = [former, successor].map(|id| format!("{id:016x}"));
        Self { former_cluster_id, cluster_id, survivor, zxid, last_write_ms }
    }
}

/// Why `me` should not go on alone, given the members that answered.
fn objection(
    me: NodeId,
    last: Option<Position>,
    membership: &Membership,
    others: &[Welcome],
) -> Option<String> {
    if let Some(other) = others.iter().find(|other| other.is_serving) {
        return Some(format!("the ensemble has a quorum: member {} serves", other.node.member));
    }
    let present: BTreeSet<_> = others.iter().map(|other| other.node).chain([me]).collect();
    let has_majority = |voters: &BTreeSet<_>| 2 * (voters & &present).len() > voters.len();
    if membership.get_joint_config().iter().all(has_majority) {
        return Some("most voters are up with their data, and need no recovery".into());
    }
    let end = |other: &&Welcome| other.last_entry.map(raft::LogId::from);
    let ahead = others.iter().max_by_key(end).filter(|it| end(it) > last.map(Into::into))?;
    Some(format!("member {} has more of the writes; recover there", ahead.node.member))
}

/// The others keep their addresses, so that they are refilled as soon as they return.
fn alone(me: NodeId, own: &MemberSpec, membership: &Membership) -> Membership {
    let others = membership.nodes().filter(|(id, _)| id.member != me.member);
    let mut nodes =
        BTreeMap::from_iter(others.map(|(id, it)| (NodeId::unseen(id.member), it.clone())));
    // It may have been removed, and yet be all that is left.
    let own = membership.get_node(&me).unwrap_or(own);
    nodes.insert(me, MemberSpec { observer: false, ..own.clone() });
    Membership::new(vec![[me].into()], nodes).expect("its one voter is a node")
}

fn last_write_ms(log: &Log, last_index: u64) -> Option<i64> {
    (last_index.saturating_sub(ENTRIES_SEARCHED)..=last_index).rev().find_map(|index| {
        let entry = log.read(index, index + 1, 1).ok()?.pop()?;
        match raft::Entry::try_from(entry).ok()?.payload {
            EntryPayload::Normal(Proposal(batch)) => Some(Batch::decode(&batch).ok()?.time_ms),
            _ => None,
        }
    })
}
