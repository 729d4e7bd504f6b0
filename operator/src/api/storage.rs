use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// The rules are on the whole section, because one on a field is skipped when that field is absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!quantity(self.size).isLessThan(quantity(oldSelf.size))",
        "fieldPath": ".size",
        "messageExpression": "'a volume cannot shrink from ' + oldSelf.size + ' to ' + self.size",
    },
    {
        "rule": "has(self.storageClassName) \
            ? has(oldSelf.storageClassName) && self.storageClassName == oldSelf.storageClassName \
            : !has(oldSelf.storageClassName)",
        "fieldPath": ".storageClassName",
        "message": "the storage class cannot be changed, set or unset later",
    },
]))]
pub struct Storage {
    /// The size of the volume, with a unit. It can grow where the storage class allows expansion,
    /// and never shrink.
    #[schemars(length(max = 12), pattern(r"^[1-9][0-9]{0,5}(\.[0-9]{1,3})?[MGT]i?$"))]
    pub size: String,
    /// The volume's StorageClass, by default the cluster's default one. The empty string asks for
    /// volumes that have no class. It cannot be changed, set or unset later.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$"))]
    pub storage_class_name: Option<String>,
}

impl Default for Storage {
    fn default() -> Self {
        Self { size: "10Gi".into(), storage_class_name: None }
    }
}
