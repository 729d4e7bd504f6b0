//! Reads the pods, and asks the server in each.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::core::Selector;
use kube::{Api, Client, ResourceExt};

use crate::api::REPLICAS_MAX;
use crate::members::Members;
use crate::observation::{Observation, Phase, Pod};
use crate::resources::{CONTAINER, Part};

const STATUS_TIMEOUT: Duration = Duration::from_secs(1);
const LAST_WORDS_BYTES_MAX: usize = 300;
const STARTING: &str = "its pod is starting";
const TERMINATING: &str = "its pod is being deleted";
const OVERDUE: &str =
    "its pod should be gone by now; if its node is dead for good, delete the Node";

pub async fn read(client: &Client, observation: &Observation) -> kube::Result<BTreeMap<u8, Pod>> {
    let names = observation.names();
    let api = Api::<core::Pod>::namespaced(client.clone(), &names.namespace);
    let selector = Selector::from_iter(names.labels());
    let pods = api.list(&ListParams::default().labels_from(&selector)).await?;

    // The pods of a deleted Ensemble linger under the same names, and may hold other data. Pods
    // with no owner are waiting for a StatefulSet that is being made anew.
    let set = observation.own(Part::StatefulSet).and_then(ResourceExt::uid);
    let is_ours = |pod: &core::Pod| {
        pod.owner_references().iter().all(|owner| Some(&owner.uid) == set.as_ref())
    };
    let members = &Members::of(observation);
    let reads = pods.into_iter().filter(is_ours).filter_map(|pod| {
        let id = (0..REPLICAS_MAX).find(|id| names.pod(*id) == pod.name_any())?;
        Some(async move { (id, read_one(id, pod, members, observation.now).await) })
    });
    Ok(join_all(reads).await.into_iter().collect())
}

async fn read_one(id: u8, pod: core::Pod, members: &Members, now: Timestamp) -> Pod {
    let (phase, status) = match running_at(&pod, now) {
        Ok(ip) => {
            let answer = members.call(id, ip, STATUS_TIMEOUT, async |it| it.status().await).await;
            let node = pod.spec.as_ref().and_then(|it| it.node_name.as_deref()).unwrap_or_default();
            let explain = |why| format!("the operator cannot ask it, on node {node}: {why}");
            (Phase::Running(ip), answer.map_err(explain))
        }
        Err((phase, why)) => (phase, Err(why)),
    };
    let ready = condition(&pod, "Ready");
    let is_ready = phase != Phase::Terminating && ready.is_some_and(|it| it.status == "True");
    let since = ready.and_then(|it| it.last_transition_time.as_ref());
    let since = since.or(pod.metadata.creation_timestamp.as_ref()).map_or(now, |time| time.0);
    let has_served = is_ready || started_at(&pod).is_some_and(|start| start < since);
    let unready_since = (!is_ready).then_some(since);
    Pod { metadata: pod.metadata, phase, unready_since, has_served, status }
}

fn server_container(pod: &core::Pod) -> Option<&core::ContainerStatus> {
    pod.status.as_ref()?.container_statuses.as_ref()?.iter().find(|it| it.name == CONTAINER)
}

fn started_at(pod: &core::Pod) -> Option<Timestamp> {
    Some(server_container(pod)?.state.as_ref()?.running.as_ref()?.started_at.as_ref()?.0)
}

/// The address of the pod's server, or why there is none.
fn running_at(pod: &core::Pod, now: Timestamp) -> Result<IpAddr, (Phase, String)> {
    if let Some(deadline) = &pod.metadata.deletion_timestamp {
        let why = if now > deadline.0 { OVERDUE } else { TERMINATING };
        return Err((Phase::Terminating, why.into()));
    }
    if let Some(why) = condition(pod, "PodScheduled").and_then(|it| it.message.as_ref()) {
        return Err((Phase::Unscheduled, format!("its pod is not scheduled: {why}")));
    }
    let has_node = pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some());
    let phase = if has_node { Phase::Stopped } else { Phase::Unscheduled };
    server_of(pod).map_err(|why| (phase, why))
}

fn server_of(pod: &core::Pod) -> Result<IpAddr, String> {
    let status = pod.status.as_ref().ok_or(STARTING)?;
    let container = server_container(pod).ok_or(STARTING)?;
    if container.state.as_ref().is_some_and(|state| state.running.is_some()) {
        return Ok(status.pod_ip.as_ref().and_then(|ip| ip.parse().ok()).ok_or(STARTING)?);
    }
    let mut initializers = status.init_container_statuses.iter().flatten().filter(|it| !it.ready);
    let held_up = initializers.find_map(|it| Some(format!("{}: {}", it.name, obstacle(it)?)));
    Err(held_up.or_else(|| obstacle(container)).unwrap_or(STARTING.into()))
}

fn obstacle(container: &core::ContainerStatus) -> Option<String> {
    let state = container.state.as_ref()?;
    let earlier_exit = container.last_state.as_ref().and_then(|it| it.terminated.as_ref());
    if let Some(exit) = state.terminated.as_ref().or(earlier_exit) {
        let why =
            last_words(exit.message.as_deref().or(exit.reason.as_deref()).unwrap_or_default());
        return Some(format!("it exited with status {}: {why}", exit.exit_code));
    }
    Some(format!("its pod cannot start: {}", state.waiting.as_ref()?.message.as_ref()?))
}

/// The end of a log, on one line. An error and its causes can take several.
fn last_words(log: &str) -> String {
    let line = Vec::from_iter(log.split_whitespace()).join(" ");
    match line.ceil_char_boundary(line.len().saturating_sub(LAST_WORDS_BYTES_MAX)) {
        0 => line,
        start => format!("...{}", &line[start..]),
    }
}

fn condition<'a>(pod: &'a core::Pod, kind: &str) -> Option<&'a core::PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn with_container(state: Value, last_state: Value) -> Value {
        let container = json!({ "name": "paddock", "state": state, "lastState": last_state });
        json!({ "status": { "podIP": "10.0.0.7", "containerStatuses": [container] } })
    }

    #[test]
    fn a_pod_without_a_server_says_why() {
        let unscheduled = json!({ "type": "PodScheduled", "status": "False", "message": "full" });
        let backing_off = json!({ "waiting": { "message": "back-off" } });
        let crash = json!({ "terminated": { "exitCode": 1, "message": "bad\n\n  tick\n" } });
        let killed = json!({ "terminated": { "exitCode": 137, "reason": "OOMKilled" } });
        let cases = [
            (with_container(json!({ "running": {} }), crash.clone()), Ok("10.0.0.7")),
            (json!({}), Err("its pod is starting")),
            (
                json!({ "metadata": { "deletionTimestamp": "2030-01-01T00:00:00Z" } }),
                Err(TERMINATING),
            ),
            (json!({ "metadata": { "deletionTimestamp": "2020-01-01T00:00:00Z" } }), Err(OVERDUE)),
            (
                json!({ "status": { "conditions": [unscheduled] } }),
                Err("its pod is not scheduled: full"),
            ),
            (with_container(backing_off.clone(), json!({})), Err("its pod cannot start: back-off")),
            (with_container(backing_off, crash), Err("it exited with status 1: bad tick")),
            (with_container(killed, json!({})), Err("it exited with status 137: OOMKilled")),
        ];
        let now = "2025-01-01T00:00:00Z".parse().unwrap();
        for (pod, expected) in cases {
            let expected = expected.map(|ip| ip.parse().unwrap()).map_err(String::from);
            let found = running_at(&serde_json::from_value(pod).unwrap(), now);
            assert_eq!(found.map_err(|(_, why)| why), expected);
        }
    }

    #[test]
    fn a_long_log_is_cut_between_characters() {
        assert_eq!(
            last_words(&format!("{}!", "é".repeat(999))),
            format!("...{}!", "é".repeat(149))
        );
    }
}
