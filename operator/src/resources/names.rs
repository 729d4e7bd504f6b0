use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kube::api::ObjectMeta;

use super::{CLIENT_PORT, ELECTION_PORT, PEER_PORT, Part};
use crate::api::Ensemble;
use crate::certificates::SecretKind;

pub const OPERATOR: &str = "paddock-operator";
pub(super) const NAME_LABEL: &str = "app.kubernetes.io/name";
pub const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
pub(super) const DATA_VOLUME: &str = "data";
pub(super) const CONFIG_VOLUME: &str = "config";
pub(super) const TLS_VOLUME: &str = "tls";

/// The names and labels that derive from an Ensemble's name.
///
/// Host names stop at `.svc`, and leave the cluster's domain to the resolver's search path.
#[derive(Clone, Debug)]
pub struct Names {
    pub ensemble: String,
    pub namespace: String,
}

impl Names {
    pub fn of(ensemble: &Ensemble) -> Self {
        Self { ensemble: ensemble.name_any(), namespace: ensemble.namespace().unwrap_or_default() }
    }

    pub fn part(&self, part: Part) -> String {
        match part {
            Part::PeerService => format!("{}-peers", self.ensemble),
            _ => self.ensemble.clone(),
        }
    }

    pub fn pod(&self, id: u8) -> String {
        format!("{}-{id}", self.ensemble)
    }

    pub fn claim(&self, id: u8) -> String {
        format!("{DATA_VOLUME}-{}", self.pod(id))
    }

    pub fn secret(&self, kind: SecretKind) -> String {
        match kind {
            SecretKind::Authority => format!("{}-ca", self.ensemble),
            SecretKind::Mounted => format!("{}-tls", self.ensemble),
        }
    }

    pub fn peer_host(&self, id: u8) -> String {
        format!("{}.{}", self.pod(id), self.peer_domain())
    }

    /// What the members' certificate is made out to.
    pub fn peer_wildcard(&self) -> String {
        format!("*.{}", self.peer_domain())
    }

    fn peer_domain(&self) -> String {
        format!("{}.{}.svc", self.part(Part::PeerService), self.namespace)
    }

    /// The value of a member's `server.N` line.
    pub fn server_line(&self, id: u8) -> String {
        format!("{}:{PEER_PORT}:{ELECTION_PORT}", self.peer_host(id))
    }

    pub fn connect_string(&self) -> String {
        format!("{}.{}.svc:{CLIENT_PORT}", self.part(Part::ClientService), self.namespace)
    }

    /// On every object of the ensemble. They also select its pods, so they can never change.
    pub fn labels(&self) -> BTreeMap<String, String> {
        BTreeMap::from([
            (NAME_LABEL.into(), "paddock".into()),
            (INSTANCE_LABEL.into(), self.ensemble.clone()),
            (MANAGED_BY_LABEL.into(), OPERATOR.into()),
        ])
    }

    pub fn selector(&self) -> LabelSelector {
        LabelSelector { match_labels: Some(self.labels()), match_expressions: None }
    }

    /// Whether an object was made for an Ensemble of this name, be it this one or a deleted one.
    pub fn is_ours(&self, object: &ObjectMeta) -> bool {
        let label = |key: &str| object.labels.as_ref().and_then(|labels| labels.get(key));
        self.labels().iter().all(|(key, value)| label(key) == Some(value))
    }
}
