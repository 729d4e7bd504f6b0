//! This member's reports to the leader, and the lease that the answers earn.
//!
//! A member writes to clients only within [`LEASE`] of sending a report that was then answered,
//! and the leader adds as much to every session's timeout. So a client of a cut-off member gives
//! up its locks before anyone else can be granted them.

use std::convert::Infallible;
use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::peers::messages::{Announcement, Report, Request, Response};
use super::peers::within;
use super::{Fatal, Leader, Quorum};
use crate::clients::{self, Closed};
use crate::state::{Agreement, FEATURE_LEVEL};
use crate::wire::Malformed;

/// A constant, so that no two members can disagree on it. It outlasts an election.
pub const LEASE: Duration = Duration::from_secs(1);
pub const REPORT_INTERVAL: Duration = Duration::from_millis(100);
const RETRY_PAUSE: Duration = Duration::from_millis(5);
/// How long a starting member keeps clients out, in the hope that its settings take effect.
const SETTLING_TIME: Duration = Duration::from_secs(1);

struct Reporter<'a> {
    quorum: &'a Quorum,
    /// It grows until an answer covers it.
    unconfirmed: clients::Report,
    first_caught_up: Option<Instant>,
}

impl Quorum {
    pub(super) async fn keep_contact(&self) -> Result<Infallible, Fatal> {
        let reporter =
            Reporter { quorum: self, unconfirmed: Default::default(), first_caught_up: None };
        // Only one leader's duty runs at a time. The lock is how they pass the reporter on.
        let reporter = &tokio::sync::Mutex::new(reporter);
        tokio::select! {
            ended = self.under_each_leader(|leader| async move { reporter.lock().await.report_to(leader).await }) => ended,
            ended = self.dismiss_clients_when_cut_off() => ended,
        }
    }

    pub(super) fn announcement(&self) -> Announcement {
        let config = &self.local.config;
        Announcement {
            version: crate::VERSION.into(),
            feature_level: FEATURE_LEVEL,
            policy_bits: config.policy.bits(),
            data_bytes_max: self.local.hub.limits.data_bytes,
            members: config
                .ensemble
                .members
                .iter()
                .map(|(&id, spec)| (id, spec.clone().into()))
                .collect(),
        }
    }

    /// Takes from the answer to a report whether the leader counts this member as one.
    pub(super) fn note_welcome(&self, answer: &Response) {
        self.stranger.store(matches!(answer, Response::Stranger(())), Ordering::SeqCst);
    }

    pub(super) fn is_stranger(&self) -> bool {
        self.stranger.load(Ordering::SeqCst)
    }

    pub(super) async fn offer_reads_when_cut_off(&self) -> Result<Infallible, Fatal> {
        let (local, contact) = (&self.local, &self.local.hub.contact);
        let Some(delay) = local.config.clients.read_only_after else {
            return std::future::pending().await;
        };
        loop {
            sleep(REPORT_INTERVAL).await;
            let is_cut_off = !contact.is_serving() && self.confirmed.borrow().elapsed() > delay;
            let has_sound_data = || {
                let is_given_up = local.seat.ensemble().and_then(|id| local.seat.succession_of(id));
                self.has_a_serving_role()
                    && local.hub.state().agreement().feature_level > 0
                    && !(local.is_condemned() || self.is_stranger() || is_given_up.is_some())
            };
            if is_cut_off && !contact.is_read_only() && has_sound_data() {
                tracing::warn!("out of touch with a quorum; serving read-only clients");
                contact.turn_read_only();
            }
        }
    }

    /// Replies are held for one more lease, to ride out a slow election. Then clients do better to
    /// try another member.
    async fn dismiss_clients_when_cut_off(&self) -> Result<Infallible, Fatal> {
        let mut renewals = self.confirmed.subscribe();
        loop {
            let deadline = *renewals.borrow_and_update() + 2 * LEASE;
            sleep_until(deadline).await;
            if renewals.has_changed().is_ok_and(|renewed| !renewed) {
                // A lone voter cannot be cut off, and has only been paused.
                let is_alone = self.committed_membership().voter_ids().eq([self.local.seat.id]);
                if self.local.hub.contact.is_serving() && !is_alone {
                    tracing::warn!("out of touch with a quorum; closing client connections");
                    self.local.hub.stop_serving(Closed::NotServing);
                }
                let _ = renewals.changed().await;
            }
        }
    }
}

impl Reporter<'_> {
    async fn report_to(&mut self, leader: Leader) -> Result<Infallible, Fatal> {
        let local = &self.quorum.local;
        let mut announcement = Some(self.quorum.announcement());
        loop {
            let sent = Instant::now();
            local.hub.contact.gather(&mut self.unconfirmed);
            let report = Report {
                term: leader.term,
                sessions_heard: self.unconfirmed.heard.iter().map(|session| session.0).collect(),
                is_unfit_to_lead: self.quorum.is_stopping() || local.room.is_short(),
                is_serving: local.hub.contact.is_serving(),
                checkpoint: *local.checkpoint.lock(),
                announcement: announcement.clone(),
            };
            let is_caught_up = match within(LEASE / 2, self.send(leader, report)).await {
                Ok(committed) => {
                    announcement = None;
                    let mut applied = local.applied_entries.subscribe();
                    timeout_at(sent + LEASE, applied.wait_for(|&applied| applied >= committed))
                        .await
                        .is_ok()
                }
                Err(error) => {
                    tracing::debug!(%error, "a report went unanswered");
                    false
                }
            };
            if is_caught_up {
                *self.quorum.last_caught_up.lock() = Some(sent);
            }
            if is_caught_up
                && !local.is_condemned()
                && (local.hub.contact.is_serving() || self.may_start_serving())
            {
                local.hub.confirm(std::mem::take(&mut self.unconfirmed), sent + LEASE);
                self.quorum.confirmed.send_replace(sent);
                let _ = timeout_at(sent + REPORT_INTERVAL, local.hub.contact.sync_wanted()).await;
            } else if self.quorum.has_a_serving_role() && !self.quorum.is_stranger() {
                sleep(RETRY_PAUSE).await;
            } else {
                sleep(REPORT_INTERVAL).await;
            }
        }
    }

    async fn send(&self, leader: Leader, report: Report) -> io::Result<u64> {
        let local = &self.quorum.local;
        let response = match leader.id == local.seat.id {
            true => self.quorum.take_report(leader.id, report).await?,
            false => local.peers.call(leader.id, Request::Report(report)).await?,
        };
        self.quorum.note_welcome(&response);
        match response {
            Response::Committed(entries) => Ok(entries),
            Response::Outvoted(index) => {
                local.condemn(format!("its state at entry {index} differs from most voters'"));
                Err(io::Error::other("this member is outvoted"))
            }
            Response::Stranger(()) => Err(io::Error::other("this is not a member")),
            _ => Err(Malformed.into()),
        }
    }

    /// Asked only when the member has just shown itself to be up to date.
    fn may_start_serving(&mut self) -> bool {
        let local = &self.quorum.local;
        let (Agreement { feature_level, policy, .. }, last_batch) = {
            let state = local.hub.state();
            (state.agreement(), state.last_batch_from(local.seat.id.incarnation))
        };
        // This boot has sent nothing yet, so these would be taken for its batches.
        if self.first_caught_up.is_none()
            && last_batch.is_some_and(|last| last.boot >= local.seat.boot)
        {
            local
                .condemn("it is an old copy: the log holds writes from a later start of it".into());
            return false;
        }
        let since = *self.first_caught_up.get_or_insert_with(Instant::now);
        let is_settled =
            feature_level > 0 && (policy == local.config.policy || since.elapsed() > SETTLING_TIME);
        let may = is_settled && self.quorum.has_a_serving_role();
        if may {
            tracing::info!(address = %local.config.clients.address, "serving clients");
        }
        may
    }
}
