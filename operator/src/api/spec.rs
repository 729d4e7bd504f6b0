use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::EnsembleStatus;

pub const REPLICAS_MAX: u8 = 9;

/// The zoo.cfg keys that pods, Services, probes or the safety of the data depend on.
const OPERATOR_KEYS: [&str; 15] = [
    "admin.enableServer",
    "admin.serverAddress",
    "admin.serverPort",
    "clientPort",
    "clientPortAddress",
    "dataDir",
    "dataLogDir",
    "dynamicConfigFile",
    "paddock.clusterId",
    "paddock.foundWithMajority",
    "paddock.shutdownDelayMs",
    "peerType",
    "quorumListenOnAllIPs",
    "reconfigEnabled",
    "standaloneEnabled",
];

/// What the ensemble should be. Every field has a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "paddock.dev",
    version = "v1alpha1",
    kind = "Ensemble",
    namespaced,
    status = "EnsembleStatus",
    doc = "A replicated Paddock service, which ZooKeeper clients can use."
)]
#[serde(default, rename_all = "camelCase")]
pub struct EnsembleSpec {
    /// How many members vote. Three survive the loss of one, and five the loss of two. An ensemble
    /// keeps the number that it was created with.
    #[schemars(with = "i32", range(min = 1, max = REPLICAS_MAX))]
    pub replicas: u8,
    /// The members' image. By default it is the operator's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^\S+$"))]
    pub image: Option<String>,
    /// Each member's volume, which outlives the Ensemble.
    pub storage: Storage,
    /// Each member's CPU and memory. The whole tree is held in memory.
    pub resources: Resources,
    /// Further zoo.cfg settings, such as `maxClientCnxns: "200"`. Keys that the operator sets
    /// itself (members, ports and directories) are refused.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "config_schema")]
    pub config: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Storage {
    /// The size of the volume, with a unit. An ensemble keeps the size that it was created with.
    #[schemars(pattern(r"^[1-9][0-9]{0,5}(\.[0-9]{1,3})?[MGT]i?$"))]
    pub size: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    /// What the scheduler sets aside for a member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "quantities_schema")]
    pub requests: Option<BTreeMap<String, Quantity>>,
    /// The most that a member may use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "quantities_schema")]
    pub limits: Option<BTreeMap<String, Quantity>>,
}

impl Default for EnsembleSpec {
    fn default() -> Self {
        Self {
            replicas: 3,
            image: None,
            storage: Storage::default(),
            resources: Resources::default(),
            config: BTreeMap::new(),
        }
    }
}

impl Default for Storage {
    fn default() -> Self {
        Self { size: "10Gi".into() }
    }
}

impl Default for Resources {
    fn default() -> Self {
        let requests = [("cpu", "100m"), ("memory", "128Mi")]
            .map(|(resource, amount)| (resource.into(), Quantity(amount.into())));
        Self { requests: Some(requests.into()), limits: None }
    }
}

/// Whether `spec.config` may not set `key`. The server reads a key with or without `zookeeper.`.
pub fn is_operator_key(key: &str) -> bool {
    let key = key.trim_start_matches("zookeeper.");
    key.starts_with("server.") || OPERATOR_KEYS.contains(&key)
}

fn config_schema(_: &mut SchemaGenerator) -> Schema {
    let keys = OPERATOR_KEYS.join("|").replace('.', "[.]");
    let is_owned = format!("key.matches('^(zookeeper[.])*(server[.].*|{keys})$')");
    json_schema!({
        "type": "object",
        "maxProperties": 128,
        "additionalProperties": { "type": "string", "maxLength": 4096 },
        "x-kubernetes-validations": [
            {
                "rule": "self.all(key, key.matches('^[A-Za-z0-9][-A-Za-z0-9._]*$'))",
                "message": "a key may have only letters, digits, dots, dashes and underscores",
            },
            {
                "rule": format!("!self.exists(key, {is_owned})"),
                "messageExpression":
                    format!("'the operator sets ' + self.filter(key, {is_owned})[0] + ' itself'"),
            },
            {
                "rule": "self.all(key, !self[key].matches('[[:cntrl:]]'))",
                "message": "a value may not have a line break or another control character",
            },
        ],
    })
}

fn quantities_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "additionalProperties": {
            "x-kubernetes-int-or-string": true,
            "pattern": r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$",
        },
    })
}
