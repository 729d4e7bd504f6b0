//! What goes wrong, and when it is put right.

use std::collections::BTreeMap;
use std::net::IpAddr;

use fastrand::Rng;
use paddock_admin_api::{MemberRole, Role, Status};

use crate::world::{Machine, Network};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    Terminate,
    PowerLoss,
    PowerLossEverywhere,
    Pause,
    /// Cut off from the other members, but not from clients.
    Isolation,
    OneWayCut,
    FlappingLink,
    ClientCutOff,
    ConnectionResets,
    ClockJump,
    SlowDisk,
    FailingDisk,
    FlippedBit,
    Wipe,
}

const FAULTS: [Fault; 15] = {
    use Fault::*;
    [
        Kill,
        Terminate,
        PowerLoss,
        PowerLossEverywhere,
        Pause,
        Isolation,
        OneWayCut,
        FlappingLink,
        ClientCutOff,
        ConnectionResets,
        ClockJump,
        SlowDisk,
        FailingDisk,
        FlippedBit,
        Wipe,
    ]
};

/// Data is destroyed only once the last loss has had time to show in the statuses.
const QUIET_MS_AFTER_LOSS: u64 = 6000;

enum Change {
    Cut(IpAddr, IpAddr, bool),
    Resume(usize),
    MendDisk(usize),
}

pub struct Nemesis {
    rng: Rng,
    network: Network,
    clients: Vec<IpAddr>,
    /// Each run draws only some kinds, so that rare ones meet often.
    repertoire: Vec<Fault>,
    gap_ms_max: u64,
    next_fault_ms: u64,
    next_loss_ms: u64,
    is_healed: bool,
    scheduled: Vec<(u64, Change)>,
    /// When each machine's supervisor will start a server that is down.
    restart_at_ms: BTreeMap<usize, u64>,
    pub injected: BTreeMap<Fault, u64>,
}

impl Nemesis {
    pub fn new(mut rng: Rng, network: Network, clients: Vec<IpAddr>) -> Self {
        let kinds = rng.usize(2..=FAULTS.len());
        Self {
            repertoire: rng.choose_multiple(FAULTS, kinds),
            gap_ms_max: rng.u64(300..3000),
            next_fault_ms: rng.u64(..2000),
            next_loss_ms: 0,
            is_healed: false,
            scheduled: Vec::new(),
            restart_at_ms: BTreeMap::new(),
            injected: BTreeMap::new(),
            rng,
            network,
            clients,
        }
    }

    /// No more faults from here on, and those in effect end.
    pub fn heal(&mut self) {
        self.is_healed = true;
    }

    pub fn act(&mut self, now_ms: u64, machines: &mut [Machine], statuses: &BTreeMap<u64, Status>) {
        for (_, change) in
            self.scheduled.extract_if(.., |(at_ms, _)| *at_ms <= now_ms || self.is_healed)
        {
            match change {
                Change::Cut(from, to, is_cut) => self.network.set_cut(from, to, is_cut),
                Change::Resume(victim) => machines[victim].is_paused = false,
                Change::MendDisk(victim) => {
                    machines[victim].disk.set_failing(false);
                    machines[victim].disk.set_sync_ms_max(machines[victim].sync_ms_max);
                }
            }
        }
        for (index, machine) in
            machines.iter_mut().enumerate().filter(|(_, machine)| !machine.is_running())
        {
            let delay_ms = if now_ms == 1 { self.rng.u64(..100) } else { self.duration_ms() };
            if *self.restart_at_ms.entry(index).or_insert(now_ms + delay_ms) <= now_ms
                || self.is_healed
            {
                self.restart_at_ms.remove(&index);
                machine.start();
            }
        }
        if now_ms >= self.next_fault_ms && !self.is_healed {
            self.next_fault_ms = now_ms + self.rng.u64(1..self.gap_ms_max);
            let fault = self.repertoire[self.rng.usize(..self.repertoire.len())];
            let leader = statuses
                .values()
                .find(|status| status.role == Role::Leader)
                .filter(|_| self.rng.bool());
            let victim =
                leader.map_or(self.rng.usize(..machines.len()), |leader| leader.id as usize);
            let loses_data = matches!(fault, Fault::FlippedBit | Fault::Wipe);
            if !loses_data
                || (now_ms >= self.next_loss_ms && can_spare_a_disk(machines.len(), statuses))
            {
                tracing::info!(now_ms, victim, "injecting {fault:?}");
                *self.injected.entry(fault).or_default() += 1;
                self.inject(fault, victim, now_ms, machines);
            }
        }
    }

    fn inject(&mut self, fault: Fault, victim: usize, now_ms: u64, machines: &mut [Machine]) {
        let members: Vec<_> = machines.iter().map(|machine| machine.endpoint.ip).collect();
        let (ip, other) = (members[victim], members[self.rng.usize(..members.len())]);
        let (machine, until_ms) = (&mut machines[victim], now_ms + self.duration_ms());
        match fault {
            Fault::Kill => machine.kill(),
            Fault::Terminate => machine.terminate(),
            Fault::PowerLoss => machine.lose_power(),
            Fault::PowerLossEverywhere => machines.iter_mut().for_each(Machine::lose_power),
            Fault::Pause => {
                machine.is_paused = true;
                self.scheduled.push((until_ms, Change::Resume(victim)));
            }
            Fault::Isolation => self.cut_off(ip, &members, now_ms, until_ms),
            Fault::OneWayCut if self.rng.bool() => {
                members.iter().for_each(|&other| self.cut(other, ip, now_ms, until_ms))
            }
            Fault::OneWayCut => self.cut(ip, other, now_ms, until_ms),
            Fault::FlappingLink => {
                let period_ms = self.rng.u64(50..800);
                for from_ms in (now_ms..until_ms).step_by(period_ms as usize) {
                    self.cut_off(ip, &[other], from_ms, from_ms + period_ms * 2 / 3);
                }
            }
            Fault::ClientCutOff => {
                let client = self.clients[self.rng.usize(..self.clients.len())];
                // For about as long as a session lasts, so that some just do and some just do not.
                let until_ms = now_ms + self.rng.u64(3000..8000);
                self.cut_off(client, &members, now_ms, until_ms);
            }
            Fault::ConnectionResets => self.network.reset_connections(ip),
            Fault::ClockJump => machine.set_clock_error(self.rng.i64(-3_600_000..3_600_000)),
            Fault::SlowDisk | Fault::FailingDisk => {
                machine.disk.set_sync_ms_max(self.rng.u64(10..1000));
                machine.disk.set_failing(fault == Fault::FailingDisk);
                self.scheduled.push((until_ms, Change::MendDisk(victim)));
            }
            Fault::FlippedBit => {
                machine.lose_power();
                // The damage may lie unnoticed until any later start, so nothing more may be lost.
                if machine.disk.flip_a_bit() {
                    self.next_loss_ms = u64::MAX;
                }
            }
            Fault::Wipe => {
                machine.replace_disk();
                self.next_loss_ms = now_ms + QUIET_MS_AFTER_LOSS;
            }
        }
    }

    fn cut_off(&mut self, ip: IpAddr, others: &[IpAddr], from_ms: u64, until_ms: u64) {
        for &other in others {
            self.cut(ip, other, from_ms, until_ms);
            self.cut(other, ip, from_ms, until_ms);
        }
    }

    fn cut(&mut self, from: IpAddr, to: IpAddr, from_ms: u64, until_ms: u64) {
        self.scheduled.extend([
            (from_ms, Change::Cut(from, to, true)),
            (until_ms, Change::Cut(from, to, false)),
        ]);
    }

    /// Shorter than an election, than a lease, or than a session, or longer than all three.
    fn duration_ms(&mut self) -> u64 {
        let limit_ms = [100, 1000, 3000, 9000][self.rng.usize(..4)];
        self.rng.u64(1..limit_ms)
    }
}

/// Losing a majority of disks takes a person to mend, so it is not tried.
fn can_spare_a_disk(machines: usize, statuses: &BTreeMap<u64, Status>) -> bool {
    let voters = |status: &Status| {
        status.members.iter().filter(|member| member.role == MemberRole::Voter).count()
    };
    statuses.len() == machines
        && statuses.values().all(|status| status.ready && voters(status) >= 3)
}
