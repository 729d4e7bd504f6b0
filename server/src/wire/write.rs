//! Requests that go through the log.

use super::{AclList, CreateMode, Malformed, MultiHeader, OpCode, Reader};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write<'a> {
    Single(Step<'a>),
    Multi(Vec<Step<'a>>),
    Reconfig,
    CloseSession,
}

/// One change to the tree, alone or as an item of a multi.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<'a> {
    Create(Create<'a>),
    Delete { path: &'a [u8], version: Version },
    SetData { path: &'a [u8], data: Option<&'a [u8]>, version: Version },
    SetAcl { path: &'a [u8], acl: AclList<'a>, version: Version },
    Check { path: &'a [u8], version: Version },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Create<'a> {
    /// Which of the four create opcodes. It, not the mode, makes a container.
    pub opcode: OpCode,
    pub path: &'a [u8],
    pub data: Option<&'a [u8]>,
    pub acl: AclList<'a>,
    /// `None` for flags that name no mode.
    pub mode: Option<CreateMode>,
    /// Negative when there is none.
    pub ttl_ms: i64,
}

/// Each list is separated by commas. `members` overrules the other two.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reconfig {
    pub joining: Option<String>,
    pub leaving: Option<String>,
    pub members: Option<String>,
    /// -1 for any.
    pub version: i64,
}

impl Reconfig {
    /// Room for far more members than there can be.
    const BYTES_MAX: usize = 64 << 10;

    pub fn decode(body: &[u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(&body[..body.len().min(Self::BYTES_MAX)]);
        let mut list = || Ok(reader.nullable()?.map(|text| String::from_utf8_lossy(text).into()));
        Ok(Self { joining: list()?, leaving: list()?, members: list()?, version: reader.long()? })
    }
}

/// The version that a write expects to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(pub i32);

impl Version {
    pub const ANY: Self = Self(-1);

    pub fn accepts(self, actual: i32) -> bool {
        self == Self::ANY || self.0 == actual
    }
}

impl OpCode {
    /// Whether the request takes a zxid, even when it fails.
    pub fn is_write(self) -> bool {
        use OpCode::*;
        matches!(self, Create | Create2 | CreateContainer | CreateTtl)
            || matches!(self, Delete | SetData | SetAcl | Multi | Reconfig | CloseSession)
    }
}

impl<'a> Write<'a> {
    pub fn decode(opcode: OpCode, body: &'a [u8]) -> Result<Self, Malformed> {
        let reader = &mut Reader::new(body);
        Ok(match opcode {
            OpCode::Multi => Self::Multi(MultiHeader::items(reader, Step::decode_item)?),
            OpCode::Reconfig => Self::Reconfig,
            OpCode::CloseSession => Self::CloseSession,
            _ => Self::Single(Step::decode(opcode, reader)?),
        })
    }
}

impl<'a> Step<'a> {
    fn decode(opcode: OpCode, reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        let version = |reader: &mut Reader| reader.int().map(Version);
        let path = reader.nullable()?;
        // Where ZooKeeper validates the path first, null is just one more invalid path.
        let validated = path.unwrap_or_default();
        Ok(match opcode {
            OpCode::Create | OpCode::Create2 | OpCode::CreateContainer | OpCode::CreateTtl => {
                Self::Create(Create {
                    opcode,
                    path: path.ok_or(Malformed)?,
                    data: reader.nullable()?,
                    acl: AclList::decode(reader)?,
                    mode: reader.int()?.try_into().ok(),
                    ttl_ms: if opcode == OpCode::CreateTtl { reader.long()? } else { -1 },
                })
            }
            OpCode::Delete => {
                Self::Delete { path: path.ok_or(Malformed)?, version: version(reader)? }
            }
            OpCode::SetData => Self::SetData {
                path: validated,
                data: reader.nullable()?,
                version: version(reader)?,
            },
            OpCode::SetAcl => Self::SetAcl {
                path: validated,
                acl: AclList::decode(reader)?,
                version: version(reader)?,
            },
            OpCode::Check => Self::Check { path: validated, version: version(reader)? },
            _ => return Err(Malformed),
        })
    }

    /// Inside a multi the mode overrules the opcode, and bad flags spoil the whole request.
    fn decode_item(opcode: OpCode, reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        match Self::decode(opcode, reader)? {
            Self::Create(create) => {
                let opcode = match (create.mode.ok_or(Malformed)?, opcode) {
                    (CreateMode::Container, _) => OpCode::CreateContainer,
                    (CreateMode::Ttl | CreateMode::TtlSequential, OpCode::CreateTtl) => opcode,
                    (CreateMode::Ttl | CreateMode::TtlSequential, _) => return Err(Malformed),
                    (_, OpCode::Create2) => opcode,
                    _ => OpCode::Create,
                };
                let ttl_ms = if opcode == OpCode::CreateTtl { create.ttl_ms } else { -1 };
                Ok(Self::Create(Create { opcode, ttl_ms, ..create }))
            }
            Self::SetAcl { .. } => Err(Malformed),
            step => Ok(step),
        }
    }
}

impl CreateMode {
    pub fn is_sequential(self) -> bool {
        matches!(self, Self::PersistentSequential | Self::EphemeralSequential | Self::TtlSequential)
    }

    pub fn is_ephemeral(self) -> bool {
        matches!(self, Self::Ephemeral | Self::EphemeralSequential)
    }

    pub fn has_ttl(self) -> bool {
        matches!(self, Self::Ttl | Self::TtlSequential)
    }
}
