//! When a pass runs.
//!
//! Watches only start passes, and a pass reads afresh, so they carry metadata alone. That keeps
//! memory low, and an Ensemble that this version cannot parse fails only its own passes.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::PartialObjectMeta;
use kube::client::ClientBuilder;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::{Api, Client, Resource, ResourceExt};
use tokio::time::timeout;
use tower::limit::ConcurrencyLimitLayer;
use tracing::{info, warn};

use crate::api::Ensemble;
use crate::metrics::Metrics;
use crate::pass::pass;
use crate::resources::{INSTANCE_LABEL, MANAGED_BY_LABEL, Names, OPERATOR};

/// One pass serves a burst of changes, such as those that the previous pass made.
const DEBOUNCE: Duration = Duration::from_millis(50);
const PASS_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_MIN: Duration = Duration::from_millis(250);
/// A quorum cannot wait minutes.
const RETRY_MAX: Duration = Duration::from_secs(5);
/// Passes run side by side, so that none waits for another's members. Their requests to the API
/// server are limited instead, because each takes a connection and its buffers.
const REQUESTS_IN_FLIGHT_MAX: usize = 32;

type Watched = PartialObjectMeta<Ensemble>;

pub struct Context {
    client: Client,
    /// `None` for every namespace.
    namespace: Option<String>,
    default_image: String,
    metrics: Arc<Metrics>,
}

#[derive(Debug, thiserror::Error)]
enum PassError {
    #[error(transparent)]
    Kubernetes(#[from] kube::Error),
    #[error("it did not end within {PASS_TIMEOUT:?}")]
    TimedOut,
}

/// Runs until it is dropped, which also stops every pass.
pub async fn run(context: Arc<Context>) {
    info!("watching {}", context.namespace.as_deref().unwrap_or("every namespace"));
    let controller = Controller::new(context.api::<Ensemble>(), watcher::Config::default());
    let controller = watch::<ConfigMap>(controller, &context);
    let controller = watch::<Service>(controller, &context);
    let controller = watch::<PodDisruptionBudget>(controller, &context);
    let controller = watch::<NetworkPolicy>(controller, &context);
    let controller = watch::<StatefulSet>(controller, &context);
    let controller = watch::<Pod>(controller, &context);
    let controller = watch::<PersistentVolumeClaim>(controller, &context);
    controller
        .with_config(controller::Config::default().debounce(DEBOUNCE))
        .run(reconcile, retry, context.clone())
        .for_each(async |outcome| match outcome {
            Err(controller::Error::QueueError(error)) => {
                context.metrics.count_watch_failure();
                warn!(%error, "a watch failed, and will be retried");
            }
            // Each pass asks for another, so every deleted Ensemble comes here.
            Err(controller::Error::ObjectNotFound(gone)) => {
                let namespace = gone.namespace.unwrap_or_default();
                context.metrics.forget(&Names { ensemble: gone.name, namespace });
            }
            _ => {}
        })
        .await;
}

impl Context {
    pub fn new(
        mut cluster: kube::Config,
        namespace: Option<String>,
        default_image: String,
        metrics: Arc<Metrics>,
    ) -> kube::Result<Self> {
        // A step that is sent again later would rest on a stale view.
        cluster.default_retry = false;
        let limit = ConcurrencyLimitLayer::new(REQUESTS_IN_FLIGHT_MAX);
        let client = ClientBuilder::try_from(cluster)?.with_layer(&limit).build();
        Ok(Self { client, namespace, default_image, metrics })
    }

    fn api<K>(&self) -> Api<PartialObjectMeta<K>>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        match &self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }
}

/// Follows labels and not owners, because pods, claims and the ConfigMap are not the Ensemble's own.
fn watch<K>(controller: Controller<Watched>, context: &Context) -> Controller<Watched>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + Send + 'static,
{
    let ours = watcher::Config::default().labels(&format!("{MANAGED_BY_LABEL}={OPERATOR}"));
    controller.watches(context.api::<K>(), ours, |object| {
        Some(ObjectRef::new(object.labels().get(INSTANCE_LABEL)?).within(&object.namespace()?))
    })
}

async fn reconcile(ensemble: Arc<Watched>, context: Arc<Context>) -> Result<Action, PassError> {
    let Context { client, default_image, metrics, .. } = &*context;
    let (names, started) = (names_of(&ensemble), Instant::now());
    let outcome = timeout(PASS_TIMEOUT, pass(client, &names, default_image)).await;
    metrics.count_pass(started.elapsed());

    let Some(outcome) = outcome.map_err(|_| PassError::TimedOut)?? else {
        metrics.forget(&names);
        return Ok(Action::await_change());
    };
    metrics.show(&names, outcome.status);
    Ok(Action::requeue(outcome.requeue_after))
}

fn retry(ensemble: Arc<Watched>, error: &PassError, context: Arc<Context>) -> Action {
    let names = names_of(&ensemble);
    let Names { namespace, ensemble } = &names;
    warn!(namespace, ensemble, %error, "a pass failed, and will be retried");
    Action::requeue(retry_delay(context.metrics.count_failure(&names)))
}

fn retry_delay(failures_in_a_row: u32) -> Duration {
    let factor = 2u32.saturating_pow(failures_in_a_row.saturating_sub(1));
    (RETRY_MIN * factor).min(RETRY_MAX)
}

fn names_of(ensemble: &Watched) -> Names {
    Names { ensemble: ensemble.name_any(), namespace: ensemble.namespace().unwrap_or_default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_start_soon_and_never_wait_long() {
        let delays_ms = [1, 2, 3, 6, u32::MAX].map(|failures| retry_delay(failures).as_millis());
        assert_eq!(delays_ms, [250, 500, 1000, 5000, 5000]);
    }
}
