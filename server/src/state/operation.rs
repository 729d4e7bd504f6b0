//! What a log entry asks of the state, and its encoding. This is a stored format.

use bytes::BufMut;

use super::{Agreement, Caller, SessionId, SessionKey};
use crate::wire::{Malformed, OpCode, Password, Reader, Writer};

/// The body of one log entry: the writes of many clients, or the leader's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batch<'a> {
    /// The leader's wall clock.
    pub time_ms: i64,
    /// `None` for the leader's own operations, which are never sent twice.
    pub origin: Option<Origin>,
    /// Encoded [`Operation`]s, one after another.
    pub operations: &'a [u8],
}

/// A batch's place in the stream of the member process that sent it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// Names the member's data directory.
    pub incarnation: u64,
    /// How often a process has started on that directory.
    pub boot: u64,
    /// Counts from 1 in each boot.
    pub number: u64,
}

impl<'a> Batch<'a> {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.operations.len() + 64);
        out.put_i64(self.time_ms);
        out.put_bool(self.origin.is_some());
        self.origin.iter().for_each(|origin| origin.encode(&mut out));
        out.put_slice(self.operations);
        out
    }

    pub fn decode(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(bytes);
        Ok(Self {
            time_ms: reader.long()?,
            origin: reader.bool()?.then(|| Origin::decode(&mut reader)).transpose()?,
            operations: reader.rest(),
        })
    }

    pub fn operations(&self) -> impl Iterator<Item = Result<Operation<'a>, Malformed>> + use<'a> {
        let mut reader = Reader::new(self.operations);
        std::iter::from_fn(move || {
            (!reader.rest().is_empty()).then(|| Operation::decode(&mut reader))
        })
    }
}

impl Origin {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        [self.incarnation, self.boot, self.number].into_iter().for_each(|field| out.put_u64(field));
    }

    pub(super) fn decode(reader: &mut Reader) -> Result<Self, Malformed> {
        Ok(Self {
            incarnation: reader.unsigned()?,
            boot: reader.unsigned()?,
            number: reader.unsigned()?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation<'a> {
    /// A client's write, as it was sent.
    Write {
        session: SessionKey,
        caller: Caller<'a>,
        opcode: OpCode,
        body: &'a [u8],
    },
    OpenSession {
        timeout_ms: u32,
        password: Password,
    },
    /// Moves a session to a new connection, if its generation is still the one named.
    AttachSession {
        session: SessionKey,
        timeout_ms: u32,
    },
    ExpireSession(SessionKey),
    /// Deletes a container or TTL node, if it is still due.
    Reap {
        path: &'a [u8],
        never_used_ms: Option<u64>,
    },
    Configure(Agreement),
    /// Sets the text of `/zookeeper/config`.
    PublishConfig(&'a [u8]),
    /// Marks a break in history, after which writes that clients have seen may be missing.
    Recover,
}

impl<'a> Operation<'a> {
    const WRITE: u8 = 1;
    const OPEN_SESSION: u8 = 2;
    const ATTACH_SESSION: u8 = 3;
    const EXPIRE_SESSION: u8 = 4;
    const REAP: u8 = 5;
    const CONFIGURE: u8 = 6;
    const PUBLISH_CONFIG: u8 = 7;
    const RECOVER: u8 = 8;

    pub fn encode(&self, out: &mut Vec<u8>) {
        let with_session = |out: &mut Vec<u8>, tag, session: SessionKey| {
            out.put_u8(tag);
            out.put_u64(session.id.0);
            out.put_u32(session.generation);
        };
        match *self {
            Self::Write { session, caller, opcode, body } => {
                with_session(out, Self::WRITE, session);
                out.put_buffer(caller.0);
                out.put_i32(opcode as i32);
                out.put_buffer(body);
            }
            Self::OpenSession { timeout_ms, password } => {
                out.put_u8(Self::OPEN_SESSION);
                out.put_u32(timeout_ms);
                out.put_slice(&password);
            }
            Self::AttachSession { session, timeout_ms } => {
                with_session(out, Self::ATTACH_SESSION, session);
                out.put_u32(timeout_ms);
            }
            Self::ExpireSession(session) => with_session(out, Self::EXPIRE_SESSION, session),
            Self::Reap { path, never_used_ms } => {
                out.put_u8(Self::REAP);
                out.put_buffer(path);
                out.put_u64(never_used_ms.unwrap_or(0));
            }
            Self::Configure(agreement) => {
                out.put_u8(Self::CONFIGURE);
                agreement.encode(out);
            }
            Self::PublishConfig(text) => {
                out.put_u8(Self::PUBLISH_CONFIG);
                out.put_buffer(text);
            }
            Self::Recover => out.put_u8(Self::RECOVER),
        }
    }

    fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        let session = |reader: &mut Reader| {
            Ok(SessionKey { id: SessionId(reader.unsigned()?), generation: reader.unsigned_int()? })
        };
        Ok(match reader.array()? {
            [Self::WRITE] => Self::Write {
                session: session(reader)?,
                caller: Caller(reader.buffer()?),
                opcode: reader.int()?.try_into()?,
                body: reader.buffer()?,
            },
            [Self::OPEN_SESSION] => {
                Self::OpenSession { timeout_ms: reader.unsigned_int()?, password: reader.array()? }
            }
            [Self::ATTACH_SESSION] => Self::AttachSession {
                session: session(reader)?,
                timeout_ms: reader.unsigned_int()?,
            },
            [Self::EXPIRE_SESSION] => Self::ExpireSession(session(reader)?),
            [Self::REAP] => Self::Reap {
                path: reader.buffer()?,
                never_used_ms: Some(reader.unsigned()?).filter(|&ms| ms > 0),
            },
            [Self::CONFIGURE] => Self::Configure(Agreement::decode(reader)?),
            [Self::PUBLISH_CONFIG] => Self::PublishConfig(reader.buffer()?),
            [Self::RECOVER] => Self::Recover,
            _ => return Err(Malformed),
        })
    }
}
