//! ZooKeeper's client protocol: bytes to typed requests and back.

mod codes;
mod jute;

pub use codes::{CreateMode, ErrorCode, EventKind, OpCode, WatchFilter, WatchMode};
pub use jute::{Malformed, Reader, Writer};
