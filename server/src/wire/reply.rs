//! What a member sends after the handshake.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::{ErrorCode, EventKind, Malformed, OpCode, Reader, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplyHeader {
    pub xid: i32,
    pub zxid: i64,
}

impl ReplyHeader {
    pub const PING_XID: i32 = -2;
    const EVENT_XID: i32 = -1;

    /// Appends a whole frame. If `body` fails, its error takes the place of what it wrote.
    pub fn encode(
        self,
        out: &mut Vec<u8>,
        body: impl FnOnce(&mut Vec<u8>) -> Result<(), ErrorCode>,
    ) -> Result<(), ErrorCode> {
        out.put_frame(|out| {
            out.extend_from_slice(&self.xid.to_be_bytes());
            out.extend_from_slice(&self.zxid.to_be_bytes());
            let code_at = out.len();
            out.extend_from_slice(&0_i32.to_be_bytes());
            body(out).inspect_err(|&code| {
                out.truncate(code_at);
                out.extend_from_slice(&(code as i32).to_be_bytes());
            })
        })
    }

    pub fn succeed(self, out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>)) {
        let _ = self.encode(out, |out| {
            body(out);
            Ok(())
        });
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event<'a> {
    pub kind: EventKind,
    pub path: &'a [u8],
    /// The write that caused it, or -1 if it makes up for one missed while disconnected.
    pub zxid: i64,
}

impl Event<'_> {
    pub fn encode(&self, out: &mut impl Writer) {
        const SYNC_CONNECTED: i32 = 3;
        out.put_frame(|out| {
            out.put_i32(ReplyHeader::EVENT_XID);
            out.put_i64(self.zxid);
            out.put_i32(0);
            out.put_i32(self.kind as i32);
            out.put_i32(SYNC_CONNECTED);
            out.put_buffer(self.path);
        });
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stat {
    pub czxid: i64,
    pub mzxid: i64,
    pub ctime_ms: i64,
    pub mtime_ms: i64,
    pub version: i32,
    pub cversion: i32,
    pub aversion: i32,
    pub ephemeral_owner: u64,
    pub data_length: i32,
    pub num_children: i32,
    pub pzxid: i64,
}

impl Stat {
    pub fn encode(&self, out: &mut impl Writer) {
        // One append of a fixed array is several times cheaper than eleven small ones.
        let mut bytes = [0; 68];
        let mut rest = &mut bytes[..];
        let mut put = |field: &[u8]| bytes::BufMut::put_slice(&mut rest, field);
        for long in [self.czxid, self.mzxid, self.ctime_ms, self.mtime_ms] {
            put(&long.to_be_bytes());
        }
        for int in [self.version, self.cversion, self.aversion] {
            put(&int.to_be_bytes());
        }
        put(&self.ephemeral_owner.to_be_bytes());
        put(&self.data_length.to_be_bytes());
        put(&self.num_children.to_be_bytes());
        put(&self.pzxid.to_be_bytes());
        out.put_slice(&bytes);
    }
}

/// The body of the reply to a write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Written<'a> {
    /// The oldest create opcode gets no `Stat`.
    Created {
        path: Cow<'a, [u8]>,
        stat: Option<Stat>,
    },
    Deleted,
    Updated(Stat),
    Checked,
    Multi(Vec<Written<'a>>),
    /// A multi that changed nothing. To the header it is a success.
    RolledBack {
        items: usize,
        failed_at: usize,
        code: ErrorCode,
    },
}

impl Written<'_> {
    pub fn encode(&self, out: &mut impl Writer) {
        match self {
            Self::Created { path, stat } => {
                out.put_buffer(path);
                stat.iter().for_each(|stat| stat.encode(out));
            }
            Self::Updated(stat) => stat.encode(out),
            Self::Deleted | Self::Checked => {}
            Self::Multi(items) => {
                for item in items {
                    MultiHeader::success(item.opcode(), out);
                    item.encode(out);
                }
                MultiHeader::end(out);
            }
            &Self::RolledBack { items, failed_at, code } => {
                for item in 0..items {
                    let code = match item.cmp(&failed_at) {
                        Ordering::Less => None,
                        Ordering::Equal => Some(code),
                        Ordering::Greater => Some(ErrorCode::RuntimeInconsistency),
                    };
                    MultiHeader::failure(code, out);
                }
                MultiHeader::end(out);
            }
        }
    }

    fn opcode(&self) -> OpCode {
        match self {
            Self::Created { stat: None, .. } => OpCode::Create,
            Self::Created { stat: Some(_), .. } => OpCode::Create2,
            Self::Deleted => OpCode::Delete,
            Self::Updated(_) => OpCode::SetData,
            Self::Checked => OpCode::Check,
            Self::Multi(_) | Self::RolledBack { .. } => OpCode::Multi,
        }
    }
}

/// The `{type, done, err}` that stands before each item of a multi, and after the last.
pub struct MultiHeader;

impl MultiHeader {
    pub(super) fn items<'a, T>(
        reader: &mut Reader<'a>,
        item: impl Fn(OpCode, &mut Reader<'a>) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        let mut items = Vec::new();
        loop {
            let (opcode, done, _error) = (reader.int()?, reader.bool()?, reader.int()?);
            if done {
                return Ok(items);
            }
            items.push(item(opcode.try_into()?, reader)?);
        }
    }

    pub fn success(opcode: OpCode, out: &mut impl Writer) {
        Self::encode(opcode as i32, false, 0, out);
    }

    /// A whole failed item. `None` marks one that was undone because a later one failed.
    pub fn failure(code: Option<ErrorCode>, out: &mut impl Writer) {
        let code = code.map_or(0, |code| code as i32);
        Self::encode(-1, false, code, out);
        out.put_i32(code);
    }

    pub fn end(out: &mut impl Writer) {
        Self::encode(-1, true, -1, out);
    }

    fn encode(opcode: i32, done: bool, error: i32, out: &mut impl Writer) {
        out.put_i32(opcode);
        out.put_bool(done);
        out.put_i32(error);
    }
}
