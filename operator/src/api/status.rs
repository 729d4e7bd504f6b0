use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the operator last saw of the ensemble.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnsembleStatus {
    /// The `metadata.generation` that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`: a quorum serves. `Progressing`: the spec is not fully in effect. `Degraded`: a
    /// member does not serve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// How many members serve clients.
    #[serde(default)]
    pub ready_replicas: i32,
    /// The leader's pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leader: Option<String>,
    /// Each member, in order of `myid`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberStatus>,
    /// What to give to ZooKeeper clients inside the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connect_string: Option<String>,
    /// The identity of the ensemble's data, fixed when it is founded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberStatus {
    /// The member's pod, whose ordinal is its `myid`.
    pub name: String,
    /// Whether it serves clients.
    pub ready: bool,
    /// `Leader`, `Follower`, `Electing`, `Learner` (being filled), `Observer` or `Forming` (empty).
    /// Absent when the member does not answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The version of Paddock that it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Why it does not serve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}
