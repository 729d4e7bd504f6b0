use std::collections::BTreeMap;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta};
use paddock_admin_api::Status;

use crate::api::Ensemble;
use crate::certificates::Secrets;
use crate::record::Record;
use crate::resources::{Blueprint, Names, Part};
use crate::roster::Roster;

const PATIENCE: SignedDuration = SignedDuration::from_secs(60);

/// Everything that one pass knows about one Ensemble.
#[derive(Clone)]
pub struct Observation {
    pub now: Timestamp,
    pub ensemble: Ensemble,
    pub default_image: String,
    /// Whatever has the name of each part, ours or not.
    pub parts: BTreeMap<Part, DynamicObject>,
    pub secrets: Secrets,
    /// Whatever has the name of each member's claim, ours or not.
    pub claims: BTreeMap<u8, Claim>,
    /// By `myid`.
    pub pods: BTreeMap<u8, Pod>,
}

/// A pod, and the server in it.
#[derive(Clone, Debug)]
pub struct Pod {
    pub metadata: ObjectMeta,
    pub phase: Phase,
    /// Since when Kubernetes has sent it no clients. `None` while it does.
    pub unready_since: Option<Timestamp>,
    /// Whether its container has been ready at any time, which shows that its spec can work.
    pub has_served: bool,
    /// What the server says of itself, or why it says nothing.
    pub status: Result<Status, String>,
}

/// As Kubernetes sees it, which for a dead node is a minute out of date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Unscheduled,
    /// It has a node, and no server runs in it.
    Stopped,
    Running(std::net::IpAddr),
    Terminating,
}

#[derive(Clone, Debug, Default)]
pub struct Claim {
    pub metadata: ObjectMeta,
    pub volume: Option<String>,
    pub requested_bytes: u64,
    /// `None` until it has a volume.
    pub capacity_bytes: Option<u64>,
    /// Its volume is gone, or the one node that had it.
    pub is_lost: bool,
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

    /// What the parts should be: the spec, as far as the record and the members allow.
    pub fn blueprint(&self) -> Blueprint<'_> {
        let record = Record::following(self);
        Blueprint { ensemble: &self.ensemble, default_image: &self.default_image, record }
    }

    /// The members of the ensemble that is on record.
    pub fn roster(&self) -> Roster<'_> {
        Roster::new(self, self.stored_record().and_then(|record| record.cluster_id))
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
    pub fn statuses(&self) -> impl Iterator<Item = (u8, &Status)> {
        self.pods.iter().filter_map(|(id, pod)| Some((*id, pod.status.as_ref().ok()?)))
    }

    pub fn status(&self, id: u8) -> Option<&Status> {
        self.pods.get(&id)?.status.as_ref().ok()
    }
}

impl Pod {
    pub fn is_in_service(&self) -> bool {
        self.unready_since.is_none()
    }

    /// Whether it has been unready for so long that it is not about to come back by itself.
    pub fn is_long_down(&self, now: Timestamp) -> bool {
        self.unready_since.is_some_and(|since| since + PATIENCE < now)
    }

    pub fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Running(_))
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        Some(self.metadata.annotations.as_ref()?.get(key)?)
    }
}

impl Claim {
    /// It goes, with its data, as soon as its pod does.
    pub fn is_being_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }
}
