//! The planner against a model of Kubernetes and of an ensemble, with failures and stale views.
//!
//! The model's leader grants every change that it is asked for. The real one also checks the
//! quorum, but here the planner has to be right by itself.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use paddock_admin_api::{Change, MemberRole, Role, Status};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner, contextualize_config};

use super::Step;
use crate::fixtures::{self, RUNNING, running};
use crate::observation::{Observation, Phase, Pod};
use crate::report::{is_settled, report};
use crate::resources::{MOUNTS_ANNOTATION, Part, REVISION_ANNOTATION};
use crate::roster::is_majority;

const MISSING_IMAGE: &str = "paddock:0";
/// It runs, and never joins.
const MUTE_IMAGE: &str = "paddock:1";
const GOOD_IMAGE: &str = "paddock:2";
const TICK: SignedDuration = SignedDuration::from_secs(5);
const ROUNDS_MAX: usize = 200;

#[derive(Clone, Copy, Debug)]
enum Event {
    /// The operator takes a view, to act on later.
    Look,
    /// It acts on its last view, perhaps not for the first time.
    Act,
    Pass,
    /// Kubernetes and the ensemble move on, for the members whose bit is set.
    Tick(u16),
    Scale(u8),
    SetImage(u8),
    /// Nothing tells Kubernetes until a later tick.
    KillNode(u8),
    ReviveNode(u8),
    DeleteClaim(u8),
    CutOffOperator(bool),
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        3 => Just(Event::Look),
        3 => Just(Event::Act),
        14 => Just(Event::Pass),
        6 => any::<u16>().prop_map(Event::Tick),
        10 => Just(Event::Tick(u16::MAX)),
        2 => (1..=9u8).prop_map(Event::Scale),
        2 => (0..6u8).prop_map(Event::SetImage),
        2 => (0..5u8).prop_map(Event::KillNode),
        4 => (0..5u8).prop_map(Event::ReviveNode),
        1 => (0..5u8).prop_map(Event::DeleteClaim),
        1 => prop::bool::weighted(0.3).prop_map(Event::CutOffOperator),
    ]
}

#[derive(Clone)]
struct Replica {
    pod: Pod,
    image: String,
    /// What it says while it has no leader, which may be out of date.
    known_voters: BTreeSet<u8>,
    is_caught_up: bool,
}

struct World {
    /// What the API server holds, apart from pods and claims.
    stored: Observation,
    replicas: BTreeMap<u8, Replica>,
    deleted_claims: BTreeSet<u8>,
    /// Members whose volume has been replaced, and not yet refilled.
    emptied: BTreeSet<u8>,
    dead_nodes: BTreeSet<u8>,
    voters: BTreeSet<u8>,
    /// Halfway through a change, the former voters. A quorum needs most of them too.
    outgoing: Option<BTreeSet<u8>>,
    learners: BTreeSet<u8>,
    leader: Option<u8>,
    is_operator_cut_off: bool,
    /// Gives pods their uids, and objects their versions.
    counter: u64,
    view: Option<View>,
    steps_taken: BTreeSet<String>,
}

#[derive(Clone)]
struct View {
    observation: Observation,
    /// Nodes that have died since. No step can be blamed for what they cost.
    died_since: BTreeSet<u8>,
    /// Whether the spec has changed since, or a node has died.
    is_overtaken: bool,
}

impl World {
    fn new(size: u8) -> Self {
        let mut stored = running(&vec!["F"; size.into()].join(" "));
        stored.pods.clear();
        stored.ensemble.spec.image = Some(GOOD_IMAGE.into());
        stored.apply();
        let mut world = Self {
            stored,
            replicas: [].into(),
            deleted_claims: [].into(),
            emptied: [].into(),
            dead_nodes: [].into(),
            voters: (0..size).collect(),
            learners: [].into(),
            leader: None,
            is_operator_cut_off: false,
            counter: 0,
            view: None,
            outgoing: None,
            steps_taken: [].into(),
        };
        (0..4).for_each(|_| world.tick(u16::MAX));
        world
    }

    fn handle(&mut self, event: Event) {
        if let (Some(view), Event::Scale(_) | Event::SetImage(_) | Event::KillNode(_)) =
            (&mut self.view, event)
        {
            view.is_overtaken = true;
        }
        let spec = &mut self.stored.ensemble.spec;
        match event {
            Event::Look => self.view = Some(self.look()),
            Event::Act => self.view.clone().iter().for_each(|view| self.act(view)),
            Event::Pass => {
                // Passes never overlap, but a call can arrive twice, and late.
                self.view.take_if(|view| view.is_overtaken);
                self.act(&self.look());
            }
            Event::Tick(members) => self.tick(members),
            Event::Scale(size) => spec.replicas = size,
            Event::SetImage(version) => spec.image = Some(format!("paddock:{version}")),
            Event::KillNode(id) => {
                if self.dead_nodes.insert(id) {
                    self.view.iter_mut().for_each(|view| view.died_since.extend([id]));
                }
            }
            // Only a new pod would cure it, and that would lose data that the quorum needs.
            Event::DeleteClaim(id) if !self.joins(id) && !self.is_quorum(|it| it != id) => {}
            // A pod that is going takes the data along, whatever the operator does.
            Event::DeleteClaim(id) if self.runs(id) && id < self.set_size() => {
                self.view = None;
                self.deleted_claims.insert(id);
            }
            Event::DeleteClaim(_) => {}
            Event::ReviveNode(id) => self.dead_nodes.retain(|dead| *dead != id),
            Event::CutOffOperator(is_cut_off) => self.is_operator_cut_off = is_cut_off,
        }
    }

    fn look(&self) -> View {
        View { observation: self.observe(), died_since: [].into(), is_overtaken: false }
    }

    fn is_quorum(&self, counts: impl Fn(u8) -> bool) -> bool {
        self.outgoing.iter().chain([&self.voters]).all(|voters| is_majority(voters, &counts))
    }

    fn joins(&self, id: u8) -> bool {
        self.replicas.get(&id).is_some_and(|it| it.pod.is_running() && it.image != MUTE_IMAGE)
    }

    fn runs(&self, id: u8) -> bool {
        !self.dead_nodes.contains(&id)
            && self.replicas.get(&id).is_some_and(|it| it.pod.is_running())
    }

    fn is_in_touch(&self, id: u8) -> bool {
        self.runs(id) && self.joins(id)
    }

    fn can_vote(&self, id: u8) -> bool {
        self.is_in_touch(id) && !self.emptied.contains(&id)
    }

    /// A pod that the StatefulSet is about to delete does not count.
    fn has_quorum(&self, forgiven: &BTreeSet<u8>) -> bool {
        let is_up = |id| self.joins(id) && (self.runs(id) || forgiven.contains(&id));
        self.is_quorum(|id| is_up(id) && !self.emptied.contains(&id) && id < self.set_size())
    }

    fn leader(&self) -> Option<u8> {
        self.leader.filter(|id| {
            self.has_quorum(&[].into()) && self.can_vote(*id) && self.voters.contains(id)
        })
    }

    fn keeps_up(&self, id: u8) -> bool {
        self.leader().is_some() && self.is_in_touch(id) && self.replicas[&id].is_caught_up
    }

    fn serves(&self, id: u8) -> bool {
        self.keeps_up(id) && self.can_vote(id) && self.voters.contains(&id)
    }

    fn set_size(&self) -> u8 {
        self.stored.parts[&Part::StatefulSet].data["spec"]["replicas"].as_u64().unwrap() as u8
    }

    fn tick(&mut self, members: u16) {
        self.stored.now += TICK;
        self.leader = self.leader().or(self.voters.iter().copied().find(|id| self.can_vote(*id)));
        let has_leader = self.leader().is_some();
        self.outgoing.take_if(|_| members & 1 == 1 && has_leader);
        for id in (0..9).filter(|id| members >> id & 1 == 1) {
            self.advance(id);
        }
    }

    /// One step of a pod's life.
    fn advance(&mut self, id: u8) {
        let (now, is_wanted, serves) = (self.stored.now, id < self.set_size(), self.serves(id));
        let is_member = self.voters.contains(&id) || self.learners.contains(&id);
        let is_fed = is_member && self.is_in_touch(id) && self.leader().is_some();
        let Some(replica) = self.replicas.get_mut(&id) else {
            if is_wanted {
                self.create_pod(id, now);
            }
            return;
        };
        if is_fed {
            replica.known_voters =
                self.outgoing.iter().fold(self.voters.clone(), |all, old| &all | old);
        }
        let pod = &mut replica.pod;
        pod.has_served |= serves;
        pod.unready_since = if serves { None } else { pod.unready_since.or(Some(now)) };
        match pod.phase {
            Phase::Terminating if !self.dead_nodes.contains(&id) => {
                self.replicas.remove(&id);
                self.emptied.extend(self.deleted_claims.take(&id));
            }
            _ if !is_wanted => replica.terminate(now),
            Phase::Stopped if replica.image != MISSING_IMAGE && !self.dead_nodes.contains(&id) => {
                pod.phase = RUNNING
            }
            _ => {
                if std::mem::replace(&mut replica.is_caught_up, is_fed) && is_fed {
                    self.emptied.remove(&id);
                }
            }
        }
    }

    fn create_pod(&mut self, id: u8, now: Timestamp) {
        let template = &self.stored.parts[&Part::StatefulSet].data["spec"]["template"];
        let mut metadata = fixtures::at(
            template["metadata"]["annotations"][REVISION_ANNOTATION].as_str().unwrap(),
        );
        self.counter += 1;
        metadata.uid = Some(self.counter.to_string());
        let pod = Pod {
            metadata,
            phase: Phase::Stopped,
            unready_since: Some(now),
            has_served: false,
            status: Err("down".into()),
        };
        let image = template["spec"]["containers"][0]["image"].as_str().unwrap().into();
        let known_voters = self.voters.clone();
        self.replicas.insert(id, Replica { pod, image, known_voters, is_caught_up: false });
    }

    fn observe(&self) -> Observation {
        let mut view = self.stored.clone();
        let entry = |id: u8| {
            let is_voter =
                self.voters.contains(&id) && !(self.emptied.contains(&id) && self.runs(id));
            let lag = self.is_in_touch(id).then(|| if self.keeps_up(id) { 0 } else { 5000 });
            fixtures::entry(id, if is_voter { MemberRole::Voter } else { MemberRole::Learner }, lag)
        };
        let members = self.voters.union(&self.learners).copied().map(entry).collect();
        let (changing_voters, follower) =
            (self.outgoing.is_some(), fixtures::follower(&view, [].into()));
        let common = Status { members, changing_voters, ..follower };
        for (&id, Replica { pod, known_voters, .. }) in &self.replicas {
            let role = match self.leader() {
                _ if !self.voters.contains(&id) || self.emptied.contains(&id) => Role::Learner,
                Some(leader) if leader == id => Role::Leader,
                // A deposed leader may not know it yet.
                None if self.leader == Some(id) => Role::Leader,
                Some(_) if self.joins(id) => Role::Follower,
                _ => Role::Electing,
            };
            let voters = match self.leader() == Some(id) {
                true => self.voters.iter().chain(self.outgoing.iter().flatten()).collect(),
                false => Vec::from_iter(known_voters),
            };
            let voters = voters.into_iter().map(|&id| id.into()).collect();
            let answers = self.runs(id) && !self.is_operator_cut_off;
            let status =
                answers.then(|| Status { role, voters, ready: self.serves(id), ..common.clone() });
            view.pods.insert(id, Pod { status: status.ok_or("silent".into()), ..pod.clone() });
        }
        let claim = |&id| (id, fixtures::claim(&self.stored, self.deleted_claims.contains(&id)));
        view.claims = self.replicas.keys().map(claim).collect();
        view
    }

    fn act(&mut self, View { observation: view, died_since, .. }: &View) {
        let Some(step) = view.next_task().and_then(|task| task.step) else { return };
        let (had_quorum, kept_the_data) = (self.has_quorum(died_since), self.keeps_the_data());
        self.steps_taken
            .extend(format!("{step:?}").split(|c: char| !c.is_alphabetic()).map(Into::into));
        match &step {
            Step::Apply(parts) => self.apply(view, parts),
            Step::Change(leader, change)
                if self.leader() == Some(*leader) && self.outgoing.is_none() =>
            {
                self.change(change)
            }
            Step::Evict(id) | Step::ReleaseVolume(id) => self.evict(view, *id),
            Step::RefreshMounts(ids, mark) => {
                for (_, it) in self.replicas.iter_mut().filter(|(id, _)| ids.contains(id)) {
                    it.pod
                        .metadata
                        .annotations
                        .get_or_insert_default()
                        .insert(MOUNTS_ANNOTATION.into(), mark.clone());
                }
            }
            Step::Change(..) => {}
            other => panic!("nothing here calls for {other:?}"),
        }
        let is_stated_outage = matches!(step, Step::Evict(_)) && self.voters.len() < 3;
        let has_quorum = self.has_quorum(died_since);
        assert!(!had_quorum || has_quorum || is_stated_outage, "{step:?} broke the quorum");
        assert!(!kept_the_data || self.keeps_the_data(), "{step:?} gave up most volumes");
        let highest = self.voters.iter().chain(self.outgoing.iter().flatten()).max();
        assert!(highest < Some(&self.set_size()), "{step:?} left a voter with no pod");
    }

    fn keeps_the_data(&self) -> bool {
        let is_going = |id| {
            let is_released =
                self.replicas.get(&id).is_some_and(|it| it.pod.phase == Phase::Terminating);
            self.emptied.contains(&id) || (self.deleted_claims.contains(&id) && is_released)
        };
        self.is_quorum(|id| !is_going(id))
    }

    fn apply(&mut self, view: &Observation, parts: &[Part]) {
        for part in parts {
            if self.stored.parts[part].resource_version() != view.parts[part].resource_version() {
                return;
            }
            self.counter += 1;
            let mut object = view.blueprint().build(*part).unwrap();
            object.metadata.resource_version = Some(self.counter.to_string());
            self.stored.parts.insert(*part, object);
        }
    }

    fn change(&mut self, change: &Change) {
        let before = self.voters.clone();
        let is_among = |ids: &BTreeSet<u64>, id: &u8| ids.contains(&u64::from(*id));
        match change {
            Change::Add { id, .. } if !self.voters.contains(&(*id as u8)) => {
                self.learners.extend([*id as u8])
            }
            Change::Promote { ids } => {
                // The leader gives the vote to the disk that has caught up, be it new or not.
                let promoted = self.learners.iter().copied().filter(|id| is_among(ids, id));
                let filled = BTreeSet::from_iter(promoted.filter(|id| self.keeps_up(*id)));
                self.emptied = &self.emptied - &filled;
                self.voters.extend(self.learners.extract_if(.., |id| is_among(ids, id)))
            }
            Change::Demote { ids } => {
                self.learners.extend(self.voters.extract_if(.., |id| is_among(ids, id)))
            }
            Change::Remove { ids } => self.learners.retain(|id| !is_among(ids, id)),
            Change::HandOffFrom { id } => {
                let heir = self.voters.iter().find(|&&it| u64::from(it) != *id && self.serves(it));
                self.leader = heir.copied().or(self.leader);
            }
            Change::Add { .. } | Change::HandOffTo { .. } => {}
        }
        self.outgoing = (self.voters != before).then_some(before);
    }

    /// With its precondition. The disruption budget is a second guard, and left out.
    fn evict(&mut self, view: &Observation, id: u8) {
        let is_same = |it: &&mut Replica| it.pod.metadata.uid == view.pods[&id].metadata.uid;
        let now = self.stored.now;
        self.replicas.get_mut(&id).filter(is_same).into_iter().for_each(|it| it.terminate(now));
    }

    /// With a spec that can work, a minority of dead nodes must not keep the ensemble from serving.
    fn regain_quorum(&mut self) {
        self.is_operator_cut_off = false;
        let image = self.stored.ensemble.spec.image.get_or_insert_default();
        if [MISSING_IMAGE, MUTE_IMAGE].contains(&image.as_str()) {
            *image = GOOD_IMAGE.into();
        }
        let is_intact = |id| !self.emptied.contains(&id) && !self.deleted_claims.contains(&id);
        if self.is_quorum(|id| is_intact(id) && !self.dead_nodes.contains(&id)) {
            self.run_until(|world| world.leader().is_some());
        }
    }

    /// With the failures over too, the spec must come into effect.
    fn settle(&mut self) {
        self.dead_nodes.clear();
        // As the status advises: fewer could not refill a volume.
        let spec = &mut self.stored.ensemble.spec;
        if !self.deleted_claims.is_empty() && self.voters.len() < 3 {
            spec.replicas = spec.replicas.max(3);
        }
        let wanted = spec.replicas;
        self.run_until(|world| {
            let view = world.observe();
            view.next_task().is_none() && is_settled(&report(&view, None, None))
        });
        let revision = self.observe().blueprint().revision();
        assert!(self.voters.iter().copied().eq(0..wanted) && self.learners.is_empty());
        assert!(self.replicas.keys().copied().eq(0..wanted));
        for (id, Replica { pod, .. }) in &self.replicas {
            assert!(
                pod.annotation(REVISION_ANNOTATION) == Some(&revision)
                    && !self.deleted_claims.contains(id)
            );
        }
    }

    fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        for _ in 0..ROUNDS_MAX {
            if is_done(self) {
                return;
            }
            self.act(&self.look());
            (0..2).for_each(|_| self.tick(u16::MAX));
        }
        panic!("it is stuck at {:?}", self.observe().next_task());
    }
}

impl Replica {
    fn terminate(&mut self, now: Timestamp) {
        self.pod.phase = Phase::Terminating;
        self.pod.unready_since.get_or_insert(now);
    }
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for more cases, or for others.
#[test]
fn the_planner_never_breaks_a_quorum_and_always_converges() {
    let config = Config {
        cases: 96,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..<_>::default()
    };
    let steps_taken = RefCell::new(BTreeSet::new());
    let scenario = (1..=5u8, prop::collection::vec(event(), 0..100));
    let outcome = TestRunner::new(contextualize_config(config)).run(&scenario, |(size, events)| {
        let mut world = World::new(size);
        events.into_iter().for_each(|event| world.handle(event));
        world.regain_quorum();
        world.settle();
        steps_taken.borrow_mut().append(&mut world.steps_taken);
        Ok(())
    });
    outcome.unwrap();
    for step in ["Add", "Promote", "Demote", "Remove", "HandOffFrom", "Evict", "ReleaseVolume"] {
        assert!(steps_taken.borrow().contains(step), "no case came to {step}");
    }
}
