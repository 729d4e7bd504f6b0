//! Replacing lost volumes, and growing the others.

use super::{Planner, Reason, Step, Task, take, wait};
use crate::observation::Claim;
use crate::quantity;
use crate::resources::Part;

impl Planner<'_> {
    /// Without a quorum a lost volume is left alone, in case a person can bring it back.
    pub(super) fn lost_volume(&self) -> Option<Task> {
        let (id, _) = self.claims().find(|(id, it)| it.is_lost && self.roster.can_spare(*id))?;
        let message = format!("Deleting {}, whose volume is gone.", self.names.claim(id));
        take(Step::DeleteClaim(id), Reason::ReplacingVolume, message)
    }

    pub(super) fn growth_of_volumes(&self) -> Option<Task> {
        let (record, spec) = (&self.blueprint.record, &self.observation.ensemble.spec);
        if quantity::bytes(&record.volume_size) != quantity::bytes(&spec.storage.size) {
            let message = "Making the StatefulSet anew for claims of the new size. Its pods stay.";
            return take(Step::Orphan(Part::StatefulSet), Reason::Resizing, message);
        }
        let (size, bytes) = (&record.volume_size, quantity::bytes(&record.volume_size)?);
        let small =
            || self.claims().filter(|(_, it)| it.capacity_bytes.is_some_and(|it| it < bytes));
        if let Some((id, _)) = small().find(|(_, claim)| claim.requested_bytes < bytes) {
            let message = format!("Growing {} to {size}.", self.names.claim(id));
            return take(Step::GrowClaim(id), Reason::Resizing, message);
        }
        let message = format!(
            "Waiting for {} to grow to {size}; its events say how that goes. If its driver needs a \
             new pod for that, change spec.restartedAt.",
            self.names.claim(small().next()?.0)
        );
        wait(Reason::Resizing, message)
    }

    fn claims(&self) -> impl Iterator<Item = (u8, &Claim)> {
        let claims = self.observation.claims.range(..self.blueprint.record.replicas);
        claims.filter(|(_, claim)| !claim.is_being_deleted()).map(|(id, claim)| (*id, claim))
    }
}
