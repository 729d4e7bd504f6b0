//! Tests of real `paddock serve` processes, on loopback and in temporary directories.
//!
//! They have to pass on a busy machine. So they wait for conditions and never assert speed, and
//! they allow for an election at any moment.

mod admin_api;
mod audit;
mod bad_input;
mod client_tls;
mod commands;
mod durability;
mod formation;
mod health;
mod limits;
mod lost_majority;
mod membership;
mod ordering;
mod read_only;
mod reconfig;
mod recovery;
mod refusals;
mod reopening;
mod sessions;
mod shutdown;
mod snapshots;
mod support;
mod tls;
