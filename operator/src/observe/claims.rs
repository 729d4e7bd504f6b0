//! Reads the members' claims.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{Node, PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::ListParams;
use kube::{Api, Client};

use crate::observation::{Claim, Observation, Phase};
use crate::quantity;

const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";

pub async fn read(client: &Client, observation: &Observation) -> kube::Result<BTreeMap<u8, Claim>> {
    let names = observation.names();
    let api = Api::<PersistentVolumeClaim>::namespaced(client.clone(), &names.namespace);
    let stored = observation.stored_record().map_or(0, |record| record.replicas);
    let read = async |id| {
        Ok::<_, kube::Error>(api.get_opt(&names.claim(id)).await?.map(|it| (id, describe(it))))
    };
    let ids = 0..stored.max(observation.ensemble.spec.replicas);
    Ok(try_join_all(ids.map(read)).await?.into_iter().flatten().collect())
}

fn describe(claim: PersistentVolumeClaim) -> Claim {
    let bytes =
        |sizes: Option<BTreeMap<String, Quantity>>| quantity::bytes(&sizes?.get("storage")?.0);
    let (spec, status) = (claim.spec.unwrap_or_default(), claim.status.unwrap_or_default());
    Claim {
        metadata: claim.metadata,
        volume: spec.volume_name,
        requested_bytes: bytes(spec.resources.and_then(|it| it.requests)).unwrap_or(0),
        capacity_bytes: bytes(status.capacity),
        is_lost: status.phase.as_deref() == Some("Lost"),
    }
}

/// Marks as lost the local volumes whose node has been deleted. Their claims still look bound.
pub async fn find_stranded(client: &Client, observation: &mut Observation) -> kube::Result<()> {
    for (id, claim) in &mut observation.claims {
        if let Some(volume) = &claim.volume
            && observation.pods.get(id).is_some_and(|pod| pod.phase == Phase::Unscheduled)
        {
            match is_stranded(client, volume).await {
                // An operator that is confined to a namespace may not look.
                Err(kube::Error::Api(refusal)) if refusal.is_forbidden() => {}
                answer => claim.is_lost |= answer?,
            }
        }
    }
    Ok(())
}

async fn is_stranded(client: &Client, volume: &str) -> kube::Result<bool> {
    let volume = Api::<PersistentVolume>::all(client.clone()).get_opt(volume).await?;
    let Some(host) = volume.and_then(only_host) else { return Ok(false) };
    let selection = ListParams::default().labels(&format!("{HOSTNAME_LABEL}={host}"));
    Ok(Api::<Node>::all(client.clone()).list_metadata(&selection).await?.items.is_empty())
}

fn only_host(volume: PersistentVolume) -> Option<String> {
    let [term] = volume.spec?.node_affinity?.required?.node_selector_terms.try_into().ok()?;
    let mut demands = term.match_expressions?.into_iter();
    let hosts = demands.find(|it| it.key == HOSTNAME_LABEL && it.operator == "In")?.values?;
    hosts.try_into().ok().map(|[host]: [String; 1]| host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_volume_that_one_node_alone_can_mount_goes_with_it() {
        let term = |key, values| {
            format!("{{matchExpressions: [{{key: {key}, operator: In, values: {values}}}]}}")
        };
        let (here, there) = (term(HOSTNAME_LABEL, "[a]"), term(HOSTNAME_LABEL, "[b]"));
        let cases = [
            (here.clone(), Some("a")),
            (here.replace("In", "NotIn"), None),
            (format!("{here}, {there}"), None),
            (term(HOSTNAME_LABEL, "[a, b]"), None),
            (term("topology.kubernetes.io/zone", "[a]"), None),
        ];
        for (terms, expected) in cases {
            let yaml =
                format!("spec: {{nodeAffinity: {{required: {{nodeSelectorTerms: [{terms}]}}}}}}");
            assert_eq!(
                only_host(serde_yaml::from_str(&yaml).unwrap()).as_deref(),
                expected,
                "{terms}"
            );
        }
    }
}
