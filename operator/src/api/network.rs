use std::collections::BTreeMap;

use k8s_openapi::api::networking::v1::NetworkPolicyPeer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::{annotations, link};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServiceSettings {
    /// How the Service is exposed. While this is unset the Service starts as `ClusterIP`, and keeps
    /// any type that you give it.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["ClusterIP", "NodePort", "LoadBalancer"]))]
    pub type_: Option<String>,
    /// Annotations of the Service, such as a load balancer's settings. Keys under `paddock.dev/`
    /// are refused.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "annotations")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NetworkPolicySettings {
    /// Whether the operator keeps a NetworkPolicy. It opens the peer port to members alone, and
    /// leaves outgoing traffic free. The ports of extra containers need a policy of your own.
    pub enabled: bool,
    /// Who may reach the client port, 2181. If none is listed, every pod of the Ensemble's
    /// namespace may. Clients outside the cluster need an `ipBlock`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("externalDocs" = link("NetworkPolicyPeer", "networking-k8s-io")))]
    pub clients: Vec<NetworkPolicyPeer>,
    /// Who may reach port 8080, which has `/metrics`, besides the members and the operator.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("externalDocs" = link("NetworkPolicyPeer", "networking-k8s-io")))]
    pub monitoring: Vec<NetworkPolicyPeer>,
}
