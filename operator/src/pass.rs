//! One pass over one Ensemble: observe, plan, act and report.

use std::time::Duration;

use kube::Client;

use crate::act::{self, Failure};
use crate::api::EnsembleStatus;
use crate::observation::Observation;
use crate::observe::observe;
use crate::plan::{Step, Task, plan};
use crate::publish;
use crate::report::{is_settled, report};
use crate::resources::Names;

/// Any change in Kubernetes starts a pass. An election is not one, so members are also polled.
const POLL_SETTLED: Duration = Duration::from_secs(10);
const POLL_UNSETTLED: Duration = Duration::from_secs(1);
const POLL_REFUSED: Duration = Duration::from_secs(2);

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
    let tasks = plan(&observation);
    let Attempt { task, refusal, mut next_pass } = attempt(client, &observation, &tasks).await?;

    let (ensemble, status) =
        (&observation.ensemble, report(&observation, task, refusal.as_deref()));
    match publish::status(client, ensemble, &status).await {
        Err(kube::Error::Api(refusal)) if refusal.is_conflict() => next_pass = Some(Duration::ZERO),
        published => published?,
    }
    let poll = if is_settled(&status) { POLL_SETTLED } else { POLL_UNSETTLED };
    Ok(Some(Outcome { status, requeue_after: next_pass.unwrap_or(poll) }))
}

#[derive(Default)]
struct Attempt<'a> {
    /// The one that was advanced, or else the most urgent.
    task: Option<&'a Task>,
    refusal: Option<String>,
    next_pass: Option<Duration>,
}

/// Takes the first step that can be taken, so that one which is refused for ever starves no other.
async fn attempt<'a>(
    client: &Client,
    observation: &Observation,
    tasks: &'a [Task],
) -> kube::Result<Attempt<'a>> {
    let mut most_urgent = None;
    for task in tasks {
        let advanced = Attempt { task: Some(task), refusal: None, next_pass: Some(Duration::ZERO) };
        let Some(step) = &task.step else {
            most_urgent.get_or_insert(Attempt { next_pass: None, ..advanced });
            continue;
        };
        match act::perform(client, observation, step).await {
            // Against a webhook that rewrites our objects, a repair is never finished.
            Ok(()) | Err(Failure::Overtaken) if matches!(step, Step::Repair(_)) => {
                tracing::info!("{}", task.message);
            }
            Ok(()) => {
                publish::step(client, &observation.ensemble, step, &task.message).await;
                return Ok(advanced);
            }
            Err(Failure::Overtaken) => return Ok(advanced),
            Err(Failure::Refused(why)) => {
                let (refusal, next_pass) = (Some(why), Some(POLL_REFUSED));
                most_urgent.get_or_insert(Attempt { refusal, next_pass, ..advanced });
            }
            Err(Failure::Kubernetes(error)) => return Err(error),
        }
    }
    Ok(most_urgent.unwrap_or_default())
}
