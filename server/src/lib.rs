//! A coordination server that speaks ZooKeeper's client protocol.

pub mod config;
pub mod wire;
