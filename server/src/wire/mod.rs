//! ZooKeeper's client protocol: bytes to typed requests and back.
//!
//! Decoded values borrow from the frame. Paths stay bytes, because each operation has its own
//! answer to a bad one.

mod acl;
mod codes;
mod handshake;
mod jute;
mod read;
mod reply;
mod write;

pub use acl::{AclEntry, AclList};
pub use codes::{CreateMode, ErrorCode, EventKind, OpCode, WatchFilter, WatchMode};
pub use handshake::{ConnectRequest, ConnectResponse, Password};
pub use jute::{Malformed, Reader, Writer, echoed};
pub use read::{Lookup, Read, SetWatches};
pub use reply::{Event, MultiHeader, ReplyHeader, Stat, Written};
pub use write::{Create, Reconfig, Step, Version, Write};

/// A request whose body has not been decoded yet.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub xid: i32,
    /// `Err` holds a number that is no client's opcode.
    pub opcode: Result<OpCode, i32>,
    pub body: &'a [u8],
}

impl<'a> Request<'a> {
    /// `frame` is what follows the length.
    pub fn decode(frame: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(frame);
        let (xid, number) = (reader.int()?, reader.int()?);
        let opcode = OpCode::try_from(number).map_err(|_| number);
        Ok(Self { xid, opcode, body: reader.rest() })
    }

    /// Of the frame that it came in.
    pub fn size(&self) -> usize {
        2 * size_of::<i32>() + self.body.len()
    }
}
