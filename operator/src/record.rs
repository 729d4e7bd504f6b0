use std::collections::BTreeMap;

use kube::ResourceExt;
use paddock_admin_api::{Recovery, Role};

use crate::api::{EnsembleSpec, REPLICAS_MAX};
use crate::observation::{Observation, Pod};
use crate::resources::Part;
use crate::roster::Roster;

/// On the Ensemble, set by a person to the id of the cluster to give up.
pub const RECOVER_ANNOTATION: &str = "paddock.dev/recover";

const REPLICAS: &str = "paddock.dev/replicas";
const VOLUME_SIZE: &str = "paddock.dev/volume-size";
const CLUSTER_ID: &str = "paddock.dev/cluster-id";
const SURVIVOR: &str = "paddock.dev/recovering-from";
const RECOVERIES: &str = "paddock.dev/recoveries";

/// What must be known about an ensemble's volumes even when no member runs.
///
/// It is kept in annotations of the ConfigMap, which outlives the Ensemble as the claims do. The
/// StatefulSet carries a copy, from which a deleted ConfigMap is restored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// How many pods there are. It is never less than the voters need.
    pub replicas: u8,
    /// The size in the StatefulSet's claim template.
    pub volume_size: String,
    /// Once this is set, members may only join: empty volumes cannot found an empty ensemble.
    pub cluster_id: Option<String>,
    /// The member chosen to recover from. It is stored before it is asked, so that only one is.
    pub survivor: Option<u8>,
    /// Oldest first.
    pub recoveries: Vec<Recovery>,
}

impl Record {
    /// The record of an ensemble that has no past.
    pub fn new(spec: &EnsembleSpec) -> Self {
        Self {
            replicas: spec.replicas,
            volume_size: spec.storage.size.clone(),
            cluster_id: None,
            survivor: None,
            recoveries: Vec::new(),
        }
    }

    /// The stored record, brought up to date.
    pub fn following(observation: &Observation) -> Self {
        let spec = &observation.ensemble.spec;
        let mut record = observation.stored_record().unwrap_or_else(|| Self::new(spec));
        record.follow_cluster_id(observation);

        let roster = Roster::new(observation, record.cluster_id.clone());
        record.replicas = record.pods_needed(observation, &roster);
        record.survivor = record.choose_survivor(observation, &roster);
        // A claim template cannot be changed, so only a new StatefulSet gets a new size.
        if observation.own(Part::StatefulSet).is_none() {
            record.volume_size.clone_from(&spec.storage.size);
        }
        record
    }

    fn follow_cluster_id(&mut self, observation: &Observation) {
        let statuses = || observation.statuses().map(|(_, status)| status);
        // An id is final only once a quorum has accepted it, which a ready member proves.
        if self.cluster_id.is_none() {
            self.cluster_id = statuses().find(|it| it.ready).and_then(|it| it.cluster_id.clone());
        }
        let mut recoveries = statuses().flat_map(|status| &status.recoveries);
        if let Some(recovery) =
            recoveries.find(|it| Some(&it.former_cluster_id) == self.cluster_id.as_ref())
        {
            (self.cluster_id, self.survivor) = (Some(recovery.cluster_id.clone()), None);
            self.recoveries.push(recovery.clone());
        }
    }

    fn pods_needed(&self, observation: &Observation, roster: &Roster) -> u8 {
        let may_shrink = match self.cluster_id {
            Some(_) => roster.settled_leader().is_some(),
            None => !observation.pods.values().any(Pod::is_in_service),
        };
        let wanted = observation.ensemble.spec.replicas;
        let wanted = if may_shrink { wanted } else { wanted.max(self.replicas) };
        roster.voters().last().map_or(wanted, |highest| wanted.max(highest + 1))
    }

    fn choose_survivor(&self, observation: &Observation, roster: &Roster) -> Option<u8> {
        let request = observation.ensemble.annotations().get(RECOVER_ANNOTATION);
        let is_asked = request.is_some() && request == self.cluster_id.as_ref();
        if !(is_asked || self.survivor.is_some()) || roster.why_no_recovery().is_some() {
            return None;
        }
        // The chosen one may have recovered already, and one that is loading may have more data.
        let is_silent = |id| observation.status(id).is_none() && !is_lost(observation, id);
        let is_loading = observation.statuses().any(|(_, status)| status.role == Role::Loading);
        if self.survivor.is_some_and(is_silent) || is_loading {
            return self.survivor;
        }
        roster.most_advanced().map(|(id, _)| id)
    }

    pub fn from_annotations(annotations: &BTreeMap<String, String>) -> Option<Self> {
        let replicas = annotations.get(REPLICAS)?.parse().ok()?;
        let recoveries = annotations.get(RECOVERIES).map(|json| serde_json::from_str(json));
        Some(Self {
            replicas: (1..=REPLICAS_MAX).contains(&replicas).then_some(replicas)?,
            volume_size: annotations.get(VOLUME_SIZE)?.clone(),
            cluster_id: annotations.get(CLUSTER_ID).cloned(),
            survivor: annotations.get(SURVIVOR).and_then(|id| id.parse().ok()),
            recoveries: recoveries.and_then(Result::ok).unwrap_or_default(),
        })
    }

    pub fn to_annotations(&self) -> BTreeMap<String, String> {
        let recoveries = Some(&self.recoveries).filter(|it| !it.is_empty());
        let values = [
            (REPLICAS, Some(self.replicas.to_string())),
            (VOLUME_SIZE, Some(self.volume_size.clone())),
            (CLUSTER_ID, self.cluster_id.clone()),
            (SURVIVOR, self.survivor.map(|id| id.to_string())),
            (RECOVERIES, recoveries.map(|it| serde_json::json!(it).to_string())),
        ];
        values.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
    }

    pub fn former_cluster_ids(&self) -> Vec<&str> {
        self.recoveries.iter().map(|recovery| recovery.former_cluster_id.as_str()).collect()
    }
}

fn is_lost(observation: &Observation, id: u8) -> bool {
    observation.claims.get(&id).is_none_or(|claim| claim.is_lost || claim.is_being_deleted())
}
