use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetSpec, StatefulSetUpdateStrategy};
use k8s_openapi::api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimSpec, VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::names::DATA_VOLUME;
use super::{Blueprint, Part, REVISION_ANNOTATION, pod};

pub fn build(blueprint: &Blueprint) -> Value {
    let mut template = pod::template(blueprint);
    template["metadata"]["annotations"][REVISION_ANNOTATION] = blueprint.revision().into();
    let mut set = json!(without_template(blueprint));
    set["spec"]["template"] = template;
    set
}

fn without_template(blueprint: &Blueprint) -> StatefulSet {
    let names = blueprint.names();
    StatefulSet {
        metadata: blueprint.metadata(Part::StatefulSet),
        spec: Some(StatefulSetSpec {
            replicas: Some(blueprint.record.replicas.into()),
            selector: names.selector(),
            service_name: Some(names.part(Part::PeerService)),
            // No member turns ready alone, so none may wait for another to start.
            pod_management_policy: Some("Parallel".into()),
            // The StatefulSet knows nothing of quorums, so it may not restart pods.
            update_strategy: Some(StatefulSetUpdateStrategy {
                type_: Some("OnDelete".into()),
                rolling_update: None,
            }),
            volume_claim_templates: Some(vec![claim(blueprint)]),
            ..<_>::default()
        }),
        status: None,
    }
}

fn claim(blueprint: &Blueprint) -> PersistentVolumeClaim {
    let size = Quantity(blueprint.record.volume_size.clone());
    PersistentVolumeClaim {
        metadata: ObjectMeta { name: Some(DATA_VOLUME.into()), ..<_>::default() },
        spec: Some(PersistentVolumeClaimSpec {
            access_modes: Some(vec!["ReadWriteOnce".into()]),
            storage_class_name: blueprint.ensemble.spec.storage.storage_class_name.clone(),
            resources: Some(VolumeResourceRequirements {
                requests: Some([("storage".into(), size)].into()),
                limits: None,
            }),
            ..<_>::default()
        }),
        status: None,
    }
}
