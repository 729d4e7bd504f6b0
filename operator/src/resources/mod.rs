//! The Kubernetes objects that an Ensemble becomes, as pure functions of a [`Blueprint`].

mod config_map;
mod container;
mod disruption_budget;
mod names;
mod network_policy;
mod pod;
mod services;
mod stateful_set;

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::{Resource, ResourceExt};
use serde::Serialize;

pub use config_map::review as review_config;
pub use names::{INSTANCE_LABEL, MANAGED_BY_LABEL, Names, OPERATOR};

use crate::api::Ensemble;
use crate::record::Record;

pub const CONTAINER: &str = "paddock";
pub const CLIENT_PORT: u16 = 2181;
pub const PEER_PORT: u16 = 2888;
pub const ADMIN_PORT: u16 = 8080;
/// A `server.N` line must name one, though Paddock never opens it.
const ELECTION_PORT: u16 = 3888;

/// On each part: a digest of what the operator last applied.
pub const DIGEST_ANNOTATION: &str = "paddock.dev/digest";
/// On each pod: a digest of everything that takes a restart to change.
pub const REVISION_ANNOTATION: &str = "paddock.dev/revision";

/// On a pod that has been asked to bring its mounted Secret up to date: which, and when.
pub const MOUNTS_ANNOTATION: &str = "paddock.dev/mounts";

/// One of the objects that the operator maintains for an Ensemble.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    ConfigMap,
    PeerService,
    ClientService,
    DisruptionBudget,
    NetworkPolicy,
    StatefulSet,
}

impl Part {
    /// In the order of applying: no pod starts before its record, its settings and its DNS name.
    pub const ALL: [Self; 6] = [
        Self::ConfigMap,
        Self::PeerService,
        Self::ClientService,
        Self::DisruptionBudget,
        Self::NetworkPolicy,
        Self::StatefulSet,
    ];

    pub fn has_record(self) -> bool {
        matches!(self, Self::ConfigMap | Self::StatefulSet)
    }

    pub fn api_resource(self) -> ApiResource {
        match self {
            Self::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
            Self::PeerService | Self::ClientService => ApiResource::erase::<Service>(&()),
            Self::DisruptionBudget => ApiResource::erase::<PodDisruptionBudget>(&()),
            Self::NetworkPolicy => ApiResource::erase::<NetworkPolicy>(&()),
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
    pub fn wants(&self, part: Part) -> bool {
        part != Part::NetworkPolicy || self.ensemble.spec.network_policy.enabled
    }

    /// `None` for a part that the spec does not want.
    pub fn build(&self, part: Part) -> Option<DynamicObject> {
        if !self.wants(part) {
            return None;
        }
        let mut object = match part {
            Part::ConfigMap => erase(config_map::build(self)),
            Part::PeerService => erase(services::peers(self)),
            Part::ClientService => erase(services::clients(self)),
            Part::DisruptionBudget => erase(disruption_budget::build(self)),
            Part::NetworkPolicy => erase(network_policy::build(self)),
            Part::StatefulSet => erase(stateful_set::build(self)),
        };
        let digest = digest(&object);
        object.annotations_mut().insert(DIGEST_ANNOTATION.into(), digest);
        Some(object)
    }

    pub fn build_all(&self) -> BTreeMap<Part, DynamicObject> {
        Part::ALL.into_iter().filter_map(|part| Some((part, self.build(part)?))).collect()
    }

    /// The [`REVISION_ANNOTATION`] of an up-to-date pod. Founding and scaling outdate no pod. A
    /// recovery does, which takes every member of the former ensemble out of the Service.
    pub fn revision(&self) -> String {
        digest(&(pod::template(self), &self.ensemble.spec.config, self.record.former_cluster_ids()))
    }

    /// For an object that goes with the Ensemble.
    pub fn owned_metadata(&self, name: String) -> ObjectMeta {
        // Blocking makes `kubectl delete --cascade=foreground` wait for the pods.
        let block = |owner| vec![OwnerReference { block_owner_deletion: Some(true), ..owner }];
        ObjectMeta {
            name: Some(name),
            namespace: self.ensemble.namespace(),
            labels: Some(self.names().labels()),
            owner_references: self.ensemble.controller_owner_ref(&()).map(block),
            ..<_>::default()
        }
    }

    fn names(&self) -> Names {
        Names::of(self.ensemble)
    }

    fn metadata(&self, part: Part) -> ObjectMeta {
        let mut metadata = self.owned_metadata(self.names().part(part));
        metadata.annotations = part.has_record().then(|| self.record.to_annotations());
        // The record is kept with the claims.
        metadata.owner_references.take_if(|_| part == Part::ConfigMap);
        metadata
    }
}

fn erase(object: impl Serialize) -> DynamicObject {
    serde_json::to_value(object).and_then(serde_json::from_value).expect("objects are plain data")
}

pub fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("objects are plain data");
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&json))
}

#[cfg(test)]
mod tests;
