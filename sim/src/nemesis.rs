//! What goes wrong, and when it is put right.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use fastrand::Rng;
use paddock_admin_api::{Change, MemberRole, Role, Status};

use crate::clients::Errand;
use crate::trial::Trial;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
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
    HandOff,
    /// Of some voters, which are later promoted again.
    Demotion,
    /// Of some voters, which are later added and promoted again, with the disks that they had.
    Removal,
    RemovalAndWipe,
}

impl Fault {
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
    /// What the member's token file holds. Only faults that call the admin API need it.
    fn admin_token(&self, member: usize) -> Option<String>;
}

/// Data is destroyed only once the last loss has had time to show in the statuses.
const QUIET_MS_AFTER_LOSS: u64 = 6000;

enum Scheduled {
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
    scheduled: Vec<(u64, Scheduled)>,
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
                Scheduled::Cut(from, to, is_cut) => world.set_cut(from, to, is_cut),
                Scheduled::Relieve(fault, victim) => world.relieve(fault, victim),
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
        self.assist_administrator(now_ms, world);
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

    fn assist_administrator(&mut self, now_ms: u64, world: &mut impl World) {
        let mut desk = self.trial.desk.lock();
        for member in std::mem::take(&mut desk.to_wipe) {
            world.inflict(Fault::Wipe, member as usize, &mut self.rng);
        }
        if desk.is_busy() {
            let token = |member| Some((member, world.admin_token(member)?));
            desk.tokens = (0..self.trial.members.len()).filter_map(token).collect();
        }
        if desk.errand.as_ref().is_some_and(|it| !matches!(it.change, Change::HandOffTo { .. })) {
            self.next_loss_ms = self.next_loss_ms.max(now_ms + QUIET_MS_AFTER_LOSS);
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
        let has_errand = self.trial.desk.lock().errand.is_some();
        let is_possible = match fault {
            Fault::HandOff => !has_errand,
            // Fewer voters could not spare the one whose damage is yet to show.
            Fault::Demotion | Fault::Removal | Fault::RemovalAndWipe => {
                !has_errand && self.next_loss_ms != u64::MAX && listed_voters(statuses).len() > 1
            }
            _ => true,
        };
        is_possible.then(|| (fault, leader.unwrap_or_else(|| self.rng.usize(..members))))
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
            Fault::HandOff | Fault::Demotion | Fault::Removal | Fault::RemovalAndWipe => {
                let change = match fault {
                    Fault::HandOff => {
                        Change::HandOffTo { id: self.rng.u64(..members.len() as u64) }
                    }
                    Fault::Demotion => Change::Demote { ids: self.leavers(victim as u64) },
                    _ => Change::Remove { ids: self.leavers(victim as u64) },
                };
                let (wipes, until_ms) =
                    (fault == Fault::RemovalAndWipe, until_ms.min(self.trial.faults_end_ms));
                self.trial.desk.lock().errand = Some(Errand { change, wipes, until_ms });
            }
            _ => self.inflict(fault, victim, until_ms, world),
        }
    }

    /// From one voter to all but one, and `victim` among them if it is a voter.
    fn leavers(&mut self, victim: u64) -> BTreeSet<u64> {
        let mut voters = listed_voters(&self.trial.history.lock().statuses);
        self.rng.shuffle(&mut voters);
        voters.sort_by_key(|&voter| voter != victim);
        voters[..self.rng.usize(1..voters.len())].iter().copied().collect()
    }

    fn inflict(&mut self, fault: Fault, victim: usize, until_ms: u64, world: &mut impl World) {
        world.inflict(fault, victim, &mut self.rng);
        self.scheduled.push((until_ms, Scheduled::Relieve(fault, victim)));
    }

    fn cut_off(&mut self, ip: IpAddr, others: &[IpAddr], from_ms: u64, until_ms: u64) {
        for &other in others {
            self.cut(ip, other, from_ms, until_ms);
            self.cut(other, ip, from_ms, until_ms);
        }
    }

    fn cut(&mut self, from: IpAddr, to: IpAddr, from_ms: u64, until_ms: u64) {
        self.scheduled.extend([
            (from_ms, Scheduled::Cut(from, to, true)),
            (until_ms, Scheduled::Cut(from, to, false)),
        ]);
    }
}

/// Shorter than an election, than a lease, or than a session, or longer than all three.
fn duration_ms(rng: &mut Rng) -> u64 {
    let limit_ms = [100, 1000, 3000, 9000][rng.usize(..4)];
    rng.u64(1..limit_ms)
}

fn listed_voters(statuses: &BTreeMap<u64, Status>) -> Vec<u64> {
    statuses.values().map(|status| status.listed_voters.clone()).max().unwrap_or_default()
}

/// Losing a majority of disks takes a person to mend, so it is not tried.
fn can_spare_a_disk(machines: usize, statuses: &BTreeMap<u64, Status>) -> bool {
    let voters = |status: &Status| {
        status.members.iter().filter(|member| member.role == MemberRole::Voter).count()
    };
    statuses.len() == machines
        && statuses.values().all(|status| status.ready && voters(status) >= 3)
}
