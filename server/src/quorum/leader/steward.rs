//! Changing the membership and the replicated settings: unasked, and for the admin API.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::time::Duration;

use futures::future::join_all;
use openraft::{ChangeMembers, Precondition, ReadPolicy};
use paddock_admin_api::is_caught_up;
use tokio::time::{Instant, timeout};

use super::changes::{Court, Ruling};
use super::plan::{self, Attendees, Step};
use crate::quorum::Quorum;
use crate::quorum::calls::{Call, Progress};
use crate::quorum::peers::within;
use crate::quorum::raft::{Membership, NodeId, StoredMembership};
use crate::state::{Operation, Policy};

const INTERVAL: Duration = Duration::from_millis(250);
/// How long the first leader waits for voters that may never have been started.
const FOUNDING_PATIENCE: Duration = Duration::from_secs(2);
/// In case the member that holds it has died.
const HOLD_TIME_MAX: Duration = Duration::from_secs(60);
const PROBE_TIME_MAX: Duration = Duration::from_secs(1);

impl Quorum {
    pub(super) async fn steward(&self, term: u64) -> Infallible {
        let since = Instant::now();
        loop {
            let (latest, attendees) = (self.latest_membership(), self.attendees(term));
            let membership = latest.membership();
            let changed = match plan::next_step(
                self.local.seat.id,
                membership,
                &attendees,
                self.follows_files(),
            ) {
                Some(step) => self.take_step(step, &latest).await.is_ok(),
                None => self.publish_settings(term, membership, &attendees, since.elapsed()).await,
            };
            if !changed {
                let _ = timeout(INTERVAL, self.roll.announced.notified()).await;
            }
        }
    }

    /// Takes the next step of `call`. It fails unless a quorum confirms that this member leads.
    pub(in crate::quorum) async fn advance(&self, call: &Call) -> io::Result<Progress> {
        let confirmed = self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await;
        let (Ok(_), Some(term)) = (confirmed, self.own_term()) else {
            let member = self.local.seat.id.member;
            return Err(io::Error::other(format!("member {member} has no quorum behind it")));
        };
        let done = || Progress::Done(self.status().into());
        match *call {
            Call::Status => return Ok(done()),
            Call::Hold { token } if !self.hold_for(token) => {
                return Ok(Progress::Refused("another reconfig is under way".into()));
            }
            Call::Hold { .. } => return self.publish_config(term, false).await.map(|()| done()),
            Call::Release { token, is_new_version } => {
                self.publish_config(term, is_new_version).await?;
                self.hold.lock().take_if(|(holder, _)| *holder == token);
                return Ok(done());
            }
            Call::Change(_) | Call::Define { .. } | Call::SetVoters(_) => {}
        }
        if self.local.config.ensemble.is_standalone() {
            let reason = "a standalone server has no peer port; see standaloneEnabled";
            return Ok(Progress::Refused(reason.into()));
        }
        let latest = self.latest_membership();
        if *latest.membership() != self.committed_membership() || self.is_changing_voters() {
            return Ok(Progress::Blocked("another change is under way".into()));
        }

        let mut sound = self.sound_nodes().await;
        if matches!(call, Call::Define { .. }) {
            sound = self.at_their_addresses(sound, latest.membership()).await;
        }
        let (sound, attendees) = (&sound, &self.attendees(term));
        let (leader, membership) = (self.local.seat.id, latest.membership());
        let admits_listed = self.follows_files();
        Ok(match (Court { leader, membership, attendees, sound, admits_listed }).rule_on(call) {
            Ruling::Done => done(),
            Ruling::Take(step) => {
                self.require_room()?;
                self.take_step(step, &latest).await?;
                Progress::UnderWay("the membership is changing".into())
            }
            Ruling::HandOffTo(heir) => {
                self.hand_off_to(heir, term).await;
                Progress::HandedOff(heir.member)
            }
            Ruling::AwaitClientsOf(member) => {
                Progress::UnderWay(format!("member {member} is seeing its clients off"))
            }
            Ruling::Block(reason) => Progress::Blocked(reason),
            Ruling::Refuse(reason) => Progress::Refused(reason),
        })
    }

    fn hold_for(&self, token: u64) -> bool {
        let mut hold = self.hold.lock();
        hold.take_if(|(_, since)| since.elapsed() > HOLD_TIME_MAX);
        hold.get_or_insert((token, Instant::now())).0 == token
    }

    /// With reconfig on, as in ZooKeeper, editing zoo.cfg changes nothing of the membership.
    fn follows_files(&self) -> bool {
        !self.local.config.policy.reconfig
    }

    fn attendees(&self, term: u64) -> Attendees {
        let lags = self.lags();
        self.roll.attendees(term, |id| lags.get(&id).copied().is_some_and(is_caught_up))
    }

    /// Heartbeats would take a second to show that a member has just died.
    async fn sound_nodes(&self) -> BTreeSet<NodeId> {
        let (me, peers) = (self.local.seat.id, &self.local.peers);
        let caught_up = self.lags().into_iter().filter(|&(id, lag)| id != me && is_caught_up(lag));
        let probes = caught_up.map(|(id, _)| async move {
            within(PROBE_TIME_MAX, peers.ping(id)).await.ok().map(|()| id)
        });
        join_all(probes).await.into_iter().flatten().chain([me]).collect()
    }

    /// A member that has been given a wrong address still answers on the links that are open.
    async fn at_their_addresses(
        &self,
        nodes: BTreeSet<NodeId>,
        membership: &Membership,
    ) -> BTreeSet<NodeId> {
        let (me, peers) = (self.local.seat.id, &self.local.peers);
        let probes = nodes.into_iter().filter(|&id| id != me).map(|id| async move {
            peers.addresses.replace(id.member, &membership.get_node(&id)?.peer);
            within(PROBE_TIME_MAX, peers.probe(id.member)).await.ok().map(|_| id)
        });
        join_all(probes).await.into_iter().flatten().chain([me]).collect()
    }

    /// It does nothing unless the membership is still the one that `step` was planned on.
    async fn take_step(&self, step: Step, planned_on: &StoredMembership) -> io::Result<()> {
        let keeps_leavers = !step.swaps_a_disk(planned_on.membership());
        let (change, description) = match step {
            Step::AddLearner(id, spec) => {
                (ChangeMembers::AddNodes([(id, spec)].into()), format!("took in member {id}"))
            }
            Step::RemoveLearner(id) => {
                (ChangeMembers::RemoveNodes([id].into()), format!("dropped member {id}"))
            }
            Step::Readdress(id, spec) => {
                let description = format!("member {id} is now at {spec}");
                (ChangeMembers::SetNodes([(id, spec)].into()), description)
            }
            Step::SetVoters(voters) => {
                let names = Vec::from_iter(voters.iter().map(NodeId::to_string)).join(", ");
                (ChangeMembers::ReplaceAllVoters(voters), format!("the voters are now {names}"))
            }
        };
        let unchanged =
            Precondition::LastMembershipLogId { last_membership_log_id: *planned_on.log_id() };
        let result = self.raft.change_membership_if(change, keeps_leavers, [unchanged]).await;
        result
            .inspect_err(|error| tracing::debug!(%error, "a change failed"))
            .map_err(io::Error::other)?;
        tracing::info!("{description}");
        Ok(())
    }

    async fn publish_settings(
        &self,
        term: u64,
        membership: &Membership,
        attendees: &Attendees,
        led_for: Duration,
    ) -> bool {
        let current = self.local.hub.state().agreement();
        let settle = current.feature_level == 0 && led_for > FOUNDING_PATIENCE;
        let agreed = plan::next_agreement(current, membership, attendees, settle);
        let text = self.config_text(membership);
        // Clients see a reconfig whole, or not at all.
        let is_held = self.hold.lock().is_some_and(|(_, since)| since.elapsed() <= HOLD_TIME_MAX);
        let operations = [
            (agreed != current).then_some(Operation::Configure(agreed)),
            (!is_held && !self.is_published(&text, agreed.policy))
                .then_some(Operation::PublishConfig(text.as_bytes())),
        ];
        agreed.feature_level > 0 && self.propose(term, operations.into_iter().flatten()).await
    }

    async fn publish_config(&self, term: u64, is_new_version: bool) -> io::Result<()> {
        let text = self.config_text(self.latest_membership().membership());
        let policy = self.local.hub.state().agreement().policy;
        let is_done = (self.is_published(&text, policy) && !is_new_version)
            || self.propose(term, [Operation::PublishConfig(text.as_bytes())].into_iter()).await;
        is_done.then_some(()).ok_or_else(|| io::Error::other("the leader has changed"))
    }

    fn config_text(&self, membership: &Membership) -> String {
        match self.local.config.ensemble.is_standalone() {
            true => String::new(),
            false => plan::config_text(membership),
        }
    }

    /// `text` has version 0, which with reconfig on gives way to a zxid when it is applied.
    fn is_published(&self, text: &str, policy: Policy) -> bool {
        let state = self.local.hub.state();
        let published = state.config_text();
        match text.strip_suffix('0').filter(|_| policy.reconfig) {
            Some(members) => {
                published.starts_with(members.as_bytes()) && published != text.as_bytes()
            }
            None => published == text.as_bytes(),
        }
    }
}
