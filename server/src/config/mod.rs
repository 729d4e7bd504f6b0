//! From zoo.cfg and `myid` to typed settings.
//!
//! `properties` turns a file into entries. `load` and `membership` take the entries that they
//! know, and `leftovers` judges the rest: harmless, unknown, or a reason not to start.

mod auth;
mod error;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod leftovers;
mod load;
mod member_spec;
mod membership;
mod monitoring;
mod properties;
mod sessions;
mod settings;
#[cfg(test)]
mod tests;
mod tls;
mod value;

pub use auth::{AuthConfig, DigestHash};
pub use error::{ConfigError, Invalid};
pub use load::Loaded;
pub use monitoring::MonitoringConfig;
pub use sessions::LocalSessions;
pub use settings::*;
pub use tls::{ClientTlsConfig, Password, PeerTls, PlainPort, Store, Stores, TlsConfig};
pub use value::cluster_id as parse_cluster_id;
