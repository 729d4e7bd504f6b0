//! One pass over one Ensemble: observe, plan, act and report.

use std::time::Duration;

use kube::Client;

use crate::act::{self, Failure};
use crate::api::EnsembleStatus;
use crate::observe::observe;
use crate::plan::{Step, Task, plan};
use crate::publish;
use crate::report::{is_settled, report};
use crate::resources::Names;

/// Any change in Kubernetes starts a pass. An election is not one, so members are also polled.
const POLL_SETTLED: Duration = Duration::from_secs(10);
const POLL_UNSETTLED: Duration = Duration::from_secs(1);
const POLL_REFUSED: Duration = Duration::from_secs(3);

pub struct Outcome {
    pub status: EnsembleStatus,
    pub requeue_after: Duration,
}

/// `None` when the Ensemble is gone or going. The future may be dropped at any await.
pub async fn pass(
    client: &Client,
    names: &Names,
    default_image: &str,
) -> kube::Result<Option<Outcome>> {
    let Some(observation) = observe(client, names, default_image).await? else {
        return Ok(None);
    };
    let (ensemble, task) = (&observation.ensemble, plan(&observation));

    let (mut refusal, mut next_pass) = (None, None);
    if let Some(Task { step: Some(step), message, .. }) = &task {
        match act::perform(client, &observation, step).await {
            Ok(()) => {
                publish::step(client, ensemble, step, message).await;
                // Against a webhook that rewrites our objects, a repair is never finished.
                next_pass = (!matches!(step, Step::Repair(_))).then_some(Duration::ZERO);
            }
            Err(Failure::Overtaken) => next_pass = Some(Duration::ZERO),
            Err(Failure::Refused(why)) => (refusal, next_pass) = (Some(why), Some(POLL_REFUSED)),
            Err(Failure::Kubernetes(error)) => return Err(error),
        }
    }

    let status = report(&observation, task.as_ref(), refusal.as_deref());
    match publish::status(client, ensemble, &status).await {
        Err(kube::Error::Api(refusal)) if refusal.is_conflict() => next_pass = Some(Duration::ZERO),
        published => published?,
    }
    let poll = if is_settled(&status) { POLL_SETTLED } else { POLL_UNSETTLED };
    Ok(Some(Outcome { status, requeue_after: next_pass.unwrap_or(poll) }))
}
