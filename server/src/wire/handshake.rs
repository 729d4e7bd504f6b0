//! The first frame in each direction.

use super::{Malformed, Reader, Writer};

/// The C client reads the response into a fixed structure, so the length cannot change.
pub type Password = [u8; 16];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConnectRequest {
    pub last_zxid_seen: i64,
    pub timeout_ms: i32,
    /// 0 asks for a new session.
    pub session_id: u64,
    /// `None` if what was sent cannot be a password.
    pub password: Option<Password>,
    /// Old clients leave the flag out, and must not get one back.
    pub has_read_only_flag: bool,
    pub accepts_read_only: bool,
}

impl ConnectRequest {
    pub fn decode(frame: &[u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(frame);
        let _protocol_version = reader.int()?;
        let (last_zxid_seen, timeout_ms) = (reader.long()?, reader.int()?);
        let (session_id, password, flag) = (reader.unsigned()?, reader.nullable()?, reader.bool());
        Ok(Self {
            last_zxid_seen,
            timeout_ms,
            session_id,
            password: password.and_then(|bytes| bytes.try_into().ok()),
            has_read_only_flag: flag.is_ok(),
            accepts_read_only: flag == Ok(true),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConnectResponse {
    pub timeout_ms: u32,
    pub session_id: u64,
    pub password: Password,
}

impl ConnectResponse {
    /// Final for the client, so only a member that is provably up to date may send it.
    pub const EXPIRED: Self = Self { timeout_ms: 0, session_id: 0, password: [0; 16] };

    pub fn encode(&self, with_read_only_flag: bool, out: &mut impl Writer) {
        self.encode_with(with_read_only_flag.then_some(false), out);
    }

    pub fn encode_read_only(&self, out: &mut impl Writer) {
        self.encode_with(Some(true), out);
    }

    fn encode_with(&self, read_only: Option<bool>, out: &mut impl Writer) {
        out.put_frame(|out| {
            out.put_i32(0);
            out.put_u32(self.timeout_ms);
            out.put_u64(self.session_id);
            out.put_buffer(self.password);
            read_only.into_iter().for_each(|flag| out.put_bool(flag));
        });
    }
}
