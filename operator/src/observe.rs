//! Reads an Ensemble, its objects and its members. Nothing comes from a cache, so no step is
//! planned for an Ensemble that was deleted a while ago.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, PodCondition};
use kube::api::{DynamicObject, ListParams, ObjectMeta};
use kube::core::Selector;
use kube::{Api, Client, ResourceExt};
use paddock_admin_api::Status;

use crate::api::{Ensemble, REPLICAS_MAX};
use crate::observation::{Member, Observation};
use crate::resources::{ADMIN_PORT, CONTAINER, Names, Part, REVISION_ANNOTATION};

const STATUS_TIMEOUT: Duration = Duration::from_secs(1);
const LAST_WORDS_BYTES_MAX: usize = 300;

/// `None` when the Ensemble is gone or going.
pub async fn observe(
    client: &Client,
    names: &Names,
    default_image: &str,
) -> kube::Result<Option<Observation>> {
    let ensembles = Api::<Ensemble>::namespaced(client.clone(), &names.namespace);
    let ensemble = ensembles.get_opt(&names.ensemble).await?;
    let Some(ensemble) = ensemble.filter(|it| it.metadata.deletion_timestamp.is_none()) else {
        return Ok(None);
    };
    let mut observation = Observation {
        ensemble,
        default_image: default_image.into(),
        parts: read_parts(client, names).await?,
        claims: Vec::new(),
        members: BTreeMap::new(),
    };
    match observation.own(Part::StatefulSet) {
        Some(set) => observation.members = read_members(client, names, set).await?,
        None => observation.claims = read_claims(client, names).await?,
    }
    Ok(Some(observation))
}

async fn read_parts(client: &Client, names: &Names) -> kube::Result<BTreeMap<Part, DynamicObject>> {
    let read = async |part: Part| {
        let api = Api::namespaced_with(client.clone(), &names.namespace, &part.api_resource());
        Ok::<_, kube::Error>(api.get_opt(&names.part(part)).await?.map(|object| (part, object)))
    };
    Ok(try_join_all(Part::ALL.map(read)).await?.into_iter().flatten().collect())
}

async fn read_claims(client: &Client, names: &Names) -> kube::Result<Vec<ObjectMeta>> {
    let api = Api::<PersistentVolumeClaim>::namespaced(client.clone(), &names.namespace);
    let claim_names: Vec<_> = (0..REPLICAS_MAX).map(|id| names.claim(id)).collect();
    let claims = try_join_all(claim_names.iter().map(|name| api.get_opt(name))).await?;
    Ok(claims.into_iter().flatten().map(|claim| claim.metadata).collect())
}

async fn read_members(
    client: &Client,
    names: &Names,
    stateful_set: &DynamicObject,
) -> kube::Result<BTreeMap<u8, Member>> {
    let api = Api::<Pod>::namespaced(client.clone(), &names.namespace);
    let selector = Selector::from_iter(names.labels());
    let pods = api.list(&ListParams::default().labels_from(&selector)).await?;

    // The pods of a deleted StatefulSet linger under the same names, with another ensemble's data.
    let uid = stateful_set.metadata.uid.as_ref();
    let is_owned = |pod: &&Pod| pod.owner_references().iter().any(|owner| Some(&owner.uid) == uid);
    let reads = pods.iter().filter(is_owned).filter_map(|pod| {
        let id = (0..REPLICAS_MAX).find(|id| names.pod(*id) == pod.name_any())?;
        Some(async move { (id, read_member(pod).await) })
    });
    Ok(join_all(reads).await.into_iter().collect())
}

async fn read_member(pod: &Pod) -> Member {
    let is_ready = condition(pod, "Ready").is_some_and(|ready| ready.status == "True");
    Member {
        revision: pod.annotations().get(REVISION_ANNOTATION).cloned(),
        in_service: is_ready && pod.metadata.deletion_timestamp.is_none(),
        status: ask(pod).await,
    }
}

async fn ask(pod: &Pod) -> Result<Status, String> {
    let address = SocketAddr::new(running_at(pod)?, ADMIN_PORT);
    let member = paddock_admin_api::Client::new(address.to_string(), STATUS_TIMEOUT);
    member.status().await.map_err(|error| format!("the operator cannot ask it: {error}"))
}

/// The address of the pod's server, or why there is none.
fn running_at(pod: &Pod) -> Result<IpAddr, String> {
    const STARTING: &str = "its pod is starting";
    if pod.metadata.deletion_timestamp.is_some() {
        return Err("its pod is being deleted".into());
    }
    if let Some(why) = condition(pod, "PodScheduled").and_then(|it| it.message.as_ref()) {
        return Err(format!("its pod is not scheduled: {why}"));
    }

    let status = pod.status.as_ref().ok_or(STARTING)?;
    let mut containers = status.container_statuses.iter().flatten();
    let container = containers.find(|it| it.name == CONTAINER).ok_or(STARTING)?;
    let state = container.state.as_ref().ok_or(STARTING)?;
    if state.running.is_some() {
        return Ok(status.pod_ip.as_ref().and_then(|ip| ip.parse().ok()).ok_or(STARTING)?);
    }

    let earlier_exit = container.last_state.as_ref().and_then(|it| it.terminated.as_ref());
    if let Some(exit) = state.terminated.as_ref().or(earlier_exit) {
        let why =
            last_words(exit.message.as_deref().or(exit.reason.as_deref()).unwrap_or_default());
        return Err(format!("it exited with status {}: {why}", exit.exit_code));
    }
    let obstacle = state.waiting.as_ref().and_then(|waiting| waiting.message.as_ref());
    Err(obstacle.map_or(STARTING.into(), |why| format!("its pod cannot start: {why}")))
}

/// The end of a log, on one line. An error and its causes can take several.
fn last_words(log: &str) -> String {
    let line = Vec::from_iter(log.split_whitespace()).join(" ");
    match line.ceil_char_boundary(line.len().saturating_sub(LAST_WORDS_BYTES_MAX)) {
        0 => line,
        start => format!("...{}", &line[start..]),
    }
}

fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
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
                Err("its pod is being deleted"),
            ),
            (
                json!({ "status": { "conditions": [unscheduled] } }),
                Err("its pod is not scheduled: full"),
            ),
            (with_container(backing_off.clone(), json!({})), Err("its pod cannot start: back-off")),
            (with_container(backing_off, crash), Err("it exited with status 1: bad tick")),
            (with_container(killed, json!({})), Err("it exited with status 137: OOMKilled")),
        ];
        for (pod, expected) in cases {
            let expected = expected.map(|ip| ip.parse().unwrap()).map_err(String::from);
            assert_eq!(running_at(&serde_json::from_value(pod).unwrap()), expected);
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
