use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// There are no default limits. Throttling delays heartbeats, and a limit on memory caps the data.
const DEFAULT_REQUESTS: [(&str, &str); 2] = [("cpu", "100m"), ("memory", "128Mi")];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    /// What the scheduler sets aside for a member. Without a request or a limit of its own, `cpu`
    /// gets 100m and `memory` 128Mi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "quantities")]
    pub requests: Option<BTreeMap<String, Quantity>>,
    /// The most that a member may use. The data is held in memory, and may fill about a quarter of
    /// the `memory` limit, or else of the node's memory. In production, set that limit and request
    /// as much. Leave `cpu` unlimited, as throttling delays heartbeats.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "quantities")]
    pub limits: Option<BTreeMap<String, Quantity>>,
}

impl Resources {
    /// With the default requests filled in, so that setting a memory limit starves no member of
    /// CPU. Where there is a limit, Kubernetes takes it for the request.
    pub fn requirements(&self) -> ResourceRequirements {
        let is_limited = |resource: &_| self.limits.iter().any(|it| it.contains_key(resource));
        let defaults = default_requests().filter(|(resource, _)| !is_limited(resource));
        let requests: BTreeMap<_, _> =
            defaults.chain(self.requests.clone().into_iter().flatten()).collect();
        ResourceRequirements {
            requests: (!requests.is_empty()).then_some(requests),
            limits: self.limits.clone(),
            claims: None,
        }
    }
}

impl Default for Resources {
    fn default() -> Self {
        Self { requests: Some(default_requests().collect()), limits: None }
    }
}

fn default_requests() -> impl Iterator<Item = (String, Quantity)> {
    DEFAULT_REQUESTS.into_iter().map(|(name, amount)| (name.into(), Quantity(amount.into())))
}

fn quantities(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "additionalProperties": {
            "x-kubernetes-int-or-string": true,
            "pattern": r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$",
        },
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cpu_and_memory_are_always_requested() {
        let cases = [
            (json!({}), json!({ "cpu": "100m", "memory": "128Mi" })),
            (json!({ "requests": { "cpu": 2 } }), json!({ "cpu": "2", "memory": "128Mi" })),
            (json!({ "limits": { "memory": "100Mi" } }), json!({ "cpu": "100m" })),
        ];
        for (given, requests) in cases {
            let resources: Resources = serde_json::from_value(given).unwrap();
            assert_eq!(json!(resources.requirements().requests), requests);
        }
    }
}
