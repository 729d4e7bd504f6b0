//! Observations for table tests.

use kube::api::DynamicObject;
use paddock_admin_api::{self as admin, MemberRole, Role, Status};

use crate::api::{Ensemble, EnsembleSpec};
use crate::observation::{Member, Observation};
use crate::record::Record;
use crate::resources::{Blueprint, Part};

pub const CLUSTER_ID: &str = "00000000000000aa";

pub type Edit = fn(&mut Observation);

/// The founded Ensemble `prod/zk`, with all its parts and a member for each word:
///
/// | word | the member | word | the member |
/// |---|---|---|---|
/// | `L` | leads | `f` | has an empty volume |
/// | `F` | follows | `X` | follows in another cluster |
/// | `w` | follows, with an unready pod | `?` | has a ready pod, but does not answer |
/// | `e` | is electing | `-` | has no pod |
///
/// A star after the word marks an outdated pod.
pub fn running(members: &str) -> Observation {
    let replicas = members.split(' ').count().try_into().unwrap();
    let mut ensemble = Ensemble::new("zk", EnsembleSpec { replicas, ..<_>::default() });
    ensemble.metadata.namespace = Some("prod".into());
    ensemble.metadata.uid = Some("first".into());
    let mut observation = Observation {
        ensemble,
        default_image: "paddock:1".into(),
        parts: [].into(),
        claims: Vec::new(),
        members: [].into(),
    };
    observation.apply_parts(Some(CLUSTER_ID));

    let revision = observation.blueprint().revision();
    for (id, word) in (0..).zip(members.split(' ')).filter(|(_, word)| *word != "-") {
        let revision = if word.ends_with('*') { "earlier".into() } else { revision.clone() };
        let word = word.trim_end_matches('*');
        let member = Member {
            revision: Some(revision),
            in_service: matches!(word, "L" | "F" | "X" | "?"),
            status: status(word, replicas),
        };
        observation.members.insert(id, member);
    }
    observation
}

fn status(word: &str, replicas: u8) -> Result<Status, String> {
    let voter = |id: u8| admin::Member {
        id: id.into(),
        peer_address: format!("zk-{id}:2888"),
        role: MemberRole::Voter,
        lag: None,
        version: None,
    };
    let follower = Status {
        role: Role::Follower,
        ready: true,
        cluster_id: Some(CLUSTER_ID.into()),
        members: (0..replicas).map(voter).collect(),
        ..<_>::default()
    };
    let reason = Some("it has no leader".into());
    match word {
        "L" => Ok(Status { role: Role::Leader, ..follower }),
        "F" | "w" => Ok(follower),
        "e" => Ok(Status { role: Role::Electing, ready: false, reason, ..follower }),
        "f" => Ok(Status::default()),
        "X" => Ok(Status { cluster_id: Some("00000000000000bb".into()), ..follower }),
        "?" => Err("it does not answer".into()),
        _ => panic!("{word} is not a kind of member"),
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

    pub fn status(&mut self, id: u8) -> &mut Status {
        self.members.get_mut(&id).unwrap().status.as_mut().unwrap()
    }

    fn apply_parts(&mut self, cluster_id: Option<&str>) {
        let cluster_id = cluster_id.map(String::from);
        let record = Record { cluster_id, ..Record::new(&self.ensemble.spec) };
        let blueprint = Blueprint { record, ..self.blueprint() };
        self.parts =
            Part::ALL.into_iter().filter_map(|part| Some((part, blueprint.build(part)?))).collect();
    }
}
