//! The `Ensemble` resource. Its doc comments are what `kubectl explain` prints.
//!
//! Whatever the schema admits must deserialize, or one Ensemble would break the watch of them all.

mod compute;
mod config;
mod crd;
mod network;
mod pod;
mod reference;
mod schema;
mod spec;
mod status;
mod storage;
mod tls;

pub use config::is_operator_key;
pub use crd::crd_yaml;
pub use reference::reference_markdown;
pub use spec::{Ensemble, EnsembleSpec, REPLICAS_MAX};
pub use status::{EnsembleStatus, LastRecovery, MemberStatus};
pub use tls::Lifetime;
