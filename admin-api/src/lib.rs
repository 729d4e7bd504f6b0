//! Paddock's admin API: the types that the server, the command line and the operator share, and
//! a client.

mod calls;
mod client;
mod status;

pub use calls::*;
pub use client::{Client, Error};
pub use status::*;
