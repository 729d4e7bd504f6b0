//! The course of a run, as the clients see it.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::clients::{self, Access, Administrator, Desk, Post, SESSION_TIMEOUT_MS, Worker};
use crate::history::History;
use crate::nemesis::{Fault, Nemesis};

const CLIENTS: usize = 4;

#[derive(Clone)]
pub struct Trial {
    pub members: Vec<IpAddr>,
    pub faults_end_ms: u64,
    pub allowance: Allowance,
    pub history: Arc<Mutex<History>>,
    pub desk: Arc<Mutex<Desk>>,
}

/// What the ensemble is given time for.
#[derive(Clone, Copy)]
pub struct Allowance {
    /// From the last fault until every member is ready again.
    pub recovery_ms: u64,
    /// By how much a dead session's ephemerals may outlast its timeout.
    pub expiry_delay_ms: u64,
}

impl Trial {
    pub fn new(members: usize, faults_end_ms: u64, allowance: Allowance) -> Self {
        let members = (0..members).map(|index| address(1, index)).collect();
        Self { members, faults_end_ms, allowance, history: Arc::default(), desk: Arc::default() }
    }

    pub fn clients(&self) -> Vec<IpAddr> {
        (0..CLIENTS).map(|index| address(2, index)).collect()
    }

    /// Keeps the clients going until the ensemble has recovered, then abandons their sessions and
    /// checks what is left. Panics if the ensemble breaks a promise.
    pub async fn run(self, access: impl Fn(IpAddr) -> Arc<dyn Access>, mut rng: Rng) {
        let post = |ip| Post {
            access: access(ip),
            members: self.members.clone(),
            history: self.history.clone(),
        };
        let (auditor, members) = (post(address(3, 0)), 0..self.members.len());
        let mut staff: JoinSet<_> =
            members.clone().map(|member| clients::monitor(auditor.clone(), member)).collect();
        let (desk, faults_end_ms) = (self.desk.clone(), self.faults_end_ms);
        staff.spawn(
            Administrator { post: auditor.clone(), desk, faults_end_ms, rng: rng.fork() }.run(),
        );
        let working = async {
            clients::set_up(&auditor).await;
            let worker = |(id, ip)| Worker::new(post(ip), id, rng.fork()).run();
            self.clients().into_iter().enumerate().map(worker).collect::<JoinSet<_>>()
        };
        let recovering = async {
            sleep(Duration::from_millis(self.faults_end_ms + 1000)).await;
            while self.history.lock().ready_members() < members.len()
                || self.desk.lock().errand.is_some()
            {
                sleep(Duration::from_millis(100)).await;
            }
        };
        let recovered = async { drop(tokio::join!(working, recovering)) };
        let Allowance { recovery_ms, expiry_delay_ms } = self.allowance;
        self.within(self.faults_end_ms + recovery_ms, "recovered", recovered).await;
        sleep(Duration::from_millis(SESSION_TIMEOUT_MS + expiry_delay_ms)).await;

        let audits = async {
            let first = clients::audit(&auditor, 0).await;
            self.history.lock().check(&first);
            for member in members.skip(1) {
                assert!(clients::audit(&auditor, member).await == first, "member {member} differs");
            }
        };
        self.within(recovery_ms, "been read", audits).await;
    }

    pub fn tally(&self, duration_ms: u64, nemesis: Nemesis) -> Tally {
        let history = self.history.lock();
        Tally {
            duration_ms,
            replies: history.replies,
            events: history.events,
            lock_grants: history.lock_grants,
            expiries: history.expiries,
            changes: self.desk.lock().changes,
            faults: nemesis.injected,
            fingerprint: history.fingerprint(),
        }
    }

    async fn within(&self, limit_ms: u64, done: &str, step: impl Future<Output = ()>) {
        let is_in_time = timeout(Duration::from_millis(limit_ms), step).await.is_ok();
        assert!(is_in_time, "the ensemble has not {done}: {:#?}", self.history.lock().statuses);
    }
}

fn address(subnet: u8, index: usize) -> IpAddr {
    IpAddr::from([10, 0, subnet, index as u8])
}

/// What runs came to.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Tally {
    duration_ms: u64,
    replies: u64,
    events: u64,
    lock_grants: u64,
    expiries: u64,
    changes: u64,
    faults: BTreeMap<Fault, u64>,
    fingerprint: u64,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.duration_ms += other.duration_ms;
        self.replies += other.replies;
        self.events += other.events;
        self.lock_grants += other.lock_grants;
        self.expiries += other.expiries;
        self.changes += other.changes;
        for (fault, count) in other.faults {
            *self.faults.entry(fault).or_default() += count;
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { replies, events, lock_grants, expiries, changes, faults, .. } = self;
        writeln!(
            f,
            "{:.2} hours, {replies} replies, {events} events, {lock_grants} lock grants, \
             {expiries} expired sessions, {changes} admin calls",
            self.duration_ms as f64 / 3_600_000.0,
        )?;
        write!(f, "{} faults: {faults:?}", faults.values().sum::<u64>())
    }
}
