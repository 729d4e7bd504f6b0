//! One run: a seed picks an ensemble, its faults and its clients' every step.

use std::net::IpAddr;
use std::sync::Arc;

use fastrand::Rng;
use paddock_server::ServeError;
use paddock_server::config::{Address, Config, MemberSpec};
use paddock_server::state::FirstValues;
use paddock_sim::clients::{ADMIN_PORT, CLIENT_PORT, ELECTION_PORT, PEER_PORT};
use paddock_sim::nemesis::{Fault, Nemesis};
use paddock_sim::trial::{Allowance, Tally, Trial};
use strum::VariantArray;

use crate::world::{Endpoint, Machine, Network, Process, Simulated};

const FAULTS_END_MS: u64 = 20_000;
const QUICK_SYNC_MS_MAX: u64 = 2;
/// A throttled volume, whose syncs outlast the election timeout.
const SLOW_SYNC_MS_MAX: u64 = 500;

/// Panics if the ensemble breaks a promise.
pub fn run(seed: u64) -> Tally {
    let mut rng = Rng::with_seed(seed);
    let voters = [1, 2, 3, 3, 3, 3, 3, 5][rng.usize(..8)];
    let members = voters + usize::from(rng.u8(..5) == 0);
    let snapshot_after_writes = [None, Some(8), Some(200)][rng.usize(..3)];
    let buffer_bytes_max = (rng.u8(..4) == 0).then_some(128 << 10);
    let slow_disks = if rng.u8(..8) == 0 { rng.usize(1..=members) } else { 0 };
    let first_values = if rng.u8(..4) == 0 { near_overflow(&mut rng) } else { Default::default() };
    #[cfg(simulation)]
    first_values.choose();
    tracing::info!(voters, members, slow_disks, snapshot_after_writes, ?first_values, "starting");

    let allowance = match slow_disks {
        0 => Allowance { recovery_ms: 10_000, expiry_delay_ms: 2000 },
        _ => Allowance { recovery_ms: 40_000, expiry_delay_ms: 10_000 },
    };
    let trial = Trial::new(members, FAULTS_END_MS, allowance);
    let network = Network::new(rng.fork(), [1, 3, 15][rng.usize(..3)]);
    let machine = |id: usize| {
        let mut config = member_config(id, &trial.members, voters);
        config.storage.snapshot_after_writes = snapshot_after_writes;
        config.clients.buffer_bytes_max = buffer_bytes_max;
        let sync_ms_max = if id < slow_disks { SLOW_SYNC_MS_MAX } else { QUICK_SYNC_MS_MAX };
        let endpoint = Endpoint { network: network.clone(), ip: trial.members[id] };
        Machine::new(endpoint, config, sync_ms_max, rng.fork())
    };
    let mut world =
        Simulated { machines: (0..members).map(machine).collect(), network: network.clone() };

    // Each run draws only some kinds, so that rare ones meet often.
    let kinds = rng.usize(2..=Fault::VARIANTS.len());
    let (repertoire, gap_ms_max) =
        (rng.choose_multiple(Fault::VARIANTS.iter().copied(), kinds), rng.u64(300..3000));
    let mut nemesis = Nemesis::new(trial.clone(), repertoire, gap_ms_max, rng.fork());
    let clients = Process::new(rng.u64(..), 0);
    let access = move |ip| Arc::new(Endpoint { network: network.clone(), ip }) as _;
    let finished = clients.spawn(trial.clone().run(access, rng.fork()));

    while !finished.is_finished() {
        let now_ms = world.network.tick();
        nemesis.act(now_ms, &mut world);
        for (id, machine) in world.machines.iter_mut().enumerate() {
            if let Some(Err(error)) = machine.run_until(now_ms) {
                tracing::info!(now_ms, id, %error, "a member exited");
                assert!(has_good_cause(id, &error, &nemesis), "member {id} exited: {error}");
            }
        }
        tracing::error_span!("clients", now_ms).in_scope(|| clients.run_until(now_ms));
    }
    trial.tally(world.network.now_ms(), nemesis)
}

fn near_overflow(rng: &mut Rng) -> FirstValues {
    FirstValues {
        zxid_counter: u32::MAX - rng.u32(..300),
        version: i32::MAX - rng.i32(0..50),
        children_created: i32::MAX as u64 - rng.u64(..100),
    }
}

fn has_good_cause(member: usize, error: &ServeError, nemesis: &Nemesis) -> bool {
    let causes =
        [(Fault::FailingDisk, "the simulated disk has failed"), (Fault::FlippedBit, "is damaged")];
    causes.iter().any(|&(fault, text)| {
        nemesis.victims.contains(&(fault, member)) && error.to_string().contains(text)
    })
}

fn member_config(id: usize, members: &[IpAddr], voters: usize) -> Config {
    let spec = |(index, ip): (usize, &IpAddr)| {
        let (peer, observer) = (Address::new(ip.to_string(), PEER_PORT), index >= voters);
        (index as u64, MemberSpec { peer, election_port: ELECTION_PORT, observer, client: None })
    };
    let (mut config, host) = (Config::default(), members[id].to_string());
    config.my_id = id as u64;
    config.ensemble.members = members.iter().enumerate().map(spec).collect();
    config.clients.address = Address::new(&host, CLIENT_PORT);
    config.admin_address = Some(Address::new(&host, ADMIN_PORT));
    config
}
