//! Jute, ZooKeeper's encoding: big-endian fields in order, with no tags and no padding.

use bytes::BufMut;

/// The bytes do not hold the record that was expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("malformed record")]
pub struct Malformed;

impl From<Malformed> for std::io::Error {
    fn from(error: Malformed) -> Self {
        Self::new(std::io::ErrorKind::InvalidData, error)
    }
}

/// Reads fields from the front of a slice, without copying.
#[derive(Clone, Debug)]
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// What has not been read yet.
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (head, rest) = self.0.split_first_chunk().ok_or(Malformed)?;
        self.0 = rest;
        Ok(*head)
    }

    pub fn bool(&mut self) -> Result<bool, Malformed> {
        self.array().map(|[byte]| byte != 0)
    }

    pub fn int(&mut self) -> Result<i32, Malformed> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn long(&mut self) -> Result<i64, Malformed> {
        self.array().map(i64::from_be_bytes)
    }

    pub fn unsigned_int(&mut self) -> Result<u32, Malformed> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn unsigned(&mut self) -> Result<u64, Malformed> {
        self.array().map(u64::from_be_bytes)
    }

    /// A byte string, or `None` for null.
    pub fn nullable(&mut self) -> Result<Option<&'a [u8]>, Malformed> {
        let Some(length) = self.length()? else { return Ok(None) };
        self.0.split_off(..length).map(Some).ok_or(Malformed)
    }

    /// A byte string that may not be null.
    pub fn buffer(&mut self) -> Result<&'a [u8], Malformed> {
        self.nullable()?.ok_or(Malformed)
    }

    /// A string that has to be UTF-8. Paths from clients need not be, and are read as buffers.
    pub fn text(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.buffer()?).map_err(|_| Malformed)
    }

    /// A vector. Null counts as empty, and the claimed count reserves no memory.
    pub fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        (0..self.length()?.unwrap_or(0)).map(|_| item(self)).collect()
    }

    fn length(&mut self) -> Result<Option<usize>, Malformed> {
        match self.int()? {
            -1 => Ok(None),
            length => usize::try_from(length).map(Some).map_err(|_| Malformed),
        }
    }
}

/// Appends fields. Integers are written with [`BufMut`], which is big-endian too.
pub trait Writer: BufMut + AsMut<[u8]> + Sized {
    fn put_bool(&mut self, value: bool) {
        self.put_u8(value.into());
    }

    fn put_length(&mut self, length: usize) {
        self.put_i32(length.try_into().expect("lengths are bounded far below 2 GiB"));
    }

    fn put_buffer(&mut self, bytes: impl AsRef<[u8]>) {
        self.put_length(bytes.as_ref().len());
        self.put_slice(bytes.as_ref());
    }

    fn put_nullable(&mut self, bytes: Option<&[u8]>) {
        match bytes {
            Some(bytes) => self.put_buffer(bytes),
            None => self.put_i32(-1),
        }
    }

    fn put_list<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut put: impl FnMut(&mut Self, T),
    ) {
        let items = items.into_iter();
        self.put_length(items.len());
        items.for_each(|item| put(self, item));
    }

    /// Writes what `body` appends, with its length in front.
    fn put_frame<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.put_u32(0);
        let start = self.as_mut().len();
        let result = body(self);
        let bytes = self.as_mut();
        let length = (bytes.len() - start) as u32;
        bytes[start - 4..start].copy_from_slice(&length.to_be_bytes());
        result
    }
}

impl Writer for Vec<u8> {}
impl Writer for bytes::BytesMut {}

/// What comes back when ZooKeeper echoes a string: Java reads it into UTF-16, and Jute writes each
/// unit by itself. Only text that is no valid path is changed by that.
pub fn echoed(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for unit in String::from_utf8_lossy(text).encode_utf16() {
        let tail = |shift: u16| 0x80 | (unit >> shift) as u8 & 0x3f;
        match char::from_u32(unit.into()) {
            Some(character) => out.put_slice(character.encode_utf8(&mut [0; 3]).as_bytes()),
            None => out.put_slice(&[0xe0 | (unit >> 12) as u8, tail(6), tail(0)]),
        }
    }
    out
}
