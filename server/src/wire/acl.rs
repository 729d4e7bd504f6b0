use super::{Malformed, Reader, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AclEntry<'a> {
    pub permissions: i32,
    pub scheme: &'a [u8],
    /// kazoo sends null for the empty id of an `auth` entry.
    pub id: Option<&'a [u8]>,
}

impl<'a> AclEntry<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(Self {
            permissions: reader.int()?,
            scheme: reader.nullable()?.unwrap_or_default(),
            id: reader.nullable()?,
        })
    }

    pub fn encode(&self, out: &mut impl Writer) {
        out.put_i32(self.permissions);
        out.put_buffer(self.scheme);
        out.put_nullable(self.id);
    }
}

/// A well-formed `vec<ACL>`, still encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AclList<'a>(&'a [u8]);

impl<'a> AclList<'a> {
    /// `world:anyone` with every permission.
    pub const OPEN: AclList<'static> =
        AclList(b"\0\0\0\x01\0\0\0\x1f\0\0\0\x05world\0\0\0\x06anyone");

    pub fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        let start = reader.rest();
        reader.list(|reader| AclEntry::decode(reader).map(drop))?;
        Ok(Self(&start[..start.len() - reader.rest().len()]))
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    pub fn entries(self) -> impl Iterator<Item = AclEntry<'a>> {
        let mut reader = Reader::new(&self.0[size_of::<i32>()..]);
        std::iter::from_fn(move || AclEntry::decode(&mut reader).ok())
    }
}
