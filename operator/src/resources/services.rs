use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;

use super::{ADMIN_PORT, Blueprint, CLIENT_PORT, PEER_PORT, Part};

/// One address for clients, which leads to the members that serve.
pub fn clients(blueprint: &Blueprint) -> Service {
    let settings = &blueprint.ensemble.spec.service;
    Service {
        metadata: ObjectMeta {
            annotations: Some(settings.annotations.clone()),
            ..blueprint.metadata(Part::ClientService)
        },
        spec: Some(ServiceSpec {
            // Unless the spec has one, the type is not the operator's, and a user's patch stays.
            type_: settings.type_.clone(),
            selector: Some(blueprint.names().labels()),
            ports: Some(vec![port("client", CLIENT_PORT)]),
            ..<_>::default()
        }),
        status: None,
    }
}

/// A DNS name for each member.
pub fn peers(blueprint: &Blueprint) -> Service {
    Service {
        metadata: blueprint.metadata(Part::PeerService),
        spec: Some(ServiceSpec {
            selector: Some(blueprint.names().labels()),
            ports: Some(vec![port("peer", PEER_PORT), port("admin", ADMIN_PORT)]),
            cluster_ip: Some("None".into()),
            // No member is ready until they have found each other.
            publish_not_ready_addresses: Some(true),
            ..<_>::default()
        }),
        status: None,
    }
}

fn port(name: &str, number: u16) -> ServicePort {
    ServicePort {
        name: Some(name.into()),
        port: number.into(),
        target_port: Some(IntOrString::String(name.into())),
        ..<_>::default()
    }
}
