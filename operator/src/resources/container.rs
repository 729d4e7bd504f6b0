//! The container that runs the server.

use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerPort, EnvVar, EnvVarSource, HTTPGetAction,
    ObjectFieldSelector, Probe, SecurityContext, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::names::{CONFIG_VOLUME, DATA_VOLUME, TLS_VOLUME};
use super::{ADMIN_PORT, Blueprint, CLIENT_PORT, CONTAINER, PEER_PORT, config_map};

pub const DATA_DIR: &str = "/data";
pub const TLS_DIR: &str = "/etc/paddock-tls";
const CONFIG_DIR: &str = "/etc/paddock";

pub fn build(blueprint: &Blueprint) -> Container {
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
    let mounts = [
        mount(DATA_VOLUME, DATA_DIR),
        mount(CONFIG_VOLUME, CONFIG_DIR),
        mount(TLS_VOLUME, TLS_DIR),
    ];
    let zoo_cfg = format!("{CONFIG_DIR}/{}", config_map::FILE_NAME);
    // For `kubectl exec zk-0 -- paddock status`.
    let config =
        EnvVar { name: "PADDOCK_CONFIG".into(), value: Some(zoo_cfg.clone()), value_from: None };
    Container {
        name: CONTAINER.into(),
        image: Some(spec.image.as_deref().unwrap_or(blueprint.default_image).into()),
        image_pull_policy: spec.image_pull_policy.clone(),
        args: Some(vec!["serve".into(), zoo_cfg]),
        env: Some(vec![my_id(), config]),
        ports: Some(vec![
            port("client", CLIENT_PORT),
            port("peer", PEER_PORT),
            port("admin", ADMIN_PORT),
        ]),
        volume_mounts: Some([&mounts, spec.pod.volume_mounts.as_slice()].concat()),
        resources: Some(spec.resources.requirements()),
        // A member joins the Service within a second, and stays in it through an election.
        readiness_probe: Some(Probe { period_seconds: Some(1), ..probe("/readyz") }),
        liveness_probe: Some(Probe { period_seconds: Some(20), ..probe("/healthz") }),
        // This is how the server's reason for not starting reaches the Ensemble's status.
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        security_context: Some(SecurityContext {
            read_only_root_filesystem: Some(true),
            ..restricted()
        }),
        ..<_>::default()
    }
}

/// What the `restricted` pod security level asks of each container.
pub fn restricted() -> SecurityContext {
    SecurityContext {
        allow_privilege_escalation: Some(false),
        capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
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
