//! The operator's writes. Each can be repeated, and none deletes anything.

use kube::api::{DynamicObject, Patch, PatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;
use tracing::info;

use crate::api::{Ensemble, EnsembleStatus};
use crate::observation::Observation;
use crate::plan::Step;
use crate::resources::{Names, OPERATOR, Part};

pub async fn perform(client: &Client, observation: &Observation, step: &Step) -> kube::Result<()> {
    match step {
        Step::Apply(parts) | Step::Repair(parts) => {
            info!(?step, "writing");
            apply(client, observation, parts).await
        }
        Step::YieldTo(_) | Step::AwaitRemovalOf(_) | Step::Done => Ok(()),
    }
}

async fn apply(client: &Client, observation: &Observation, parts: &[Part]) -> kube::Result<()> {
    let namespace = observation.names().namespace;
    let blueprint = observation.blueprint();
    for &part in parts {
        let Some(mut object) = blueprint.build(part) else { continue };
        if part == Part::ConfigMap {
            // Never write over a record that is newer than the one that this step was planned on.
            object.metadata.resource_version =
                observation.parts.get(&part).and_then(ResourceExt::resource_version);
        }
        Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, &part.api_resource())
            .patch(&object.name_any(), &as_operator(), &Patch::Apply(&object))
            .await?;
    }
    Ok(())
}

/// Writes `status`, unless the Ensemble already has it.
pub async fn publish(
    client: &Client,
    ensemble: &Ensemble,
    status: &EnsembleStatus,
) -> kube::Result<()> {
    if ensemble.status.as_ref() == Some(status) {
        return Ok(());
    }
    let names = Names::of(ensemble);
    let patch = json!({
        "apiVersion": Ensemble::api_version(&()),
        "kind": Ensemble::kind(&()),
        // A successor of the same name must not inherit this status.
        "metadata": { "resourceVersion": ensemble.resource_version() },
        "status": status,
    });
    Api::<Ensemble>::namespaced(client.clone(), &names.namespace)
        .patch_status(&names.ensemble, &as_operator(), &Patch::Apply(patch))
        .await?;

    let earlier = ensemble.status.as_ref().map_or(&[][..], |status| &status.conditions);
    for new in &status.conditions {
        if !earlier.iter().any(|old| old.type_ == new.type_ && old.reason == new.reason) {
            info!(
                condition = new.type_,
                status = new.status,
                reason = new.reason,
                "{}",
                new.message
            );
        }
    }
    Ok(())
}

fn as_operator() -> PatchParams {
    PatchParams::apply(OPERATOR).force()
}
