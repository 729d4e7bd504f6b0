//! A coordination server that speaks ZooKeeper's client protocol. ARCHITECTURE.md has the map.

mod admin;
mod clients;
pub mod config;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod host;
mod metrics;
mod quorum;
mod serve;
pub mod state;
mod storage;
mod throttle;
mod tls;
pub mod wire;

pub use serve::{ServeError, serve};
pub use tls::TlsError;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
