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
pub mod wire;

pub use serve::{ServeError, serve};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
