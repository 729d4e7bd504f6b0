use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{ADMIN_PORT, Blueprint, CLIENT_PORT, PEER_PORT, Part};

/// One address for clients, which leads to the members that serve.
pub fn clients(blueprint: &Blueprint) -> Service {
    Service {
        metadata: blueprint.metadata(Part::ClientService),
        spec: Some(ServiceSpec {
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
