//! Requests that a member answers by itself.

use super::{Malformed, MultiHeader, OpCode, Reader, WatchFilter, WatchMode};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Read<'a> {
    Ping,
    Node { lookup: Lookup, path: &'a [u8], watch: bool },
    Multi(Vec<(Lookup, &'a [u8])>),
    GetEphemerals { prefix: &'a [u8] },
    WhoAmI,
    Sync { path: Option<&'a [u8]> },
    Auth { scheme: &'a [u8], credentials: &'a [u8] },
    Sasl { token: &'a [u8] },
    AddWatch { path: &'a [u8], mode: WatchMode },
    CheckWatches { path: &'a [u8], filter: WatchFilter },
    RemoveWatches { path: &'a [u8], filter: WatchFilter },
    SetWatches(SetWatches<'a>),
}

/// What a read wants to know of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    Exists,
    Data,
    Children,
    ChildrenAndStat,
    Acl,
    DescendantCount,
}

/// The watches that a client held before it reconnected.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SetWatches<'a> {
    pub last_zxid_seen: i64,
    pub data: Vec<&'a [u8]>,
    pub exist: Vec<&'a [u8]>,
    pub child: Vec<&'a [u8]>,
    pub persistent: Vec<&'a [u8]>,
    pub recursive: Vec<&'a [u8]>,
}

impl<'a> Read<'a> {
    pub fn decode(opcode: OpCode, body: &'a [u8]) -> Result<Self, Malformed> {
        let reader = &mut Reader::new(body);
        let mut node = |lookup, has_watch_flag: bool| {
            let path = reader.buffer()?;
            Ok(Self::Node { lookup, path, watch: has_watch_flag && reader.bool()? })
        };
        Ok(match opcode {
            OpCode::Ping => Self::Ping,
            OpCode::Exists => node(Lookup::Exists, true)?,
            OpCode::GetData => node(Lookup::Data, true)?,
            OpCode::GetChildren => node(Lookup::Children, true)?,
            OpCode::GetChildren2 => node(Lookup::ChildrenAndStat, true)?,
            OpCode::GetAcl => node(Lookup::Acl, false)?,
            OpCode::GetAllChildrenNumber => node(Lookup::DescendantCount, false)?,
            OpCode::MultiRead => Self::Multi(MultiHeader::items(reader, decode_item)?),
            OpCode::GetEphemerals => {
                Self::GetEphemerals { prefix: reader.nullable()?.unwrap_or_default() }
            }
            OpCode::WhoAmI => Self::WhoAmI,
            OpCode::Sync => Self::Sync { path: reader.nullable()? },
            OpCode::Auth => {
                let _type = reader.int()?;
                let scheme = reader.nullable()?.unwrap_or_default();
                Self::Auth { scheme, credentials: reader.nullable()?.unwrap_or_default() }
            }
            OpCode::Sasl => Self::Sasl { token: reader.nullable()?.unwrap_or_default() },
            OpCode::AddWatch => {
                Self::AddWatch { path: reader.buffer()?, mode: reader.int()?.try_into()? }
            }
            OpCode::CheckWatches => {
                Self::CheckWatches { path: reader.buffer()?, filter: reader.int()?.try_into()? }
            }
            OpCode::RemoveWatches => {
                Self::RemoveWatches { path: reader.buffer()?, filter: reader.int()?.try_into()? }
            }
            OpCode::SetWatches | OpCode::SetWatches2 => {
                let last_zxid_seen = reader.long()?;
                let mut paths =
                    |present| if present { reader.list(Reader::buffer) } else { Ok(vec![]) };
                Self::SetWatches(SetWatches {
                    last_zxid_seen,
                    data: paths(true)?,
                    exist: paths(true)?,
                    child: paths(true)?,
                    persistent: paths(opcode == OpCode::SetWatches2)?,
                    recursive: paths(opcode == OpCode::SetWatches2)?,
                })
            }
            _ => return Err(Malformed),
        })
    }
}

fn decode_item<'a>(
    opcode: OpCode,
    reader: &mut Reader<'a>,
) -> Result<(Lookup, &'a [u8]), Malformed> {
    let lookup = match opcode {
        OpCode::GetData => Lookup::Data,
        OpCode::GetChildren => Lookup::Children,
        _ => return Err(Malformed),
    };
    let (path, _ignored_watch) = (reader.buffer()?, reader.bool()?);
    Ok((lookup, path))
}
