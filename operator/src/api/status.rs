use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::link;

/// What the operator last saw of the ensemble.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnsembleStatus {
    /// The `metadata.generation` that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`: a quorum serves. `Progressing`: the spec is not fully in effect. `Degraded`: a
    /// member does not serve, or has an alarm.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    #[schemars(extend("externalDocs" = link("Condition", "meta")))]
    pub conditions: Vec<Condition>,
    /// How many members there are, serving or not.
    #[serde(default)]
    pub replicas: i32,
    /// The label selector of the members' pods, for the scale subresource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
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
    /// The identity of the ensemble's data, fixed when it is founded. Only a recovery changes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
    /// The level of features in use. It rises once every member runs a version that has the next
    /// one, and until then the image can go back.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>", range(min = 0, max = u32::MAX))]
    pub feature_level: Option<u32>,
    /// The latest recovery from a lost majority.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_recovery: Option<LastRecovery>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastRecovery {
    /// The `clusterId` before the recovery.
    pub former_cluster_id: String,
    /// Which member the data was taken from, and what may have been lost.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberStatus {
    /// The member's pod, whose ordinal is its `myid`.
    pub name: String,
    /// Whether it serves clients.
    pub ready: bool,
    /// `Leader`, `Follower`, `Electing`, `Learner` (without a vote), `Forming` (empty) or
    /// `Loading`. Absent when the member does not answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// How many log entries it is behind the leader, or 0 while it keeps up.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>", range(min = 0))]
    pub lag: Option<u64>,
    /// The version of Paddock that it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Why it does not serve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}
