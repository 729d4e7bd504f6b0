use serde_json::{Value, json};

use super::*;
use crate::fixtures::{Edit, running};
use crate::observation::Observation;

fn with_spec(yaml: &str) -> Observation {
    running("L F F").with(|it| it.ensemble.spec = serde_yaml::from_str(yaml).unwrap())
}

fn built(part: Part, spec: &str) -> Value {
    json!(with_spec(spec).blueprint().build(part))
}

fn pod(spec: &str) -> Value {
    built(Part::StatefulSet, spec)["spec"]["template"].take()
}

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

#[test]
fn only_the_config_map_outlives_the_ensemble() {
    let observation = with_spec("networkPolicy: {enabled: true}");
    let is_kept = |part| observation.blueprint().build(part).unwrap().owner_references().is_empty();
    assert_eq!(Part::ALL.map(is_kept), [true, false, false, false, false, false]);
}

#[test]
fn pods_are_outdated_by_exactly_what_needs_a_restart() {
    let outdating = [
        "image: paddock:2",
        "imagePullPolicy: Always",
        "imagePullSecrets: [{name: a}]",
        "resources: {limits: {memory: 1Gi}}",
        "config: {tickTime: '500'}",
        "restartedAt: noon",
        "pod: {labels: {a: b}}",
        "pod: {annotations: {a: b}}",
        "pod: {nodeSelector: {a: b}}",
        "pod: {tolerations: [{key: a}]}",
        "pod: {affinity: {podAntiAffinity: {}}}",
        "pod: {topologySpreadConstraints: [{topologyKey: a}]}",
        "pod: {priorityClassName: a}",
        "pod: {serviceAccountName: a}",
        "pod: {securityContext: {runAsUser: 1}}",
        "pod: {initContainers: [{name: a}]}",
        "pod: {containers: [{name: a}]}",
        "pod: {volumes: [{name: a}]}",
        "pod: {volumeMounts: [{name: a, mountPath: /a}]}",
    ];
    let harmless = [
        "replicas: 5",
        "paused: true",
        "storage: {size: 1Ti, storageClassName: a}",
        "service: {type: NodePort, annotations: {a: b}}",
        "networkPolicy: {enabled: true}",
        "internalTls: {secretName: a, certificateLifetime: 1h, caLifetime: 3h}",
        "{resources: {}, pod: {labels: {}, affinity: {}, securityContext: {}, containers: []}}",
    ];
    let revision = |spec| with_spec(spec).blueprint().revision();
    for spec in outdating {
        assert_ne!(revision(spec), revision("{}"), "{spec}");
    }
    for spec in harmless {
        assert_eq!(revision(spec), revision("{}"), "{spec}");
    }
}

#[test]
fn outside_the_spec_only_the_default_image_outdates_pods() {
    let cases: [(&str, Edit, bool); 3] = [
        ("the operator's image", |it| it.default_image = "paddock:2".into(), true),
        ("the cluster id", |it| *it = running("f f f").unrecorded(), false),
        ("the number of members", |it| *it = running("L F F F F"), false),
    ];
    let before = running("L F F").blueprint().revision();
    for (change, edit, outdates) in cases {
        let after = running("L F F").with(edit).blueprint().revision();
        assert_eq!(after != before, outdates, "{change}");
    }
}

#[test]
fn members_are_spread_unless_the_spec_has_its_own_anti_affinity() {
    let apart = |spec| pod(spec)["spec"]["affinity"]["podAntiAffinity"].take();
    assert!(apart("{}")["preferredDuringSchedulingIgnoredDuringExecution"].is_array());
    assert_eq!(apart("pod: {affinity: {nodeAffinity: {}}}"), apart("{}"));
    assert_eq!(apart("pod: {affinity: {podAntiAffinity: {}}}"), json!({}));
}

#[test]
fn a_spread_constraint_counts_members_by_default() {
    let pod = pod("pod: {topologySpreadConstraints: [{}, {labelSelector: {}}]}");
    let selector = |index: usize| &pod["spec"]["topologySpreadConstraints"][index]["labelSelector"];
    assert_eq!(selector(0)["matchLabels"], pod["metadata"]["labels"]);
    assert_eq!(*selector(1), json!({}));
}

#[test]
fn a_security_context_replaces_only_the_fields_that_it_sets() {
    let mut expected = pod("{}")["spec"]["securityContext"].take();
    expected["runAsUser"] = 7.into();
    assert_eq!(pod("pod: {securityContext: {runAsUser: 7}}")["spec"]["securityContext"], expected);
}

#[test]
fn extra_containers_are_restricted_by_default_and_otherwise_passed_as_written() {
    let pod = pod("pod: {containers: [{name: a, ports: 7}, {name: b, securityContext: {}}]}");
    let restricted = "{allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}";
    let containers = &pod["spec"]["containers"];
    assert_eq!(containers[0]["name"], CONTAINER);
    assert_eq!(
        containers[1],
        yaml(&format!("{{name: a, ports: 7, securityContext: {restricted}}}"))
    );
    assert_eq!(containers[2], yaml("{name: b, securityContext: {}}"));
}

#[test]
fn the_labels_that_select_a_pod_cannot_be_replaced() {
    let labels = |spec| pod(spec)["metadata"]["labels"].take();
    assert_eq!(labels("pod: {labels: {app.kubernetes.io/instance: other}}"), labels("{}"));
}

#[test]
fn the_service_type_is_left_to_others_unless_the_spec_has_one() {
    assert_eq!(built(Part::ClientService, "{}")["spec"].get("type"), None);
    assert_eq!(built(Part::ClientService, "service: {type: NodePort}")["spec"]["type"], "NodePort");
}

#[test]
fn the_network_policy_opens_each_port_to_those_who_need_it() {
    let ingress = |spec| built(Part::NetworkPolicy, spec)["spec"]["ingress"].take();
    let rule = |port: u16, from: &[&Value]| json!({ "ports": [{ "port": port }], "from": from });
    let members = json!({ "podSelector": running("L").names().selector() });
    let operator = yaml(
        "{namespaceSelector: {}, podSelector: {matchLabels: {app.kubernetes.io/name: paddock-operator}}}",
    );

    assert_eq!(built(Part::NetworkPolicy, "{}"), Value::Null);
    assert_eq!(
        ingress("networkPolicy: {enabled: true}"),
        json!([
            rule(2181, &[&yaml("podSelector: {}")]),
            rule(2888, &[&members]),
            rule(8080, &[&members, &operator]),
        ])
    );
    assert_eq!(
        ingress(
            "networkPolicy: {enabled: true, clients: [ipBlock: {cidr: a}], monitoring: [namespaceSelector: {}]}"
        ),
        json!([
            rule(2181, &[&yaml("ipBlock: {cidr: a}")]),
            rule(2888, &[&members]),
            rule(8080, &[&members, &operator, &yaml("namespaceSelector: {}")]),
        ])
    );
}
