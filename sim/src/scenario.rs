//! One run: a seed picks an ensemble, its faults and its clients' every step.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use paddock_server::ServeError;
use paddock_server::config::{Address, Config, MemberSpec};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::clients::{self, ADMIN_PORT, CLIENT_PORT, Post, SESSION_TIMEOUT_MS, Worker};
use crate::history::History;
use crate::nemesis::{Fault, Nemesis};
use crate::world::{Endpoint, Machine, Network, Process};

const CLIENTS: usize = 4;
const FAULTS_END_MS: u64 = 20_000;
const QUICK_SYNC_MS_MAX: u64 = 2;
/// A throttled volume, whose syncs outlast the election timeout.
const SLOW_SYNC_MS_MAX: u64 = 500;

/// What the ensemble is given time for. Each step takes syncs, so it depends on the disks.
#[derive(Clone, Copy)]
struct Allowance {
    /// From the last fault until every member is ready again.
    recovery_ms: u64,
    /// By how much a dead session's ephemerals may outlast its timeout.
    expiry_delay_ms: u64,
}

/// What a run came to. Running the seed again gives the same.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub simulated_ms: u64,
    pub replies: u64,
    pub lock_grants: u64,
    pub expiries: u64,
    pub faults: BTreeMap<Fault, u64>,
    pub fingerprint: u64,
}

/// Panics if the ensemble breaks a promise.
pub fn run(seed: u64) -> Tally {
    let mut rng = Rng::with_seed(seed);
    let (voters, observers) =
        ([1, 2, 3, 3, 3, 3, 3, 5][rng.usize(..8)], usize::from(rng.u8(..5) == 0));
    let address = |subnet, index: usize| IpAddr::from([10, 0, subnet, index as u8]);
    let members: Vec<_> = (0..voters + observers).map(|index| address(1, index)).collect();
    let client_addresses: Vec<_> = (0..CLIENTS).map(|index| address(2, index)).collect();
    let network = Network::new(rng.fork(), [1, 3, 15][rng.usize(..3)]);
    let snapshot_after_writes = [None, Some(30), Some(300)][rng.usize(..3)];
    let slow_disks = if rng.u8(..8) == 0 { rng.usize(1..=members.len()) } else { 0 };
    let allowance = match slow_disks {
        0 => Allowance { recovery_ms: 10_000, expiry_delay_ms: 2000 },
        _ => Allowance { recovery_ms: 40_000, expiry_delay_ms: 10_000 },
    };
    tracing::info!(voters, observers, slow_disks, snapshot_after_writes, "starting");

    let endpoint = |ip| Endpoint { network: network.clone(), ip };
    let machine = |id: usize| {
        let mut config = member_config(id, &members, voters);
        config.storage.snapshot_after_writes = snapshot_after_writes;
        let sync_ms_max = if id < slow_disks { SLOW_SYNC_MS_MAX } else { QUICK_SYNC_MS_MAX };
        Machine::new(endpoint(members[id]), config, sync_ms_max, rng.fork())
    };
    let mut machines: Vec<_> = (0..members.len()).map(machine).collect();
    let history = Arc::new(Mutex::new(History::default()));
    let post =
        |ip| Post { endpoint: endpoint(ip), members: members.clone(), history: history.clone() };
    let workers = client_addresses
        .iter()
        .enumerate()
        .map(|(id, &ip)| Worker::new(post(ip), id, rng.fork()))
        .collect();
    let clients = Process::new(rng.u64(..), 0);
    let finished = clients.spawn(direct(post(address(3, 0)), workers, allowance));
    let mut nemesis = Nemesis::new(rng.fork(), network.clone(), client_addresses);

    while !finished.is_finished() {
        let now_ms = network.tick();
        assert!(
            now_ms < FAULTS_END_MS + 2 * allowance.recovery_ms,
            "the members cannot be read: {:#?}",
            history.lock().statuses
        );
        if now_ms == FAULTS_END_MS {
            nemesis.heal();
        }
        nemesis.act(now_ms, &mut machines, &history.lock().statuses);
        for (id, machine) in machines.iter_mut().enumerate() {
            if let Some(Err(error)) = machine.run_until(now_ms) {
                tracing::info!(now_ms, id, %error, "a member exited");
                assert!(has_good_cause(&error, &nemesis), "member {id} exited: {error}");
            }
        }
        tracing::error_span!("clients", now_ms).in_scope(|| clients.run_until(now_ms));
    }
    let history = history.lock();
    Tally {
        simulated_ms: network.now_ms(),
        replies: history.replies,
        lock_grants: history.lock_grants,
        expiries: history.expiries,
        faults: nemesis.injected,
        fingerprint: history.fingerprint(),
    }
}

/// Keeps the workers going until the ensemble has recovered, then abandons their sessions and
/// checks what is left.
async fn direct(post: Post, workers: Vec<Worker>, allowance: Allowance) {
    let members = 0..post.members.len();
    let _monitors: JoinSet<_> =
        members.clone().map(|member| clients::monitor(post.clone(), member)).collect();
    let working = async {
        clients::set_up(&post).await;
        workers.into_iter().map(Worker::run).collect::<JoinSet<_>>()
    };
    let recovered = async {
        sleep(Duration::from_millis(FAULTS_END_MS + 1000)).await;
        while post.history.lock().statuses.values().filter(|status| status.ready).count()
            < members.len()
        {
            let is_late = post.endpoint.network.now_ms() > FAULTS_END_MS + allowance.recovery_ms;
            assert!(
                !is_late,
                "the ensemble has not recovered: {:#?}",
                post.history.lock().statuses
            );
            sleep(Duration::from_millis(100)).await;
        }
    };
    drop(tokio::join!(working, recovered));
    sleep(Duration::from_millis(SESSION_TIMEOUT_MS + allowance.expiry_delay_ms)).await;

    let first = clients::audit(&post, 0).await;
    post.history.lock().check(&first);
    for member in members.skip(1) {
        assert_eq!(clients::audit(&post, member).await, first, "members 0 and {member} differ");
    }
}

fn has_good_cause(error: &ServeError, nemesis: &Nemesis) -> bool {
    let causes =
        [(Fault::FailingDisk, "the simulated disk has failed"), (Fault::FlippedBit, "is damaged")];
    causes.iter().any(|(fault, text)| {
        nemesis.injected.contains_key(fault) && error.to_string().contains(text)
    })
}

fn member_config(id: usize, members: &[IpAddr], voters: usize) -> Config {
    let spec = |(index, ip): (usize, &IpAddr)| {
        let peer = Address::new(ip.to_string(), 2888);
        (
            index as u64,
            MemberSpec { peer, election_port: 3888, observer: index >= voters, client: None },
        )
    };
    let (mut config, host) = (Config::default(), members[id].to_string());
    config.my_id = id as u64;
    config.ensemble.members = members.iter().enumerate().map(spec).collect();
    config.clients.address = Address::new(&host, CLIENT_PORT);
    config.admin_address = Some(Address::new(&host, ADMIN_PORT));
    config
}
