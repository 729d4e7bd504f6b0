//! What the members have told the leader of themselves.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Checkpoint;
use super::plan::{Attendee, Attendees};
use crate::config::Policy;
use crate::quorum::peers::messages::{Announcement, Report};
use crate::quorum::raft::NodeId;
use crate::quorum::reporter::LEASE;
use crate::state::Agreement;
use crate::throttle::Throttle;

/// A member that is far behind reports only once in a lease.
const SILENCE_MAX: Duration = LEASE.saturating_mul(2);

#[derive(Default)]
pub struct Roll {
    entries: Mutex<BTreeMap<NodeId, Entry>>,
    pub announced: Notify,
    pub disagreements: Throttle,
}

struct Entry {
    term: u64,
    announcement: Announcement,
    last_heard: Instant,
    is_unfit_to_lead: bool,
    is_serving: bool,
    checkpoint: Option<Checkpoint>,
}

impl Roll {
    pub fn note(&self, from: NodeId, report: Report) {
        let Report { term, is_unfit_to_lead, is_serving, checkpoint, announcement, .. } = report;
        let (mut entries, last_heard) = (self.entries.lock(), Instant::now());
        // One that its sender gave up can still arrive, and a member announces itself once a term.
        if entries.get(&from).is_some_and(|entry| entry.term > term) {
            return;
        }
        if let Some(announcement) = announcement {
            // A disk that has been replaced says no more, and would stay for the whole term.
            entries.retain(|id, entry| id.member != from.member || entry.is_live());
            entries.insert(
                from,
                Entry { term, announcement, last_heard, is_unfit_to_lead, is_serving, checkpoint },
            );
            self.announced.notify_one();
        } else if let Some(entry) = entries.get_mut(&from) {
            (entry.last_heard, entry.is_unfit_to_lead) = (last_heard, is_unfit_to_lead);
            (entry.is_serving, entry.checkpoint) = (is_serving, checkpoint);
        }
    }

    /// What was said in an earlier term may have been outdated by a restart since.
    pub fn attendees(&self, term: u64, is_caught_up: impl Fn(NodeId) -> bool) -> Attendees {
        let attendee = |id, entry: &Entry| Attendee {
            offer: Agreement {
                feature_level: entry.announcement.feature_level,
                policy: Policy::from_bits(entry.announcement.policy_bits),
                data_bytes_max: entry.announcement.data_bytes_max,
            },
            listed: entry
                .announcement
                .members
                .iter()
                .map(|(&id, spec)| (id, spec.clone().into()))
                .collect(),
            is_live: entry.is_live(),
            is_caught_up: is_caught_up(id),
            is_serving: entry.is_serving,
            is_fit_to_lead: !entry.is_unfit_to_lead,
        };
        let entries = self.entries.lock();
        entries
            .iter()
            .filter(|(_, entry)| entry.term == term)
            .map(|(&id, entry)| (id, attendee(id, entry)))
            .collect()
    }

    pub fn version_of(&self, id: NodeId) -> Option<String> {
        Some(self.entries.lock().get(&id)?.announcement.version.clone())
    }

    /// The nodes that have another digest at the same entry.
    pub fn rivals_of(&self, checkpoint: Checkpoint) -> Vec<(NodeId, u64)> {
        let entries = self.entries.lock();
        let reported = entries.iter().filter_map(|(&id, entry)| Some((id, entry.checkpoint?)));
        reported
            .filter(|(_, other)| other.index == checkpoint.index && *other != checkpoint)
            .map(|(id, other)| (id, other.digest))
            .collect()
    }

    /// When a node that is fit to lead was last heard, if that was lately.
    pub fn last_heard_fit(&self, id: NodeId) -> Option<Instant> {
        let entries = self.entries.lock();
        entries
            .get(&id)
            .filter(|entry| entry.is_live() && !entry.is_unfit_to_lead)
            .map(|entry| entry.last_heard)
    }
}

impl Entry {
    fn is_live(&self) -> bool {
        self.last_heard.elapsed() < SILENCE_MAX
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::id;
    use super::*;

    #[test]
    fn a_late_report_from_an_earlier_term_changes_nothing() {
        let roll = Roll::default();
        for term in [2, 1] {
            let announcement = Some(Announcement::default());
            roll.note(id("2a"), Report { term, announcement, ..Report::default() });
        }
        assert!(roll.attendees(2, |_| true).contains_key(&id("2a")));
    }
}
