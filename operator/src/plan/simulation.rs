//! The planner against a model of Kubernetes and of an ensemble, with failures and stale views.
//!
//! The model's leader grants every change that it is asked for. The real one also checks the
//! quorum, but here the planner has to be right by itself.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use paddock_admin_api::{Change, MemberRole, Role, Status};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{Step, plan};
use crate::fixtures::{self, RUNNING, running};
use crate::observation::{Observation, Phase, Pod};
use crate::report::{is_settled, report};
use crate::resources::{MOUNTS_ANNOTATION, Part, REVISION_ANNOTATION};
use crate::roster::is_majority;

const BAD_IMAGE: &str = "paddock:0";
const TICK: SignedDuration = SignedDuration::from_secs(5);
const ROUNDS_TO_SETTLE_MAX: usize = 200;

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
        2 => (0..4u8).prop_map(Event::SetImage),
        2 => (0..5u8).prop_map(Event::KillNode),
        4 => (0..5u8).prop_map(Event::ReviveNode),
        1 => (0..5u8).prop_map(Event::DeleteClaim),
        1 => prop::bool::weighted(0.3).prop_map(Event::CutOffOperator),
    ]
}

#[derive(Clone)]
struct Replica {
    pod: Pod,
    has_bad_image: bool,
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
    learners: BTreeSet<u8>,
    leader: Option<u8>,
    is_operator_cut_off: bool,
    /// Gives pods their uids, and objects their versions.
    counter: u64,
    view: Option<Observation>,
}

impl World {
    fn new(size: u8) -> Self {
        let mut stored = running(&vec!["F"; size.into()].join(" "));
        stored.pods.clear();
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
        };
        (0..4).for_each(|_| world.tick(u16::MAX));
        world
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Look => self.view = Some(self.observe()),
            Event::Act => self.view.clone().iter().for_each(|view| self.act(view)),
            Event::Pass => self.act(&self.observe()),
            Event::Tick(members) => self.tick(members),
            // No view can guard against what a person or a failure does after it was taken. One
            // that is a moment old and shows neither is what the next `Look` gives.
            Event::Scale(size) => (self.stored.ensemble.spec.replicas, self.view) = (size, None),
            Event::SetImage(version) => {
                (self.stored.ensemble.spec.image, self.view) =
                    (Some(format!("paddock:{version}")), None);
            }
            Event::KillNode(id) => {
                self.view = None;
                self.dead_nodes.insert(id);
            }
            Event::DeleteClaim(id) => {
                // A pod that is going takes the data along, whatever the operator does.
                if self.replicas.get(&id).is_some_and(|it| it.pod.phase != Phase::Terminating) {
                    self.view = None;
                    self.deleted_claims.insert(id);
                }
            }
            Event::ReviveNode(id) => self.dead_nodes.retain(|dead| *dead != id),
            Event::CutOffOperator(is_cut_off) => self.is_operator_cut_off = is_cut_off,
        }
    }

    fn runs(&self, id: u8) -> bool {
        !self.dead_nodes.contains(&id)
            && self.replicas.get(&id).is_some_and(|it| it.pod.is_running())
    }

    fn can_vote(&self, id: u8) -> bool {
        self.runs(id) && !self.emptied.contains(&id)
    }

    /// A pod that the StatefulSet is about to delete does not count.
    fn has_quorum(&self) -> bool {
        is_majority(&self.voters, |id| self.can_vote(id) && id < self.set_size())
    }

    fn leader(&self) -> Option<u8> {
        self.leader.filter(|id| self.has_quorum() && self.can_vote(*id) && self.voters.contains(id))
    }

    fn keeps_up(&self, id: u8) -> bool {
        self.leader().is_some() && self.runs(id) && self.replicas[&id].is_caught_up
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
        for id in (0..9).filter(|id| members >> id & 1 == 1) {
            self.advance(id);
        }
    }

    /// One step of a pod's life.
    fn advance(&mut self, id: u8) {
        let (now, is_wanted, serves) = (self.stored.now, id < self.set_size(), self.serves(id));
        let is_member = self.voters.contains(&id) || self.learners.contains(&id);
        let is_fed = is_member && self.runs(id) && self.leader().is_some();
        let Some(replica) = self.replicas.get_mut(&id) else {
            return is_wanted.then(|| self.create_pod(id, now)).unwrap_or_default();
        };
        let pod = &mut replica.pod;
        pod.unready_since = if serves { None } else { pod.unready_since.or(Some(now)) };
        match pod.phase {
            Phase::Terminating if !self.dead_nodes.contains(&id) => {
                self.replicas.remove(&id);
                self.emptied.extend(self.deleted_claims.take(&id));
            }
            _ if !is_wanted => replica.terminate(now),
            Phase::Stopped if !replica.has_bad_image && !self.dead_nodes.contains(&id) => {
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
            status: Err("down".into()),
        };
        let has_bad_image = template["spec"]["containers"][0]["image"] == BAD_IMAGE;
        self.replicas.insert(id, Replica { pod, has_bad_image, is_caught_up: false });
    }

    fn observe(&self) -> Observation {
        let mut view = self.stored.clone();
        let entry = |id: u8| {
            let is_voter =
                self.voters.contains(&id) && !(self.emptied.contains(&id) && self.runs(id));
            let lag = self.runs(id).then(|| if self.keeps_up(id) { 0 } else { 5000 });
            fixtures::entry(id, if is_voter { MemberRole::Voter } else { MemberRole::Learner }, lag)
        };
        let members = self.voters.union(&self.learners).copied().map(entry).collect();
        let voters = self.voters.iter().map(|&id| id.into()).collect();
        let common = Status { members, ..fixtures::follower(&view, voters) };
        for (&id, Replica { pod, .. }) in &self.replicas {
            let role = match self.leader() {
                _ if !self.voters.contains(&id) || self.emptied.contains(&id) => Role::Learner,
                Some(leader) if leader == id => Role::Leader,
                Some(_) => Role::Follower,
                None => Role::Electing,
            };
            let answers = self.runs(id) && !self.is_operator_cut_off;
            let status = answers.then(|| Status { role, ready: self.serves(id), ..common.clone() });
            view.pods.insert(id, Pod { status: status.ok_or("silent".into()), ..pod.clone() });
        }
        let claim = |&id| (id, fixtures::claim(&self.stored, self.deleted_claims.contains(&id)));
        view.claims = self.replicas.keys().map(claim).collect();
        view
    }

    fn act(&mut self, view: &Observation) {
        let Some(step) = plan(view).and_then(|task| task.step) else { return };
        let (had_quorum, kept_the_data) = (self.has_quorum(), self.keeps_the_data());
        match &step {
            Step::Apply(parts) => self.apply(view, parts),
            Step::Change(leader, change) if self.leader() == Some(*leader) => self.change(change),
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
        assert!(!had_quorum || self.has_quorum() || is_stated_outage, "{step:?} broke the quorum");
        assert!(!kept_the_data || self.keeps_the_data(), "{step:?} gave up most volumes");
        assert!(self.voters.last() < Some(&self.set_size()), "{step:?} left a voter with no pod");
    }

    fn keeps_the_data(&self) -> bool {
        let is_going = |id| {
            let is_released =
                self.replicas.get(&id).is_some_and(|it| it.pod.phase == Phase::Terminating);
            self.emptied.contains(&id) || (self.deleted_claims.contains(&id) && is_released)
        };
        is_majority(&self.voters, |id| !is_going(id))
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
        let is_among = |ids: &BTreeSet<u64>, id: &u8| ids.contains(&u64::from(*id));
        match change {
            Change::Add { id, .. } if !self.voters.contains(&(*id as u8)) => {
                self.learners.extend([*id as u8])
            }
            Change::Promote { ids } => {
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
    }

    /// With its precondition. The disruption budget is a second guard, and left out.
    fn evict(&mut self, view: &Observation, id: u8) {
        let is_same = |it: &&mut Replica| it.pod.metadata.uid == view.pods[&id].metadata.uid;
        let now = self.stored.now;
        self.replicas.get_mut(&id).filter(is_same).into_iter().for_each(|it| it.terminate(now));
    }

    /// With the failures over and a spec that can work, the ensemble must get there by itself.
    fn settle(&mut self) {
        self.dead_nodes.clear();
        self.is_operator_cut_off = false;
        let spec = &mut self.stored.ensemble.spec;
        spec.image.take_if(|image| image == BAD_IMAGE);
        // Fewer could not refill a volume.
        if !self.deleted_claims.is_empty() {
            spec.replicas = spec.replicas.max(3);
        }
        for _ in 0..ROUNDS_TO_SETTLE_MAX {
            let view = self.observe();
            if plan(&view).is_none() && is_settled(&report(&view, None, None)) {
                let (wanted, revision) = (view.ensemble.spec.replicas, view.blueprint().revision());
                assert!(self.voters.iter().copied().eq(0..wanted) && self.learners.is_empty());
                assert!(
                    self.replicas.keys().copied().eq(0..wanted) && self.deleted_claims.is_empty()
                );
                assert!(
                    view.pods
                        .values()
                        .all(|it| it.annotation(REVISION_ANNOTATION) == Some(&revision))
                );
                return;
            }
            self.act(&view);
            (0..2).for_each(|_| self.tick(u16::MAX));
        }
        panic!("it is stuck at {:?}", plan(&self.observe()));
    }
}

impl Replica {
    fn terminate(&mut self, now: Timestamp) {
        self.pod.phase = Phase::Terminating;
        self.pod.unready_since.get_or_insert(now);
    }
}

proptest! {
    // PROPTEST_CASES and PROPTEST_RNG_SEED ask for more, or for others.
    #![proptest_config(Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn the_planner_never_breaks_a_quorum_and_always_converges(
        size in 1..=5u8,
        events in prop::collection::vec(event(), 0..100),
    ) {
        let mut world = World::new(size);
        events.into_iter().for_each(|event| world.handle(event));
        world.settle();
    }
}
