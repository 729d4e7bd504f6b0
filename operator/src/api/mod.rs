//! The `Ensemble` resource. Its doc comments are what `kubectl explain` prints.

mod crd;
mod spec;
mod status;

pub use crd::crd_yaml;
pub use spec::{Ensemble, EnsembleSpec, REPLICAS_MAX, is_operator_key};
pub use status::{EnsembleStatus, MemberStatus};
