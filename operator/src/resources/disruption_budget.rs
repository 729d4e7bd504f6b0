use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{Blueprint, Part};

pub fn build(blueprint: &Blueprint) -> PodDisruptionBudget {
    PodDisruptionBudget {
        metadata: blueprint.metadata(Part::DisruptionBudget),
        spec: Some(PodDisruptionBudgetSpec {
            selector: Some(blueprint.names().selector()),
            max_unavailable: Some(IntOrString::Int(1)),
            // A member that does not serve must never hold up the drain of its node.
            unhealthy_pod_eviction_policy: Some("AlwaysAllow".into()),
            min_available: None,
        }),
        status: None,
    }
}
