//! Tells people: the Ensemble's status, its Events and the operator's log.

use kube::api::Patch;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Api, Client, Resource, ResourceExt};
use paddock_admin_api::Change;
use serde_json::json;
use tracing::{info, warn};

use crate::act::as_operator;
use crate::api::{Ensemble, EnsembleStatus};
use crate::plan::Step;
use crate::resources::{Names, OPERATOR};

/// The API server's limit.
const NOTE_BYTES_MAX: usize = 1024;

/// Writes `status`, unless the Ensemble already has it.
pub async fn status(
    client: &Client,
    ensemble: &Ensemble,
    status: &EnsembleStatus,
) -> kube::Result<()> {
    let earlier = ensemble.status.clone().unwrap_or_default();
    if earlier == *status {
        return Ok(());
    }
    let names = Names::of(ensemble);
    let patch = json!({
        "apiVersion": Ensemble::api_version(&()),
        "kind": Ensemble::kind(&()),
        // A successor of the same name must not inherit this status.
        "metadata": { "resourceVersion": ensemble.resource_version() },
        "status": status,
    });
    Api::<Ensemble>::namespaced(client.clone(), &names.namespace)
        .patch_status(&names.ensemble, &as_operator(), &Patch::Apply(patch))
        .await?;

    for new in &status.conditions {
        if earlier
            .conditions
            .iter()
            .all(|old| (&old.type_, &old.reason) != (&new.type_, &new.reason))
        {
            match kind_of_event(&new.reason) {
                Some(kind) => event(client, ensemble, kind, &new.reason, &new.message).await,
                None => info!(condition = new.type_, reason = new.reason, "{}", new.message),
            }
        }
    }
    if let Some(recovery) = &status.last_recovery
        && earlier.cluster_id.as_ref() == Some(&recovery.former_cluster_id)
    {
        event(client, ensemble, EventType::Warning, "Recovered", &recovery.message).await;
    }
    Ok(())
}

/// For the reasons of conditions. Those of work under way have their steps' Events.
fn kind_of_event(reason: &str) -> Option<EventType> {
    match reason {
        "QuorumServing" => Some(EventType::Normal),
        "NoQuorum" | "MajorityLost" | "Unreachable" | "Alarm" | "NameTaken" | "ApplyRefused"
        | "ResizeRefused" | "CertificateInvalid" | "ConfigInvalid" => Some(EventType::Warning),
        _ => None,
    }
}

/// For a step that has been taken.
pub async fn step(client: &Client, ensemble: &Ensemble, step: &Step, message: &str) {
    use EventType::{Normal, Warning};
    let (kind, reason) = match step {
        Step::Apply(_) | Step::Orphan(_) => (Normal, "Applied"),
        Step::Renew(_) => (Normal, "CertificatesWritten"),
        Step::Change(_, Change::Add { .. }) => (Normal, "MemberAdded"),
        Step::Change(_, Change::Promote { .. } | Change::Demote { .. }) => {
            (Normal, "VotersChanged")
        }
        Step::Change(_, Change::Remove { .. }) => (Normal, "MemberRemoved"),
        Step::Change(_, Change::HandOffFrom { .. } | Change::HandOffTo { .. }) => {
            (Normal, "LeadershipHandedOff")
        }
        Step::Evict(_) => (Normal, "MemberRestarted"),
        Step::ReleaseVolume(_) | Step::DeleteClaim(_) => (Normal, "VolumeReplaced"),
        Step::GrowClaim(_) => (Normal, "VolumeResized"),
        Step::CloseRequest { is_granted: true } => (Warning, "RecoveryStarted"),
        Step::CloseRequest { is_granted: false } => (Warning, "RecoveryRefused"),
        // The first two can go on for ever, and the last shows once it is on record.
        Step::Repair(_) | Step::RefreshMounts(..) | Step::RecoverFrom(_) => {
            return info!("{message}");
        }
    };
    event(client, ensemble, kind, reason, message).await;
}

/// A lost Event is not worth a failed pass.
async fn event(client: &Client, ensemble: &Ensemble, kind: EventType, reason: &str, note: &str) {
    info!(reason, "{note}");
    let event = Event {
        type_: kind,
        reason: reason.into(),
        note: Some(note[..note.floor_char_boundary(NOTE_BYTES_MAX)].into()),
        action: "Reconcile".into(),
        secondary: None,
    };
    // A recorder that was kept would fold Events of one reason together, whatever their notes.
    let recorder = Recorder::new(client.clone(), OPERATOR.into());
    if let Err(error) = recorder.publish(&event, &ensemble.object_ref(&())).await {
        warn!(%error, "an Event was not recorded");
    }
}
