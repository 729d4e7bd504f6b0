use std::collections::BTreeMap;

use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta};
use paddock_admin_api::Status;

use crate::api::{Ensemble, REPLICAS_MAX};
use crate::record::Record;
use crate::resources::{Blueprint, Names, Part};

/// Everything that one pass knows about one Ensemble.
#[derive(Clone, Debug)]
pub struct Observation {
    pub ensemble: Ensemble,
    pub default_image: String,
    /// Whatever has the name of each part, ours or not.
    pub parts: BTreeMap<Part, DynamicObject>,
    /// The claims that a new StatefulSet would mount. They are not read once there is one.
    pub claims: Vec<ObjectMeta>,
    /// The StatefulSet's pods, by `myid`.
    pub members: BTreeMap<u8, Member>,
}

/// A pod, and the server in it.
#[derive(Clone, Debug)]
pub struct Member {
    pub revision: Option<String>,
    /// Whether Kubernetes sends clients to the pod.
    pub in_service: bool,
    /// What the server says of itself, or why it says nothing.
    pub status: Result<Status, String>,
}

impl Observation {
    pub fn names(&self) -> Names {
        Names::of(&self.ensemble)
    }

    /// The part, unless it is missing, someone else's or a predecessor's.
    pub fn own(&self, part: Part) -> Option<&DynamicObject> {
        let is_own = |object| self.names().is_ours(object) && !self.is_predecessors(object);
        self.parts.get(&part).filter(|object| is_own(&object.metadata))
    }

    /// The record as it is stored now.
    pub fn stored_record(&self) -> Option<Record> {
        let read = |part| Record::from_annotations(self.own(part)?.annotations());
        read(Part::ConfigMap).or_else(|| read(Part::StatefulSet))
    }

    /// What the parts should be: the spec, held to the record and to what members know.
    pub fn blueprint(&self) -> Blueprint<'_> {
        let mut record = self.stored_record().unwrap_or_else(|| Record::new(&self.ensemble.spec));

        // An id is final only once a quorum has accepted it, which a ready member proves.
        let founded = self.statuses().find(|status| status.ready);
        record.cluster_id = record.cluster_id.or_else(|| founded?.cluster_id.clone());

        // Volumes can outlive their record, and then only they know how many members there are.
        let committed = self
            .statuses()
            .filter(|status| record.cluster_id.is_none() || status.cluster_id == record.cluster_id)
            .flat_map(|status| &status.members)
            .filter_map(|member| u8::try_from(member.id).ok().filter(|id| *id < REPLICAS_MAX));
        record.replicas = committed.map(|id| id + 1).fold(record.replicas, u8::max);

        Blueprint { ensemble: &self.ensemble, default_image: &self.default_image, record }
    }

    /// Whether an object belongs to a deleted Ensemble of the same name, and so is about to go.
    pub fn is_predecessors(&self, object: &ObjectMeta) -> bool {
        let mut owners = object.owner_references.iter().flatten();
        owners.any(|owner| {
            owner.controller == Some(true)
                && Some(&owner.uid) != self.ensemble.metadata.uid.as_ref()
        })
    }

    /// The answers of the members that gave one.
    pub fn statuses(&self) -> impl Iterator<Item = &Status> {
        self.members.values().filter_map(|member| member.status.as_ref().ok())
    }
}
