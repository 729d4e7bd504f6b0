//! Observations for tests.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DynamicObject, ObjectMeta};
use paddock_admin_api::{EntryId, Member, MemberRole, Role, Status};

use crate::api::{Ensemble, EnsembleSpec};
use crate::certificates::{Certificates, Renewal, SecretKind, Secrets};
use crate::observation::{Claim, Observation, Phase, Pod};
use crate::plan::{Task, plan};
use crate::record::Record;
use crate::resources::{Blueprint, Part, REVISION_ANNOTATION};

pub const CLUSTER_ID: &str = "00000000000000aa";
pub const RUNNING: Phase = Phase::Running(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST));
const VOLUME_BYTES: u64 = 10 << 30;

pub type Edit = fn(&mut Observation);

/// The founded Ensemble `prod/zk`, with all its parts and a member for each word:
///
/// | word | the voter | word | the member |
/// |---|---|---|---|
/// | `L` | leads | `f` | has an empty volume |
/// | `F` | follows | `X` | follows in another cluster |
/// | `w` | follows, with an unready pod | `l` | is a learner that has caught up |
/// | `e` | is electing | `b` | is a learner that is behind |
/// | `?` | has a ready pod, but does not answer | `s` | has not been added |
/// | `c` | has a container that does not start | `-` | has no pod |
/// | `n` | runs, and has never served | | |
///
/// A star after the word marks an outdated pod, and `!` a claim that is being deleted.
pub fn running(members: &str) -> Observation {
    let words = Vec::from_iter((0..).zip(members.split(' ')));
    let spec = EnsembleSpec { replicas: words.len().try_into().unwrap(), ..<_>::default() };
    let mut observation = unseen(spec);
    observation.apply_parts(Some(CLUSTER_ID));

    let entries = Vec::from_iter(words.iter().filter_map(|&(id, word)| entry_for(id, &word[..1])));
    let voters = entries.iter().filter(|it| it.role == MemberRole::Voter).map(|it| it.id).collect();
    let follower = Status { members: entries, ..follower(&observation, voters) };
    let revision = observation.blueprint().revision();
    for (id, word) in words {
        observation.claims.insert(id, claim(&observation, word.contains('!')));
        let revision = if word.contains('*') { "earlier" } else { &revision };
        let (phase, status) = match &word[..1] {
            "-" => continue,
            "c" => (Phase::Stopped, Err("its pod cannot start: no such image".into())),
            "?" => (RUNNING, Err("it does not answer".into())),
            kind => (RUNNING, Ok(status(kind, follower.clone()))),
        };
        let unready_since = (!"LFX?".contains(&word[..1])).then_some(observation.now);
        let has_served = "LFX?we".contains(&word[..1]);
        observation
            .pods
            .insert(id, Pod { metadata: at(revision), phase, unready_since, has_served, status });
    }
    observation
}

/// An Ensemble that has its certificates, and nothing else.
pub fn unseen(spec: EnsembleSpec) -> Observation {
    let mut ensemble = Ensemble::new("zk", spec);
    ensemble.metadata.namespace = Some("prod".into());
    ensemble.metadata.uid = Some("first".into());
    let mut observation = Observation {
        now: Timestamp::from_second(1_800_000_000).unwrap(),
        ensemble,
        default_image: "paddock:1".into(),
        parts: [].into(),
        secrets: Secrets::default(),
        claims: [].into(),
        pods: [].into(),
    };
    observation.renew(Renewal::NewAuthority);
    observation.renew(Renewal::Replace);
    observation
}

pub fn follower(observation: &Observation, voters: BTreeSet<u64>) -> Status {
    Status {
        role: Role::Follower,
        ready: true,
        cluster_id: Some(CLUSTER_ID.into()),
        last_entry: Some(EntryId { term: 1, index: 1 }),
        listed_voters: voters.iter().copied().collect(),
        voters,
        tls: observation.secrets.mounted.as_ref().map(|it| it.as_status()),
        ..<_>::default()
    }
}

pub fn entry(id: u8, role: MemberRole, lag: Option<u64>) -> Member {
    Member { id: id.into(), peer_address: format!("zk-{id}:2888"), role, lag, version: None }
}

pub fn claim(observation: &Observation, is_being_deleted: bool) -> Claim {
    let metadata = ObjectMeta {
        labels: Some(observation.names().labels()),
        deletion_timestamp: is_being_deleted.then_some(Time(observation.now)),
        ..<_>::default()
    };
    let (requested_bytes, capacity_bytes) = (VOLUME_BYTES, Some(VOLUME_BYTES));
    Claim { metadata, requested_bytes, capacity_bytes, ..<_>::default() }
}

/// The metadata of a pod.
pub fn at(revision: &str) -> ObjectMeta {
    let annotations = Some([(REVISION_ANNOTATION.into(), revision.into())].into());
    ObjectMeta { annotations, ..<_>::default() }
}

fn entry_for(id: u8, kind: &str) -> Option<Member> {
    match kind {
        "s" => None,
        "l" => Some(entry(id, MemberRole::Learner, Some(0))),
        "b" => Some(entry(id, MemberRole::Learner, Some(5000))),
        _ => Some(entry(id, MemberRole::Voter, "LFw".contains(kind).then_some(3))),
    }
}

fn status(kind: &str, follower: Status) -> Status {
    let unready = |role, reason: &str| Status {
        role,
        ready: false,
        reason: Some(reason.into()),
        ..follower.clone()
    };
    match kind {
        "L" => Status { role: Role::Leader, ..follower },
        "F" | "w" => follower,
        "e" | "n" => unready(Role::Electing, "it has no leader"),
        "l" | "b" => unready(Role::Learner, "it has no vote"),
        "f" | "s" => {
            Status { tls: follower.tls, listed_voters: follower.listed_voters, ..<_>::default() }
        }
        "X" => Status { cluster_id: Some("00000000000000bb".into()), ..follower },
        _ => panic!("{kind} is not a kind of member"),
    }
}

impl Observation {
    pub fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    /// As it was before the operator stored the cluster id.
    pub fn unrecorded(self) -> Self {
        self.with(|it| it.apply_parts(None))
    }

    pub fn set_config(&mut self, key: &str, value: &str) {
        self.ensemble.spec.config.insert(key.into(), value.into());
    }

    pub fn delete(&mut self, part: Part) {
        self.parts.remove(&part);
    }

    pub fn part(&mut self, part: Part) -> &mut DynamicObject {
        self.parts.get_mut(&part).unwrap()
    }

    pub fn status_mut(&mut self, id: u8) -> &mut Status {
        self.pods.get_mut(&id).unwrap().status.as_mut().unwrap()
    }

    /// The task that a pass would advance, or else wait on.
    pub fn next_task(&self) -> Option<Task> {
        plan(self).into_iter().min_by_key(|task| task.step.is_none())
    }

    /// Writes the parts as the operator now wants them.
    pub fn apply(&mut self) {
        self.parts = self.blueprint().build_all();
    }

    /// Writes a Secret, and reads it back.
    pub fn renew(&mut self, renewal: Renewal) {
        let (kind, files) = Certificates(self).contents(renewal).unwrap();
        let secret = Secret { data: Some(files), ..<_>::default() };
        let read = Secrets::parse([(kind, secret)].into(), None);
        match kind {
            SecretKind::Authority => self.secrets.authority = read.authority,
            SecretKind::Mounted => self.secrets.mounted = read.mounted,
        }
    }

    fn apply_parts(&mut self, cluster_id: Option<&str>) {
        let cluster_id = cluster_id.map(String::from);
        let record = Record { cluster_id, ..Record::new(&self.ensemble.spec) };
        self.parts = Blueprint { record, ..self.blueprint() }.build_all();
    }
}
