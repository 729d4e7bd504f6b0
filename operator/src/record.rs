use std::collections::BTreeMap;

use crate::api::{EnsembleSpec, REPLICAS_MAX};

const REPLICAS: &str = "paddock.dev/replicas";
const VOLUME_SIZE: &str = "paddock.dev/volume-size";
const CLUSTER_ID: &str = "paddock.dev/cluster-id";

/// What must be known about an ensemble's volumes even when no member runs.
///
/// It is kept in annotations of the ConfigMap, which outlives the Ensemble as the claims do. The
/// StatefulSet carries a copy, from which a deleted ConfigMap is restored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// How many pods hold a member. It is never less than the committed membership needs.
    pub replicas: u8,
    pub volume_size: String,
    /// Once this is set, members may only join: empty volumes cannot found an empty ensemble.
    pub cluster_id: Option<String>,
}

impl Record {
    /// The record of an ensemble that has no past.
    pub fn new(spec: &EnsembleSpec) -> Self {
        Self { replicas: spec.replicas, volume_size: spec.storage.size.clone(), cluster_id: None }
    }

    pub fn from_annotations(annotations: &BTreeMap<String, String>) -> Option<Self> {
        let replicas = annotations.get(REPLICAS)?.parse().ok()?;
        Some(Self {
            replicas: (1..=REPLICAS_MAX).contains(&replicas).then_some(replicas)?,
            volume_size: annotations.get(VOLUME_SIZE)?.clone(),
            cluster_id: annotations.get(CLUSTER_ID).cloned(),
        })
    }

    pub fn to_annotations(&self) -> BTreeMap<String, String> {
        let mut annotations = BTreeMap::from([
            (REPLICAS.into(), self.replicas.to_string()),
            (VOLUME_SIZE.into(), self.volume_size.clone()),
        ]);
        annotations.extend(self.cluster_id.clone().map(|id| (CLUSTER_ID.into(), id)));
        annotations
    }

    /// How many members make a quorum.
    pub fn majority(&self) -> usize {
        usize::from(self.replicas) / 2 + 1
    }
}
