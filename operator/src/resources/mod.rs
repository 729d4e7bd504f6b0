//! The Kubernetes objects that an Ensemble becomes, as pure functions of a [`Blueprint`].

mod config_map;
mod disruption_budget;
mod names;
mod services;
mod stateful_set;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::{Resource, ResourceExt};
use serde::Serialize;

pub use names::{INSTANCE_LABEL, MANAGED_BY_LABEL, Names, OPERATOR};

use crate::api::Ensemble;
use crate::record::Record;

pub const CONTAINER: &str = "paddock";
pub const CLIENT_PORT: u16 = 2181;
pub const PEER_PORT: u16 = 2888;
pub const ADMIN_PORT: u16 = 8080;

/// On each part: a digest of what the operator last applied.
pub const DIGEST_ANNOTATION: &str = "paddock.dev/digest";
/// On each pod: a digest of everything that takes a restart to change.
pub const REVISION_ANNOTATION: &str = "paddock.dev/revision";

/// One of the objects that the operator maintains for an Ensemble.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    ConfigMap,
    PeerService,
    ClientService,
    DisruptionBudget,
    StatefulSet,
}

impl Part {
    /// In the order of applying: no pod starts before its record, its settings and its DNS name.
    pub const ALL: [Self; 5] = [
        Self::ConfigMap,
        Self::PeerService,
        Self::ClientService,
        Self::DisruptionBudget,
        Self::StatefulSet,
    ];

    pub fn api_resource(self) -> ApiResource {
        match self {
            Self::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
            Self::PeerService | Self::ClientService => ApiResource::erase::<Service>(&()),
            Self::DisruptionBudget => ApiResource::erase::<PodDisruptionBudget>(&()),
            Self::StatefulSet => ApiResource::erase::<StatefulSet>(&()),
        }
    }
}

/// Everything that decides what an ensemble's objects look like.
#[derive(Clone, Debug)]
pub struct Blueprint<'a> {
    pub ensemble: &'a Ensemble,
    pub default_image: &'a str,
    /// It overrides the spec's number of members and size of volumes.
    pub record: Record,
}

impl Blueprint<'_> {
    pub fn build(&self, part: Part) -> DynamicObject {
        let mut object = match part {
            Part::ConfigMap => erase(config_map::build(self)),
            Part::PeerService => erase(services::peers(self)),
            Part::ClientService => erase(services::clients(self)),
            Part::DisruptionBudget => erase(disruption_budget::build(self)),
            Part::StatefulSet => erase(stateful_set::build(self)),
        };
        let digest = digest(&object);
        object.annotations_mut().insert(DIGEST_ANNOTATION.into(), digest);
        object
    }

    /// The [`REVISION_ANNOTATION`] of an up-to-date pod. The record is no part of it, so learning
    /// the cluster id or changing the number of members outdates no pod.
    pub fn revision(&self) -> String {
        digest(&(stateful_set::pod_spec(self), &self.ensemble.spec.config))
    }

    fn names(&self) -> Names {
        Names::of(self.ensemble)
    }

    fn metadata(&self, part: Part) -> ObjectMeta {
        let names = self.names();
        let is_kept = part == Part::ConfigMap;
        let has_record = matches!(part, Part::ConfigMap | Part::StatefulSet);
        let owner = self.ensemble.controller_owner_ref(&()).filter(|_| !is_kept);
        ObjectMeta {
            name: Some(names.part(part)),
            namespace: self.ensemble.namespace(),
            labels: Some(names.labels()),
            annotations: has_record.then(|| self.record.to_annotations()),
            // Blocking makes `kubectl delete --cascade=foreground` wait for the pods.
            owner_references: owner
                .map(|owner| vec![OwnerReference { block_owner_deletion: Some(true), ..owner }]),
            ..<_>::default()
        }
    }
}

fn erase(object: impl Serialize) -> DynamicObject {
    serde_json::to_value(object).and_then(serde_json::from_value).expect("objects are plain data")
}

fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("objects are plain data");
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&json))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{Edit, running};

    #[test]
    fn only_the_config_map_outlives_the_ensemble() {
        let observation = running("L F F");
        let is_kept = |part| observation.blueprint().build(part).owner_references().is_empty();
        assert_eq!(Part::ALL.map(is_kept), [true, false, false, false, false]);
    }

    #[test]
    fn pods_are_outdated_by_exactly_what_needs_a_restart() {
        let cases: [(&str, Edit, bool); 6] = [
            ("the image", |it| it.ensemble.spec.image = Some("paddock:2".into()), true),
            ("the operator's image", |it| it.default_image = "paddock:2".into(), true),
            ("resources", |it| it.ensemble.spec.resources.requests = None, true),
            ("a setting", |it| it.set_config("tickTime", "500"), true),
            ("the cluster id", |it| *it = running("f f f").unrecorded(), false),
            ("the number of members", |it| *it = running("L F F F F"), false),
        ];
        let before = running("L F F").blueprint().revision();
        for (change, edit, outdates) in cases {
            let after = running("L F F").with(edit).blueprint().revision();
            assert_eq!(after != before, outdates, "{change}");
        }
    }
}
