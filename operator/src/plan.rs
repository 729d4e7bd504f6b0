//! From an [`Observation`] to the one next [`Step`]. There is no I/O here.

use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta};
use serde_json::Value;

use crate::observation::Observation;
use crate::resources::{DIGEST_ANNOTATION, Part};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Touch nothing: this object has a name that the ensemble needs, and is someone else's.
    YieldTo(String),
    /// This object has to go before its successor can be made.
    AwaitRemovalOf(String),
    /// These parts are missing, or were made from another blueprint.
    Apply(Vec<Part>),
    /// These parts were changed by someone else.
    Repair(Vec<Part>),
    Done,
}

pub fn plan(observation: &Observation) -> Step {
    let names = observation.names();
    if let Some(object) = find_object(observation, |object| !names.is_ours(object)) {
        return Step::YieldTo(object);
    }
    let is_going = |object: &ObjectMeta| {
        object.deletion_timestamp.is_some() || observation.is_predecessors(object)
    };
    if let Some(object) = find_object(observation, is_going) {
        return Step::AwaitRemovalOf(object);
    }

    let blueprint = observation.blueprint();
    let wanted: Vec<_> =
        Part::ALL.into_iter().filter_map(|part| Some((part, blueprint.build(part)?))).collect();
    let parts_failing = |test: fn(&DynamicObject, &DynamicObject) -> bool| {
        let passes = |part, wanted| observation.parts.get(part).is_some_and(|it| test(it, wanted));
        let failing = wanted.iter().filter(|(part, wanted)| !passes(part, wanted));
        Some(failing.map(|(part, _)| *part).collect::<Vec<_>>()).filter(|it| !it.is_empty())
    };
    // Repair comes last: against a webhook that rewrites our objects, it is never finished.
    parts_failing(is_made_from)
        .map(Step::Apply)
        .or_else(|| parts_failing(is_intact).map(Step::Repair))
        .unwrap_or(Step::Done)
}

/// The kind and name of the first part or claim that passes `test`.
fn find_object(observation: &Observation, test: impl Fn(&ObjectMeta) -> bool) -> Option<String> {
    let blueprint = observation.blueprint();
    let parts = observation
        .parts
        .iter()
        .filter(|(part, _)| blueprint.wants(**part))
        .map(|(part, it)| (part.api_resource().kind, &it.metadata));
    let claims = observation.claims.iter().map(|claim| ("PersistentVolumeClaim".into(), claim));
    let (kind, object) = parts.chain(claims).find(|(_, object)| test(object))?;
    Some(format!("{kind} {}", object.name.as_deref().unwrap_or_default()))
}

fn is_made_from(live: &DynamicObject, wanted: &DynamicObject) -> bool {
    live.annotations().get(DIGEST_ANNOTATION) == wanted.annotations().get(DIGEST_ANNOTATION)
}

fn is_intact(live: &DynamicObject, wanted: &DynamicObject) -> bool {
    contains(&serde_json::json!(live), &serde_json::json!(wanted))
}

/// Whether `live` has all of `wanted`. The API server and other controllers are free to add.
fn contains(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) => wanted.iter().all(|(key, wanted)| {
            // The API server respells quantities, such as "0.5" as "500m".
            key == "resources" || live.get(key).is_some_and(|live| contains(live, wanted))
        }),
        (Value::Array(live), Value::Array(wanted)) => {
            wanted.iter().all(|wanted| live.iter().any(|live| contains(live, wanted)))
        }
        _ => live == wanted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{CLUSTER_ID, Edit, running};
    use crate::record::Record;

    #[test]
    fn the_parts_follow_the_spec_as_far_as_is_safe() {
        use Part::{ClientService, ConfigMap, DisruptionBudget, PeerService, StatefulSet};
        let cases: [(&str, Edit, Step); 12] = [
            ("a settled ensemble is left alone", |_| {}, Step::Done),
            (
                "a new one gets every part",
                |it| it.parts.clear(),
                Step::Apply(vec![
                    ConfigMap,
                    PeerService,
                    ClientService,
                    DisruptionBudget,
                    StatefulSet,
                ]),
            ),
            (
                "the cluster id is recorded",
                |it| *it = running("L F F").unrecorded(),
                Step::Apply(vec![ConfigMap, StatefulSet]),
            ),
            (
                "a setting reaches the file before the pods",
                |it| it.set_config("tickTime", "500"),
                Step::Apply(vec![ConfigMap, StatefulSet]),
            ),
            ("no member is taken away", |it| it.ensemble.spec.replicas = 1, Step::Done),
            ("no member is added", |it| it.ensemble.spec.replicas = 5, Step::Done),
            ("no volume is resized", |it| it.ensemble.spec.storage.size = "1Ti".into(), Step::Done),
            (
                "scaling behind the operator's back is undone",
                |it| it.part(StatefulSet).data["spec"]["replicas"] = 1.into(),
                Step::Repair(vec![StatefulSet]),
            ),
            (
                "what others add is kept",
                |it| it.part(ClientService).data["spec"]["ports"][0]["nodePort"] = 30000.into(),
                Step::Done,
            ),
            (
                "someone else's Service is not taken over",
                |it| it.part(ClientService).labels_mut().clear(),
                Step::YieldTo("Service zk".into()),
            ),
            (
                "someone else's volume is not mounted",
                |it| {
                    it.claims.push(ObjectMeta { name: Some("data-zk-0".into()), ..<_>::default() })
                },
                Step::YieldTo("PersistentVolumeClaim data-zk-0".into()),
            ),
            (
                "a deleted Ensemble's parts go first",
                |it| it.ensemble.metadata.uid = Some("second".into()),
                Step::AwaitRemovalOf("Service zk-peers".into()),
            ),
        ];
        for (promise, edit, expected) in cases {
            assert_eq!(plan(&running("L F F").with(edit)), expected, "{promise}");
        }
    }

    #[test]
    fn the_record_lasts_until_a_person_removes_it() {
        let record = |replicas, cluster_id: Option<&str>| Record {
            replicas,
            volume_size: "10Gi".into(),
            cluster_id: cluster_id.map(String::from),
        };
        let kept = record(3, Some(CLUSTER_ID));
        let cases: [(&str, &str, Edit, Record); 7] = [
            ("every volume is lost", "f f f", |_| {}, kept.clone()),
            ("the volumes are another ensemble's", "X X X", |_| {}, kept.clone()),
            ("the ConfigMap is deleted", "- - -", |it| it.delete(Part::ConfigMap), kept.clone()),
            (
                "the Ensemble is deleted and applied again",
                "- - -",
                |it| it.parts.retain(|part, _| *part == Part::ConfigMap),
                kept,
            ),
            (
                "both are deleted, and the old StatefulSet lingers",
                "- - -",
                |it| {
                    it.delete(Part::ConfigMap);
                    it.ensemble.metadata.uid = Some("second".into());
                },
                record(1, None),
            ),
            ("only a volume remembers", "e - -", |it| it.parts.clear(), record(3, None)),
            ("a member serves", "L - -", |it| it.parts.clear(), record(3, Some(CLUSTER_ID))),
        ];
        for (event, members, edit, expected) in cases {
            let observation = running(members).with(|it| it.ensemble.spec.replicas = 1).with(edit);
            assert_eq!(observation.blueprint().record, expected, "{event}");
        }
    }
}
