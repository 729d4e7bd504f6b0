//! Keeping the Kubernetes objects as the blueprint has them.

use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta};
use serde_json::{Value, json};

use super::{Planner, Reason, Step, Task, take, wait};
use crate::resources::{DIGEST_ANNOTATION, Part, review_config};

/// The API server respells the quantities under these keys, such as "0.5" as "500m".
const QUANTITIES: [&str; 3] = ["resources", "sizeLimit", "divisor"];

impl Planner<'_> {
    /// An object that has a name which the ensemble needs, and that the operator must not touch.
    pub(super) fn obstacle(&self) -> Option<Task> {
        self.obstacle_among(self.needed_objects())
    }

    pub(super) fn obstacle_to_certificates(&self) -> Option<Task> {
        let secrets = self.observation.secrets.metadata.values();
        self.obstacle_among(secrets.map(|it| ("Secret".into(), it)).collect())
    }

    fn obstacle_among(&self, objects: Vec<(String, &ObjectMeta)>) -> Option<Task> {
        let find = |test: &dyn Fn(&ObjectMeta) -> bool| {
            let (kind, object) = objects.iter().find(|(_, object)| test(object))?;
            Some(format!("{kind} {}", object.name.as_deref().unwrap_or_default()))
        };
        if let Some(object) = find(&|object| !self.names.is_ours(object)) {
            let message = format!(
                "{object} exists and was not made for this Ensemble, so the operator changes \
                 nothing. Remove it, or give the Ensemble another name."
            );
            return wait(Reason::NameTaken, message);
        }
        let is_going = |it: &ObjectMeta| {
            it.deletion_timestamp.is_some() || self.observation.is_predecessors(it)
        };
        let object = find(&is_going)?;
        wait(
            Reason::AwaitingRemoval,
            format!("{object} is being deleted, and will then be replaced."),
        )
    }

    /// With their kinds. A claim counts only until the StatefulSet has been given it.
    fn needed_objects(&self) -> Vec<(String, &ObjectMeta)> {
        let observation = self.observation;
        let set = observation.own(Part::StatefulSet);
        let in_use = set.and_then(|set| set.data["spec"]["replicas"].as_u64()).unwrap_or(0);
        let is_new = |id: &u8| u64::from(*id) >= in_use && !observation.pods.contains_key(id);

        let parts = observation.parts.iter().filter(|(part, _)| self.blueprint.wants(**part));
        let claims = observation.claims.range(..self.blueprint.record.replicas);
        let claims = claims.filter(|(id, _)| is_new(id));
        (parts.map(|(part, it)| (part.api_resource().kind, &it.metadata)))
            .chain(claims.map(|(_, it)| ("PersistentVolumeClaim".into(), &it.metadata)))
            .collect()
    }

    /// Once it was in the ConfigMap, any member that restarted would stay down.
    pub(super) fn invalid_config(&self) -> Option<Task> {
        let error = review_config(&self.blueprint).err()?;
        let message = format!(
            "The server would not start with spec.config, so the operator changes nothing until \
             that is corrected. {error}"
        );
        wait(Reason::ConfigInvalid, message)
    }

    pub(super) fn outdated_objects(&self) -> Option<Task> {
        let digest = |object: &DynamicObject| object.annotations().get(DIGEST_ANNOTATION).cloned();
        if let Some(parts) = self.parts_failing(|live, wanted| digest(live) == digest(wanted)) {
            let message = format!("Writing {}.", self.describe(&parts));
            return take(Step::Apply(parts), Reason::Applying, message);
        }
        let is_unwanted = |part| {
            !self.blueprint.wants(part)
                && self
                    .observation
                    .own(part)
                    .is_some_and(|it| it.metadata.deletion_timestamp.is_none())
        };
        let unwanted = Part::ALL.into_iter().find(|part| is_unwanted(*part))?;
        let message = format!("Deleting {}.", self.describe(&[unwanted]));
        take(Step::Orphan(unwanted), Reason::Applying, message)
    }

    pub(super) fn edited_objects(&self) -> Option<Task> {
        let parts = self.parts_failing(|live, wanted| contains(&json!(live), &json!(wanted)))?;
        let message = format!("Undoing edits to {}.", self.describe(&parts));
        take(Step::Repair(parts), Reason::Applying, message)
    }

    fn parts_failing(
        &self,
        test: impl Fn(&DynamicObject, &DynamicObject) -> bool,
    ) -> Option<Vec<Part>> {
        let passes =
            |part, wanted| self.observation.parts.get(part).is_some_and(|it| test(it, wanted));
        let failing = self.wanted.iter().filter(|(part, wanted)| !passes(part, wanted));
        Some(Vec::from_iter(failing.map(|(part, _)| *part))).filter(|it| !it.is_empty())
    }

    fn describe(&self, parts: &[Part]) -> String {
        let describe =
            |part: &Part| format!("{} {}", part.api_resource().kind, self.names.part(*part));
        Vec::from_iter(parts.iter().map(describe)).join(", ")
    }
}

/// Whether `live` has all of `wanted`. The API server and other controllers are free to add.
fn contains(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Null) => true,
        (Value::Object(_) | Value::Null, Value::Object(wanted)) => (wanted.iter())
            .all(|(key, wanted)| QUANTITIES.contains(&&**key) || contains(&live[key], wanted)),
        (Value::Array(live), Value::Array(wanted)) => {
            wanted.iter().all(|wanted| live.iter().any(|live| contains(live, wanted)))
        }
        // The API server drops most fields that have their type's zero value.
        (Value::Null, _) => [json!(false), json!(0), json!(""), json!([])].contains(wanted),
        _ => live == wanted,
    }
}
