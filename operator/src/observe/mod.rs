//! Reads an Ensemble, its objects and its members. Nothing comes from a cache, so no step is
//! planned on what an earlier one has outdated.

mod claims;
mod pods;

use std::collections::BTreeMap;

use futures::future::{OptionFuture, try_join, try_join_all};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use kube::{Api, Client};

use crate::api::Ensemble;
use crate::certificates::{SecretKind, Secrets};
use crate::observation::Observation;
use crate::resources::{Names, Part};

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
    let (parts, secrets) =
        try_join(read_parts(client, names), read_secrets(client, &ensemble)).await?;
    let mut observation = Observation {
        now: Timestamp::now(),
        ensemble,
        default_image: default_image.into(),
        parts,
        secrets,
        claims: BTreeMap::new(),
        pods: BTreeMap::new(),
    };
    observation.claims = claims::read(client, &observation).await?;
    // Last, because a quorum changes faster than anything else.
    observation.pods = pods::read(client, &observation).await?;
    claims::find_stranded(client, &mut observation).await?;
    Ok(Some(observation))
}

async fn read_parts(client: &Client, names: &Names) -> kube::Result<BTreeMap<Part, DynamicObject>> {
    let read = async |part: Part| {
        let api = Api::namespaced_with(client.clone(), &names.namespace, &part.api_resource());
        Ok::<_, kube::Error>(api.get_opt(&names.part(part)).await?.map(|object| (part, object)))
    };
    Ok(try_join_all(Part::ALL.map(read)).await?.into_iter().flatten().collect())
}

async fn read_secrets(client: &Client, ensemble: &Ensemble) -> kube::Result<Secrets> {
    let names = Names::of(ensemble);
    let api = Api::<Secret>::namespaced(client.clone(), &names.namespace);
    let read = async |kind| {
        Ok::<_, kube::Error>(api.get_opt(&names.secret(kind)).await?.map(|secret| (kind, secret)))
    };
    let own = try_join_all([SecretKind::Authority, SecretKind::Mounted].map(read)).await?;
    let users = ensemble.spec.internal_tls.secret_name.as_deref().map(|name| api.get_opt(name));
    let users = OptionFuture::from(users).await.transpose()?;
    Ok(Secrets::parse(own.into_iter().flatten().collect(), users))
}
