//! One pass over one Ensemble: observe, plan, act and report.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::Client;

use crate::act;
use crate::api::EnsembleStatus;
use crate::observe::observe;
use crate::plan::plan;
use crate::report::report;
use crate::resources::Names;

/// Any change in Kubernetes starts a pass. An election is not one, so members are also polled.
const POLL_SETTLED: Duration = Duration::from_secs(10);
const POLL_UNSETTLED: Duration = Duration::from_secs(1);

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

    let step = plan(&observation);
    let outcome = act::perform(client, &observation, &step).await;
    let refusal = match &outcome {
        Err(kube::Error::Api(refusal)) if !refusal.is_conflict() => Some(refusal.message.as_str()),
        _ => None,
    };
    let status = report(&observation, &step, refusal, Timestamp::now());
    act::publish(client, &observation.ensemble, &status).await?;
    outcome?;

    let is_settled = status.members.iter().all(|member| member.ready);
    let requeue_after = if is_settled { POLL_SETTLED } else { POLL_UNSETTLED };
    Ok(Some(Outcome { status, requeue_after }))
}
