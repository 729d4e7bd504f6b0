//! Elects one replica of the operator by a Lease.
//!
//! No two wall clocks are compared. A standby counts from when it saw the Lease change, and the
//! holder from before it sent that change, so the holder's term always ends first.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{info, warn};

use crate::metrics::Metrics;

/// How long a standby lets the Lease stay unchanged.
const DURATION: Duration = Duration::from_secs(15);
/// How long the holder acts on one renewal. The rest of `DURATION` is for requests in flight.
const TERM: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_secs(1);
/// Short enough that a request that hangs leaves time for another within the term.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Elector {
    api: Api<Lease>,
    name: String,
    identity: String,
    sighting: Option<Sighting>,
    metrics: Arc<Metrics>,
}

impl Elector {
    /// The Lease is in the operator's own namespace. No two live processes may share an identity.
    pub fn new(client: Client, name: String, identity: String, metrics: Arc<Metrics>) -> Self {
        Self { api: Api::default_namespaced(client), name, identity, sighting: None, metrics }
    }

    /// Runs `work` whenever this replica leads, and drops it before another replica can.
    pub async fn lead(&mut self, work: impl AsyncFn()) -> Infallible {
        loop {
            info!(lease = self.name, identity = self.identity, "waiting to lead");
            let claimed_at = self.acquire().await;
            info!("leading");
            self.metrics.set_leading(true);
            tokio::select! {
                // A process that was frozen must see that its term is over before it works on.
                biased;
                () = self.hold(claimed_at) => warn!("no longer leading: the Lease was not renewed"),
                () = work() => {}
            }
            self.metrics.set_leading(false);
        }
    }

    /// Lets a standby take over at once. The future of `lead` must have been dropped.
    pub async fn release(&self) {
        let release = async {
            let Some(mut lease) = self.api.get_opt(&self.name).await? else { return Ok(()) };
            let spec = lease.spec.get_or_insert_default();
            if spec.holder_identity.take_if(|holder| *holder == self.identity).is_some() {
                self.api.replace(&self.name, &PostParams::default(), &lease).await?;
                info!("released the Lease");
            }
            Ok(())
        };
        if let Err(error) = in_time(release).await {
            warn!(error = format!("{error:#}"), "cannot release the Lease, which will expire");
        }
    }

    async fn acquire(&mut self) -> Instant {
        loop {
            if let Attempt::Held(since) = self.attempt().await {
                return since;
            }
            sleep(POLL_EVERY).await;
        }
    }

    /// Returns when the term runs out or the Lease is another's.
    async fn hold(&mut self, mut renewed_at: Instant) {
        loop {
            let end_of_term = sleep_until(renewed_at + TERM);
            let renewal = async {
                sleep(RENEW_EVERY).await;
                self.attempt().await
            };
            tokio::select! {
                biased;
                () = end_of_term => return,
                attempt = renewal => match attempt {
                    Attempt::Held(since) => renewed_at = since,
                    Attempt::Taken => return,
                    Attempt::Failed => {}
                },
            }
        }
    }

    async fn attempt(&mut self) -> Attempt {
        let outcome = in_time(self.claim_if_free()).await;
        self.metrics.set_in_touch(outcome.is_ok());
        outcome.unwrap_or_else(|error| {
            warn!(lease = self.name, error = format!("{error:#}"), "cannot use the Lease");
            Attempt::Failed
        })
    }

    async fn claim_if_free(&mut self) -> kube::Result<Attempt> {
        let lease = self.api.get_opt(&self.name).await?;
        let now = Instant::now();
        let sighting = Sighting::after(self.sighting.as_ref(), lease.as_ref(), now);
        if !self.sighting.insert(sighting).may_claim(&self.identity, now) {
            return Ok(Attempt::Taken);
        }

        // The write carries the version that was read, so of two claims only one succeeds.
        let (exists, params) = (lease.is_some(), PostParams::default());
        let mut lease = lease.unwrap_or_else(|| Lease {
            metadata: ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() },
            spec: None,
        });
        sign(lease.spec.get_or_insert_default(), &self.identity, Timestamp::now());
        let written = if exists {
            self.api.replace(&self.name, &params, &lease).await
        } else {
            self.api.create(&params, &lease).await
        };
        match written {
            Ok(_) => Ok(Attempt::Held(now)),
            Err(kube::Error::Api(refusal)) if refusal.code == 409 => Ok(Attempt::Failed),
            Err(error) => Err(error),
        }
    }
}

enum Attempt {
    /// The term began at this instant.
    Held(Instant),
    Taken,
    Failed,
}

async fn in_time<T>(requests: impl Future<Output = kube::Result<T>>) -> anyhow::Result<T> {
    Ok(timeout(ATTEMPT_TIMEOUT, requests).await.context("the API server does not answer")??)
}

/// The times are only for people to read.
fn sign(spec: &mut LeaseSpec, identity: &str, now: Timestamp) {
    if spec.holder_identity.as_deref() != Some(identity) {
        spec.holder_identity = Some(identity.into());
        spec.acquire_time = Some(MicroTime(now));
        spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
    }
    spec.renew_time = Some(MicroTime(now));
    spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
}

/// One state of the Lease, and when this process first saw it.
#[derive(Clone)]
struct Sighting {
    /// `None` while there is no Lease.
    version: Option<String>,
    holder: Option<String>,
    duration: Duration,
    since: Instant,
}

impl Sighting {
    fn after(earlier: Option<&Self>, lease: Option<&Lease>, now: Instant) -> Self {
        let version = lease.and_then(ResourceExt::resource_version);
        match (earlier, lease) {
            (Some(earlier), _) if earlier.version == version => earlier.clone(),
            // The holder of a deleted Lease acts until its term ends.
            (Some(earlier), None) => Self { version, since: now, ..earlier.clone() },
            _ => {
                let spec = lease.and_then(|lease| lease.spec.clone()).unwrap_or_default();
                let seconds = spec.lease_duration_seconds.and_then(|it| it.try_into().ok());
                Self {
                    version,
                    holder: spec.holder_identity.filter(|holder| !holder.is_empty()),
                    duration: seconds.map_or(DURATION, Duration::from_secs),
                    since: now,
                }
            }
        }
    }

    fn may_claim(&self, identity: &str, now: Instant) -> bool {
        self.holder.as_ref().is_none_or(|holder| holder == identity)
            || now - self.since >= self.duration
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Whether `me` may claim at the last of some reads. Each is `SECOND:-` for no Lease, or
    /// `SECOND:VERSION:HOLDER:DURATION`. The holder's wall clock is decades behind.
    fn may_claim(reads: &str) -> bool {
        let start = Instant::now();
        let (mut sighting, mut now) = (None, start);
        for read in reads.split(' ') {
            let fields = Vec::from_iter(read.split(':'));
            now = start + Duration::from_secs(fields[0].parse().unwrap());
            let lease = (fields[1] != "-").then(|| {
                let spec = json!({
                    "holderIdentity": fields[2],
                    "leaseDurationSeconds": fields[3].parse::<i32>().unwrap(),
                    "renewTime": "1990-01-01T00:00:00.000000Z",
                });
                let lease = json!({ "metadata": { "resourceVersion": fields[1] }, "spec": spec });
                serde_json::from_value::<Lease>(lease).unwrap()
            });
            sighting = Some(Sighting::after(sighting.as_ref(), lease.as_ref(), now));
        }
        sighting.unwrap().may_claim("me", now)
    }

    #[test]
    fn a_lease_is_claimed_only_when_no_other_replica_can_be_acting() {
        let cases = [
            ("the first replica leads at once", "0:-", true),
            ("a restarted container resumes at once", "0:1:me:15", true),
            ("a released Lease is free", "0:1:you:15 1:2::15", true),
            ("an old timestamp proves nothing", "0:1:you:15", false),
            ("a silent holder has its time", "0:1:you:15 14:1:you:15", false),
            ("and then loses the Lease", "0:1:you:15 14:1:you:15 15:1:you:15", true),
            ("a renewal restarts the count", "0:1:you:15 9:2:you:15 23:2:you:15", false),
            ("time out of touch does not count", "0:1:you:15 99:2:you:15", false),
            ("the holder's own duration counts", "0:1:you:60 59:1:you:60", false),
            ("a holder yields to its successor", "0:1:me:15 20:2:you:15", false),
            ("deleting the Lease deposes no one", "0:1:you:15 9:- 23:-", false),
            ("unless the holder is gone too", "0:1:you:15 9:- 24:-", true),
            ("the holder writes a deleted Lease anew", "0:1:me:15 2:-", true),
        ];
        for (promise, reads, expected) in cases {
            assert_eq!(may_claim(reads), expected, "{promise}");
        }
    }

    #[test]
    fn only_a_new_holder_counts_as_a_transition() {
        let mut spec = LeaseSpec::default();
        let transitions = ["a", "a", "b", "b"].map(|identity| {
            sign(&mut spec, identity, Timestamp::UNIX_EPOCH);
            spec.lease_transitions.unwrap()
        });
        assert_eq!(transitions, [0, 0, 1, 1]);
    }
}
