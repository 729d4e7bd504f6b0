//! What goes wrong, and when it is put right.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use fastrand::Rng;
use paddock_admin_api::{MemberRole, Role, Status};

use crate::trial::Trial;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    KillEverywhere,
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
    FullDisk,
    FullDiskEverywhere,
    FailingDisk,
    FlippedBit,
    Wipe,
}

impl Fault {
    pub const ALL: [Self; 18] = {
        use Fault::*;
        [
            Kill,
            KillEverywhere,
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
            FullDisk,
            FullDiskEverywhere,
            FailingDisk,
            FlippedBit,
            Wipe,
        ]
    };

    fn on_each_machine(self) -> Option<Self> {
        match self {
            Self::KillEverywhere => Some(Self::Kill),
            Self::PowerLossEverywhere => Some(Self::PowerLoss),
            Self::FullDiskEverywhere => Some(Self::FullDisk),
            _ => None,
        }
    }
}

/// The machines and the network, simulated or real. Members are numbered from 0.
pub trait World {
    fn is_running(&mut self, member: usize) -> bool;
    fn start(&mut self, member: usize);
    fn set_cut(&mut self, from: IpAddr, to: IpAddr, is_cut: bool);
    /// A fault of one machine, other than a cut.
    fn inflict(&mut self, fault: Fault, member: usize, rng: &mut Rng);
    /// Ends the fault, if it is of a kind that lasts.
    fn relieve(&mut self, fault: Fault, member: usize);
}

/// Data is destroyed only once the last loss has had time to show in the statuses.
const QUIET_MS_AFTER_LOSS: u64 = 6000;

enum Change {
    Cut(IpAddr, IpAddr, bool),
    Relieve(Fault, usize),
}

pub struct Nemesis {
    trial: Trial,
    rng: Rng,
    repertoire: Vec<Fault>,
    gap_ms_max: u64,
    next_fault_ms: u64,
    next_loss_ms: u64,
    scheduled: Vec<(u64, Change)>,
    /// When each machine's supervisor will start a server that is down.
    start_at_ms: BTreeMap<usize, u64>,
    pub injected: BTreeMap<Fault, u64>,
    pub victims: BTreeSet<(Fault, usize)>,
}

impl Nemesis {
    pub fn new(trial: Trial, repertoire: Vec<Fault>, gap_ms_max: u64, mut rng: Rng) -> Self {
        Self {
            start_at_ms: (0..trial.members.len()).map(|member| (member, rng.u64(..100))).collect(),
            next_fault_ms: rng.u64(..2000),
            next_loss_ms: 0,
            scheduled: Vec::new(),
            injected: BTreeMap::new(),
            victims: BTreeSet::new(),
            trial,
            rng,
            repertoire,
            gap_ms_max,
        }
    }

    /// Once the trial's faults end, so do those that are in effect.
    pub fn act(&mut self, now_ms: u64, world: &mut impl World) {
        let is_healed = now_ms >= self.trial.faults_end_ms;
        for (_, change) in self.scheduled.extract_if(.., |(at_ms, _)| *at_ms <= now_ms || is_healed)
        {
            match change {
                Change::Cut(from, to, is_cut) => world.set_cut(from, to, is_cut),
                Change::Relieve(fault, victim) => world.relieve(fault, victim),
            }
        }
        for member in 0..self.trial.members.len() {
            let later = || now_ms + duration_ms(&mut self.rng);
            if !world.is_running(member)
                && (*self.start_at_ms.entry(member).or_insert_with(later) <= now_ms || is_healed)
            {
                self.start_at_ms.remove(&member);
                world.start(member);
            }
        }
        if now_ms >= self.next_fault_ms && !is_healed {
            self.next_fault_ms = now_ms + self.rng.u64(1..self.gap_ms_max);
            if let Some((fault, victim)) = self.choose(now_ms) {
                tracing::info!(now_ms, victim, "injecting {fault:?}");
                *self.injected.entry(fault).or_default() += 1;
                self.victims.insert((fault, victim));
                self.inject(fault, victim, now_ms, world);
            }
        }
    }

    fn choose(&mut self, now_ms: u64) -> Option<(Fault, usize)> {
        let (members, statuses) = (self.trial.members.len(), &self.trial.history.lock().statuses);
        let fault = self.repertoire[self.rng.usize(..self.repertoire.len())];
        let leader = statuses.values().find(|status| status.role == Role::Leader);
        let leader = leader.filter(|_| self.rng.bool()).map(|leader| leader.id as usize);
        if matches!(fault, Fault::FlippedBit | Fault::Wipe) {
            if now_ms < self.next_loss_ms || !can_spare_a_disk(members, statuses) {
                return None;
            }
            // Damage may lie unnoticed until any later start, so after it nothing more may be lost.
            self.next_loss_ms =
                if fault == Fault::Wipe { now_ms + QUIET_MS_AFTER_LOSS } else { u64::MAX };
        }
        Some((fault, leader.unwrap_or_else(|| self.rng.usize(..members))))
    }

    fn inject(&mut self, fault: Fault, victim: usize, now_ms: u64, world: &mut impl World) {
        let members = self.trial.members.clone();
        let (ip, other) = (members[victim], members[self.rng.usize(..members.len())]);
        let until_ms = now_ms + duration_ms(&mut self.rng);
        match fault {
            _ if let Some(each) = fault.on_each_machine() => {
                (0..members.len()).for_each(|member| self.inflict(each, member, until_ms, world));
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
                let client = self.rng.choice(self.trial.clients()).expect("there are clients");
                // For about as long as a session lasts, so that some just do and some just do not.
                let until_ms = now_ms + self.rng.u64(3000..8000);
                self.cut_off(client, &members, now_ms, until_ms);
            }
            _ => self.inflict(fault, victim, until_ms, world),
        }
    }

    fn inflict(&mut self, fault: Fault, victim: usize, until_ms: u64, world: &mut impl World) {
        world.inflict(fault, victim, &mut self.rng);
        self.scheduled.push((until_ms, Change::Relieve(fault, victim)));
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
}

/// Shorter than an election, than a lease, or than a session, or longer than all three.
fn duration_ms(rng: &mut Rng) -> u64 {
    let limit_ms = [100, 1000, 3000, 9000][rng.usize(..4)];
    rng.u64(1..limit_ms)
}

/// Losing a majority of disks takes a person to mend, so it is not tried.
fn can_spare_a_disk(machines: usize, statuses: &BTreeMap<u64, Status>) -> bool {
    let voters = |status: &Status| {
        status.members.iter().filter(|member| member.role == MemberRole::Voter).count()
    };
    statuses.len() == machines
        && statuses.values().all(|status| status.ready && voters(status) >= 3)
}
