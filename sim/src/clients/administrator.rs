//! Changes the membership through the admin API, and puts it back as an operator would.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use paddock_admin_api::{CHANGES_PATH, Change, MemberRole, Status};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::{ELECTION_PORT, PEER_PORT, Post};

const PAUSE: Duration = Duration::from_millis(50);
/// Then another member is asked, while the first may still be at work.
const CALL_TIME_MAX: Duration = Duration::from_secs(4);

/// Where the nemesis and the administrator meet.
#[derive(Default)]
pub struct Desk {
    /// It stays until it is over.
    pub errand: Option<Errand>,
    pub is_restoring: bool,
    /// The nemesis reads them from the members' disks.
    pub tokens: BTreeMap<usize, String>,
    /// Members whose removal is confirmed, for the nemesis to wipe.
    pub to_wipe: BTreeSet<u64>,
    /// The calls that succeeded.
    pub changes: u64,
}

#[derive(Clone)]
pub struct Errand {
    pub change: Change,
    pub wipes: bool,
    /// Until then it is tried, and left in effect.
    pub until_ms: u64,
}

pub struct Administrator {
    pub post: Post,
    pub desk: Arc<Mutex<Desk>>,
    pub faults_end_ms: u64,
    pub rng: Rng,
}

impl Desk {
    pub fn is_busy(&self) -> bool {
        self.errand.is_some() || self.is_restoring
    }
}

impl Administrator {
    pub async fn run(mut self) {
        loop {
            let errand = self.desk.lock().errand.clone();
            if let Some(errand) = errand {
                self.carry_out(errand).await;
            }
            // A call that was given up on can still take effect, so this is never over.
            let missing = self.missing_voters();
            if !missing.is_empty() {
                self.desk.lock().is_restoring = true;
                self.restore(missing).await;
                self.desk.lock().is_restoring = false;
            }
            sleep(PAUSE).await;
        }
    }

    async fn carry_out(&mut self, Errand { change, wipes, until_ms }: Errand) {
        let mut status = self.call(&change).await;
        while status.is_none() && self.post.now_ms() < until_ms {
            status = self.call(&change).await;
        }
        if let (Some(status), Change::Demote { ids } | Change::Remove { ids }) = (status, &change) {
            assert!(voters(&status).is_disjoint(ids), "{change:?} was confirmed by {status:#?}");
            if wipes {
                self.desk.lock().to_wipe.clone_from(ids);
            }
            sleep(Duration::from_millis(until_ms.saturating_sub(self.post.now_ms()))).await;
            self.restore(ids.clone()).await;
        }
        self.desk.lock().errand = None;
    }

    async fn restore(&mut self, ids: BTreeSet<u64>) {
        loop {
            for &id in &ids {
                let ip = self.post.members[id as usize];
                let address = format!("{ip}:{PEER_PORT}:{ELECTION_PORT}");
                while self.call(&Change::Add { id, address: address.clone() }).await.is_none() {}
            }
            if self.call(&Change::Promote { ids: ids.clone() }).await.is_some() {
                return;
            }
        }
    }

    /// As any member that serves sees it.
    fn missing_voters(&self) -> BTreeSet<u64> {
        let history = self.post.history.lock();
        let missing =
            |status: &Status| &BTreeSet::from_iter(status.listed_voters.clone()) - &voters(status);
        history.statuses.values().filter(|status| status.ready).flat_map(missing).collect()
    }

    /// While faults go on, it may be one that is down, cut off or removed.
    fn choose_member(&mut self) -> usize {
        let is_careless = self.post.now_ms() < self.faults_end_ms && self.rng.u8(..4) == 0;
        let history = self.post.history.lock();
        let ready = history.statuses.values().filter(|status| status.ready && !is_careless);
        let chosen = self.rng.choice(ready.map(|status| status.id as usize).collect::<Vec<_>>());
        chosen.unwrap_or_else(|| self.rng.usize(..self.post.members.len()))
    }

    async fn call(&mut self, change: &Change) -> Option<Status> {
        sleep(PAUSE).await;
        let member = self.choose_member();
        let token = self.desk.lock().tokens.get(&member)?.clone();
        let body = serde_json::to_string(change).expect("it is plain data");
        let request = format!(
            "POST {CHANGES_PATH} HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let answer = timeout(CALL_TIME_MAX, self.post.ask_admin_port(member, &request)).await;
        let answer = answer.ok().flatten();
        tracing::info!(member, refusal = ?answer.as_ref().map(|it| it.as_ref().err()), "{change:?}");
        let status = answer?.ok()?;
        self.desk.lock().changes += 1;
        Some(status)
    }
}

fn voters(status: &Status) -> BTreeSet<u64> {
    let voters = status.members.iter().filter(|member| member.role == MemberRole::Voter);
    voters.map(|member| member.id).collect()
}
