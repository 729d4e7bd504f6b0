use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::LocalObjectReference;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::EnsembleStatus;
use super::compute::Resources;
use super::network::{NetworkPolicySettings, ServiceSettings};
use super::pod::PodSettings;
use super::schema::{is_default, link};
use super::storage::Storage;
use super::tls::InternalTls;

pub const REPLICAS_MAX: u8 = 9;

/// What the ensemble should be. Every field is optional.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "paddock.dev",
    version = "v1alpha1",
    kind = "Ensemble",
    namespaced,
    status = "EnsembleStatus",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    doc = "A replicated Paddock service, which ZooKeeper clients can use."
)]
#[serde(default, rename_all = "camelCase")]
pub struct EnsembleSpec {
    /// How many members vote, from 1 to 9. Three survive the loss of one, and five the loss of two.
    /// A change, also by `kubectl scale`, restarts none of the members that stay.
    #[schemars(with = "i32", range(min = 1, max = REPLICAS_MAX))]
    pub replicas: u8,
    /// The members' image, by default the operator's own. A change rolls the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^\S+$"))]
    pub image: Option<String>,
    /// When nodes pull the image. A change rolls the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["Always", "IfNotPresent", "Never"]))]
    pub image_pull_policy: Option<String>,
    /// Secrets with credentials for pulling the pods' images. A change rolls the pods.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("externalDocs" = link("LocalObjectReference", "core")))]
    pub image_pull_secrets: Vec<LocalObjectReference>,
    /// Each member's volume, which outlives the Ensemble.
    pub storage: Storage,
    /// Each member's CPU and memory. A change rolls the pods.
    pub resources: Resources,
    /// Further zoo.cfg settings, such as `maxClientCnxns: "200"`. Values are strings of one line.
    /// Keys that the operator owns (members, ports, directories and internal TLS) are refused. A
    /// change rolls the pods.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "super::config::schema")]
    pub config: BTreeMap<String, String>,
    /// While this is true the operator only reports the status and renews certificates.
    pub paused: bool,
    /// Any text, such as the time of the request. A change rolls the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub restarted_at: Option<String>,
    /// The certificates for mutual TLS between members and on the admin API. A change restarts
    /// nothing.
    pub internal_tls: InternalTls,
    /// Where the members' pods run, and what else is in them. A change rolls the pods.
    #[serde(skip_serializing_if = "is_default")]
    pub pod: PodSettings,
    /// The Service that clients connect to.
    #[serde(skip_serializing_if = "is_default")]
    pub service: ServiceSettings,
    /// Who may connect to the members. It takes a network plugin that enforces NetworkPolicies.
    #[serde(skip_serializing_if = "is_default")]
    pub network_policy: NetworkPolicySettings,
}

impl Default for EnsembleSpec {
    fn default() -> Self {
        Self {
            replicas: 3,
            image: None,
            image_pull_policy: None,
            image_pull_secrets: Vec::new(),
            storage: Storage::default(),
            resources: Resources::default(),
            config: BTreeMap::new(),
            paused: false,
            restarted_at: None,
            internal_tls: InternalTls::default(),
            pod: PodSettings::default(),
            service: ServiceSettings::default(),
            network_policy: NetworkPolicySettings::default(),
        }
    }
}
