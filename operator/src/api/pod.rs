use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Affinity, PodSecurityContext, Toleration, TopologySpreadConstraint, VolumeMount,
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::schema::{OBJECT_NAME, OPERATOR_PREFIX, annotations, link, refuse_operator_keys};

/// Those that select a member's pod, and those that its StatefulSet gives it.
const OPERATOR_LABELS: &str = "app[.]kubernetes[.]io/(name|instance|managed-by)\
    |apps[.]kubernetes[.]io/pod-index|statefulset[.]kubernetes[.]io/pod-name\
    |controller-revision-hash";

/// A Kubernetes type whose schema is too large to embed. The API server checks it when the
/// StatefulSet is applied.
type Unchecked = Map<String, Value>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSettings {
    /// Further labels. Those that the operator or the StatefulSet sets, and keys under
    /// `paddock.dev/`, are refused.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "labels")]
    pub labels: BTreeMap<String, String>,
    /// Further annotations. Keys under `paddock.dev/` are refused.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "annotations")]
    pub annotations: BTreeMap<String, String>,
    /// The labels that a member's node must have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// The taints of nodes that members tolerate.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("externalDocs" = link("Toleration", "core")))]
    pub tolerations: Vec<Toleration>,
    /// Which nodes and pods members seek or avoid. They prefer separate nodes and zones unless
    /// this has a `podAntiAffinity`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("externalDocs" = link("Affinity", "core")))]
    pub affinity: Option<Affinity>,
    /// How evenly members must be spread. A constraint without a `labelSelector` counts the
    /// members of this ensemble.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("externalDocs" = link("TopologySpreadConstraint", "core")))]
    pub topology_spread_constraints: Vec<TopologySpreadConstraint>,
    /// The pods' PriorityClass.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub priority_class_name: Option<String>,
    /// The pods' ServiceAccount, which then decides whether its token is mounted. By default no
    /// token is: Paddock needs none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub service_account_name: Option<String>,
    /// Each field that is set here replaces its default. The defaults are `runAsNonRoot`, the
    /// `RuntimeDefault` seccomp profile, and 65532 as user, group and `fsGroup`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("externalDocs" = link("PodSecurityContext", "core")))]
    pub security_context: Option<PodSecurityContext>,
    /// Containers that start before the member, under the same rules as `containers`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "containers")]
    pub init_containers: Vec<Unchecked>,
    /// Containers beside the member's own, which is `paddock`. One without a `securityContext` gets
    /// one that meets the `restricted` level. While one is unready, the member gets no new clients.
    /// A mistake in one shows as `ApplyRefused` in the status.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "containers")]
    pub containers: Vec<Unchecked>,
    /// Volumes beside the operator's own, which are `data`, `config` and `tls`. A mistake in one
    /// shows as `ApplyRefused` in the status.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "volumes")]
    pub volumes: Vec<Unchecked>,
    /// Further mounts of the `paddock` container, outside `/data`, `/etc/paddock` and
    /// `/etc/paddock-tls`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "volume_mounts")]
    pub volume_mounts: Vec<VolumeMount>,
}

fn labels(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "maxProperties": 128,
        "additionalProperties": {
            "type": "string",
            "maxLength": 63,
            "pattern": "^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$",
        },
        "x-kubernetes-validations": [
            refuse_operator_keys(&format!("{OPERATOR_LABELS}|{OPERATOR_PREFIX}")),
        ],
    })
}

fn containers(_: &mut SchemaGenerator) -> Schema {
    named_list("Container", &["paddock"])
}

fn volumes(_: &mut SchemaGenerator) -> Schema {
    named_list("Volume", &["data", "config", "tls"])
}

/// A list of [`Unchecked`] objects with distinct names, of which none is `taken`.
fn named_list(kind: &str, taken: &[&str]) -> Schema {
    let name = json!({
        "description": "Its name, which is unique in the pod.",
        "type": "string",
        "maxLength": 63,
        "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
        "x-kubernetes-validations": [{
            "rule": format!("!(self in {taken:?})"),
            "messageExpression": "'the operator uses the name ' + self + ' itself'",
        }],
    });
    json_schema!({
        "type": "array",
        "maxItems": 64,
        "externalDocs": link(kind, "core"),
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
        "items": {
            "type": "object",
            "required": ["name"],
            "properties": { "name": name },
            "x-kubernetes-preserve-unknown-fields": true,
        },
    })
}

fn volume_mounts(generator: &mut SchemaGenerator) -> Schema {
    let mut mount = generator.subschema_for::<VolumeMount>().to_value();
    let path = &mut mount["properties"]["mountPath"];
    path["maxLength"] = 4096.into();
    path["x-kubernetes-validations"] = json!([{
        "rule": "!self.matches('^/*(data|etc/+paddock(-tls)?)(/|$)')",
        "message": "the operator mounts /data, /etc/paddock and /etc/paddock-tls itself",
    }]);
    json_schema!({
        "type": "array",
        "maxItems": 64,
        "externalDocs": link("VolumeMount", "core"),
        "items": mount,
    })
}
