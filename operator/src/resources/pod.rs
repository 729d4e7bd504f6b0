//! A member's pod: what the operator needs, joined with `spec.pod`.

use std::collections::BTreeMap;

use k8s_openapi::DeepMerge;
use k8s_openapi::api::core::v1::{
    Affinity, ConfigMapVolumeSource, PodAffinityTerm, PodAntiAffinity, PodSecurityContext, PodSpec,
    SeccompProfile, SecretVolumeSource, TopologySpreadConstraint, Volume, WeightedPodAffinityTerm,
};
use kube::api::ObjectMeta;
use serde_json::{Map, Value, json};

use super::names::{CONFIG_VOLUME, TLS_VOLUME};
use super::{Blueprint, CONTAINER, Part, container};
use crate::certificates::SecretKind;

/// Makes `kubectl exec` and `kubectl logs` pick the server.
const DEFAULT_CONTAINER_ANNOTATION: &str = "kubectl.kubernetes.io/default-container";
const RESTARTED_AT_ANNOTATION: &str = "paddock.dev/restarted-at";
/// The image's user and group.
const USER: i64 = 65532;

/// It is JSON because the user's containers and volumes go to the API server as they were written.
pub fn template(blueprint: &Blueprint) -> Value {
    let settings = &blueprint.ensemble.spec.pod;
    let mut spec = json!(spec(blueprint));
    append(&mut spec, "initContainers", settings.init_containers.iter().map(restricted_by_default));
    append(&mut spec, "containers", settings.containers.iter().map(restricted_by_default));
    append(&mut spec, "volumes", settings.volumes.iter().cloned());
    json!({ "metadata": metadata(blueprint), "spec": spec })
}

fn metadata(blueprint: &Blueprint) -> ObjectMeta {
    let spec = &blueprint.ensemble.spec;
    let mut labels = spec.pod.labels.clone();
    labels.extend(blueprint.names().labels());

    let mut annotations = BTreeMap::from([(DEFAULT_CONTAINER_ANNOTATION.into(), CONTAINER.into())]);
    annotations.extend(spec.pod.annotations.clone());
    annotations.extend(spec.restarted_at.clone().map(|at| (RESTARTED_AT_ANNOTATION.into(), at)));
    ObjectMeta { labels: Some(labels), annotations: Some(annotations), ..<_>::default() }
}

fn spec(blueprint: &Blueprint) -> PodSpec {
    let settings = &blueprint.ensemble.spec.pod;
    PodSpec {
        containers: vec![container::build(blueprint)],
        volumes: Some(volumes(blueprint)),
        image_pull_secrets: unless_empty(&blueprint.ensemble.spec.image_pull_secrets),
        node_selector: unless_empty(&settings.node_selector),
        tolerations: unless_empty(&settings.tolerations),
        affinity: Some(affinity(blueprint)),
        topology_spread_constraints: unless_empty(&spread_constraints(blueprint)),
        priority_class_name: settings.priority_class_name.clone(),
        service_account_name: settings.service_account_name.clone(),
        automount_service_account_token: settings.service_account_name.is_none().then_some(false),
        // A Service called `paddock` would set variables that the server takes for options.
        enable_service_links: Some(false),
        security_context: Some(security_context(blueprint)),
        ..<_>::default()
    }
}

fn volumes(blueprint: &Blueprint) -> Vec<Volume> {
    let names = blueprint.names();
    let config = ConfigMapVolumeSource { name: names.part(Part::ConfigMap), ..<_>::default() };
    let tls = SecretVolumeSource {
        secret_name: Some(names.secret(SecretKind::Mounted)),
        default_mode: Some(0o440),
        ..<_>::default()
    };
    vec![
        Volume { name: CONFIG_VOLUME.into(), config_map: Some(config), ..<_>::default() },
        Volume { name: TLS_VOLUME.into(), secret: Some(tls), ..<_>::default() },
    ]
}

fn security_context(blueprint: &Blueprint) -> PodSecurityContext {
    let mut context = PodSecurityContext {
        run_as_non_root: Some(true),
        run_as_user: Some(USER),
        run_as_group: Some(USER),
        fs_group: Some(USER),
        fs_group_change_policy: Some("OnRootMismatch".into()),
        seccomp_profile: Some(SeccompProfile {
            type_: "RuntimeDefault".into(),
            localhost_profile: None,
        }),
        ..<_>::default()
    };
    context.merge_from(blueprint.ensemble.spec.pod.security_context.clone().unwrap_or_default());
    context
}

fn affinity(blueprint: &Blueprint) -> Affinity {
    let mut affinity = blueprint.ensemble.spec.pod.affinity.clone().unwrap_or_default();
    affinity.pod_anti_affinity.get_or_insert_with(|| spread(blueprint));
    affinity
}

/// Only a preference, so that an ensemble also fits on a cluster of one node.
fn spread(blueprint: &Blueprint) -> PodAntiAffinity {
    let apart = |topology_key: &str| WeightedPodAffinityTerm {
        weight: 100,
        pod_affinity_term: PodAffinityTerm {
            topology_key: topology_key.into(),
            label_selector: Some(blueprint.names().selector()),
            ..<_>::default()
        },
    };
    PodAntiAffinity {
        preferred_during_scheduling_ignored_during_execution: Some(vec![
            apart("kubernetes.io/hostname"),
            apart("topology.kubernetes.io/zone"),
        ]),
        required_during_scheduling_ignored_during_execution: None,
    }
}

/// Left without a selector, a constraint would count no pods and so spread nothing.
fn spread_constraints(blueprint: &Blueprint) -> Vec<TopologySpreadConstraint> {
    let mut constraints = blueprint.ensemble.spec.pod.topology_spread_constraints.clone();
    for constraint in &mut constraints {
        constraint.label_selector.get_or_insert_with(|| blueprint.names().selector());
    }
    constraints
}

fn restricted_by_default(extra: &Map<String, Value>) -> Map<String, Value> {
    let mut extra = extra.clone();
    extra.entry("securityContext").or_insert_with(|| json!(container::restricted()));
    extra
}

fn append(spec: &mut Value, list: &str, extras: impl Iterator<Item = Map<String, Value>>) {
    let own = spec[list].as_array().into_iter().flatten().cloned();
    if let Some(all) = unless_empty(&Vec::from_iter(own.chain(extras.map(Value::Object)))) {
        spec[list] = all.into();
    }
}

/// The API server drops an empty list or map, which would then look like someone's edit.
fn unless_empty<T: Clone + Default + PartialEq>(collection: &T) -> Option<T> {
    (*collection != T::default()).then(|| collection.clone())
}
