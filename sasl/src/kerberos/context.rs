//! The end of the exchange: two wrap tokens (RFC 4121, 4.2.6.2) that agree on no security layer.

use openssl::memcmp;

use super::crypto::Key;
use crate::Refusal::{self, Integrity, Malformed};

const ACCEPTOR_USAGE: u32 = 22;
pub const INITIATOR_USAGE: u32 = 24;
const FROM_ACCEPTOR: u8 = 1;
pub const SEALED: u8 = 2;
pub const ACCEPTOR_KEY: u8 = 4;
const NO_LAYER: u8 = 1;
const HEADER_BYTES: usize = 16;

pub struct Context {
    pub(super) client: String,
    pub(super) key: Key,
    /// Whether the server made the key.
    pub(super) is_own_key: bool,
    /// Each side sends one token, and the server starts from the client's number.
    pub(super) sequence: u32,
}

impl Context {
    pub fn offer(&self) -> Result<Vec<u8>, Refusal> {
        let (flags, offer) = (FROM_ACCEPTOR | self.key_flag(), [NO_LAYER, 0, 0, 0]);
        let signed = [&offer, &*header(flags, 0, self.sequence)].concat();
        let checksum = self.key.checksum(ACCEPTOR_USAGE, &signed)?;
        Ok([&*header(flags, checksum.len() as u16, self.sequence), &offer, &checksum].concat())
    }

    /// Returns the client's principal. An authorisation id in the token is not heeded.
    pub fn finish(&self, token: &[u8]) -> Result<&str, Refusal> {
        super::check_size(token)?;
        match self.unwrap(token)?[..] {
            [NO_LAYER, _, _, _, ..] => Ok(&self.client),
            _ => Err(Refusal::SecurityLayer),
        }
    }

    /// The header is checked through its protected copy, which is built from what it must say.
    fn unwrap(&self, token: &[u8]) -> Result<Vec<u8>, Refusal> {
        let (head, body) = token.split_at_checked(HEADER_BYTES).ok_or(Malformed)?;
        let number = |at: usize| u16::from_be_bytes([head[at], head[at + 1]]);
        let (flags, extra, rotation) = (head[2] & SEALED | self.key_flag(), number(4), number(6));
        let mut body = body.to_vec();
        let rotation = usize::from(rotation).checked_rem(body.len()).ok_or(Malformed)?;
        body.rotate_left(rotation);

        if flags & SEALED != 0 {
            let plain = self.key.decrypt(INITIATOR_USAGE, &body)?;
            let padded = plain.strip_suffix(&*header(flags, extra, self.sequence));
            let padded = padded.ok_or(Integrity)?;
            return Ok(padded[..padded.len().checked_sub(extra.into()).ok_or(Malformed)?].to_vec());
        }
        let length = body.len().checked_sub(self.key.kind().checksum_bytes()).ok_or(Malformed)?;
        let (message, checksum) = body.split_at(length);
        let signed = [message, &header(flags, 0, self.sequence)].concat();
        let is_intact = memcmp::eq(&self.key.checksum(INITIATOR_USAGE, &signed)?, checksum);
        is_intact.then(|| message.to_vec()).ok_or(Integrity)
    }

    fn key_flag(&self) -> u8 {
        if self.is_own_key { ACCEPTOR_KEY } else { 0 }
    }
}

pub fn header(flags: u8, extra: u16, sequence: u32) -> Vec<u8> {
    let sequence = u64::from(sequence).to_be_bytes();
    [&[5, 4, flags, 0xff][..], &extra.to_be_bytes(), &[0, 0], &sequence].concat()
}
