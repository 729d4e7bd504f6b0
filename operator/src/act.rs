//! Performs a [`Step`]. Each can be repeated, and what destroys something names the very object
//! that was observed.

use std::time::Duration;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret};
use kube::api::{
    DeleteParams, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams, Preconditions,
};
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource, ResourceExt};
use paddock_admin_api::Recover;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::api::Ensemble;
use crate::certificates::{Certificates, Renewal};
use crate::members::Members;
use crate::observation::{Observation, Phase};
use crate::plan::Step;
use crate::record::RECOVER_ANNOTATION;
use crate::resources::{MOUNTS_ANNOTATION, Names, OPERATOR, Part};

/// Longer than a member waits before it says why it refuses.
const CALL_TIMEOUT: Duration = Duration::from_secs(6);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The API server or a member has said no, and why.
    #[error("{0}")]
    Refused(String),
    /// What the step was planned on has changed since.
    #[error("it was overtaken")]
    Overtaken,
    #[error(transparent)]
    Kubernetes(kube::Error),
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.is_conflict() || status.is_not_found() => {
                Self::Overtaken
            }
            kube::Error::Api(status) if !is_overload(&status) => Self::Refused(status.message),
            other => Self::Kubernetes(other),
        }
    }
}

/// A disruption budget says no with the same code, but gives a cause.
fn is_overload(status: &kube::core::Status) -> bool {
    let has_cause = status.details.as_ref().is_some_and(|details| !details.causes.is_empty());
    matches!(status.code, 429 | 503 | 504) && !has_cause
}

pub async fn perform(
    client: &Client,
    observation: &Observation,
    step: &Step,
) -> Result<(), Failure> {
    let actor = Actor { client, observation, names: observation.names() };
    let Actor { names, .. } = &actor;
    match step {
        Step::Apply(parts) | Step::Repair(parts) => actor.apply(parts).await,
        Step::Orphan(part) => actor.orphan(*part).await,
        Step::Renew(renewal) => actor.write_secret(*renewal).await,
        Step::RefreshMounts(ids, mark) => {
            for id in ids {
                actor
                    .merge::<Pod>(&names.pod(*id), annotation(MOUNTS_ANNOTATION, Some(mark)))
                    .await?;
            }
            Ok(())
        }
        Step::Change(leader, change) => {
            actor.call(*leader, async |it| it.change(change).await).await
        }
        Step::Evict(id) | Step::ReleaseVolume(id) => actor.evict(*id).await,
        Step::DeleteClaim(id) => {
            let only_that = only(&observation.claims[id].metadata, DeleteParams::default());
            actor.api::<PersistentVolumeClaim>().delete(&names.claim(*id), &only_that).await?;
            Ok(())
        }
        Step::GrowClaim(id) => {
            let size = observation.blueprint().record.volume_size;
            let patch = json!({ "spec": { "resources": { "requests": { "storage": size } } } });
            actor.merge::<PersistentVolumeClaim>(&names.claim(*id), patch).await
        }
        Step::CloseRequest { .. } => {
            let mut patch = annotation(RECOVER_ANNOTATION, None);
            patch["metadata"]["resourceVersion"] = observation.ensemble.resource_version().into();
            actor.merge::<Ensemble>(&names.ensemble, patch).await
        }
        Step::RecoverFrom(survivor) => {
            let request =
                Recover { cluster_id: observation.roster().cluster_id.unwrap_or_default() };
            actor.call(*survivor, async |it| it.recover(&request).await).await
        }
    }
}

pub fn as_operator() -> PatchParams {
    PatchParams::apply(OPERATOR).force()
}

struct Actor<'a> {
    client: &'a Client,
    observation: &'a Observation,
    names: Names,
}

impl Actor<'_> {
    async fn apply(&self, parts: &[Part]) -> Result<(), Failure> {
        let blueprint = self.observation.blueprint();
        for &part in parts {
            let Some(mut object) = blueprint.build(part) else { continue };
            if part.has_record() {
                // Never write over a record that is newer than the one that this was planned on.
                object.metadata.resource_version =
                    self.observation.parts.get(&part).and_then(ResourceExt::resource_version);
            }
            let name = object.name_any();
            self.api_of(part).patch(&name, &as_operator(), &Patch::Apply(&object)).await?;
        }
        Ok(())
    }

    async fn orphan(&self, part: Part) -> Result<(), Failure> {
        let only_that = only(&self.observation.parts[&part].metadata, DeleteParams::orphan());
        self.api_of(part).delete(&self.names.part(part), &only_that).await?;
        Ok(())
    }

    async fn write_secret(&self, renewal: Renewal) -> Result<(), Failure> {
        let (kind, files) = (Certificates(self.observation).contents(renewal))
            .map_err(|error| Failure::Refused(error.to_string()))?;
        let name = self.names.secret(kind);
        let seen = self.observation.secrets.metadata.get(&kind);
        let metadata = ObjectMeta {
            resource_version: seen.and_then(|seen| seen.resource_version.clone()),
            ..self.observation.blueprint().owned_metadata(name.clone())
        };
        let secret = Secret { metadata, data: Some(files), ..<_>::default() };
        self.api::<Secret>().patch(&name, &as_operator(), &Patch::Apply(&secret)).await?;
        Ok(())
    }

    /// Unlike a deletion, an eviction keeps to the disruption budget, which a drain draws on too.
    async fn evict(&self, id: u8) -> Result<(), Failure> {
        let name = self.names.pod(id);
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": { "name": name },
            "deleteOptions": only(&self.observation.pods[&id].metadata, DeleteParams::default()),
        });
        let (pods, params) = (self.api::<Pod>(), PostParams::default());
        let _: IgnoredAny = pods.create_subresource("eviction", &name, &params, &eviction).await?;
        Ok(())
    }

    async fn call<T>(
        &self,
        id: u8,
        call: impl AsyncFnOnce(paddock_admin_api::Client) -> Result<T, paddock_admin_api::Error>,
    ) -> Result<(), Failure> {
        let Phase::Running(ip) = self.observation.pods[&id].phase else {
            unreachable!("only a member that has answered is called");
        };
        let answer = Members::of(self.observation).call(id, ip, CALL_TIMEOUT, call).await;
        answer.map(drop).map_err(Failure::Refused)
    }

    async fn merge<K>(&self, name: &str, patch: Value) -> Result<(), Failure>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
        K: Clone + std::fmt::Debug + DeserializeOwned,
    {
        self.api::<K>().patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        Ok(())
    }

    fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.names.namespace)
    }

    fn api_of(&self, part: Part) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.names.namespace, &part.api_resource())
    }
}

/// Spares a successor of the same name.
fn only(object: &ObjectMeta, deletion: DeleteParams) -> DeleteParams {
    deletion.preconditions(Preconditions { uid: object.uid.clone(), resource_version: None })
}

/// A merge patch. `None` removes the annotation.
fn annotation(key: &str, value: Option<&String>) -> Value {
    json!({ "metadata": { "annotations": { key: value } } })
}
