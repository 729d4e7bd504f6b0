//! Giving up leadership and clients without making anyone wait: on a stop, and on demotion.

use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::Duration;

use paddock_admin_api::is_caught_up;
use tokio::time::{Instant, sleep, timeout};

use super::raft::NodeId;
use super::reporter::REPORT_INTERVAL;
use super::{Fatal, Quorum};

const HAND_OFF_TIME_MAX: Duration = Duration::from_millis(500);
const HAND_OFF_INTERVAL: Duration = Duration::from_millis(20);

impl Quorum {
    /// Turns unready, hands leadership off, serves on for a while, and then closes its clients.
    pub async fn wind_down(&self) {
        self.stopping.store(true, Ordering::SeqCst);
        let serve_until = Instant::now() + self.local.config.shutdown_delay;
        self.hand_off().await;
        // Leadership can come back meanwhile, if the heir is stopped too.
        while Instant::now() < serve_until {
            sleep(HAND_OFF_INTERVAL).await;
            self.hand_off().await;
        }
        self.local.hub.drain().await;
    }

    /// A demoted member is unready at once. The leader feeds it until its clients have gone.
    pub(super) async fn see_clients_off_when_demoted(&self) -> Result<Infallible, Fatal> {
        let hub = &self.local.hub;
        let is_due = || hub.contact.is_serving() && !self.has_a_serving_role();
        loop {
            sleep(REPORT_INTERVAL).await;
            if is_due() {
                sleep(self.local.config.shutdown_delay).await;
                if is_due() {
                    tracing::info!("no longer a voter; closing client connections");
                    hub.drain_for_now().await;
                }
            }
        }
    }

    /// It does nothing unless this member leads and another is fit to.
    pub(super) async fn hand_off(&self) {
        let Some(term) = self.own_term() else { return };
        let (me, lags) = (self.local.seat.id, self.lags());
        let voters: Vec<_> = self.committed_membership().voter_ids().collect();
        let candidates = voters.into_iter().filter(|&id| id != me).filter_map(|id| {
            let is_behind = !is_caught_up(*lags.get(&id)?);
            Some((is_behind, std::cmp::Reverse(self.roll.last_heard_fit(id)?), id))
        });
        // An heir that is behind costs an outage, which is worth it only if one comes anyway.
        let is_urgent = self.is_stopping() || self.local.room.is_log_stalled();
        if let Some((.., heir)) =
            candidates.min().filter(|&(is_behind, ..)| is_urgent || !is_behind)
        {
            self.hand_off_to(heir, term).await;
        }
    }

    pub(super) async fn hand_off_to(&self, heir: NodeId, term: u64) {
        tracing::info!(heir = heir.member, "handing leadership off");
        if self.raft.trigger().transfer_leader(heir).await.is_ok() {
            let mut leaders = self.leader.subscribe();
            let succeeded =
                leaders.wait_for(|leader| leader.is_some_and(|leader| leader.term > term));
            let _ = timeout(HAND_OFF_TIME_MAX, succeeded).await;
        }
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::SeqCst)
    }
}
