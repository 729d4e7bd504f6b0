use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetSpec, StatefulSetUpdateStrategy};
use k8s_openapi::api::core::v1::{
    Affinity, Capabilities, ConfigMapVolumeSource, Container, ContainerPort, EnvVar, EnvVarSource,
    HTTPGetAction, ObjectFieldSelector, PersistentVolumeClaim, PersistentVolumeClaimSpec,
    PodAffinityTerm, PodAntiAffinity, PodSecurityContext, PodSpec, PodTemplateSpec, Probe,
    ResourceRequirements, SeccompProfile, SecurityContext, Volume, VolumeMount,
    VolumeResourceRequirements, WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;

use super::names::DATA_VOLUME;
use super::{
    ADMIN_PORT, Blueprint, CLIENT_PORT, CONTAINER, PEER_PORT, Part, REVISION_ANNOTATION, config_map,
};

pub const DATA_DIR: &str = "/data";
const CONFIG_DIR: &str = "/etc/paddock";
const CONFIG_VOLUME: &str = "config";
/// The image's user and group.
const USER: i64 = 65532;

pub fn build(blueprint: &Blueprint) -> StatefulSet {
    let names = blueprint.names();
    let template = PodTemplateSpec {
        metadata: Some(ObjectMeta {
            labels: Some(names.labels()),
            annotations: Some([(REVISION_ANNOTATION.into(), blueprint.revision())].into()),
            ..<_>::default()
        }),
        spec: Some(pod_spec(blueprint)),
    };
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
            template,
            volume_claim_templates: Some(vec![claim(blueprint)]),
            ..<_>::default()
        }),
        status: None,
    }
}

pub fn pod_spec(blueprint: &Blueprint) -> PodSpec {
    let config =
        ConfigMapVolumeSource { name: blueprint.names().part(Part::ConfigMap), ..<_>::default() };
    PodSpec {
        containers: vec![container(blueprint)],
        volumes: Some(vec![Volume {
            name: CONFIG_VOLUME.into(),
            config_map: Some(config),
            ..<_>::default()
        }]),
        affinity: Some(spread(blueprint)),
        automount_service_account_token: Some(false),
        // A Service called `paddock` would set variables that the server takes for options.
        enable_service_links: Some(false),
        security_context: Some(PodSecurityContext {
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
        }),
        ..<_>::default()
    }
}

fn container(blueprint: &Blueprint) -> Container {
    let spec = &blueprint.ensemble.spec;
    let port = |name: &str, number: u16| ContainerPort {
        name: Some(name.into()),
        container_port: number.into(),
        ..<_>::default()
    };
    let mount = |volume: &str, path: &str| VolumeMount {
        name: volume.into(),
        mount_path: path.into(),
        ..<_>::default()
    };
    Container {
        name: CONTAINER.into(),
        image: Some(spec.image.as_deref().unwrap_or(blueprint.default_image).into()),
        args: Some(vec!["serve".into(), format!("{CONFIG_DIR}/{}", config_map::FILE_NAME)]),
        env: Some(vec![my_id()]),
        ports: Some(vec![
            port("client", CLIENT_PORT),
            port("peer", PEER_PORT),
            port("admin", ADMIN_PORT),
        ]),
        volume_mounts: Some(vec![mount(DATA_VOLUME, DATA_DIR), mount(CONFIG_VOLUME, CONFIG_DIR)]),
        resources: Some(ResourceRequirements {
            requests: spec.resources.requests.clone(),
            limits: spec.resources.limits.clone(),
            claims: None,
        }),
        // A member joins the Service within a second, and stays in it through an election.
        readiness_probe: Some(Probe { period_seconds: Some(1), ..probe("/readyz") }),
        liveness_probe: Some(Probe { period_seconds: Some(20), ..probe("/healthz") }),
        // This is how the server's reason for not starting reaches the Ensemble's status.
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
            ..<_>::default()
        }),
        ..<_>::default()
    }
}

fn my_id() -> EnvVar {
    let ordinal = ObjectFieldSelector {
        api_version: Some("v1".into()),
        field_path: "metadata.labels['apps.kubernetes.io/pod-index']".into(),
    };
    EnvVar {
        name: "PADDOCK_MYID".into(),
        value_from: Some(EnvVarSource { field_ref: Some(ordinal), ..<_>::default() }),
        value: None,
    }
}

fn probe(path: &str) -> Probe {
    Probe {
        http_get: Some(HTTPGetAction {
            path: Some(path.into()),
            port: IntOrString::String("admin".into()),
            ..<_>::default()
        }),
        timeout_seconds: Some(3),
        failure_threshold: Some(3),
        ..<_>::default()
    }
}

/// Only a preference, so that an ensemble also fits on a cluster of one node.
fn spread(blueprint: &Blueprint) -> Affinity {
    let apart = |topology_key: &str| WeightedPodAffinityTerm {
        weight: 100,
        pod_affinity_term: PodAffinityTerm {
            topology_key: topology_key.into(),
            label_selector: Some(blueprint.names().selector()),
            ..<_>::default()
        },
    };
    Affinity {
        pod_anti_affinity: Some(PodAntiAffinity {
            preferred_during_scheduling_ignored_during_execution: Some(vec![
                apart("kubernetes.io/hostname"),
                apart("topology.kubernetes.io/zone"),
            ]),
            required_during_scheduling_ignored_during_execution: None,
        }),
        ..<_>::default()
    }
}

fn claim(blueprint: &Blueprint) -> PersistentVolumeClaim {
    let size = Quantity(blueprint.record.volume_size.clone());
    PersistentVolumeClaim {
        metadata: ObjectMeta { name: Some(DATA_VOLUME.into()), ..<_>::default() },
        spec: Some(PersistentVolumeClaimSpec {
            access_modes: Some(vec!["ReadWriteOnce".into()]),
            resources: Some(VolumeResourceRequirements {
                requests: Some([("storage".into(), size)].into()),
                limits: None,
            }),
            ..<_>::default()
        }),
        status: None,
    }
}
