use k8s_openapi::api::networking::v1::{
    NetworkPolicy, NetworkPolicyIngressRule, NetworkPolicyPeer, NetworkPolicyPort,
    NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::names::NAME_LABEL;
use super::{ADMIN_PORT, Blueprint, CLIENT_PORT, OPERATOR, PEER_PORT, Part};

pub fn build(blueprint: &Blueprint) -> NetworkPolicy {
    let settings = &blueprint.ensemble.spec.network_policy;
    let selector = blueprint.names().selector();
    let members = in_this_namespace(selector.clone());
    // A rule that lists no one would admit everyone.
    let clients = match settings.clients.as_slice() {
        [] => vec![in_this_namespace(LabelSelector::default())],
        listed => listed.to_vec(),
    };
    let admins = [&[members.clone(), operator()], settings.monitoring.as_slice()].concat();
    NetworkPolicy {
        metadata: blueprint.metadata(Part::NetworkPolicy),
        spec: Some(NetworkPolicySpec {
            pod_selector: selector.into(),
            policy_types: Some(vec!["Ingress".into()]),
            ingress: Some(vec![
                admit(CLIENT_PORT, clients),
                admit(PEER_PORT, vec![members]),
                admit(ADMIN_PORT, admins),
            ]),
            egress: None,
        }),
    }
}

fn admit(port: u16, peers: Vec<NetworkPolicyPeer>) -> NetworkPolicyIngressRule {
    let port = NetworkPolicyPort { port: Some(IntOrString::Int(port.into())), ..<_>::default() };
    NetworkPolicyIngressRule { ports: Some(vec![port]), from: Some(peers) }
}

fn in_this_namespace(pods: LabelSelector) -> NetworkPolicyPeer {
    NetworkPolicyPeer { pod_selector: Some(pods), ..<_>::default() }
}

/// In any namespace, so that the policy still holds when the operator moves.
fn operator() -> NetworkPolicyPeer {
    let labels = [(NAME_LABEL.into(), OPERATOR.into())].into();
    NetworkPolicyPeer {
        namespace_selector: Some(LabelSelector::default()),
        pod_selector: Some(LabelSelector { match_labels: Some(labels), match_expressions: None }),
        ip_block: None,
    }
}
