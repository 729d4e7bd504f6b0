//! Pieces of schema that several fields share.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

const KUBERNETES_REFERENCE: &str =
    "https://kubernetes.io/docs/reference/generated/kubernetes-api/v1.34/";

/// The name of a Secret, ServiceAccount or PriorityClass.
pub const OBJECT_NAME: &str = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";
/// Labels and annotations whose key matches this are the operator's.
pub const OPERATOR_PREFIX: &str = "paddock[.]dev/.*";

/// The `externalDocs` of a field that holds one of Kubernetes' own types.
pub fn link(kind: &str, group: &str) -> Value {
    let url = format!("{KUBERNETES_REFERENCE}#{}-v1-{group}", kind.to_lowercase());
    json!({ "description": kind, "url": url })
}

/// A CEL rule for a map: no `key` meets `condition`. The message names the first one that does.
pub fn refuse_keys(condition: &str, before_key: &str, after_key: &str) -> Value {
    let culprit = format!("self.filter(key, {condition})[0]");
    json!({
        "rule": format!("!self.exists(key, {condition})"),
        "messageExpression": format!("'{before_key} ' + {culprit} + ' {after_key}'"),
    })
}

pub fn refuse_operator_keys(pattern: &str) -> Value {
    refuse_keys(&format!("key.matches('^({pattern})$')"), "the operator sets", "itself")
}

pub fn annotations(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "maxProperties": 128,
        "additionalProperties": { "type": "string" },
        "x-kubernetes-validations": [refuse_operator_keys(OPERATOR_PREFIX)],
    })
}

/// Keeps an empty section from becoming a default that every stored Ensemble shows.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
