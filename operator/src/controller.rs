//! When a pass runs.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tracing::{info, warn};

use crate::api::Ensemble;
use crate::pass::pass;
use crate::resources::{INSTANCE_LABEL, MANAGED_BY_LABEL, Names, OPERATOR};

const RETRY: Duration = Duration::from_secs(1);
/// One pass serves a burst of changes, such as those that the previous pass made.
const DEBOUNCE: Duration = Duration::from_millis(50);

struct Context {
    client: Client,
    default_image: String,
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(client: Client, default_image: String) {
    info!(version = env!("CARGO_PKG_VERSION"), default_image, "watching every namespace");
    let controller = Controller::new(Api::all(client.clone()), watcher::Config::default());
    let controller = watch::<ConfigMap>(controller, &client);
    let controller = watch::<Service>(controller, &client);
    let controller = watch::<PodDisruptionBudget>(controller, &client);
    let controller = watch::<StatefulSet>(controller, &client);
    let controller = watch::<Pod>(controller, &client);
    controller
        .with_config(controller::Config::default().debounce(DEBOUNCE))
        .shutdown_on_signal()
        .run(reconcile, retry, Arc::new(Context { client, default_image }))
        .for_each(async |outcome| {
            if let Err(controller::Error::QueueError(error)) = outcome {
                warn!(%error, "a watch failed, and will be retried");
            }
        })
        .await;
}

/// Follows labels and not owners, because pods and the ConfigMap are not the Ensemble's own.
fn watch<K>(controller: Controller<Ensemble>, client: &Client) -> Controller<Ensemble>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let ours = watcher::Config::default().labels(&format!("{MANAGED_BY_LABEL}={OPERATOR}"));
    controller.watches(Api::<K>::all(client.clone()), ours, |object| {
        Some(ObjectRef::new(object.labels().get(INSTANCE_LABEL)?).within(&object.namespace()?))
    })
}

async fn reconcile(cached: Arc<Ensemble>, context: Arc<Context>) -> kube::Result<Action> {
    let Context { client, default_image } = &*context;
    let outcome = pass(client, &Names::of(&cached), default_image).await?;
    Ok(outcome.map_or(Action::await_change(), |outcome| Action::requeue(outcome.requeue_after)))
}

fn retry(ensemble: Arc<Ensemble>, error: &kube::Error, _: Arc<Context>) -> Action {
    let Names { ensemble, namespace } = Names::of(&ensemble);
    warn!(namespace, ensemble, %error, "a pass failed, and will be retried");
    Action::requeue(RETRY)
}
