//! Paddock's admin API: the types that the server, the command line and the operator share, and
//! a client.

mod client;
mod status;

pub use client::{Client, Error};
pub use status::{Member, MemberRole, Role, STATUS_PATH, Status};
