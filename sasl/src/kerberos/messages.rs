//! The messages of RFC 4120, section 5, that an acceptor reads and writes. The numbers in the code
//! are those of the fields there.

use super::crypto::{Key, Kind};
use super::der::{self, APPLICATION, Fields, OCTETS, SEQUENCE, STRING};
use crate::Refusal::{self, Malformed};

pub const TICKET_USAGE: u32 = 2;
pub const AUTHENTICATOR_USAGE: u32 = 11;
pub const REPLY_USAGE: u32 = 12;

/// The object identifier 1.2.840.113554.1.2.2, with which context tokens start (RFC 4121, 4.1).
pub const MECHANISM: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
const PRINCIPAL_BYTES_MAX: usize = 1024;
const GSS_CHECKSUM: i64 = 0x8003;
const GSS_MUTUAL: u8 = 2;

const fn flag(number: u32) -> u32 {
    1 << (31 - number)
}

/// AP-REQ.
pub struct Request<'a> {
    pub wants_proof: bool,
    pub service: String,
    pub ticket: Encrypted<'a>,
    pub authenticator: Encrypted<'a>,
}

impl<'a> Request<'a> {
    pub fn decode(token: &'a [u8]) -> Result<Self, Refusal> {
        let body = der::contents(APPLICATION, token).ok().and_then(|c| c.strip_prefix(MECHANISM));
        let body = body.ok_or(Refusal::NotKerberos)?;
        let request = Fields::of_message(14, body.strip_prefix(&[1, 0]).ok_or(Malformed)?)?;
        let ticket = Fields::of_message(1, request.element(3)?)?;
        if (request.integer(0)?, request.integer(1)?, ticket.integer(0)?) != (5, 14, 5) {
            return Err(Malformed);
        }
        Ok(Self {
            wants_proof: request.flags(2)? & flag(2) != 0,
            service: principal(&ticket, 1)?,
            ticket: Encrypted::decode(&ticket.fields(3)?)?,
            authenticator: Encrypted::decode(&request.fields(4)?)?,
        })
    }
}

pub struct Encrypted<'a> {
    pub kind: Kind,
    pub version: u32,
    pub bytes: &'a [u8],
}

impl<'a> Encrypted<'a> {
    fn decode(fields: &Fields<'a>) -> Result<Self, Refusal> {
        Ok(Self {
            kind: Kind::new(fields.integer(0)?)?,
            version: fields.optional(1, Fields::integer)?.unwrap_or(0) as u32,
            bytes: fields.get(2, OCTETS)?,
        })
    }
}

/// EncTicketPart.
pub struct Ticket {
    pub client: String,
    pub session_key: Key,
    pub starts_at: i64,
    pub ends_at: i64,
    pub is_invalid: bool,
    pub is_anonymous: bool,
    /// It came through other realms, and the KDC has not vouched for them.
    pub has_unchecked_path: bool,
}

impl Ticket {
    pub fn decode(bytes: &[u8]) -> Result<Self, Refusal> {
        let fields = Fields::of_message(3, bytes)?;
        let (flags, client) = (fields.flags(0)?, principal(&fields, 2)?);
        let path = fields.fields(4)?.get(1, OCTETS)?;
        Ok(Self {
            session_key: key(&fields, 1)?,
            starts_at: fields.optional(6, Fields::time)?.unwrap_or(fields.time(5)?),
            ends_at: fields.time(7)?,
            is_invalid: flags & flag(7) != 0,
            is_anonymous: client.starts_with("WELLKNOWN/ANONYMOUS@"),
            has_unchecked_path: !path.is_empty() && flags & flag(12) == 0,
            client,
        })
    }
}

pub struct Authenticator<'a> {
    pub client: String,
    pub made_at: i64,
    pub wants_proof: bool,
    pub subkey: Option<Key>,
    pub sequence: u32,
    /// As they were encoded, for the reply to repeat.
    time: &'a [u8],
    microseconds: &'a [u8],
}

impl<'a> Authenticator<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Self, Refusal> {
        let fields = Fields::of_message(2, bytes)?;
        // RFC 4121, 4.1.1: the checksum holds channel bindings, which SASL leaves out, and flags.
        let checksum = fields.fields(3)?;
        let gss_flags = checksum.get(1, OCTETS)?.get(20..24).ok_or(Malformed)?;
        if (fields.integer(0)?, checksum.integer(0)?) != (5, GSS_CHECKSUM) {
            return Err(Malformed);
        }
        Ok(Self {
            client: principal(&fields, 1)?,
            made_at: fields.time(5)?,
            wants_proof: gss_flags[0] & GSS_MUTUAL != 0,
            subkey: fields.optional(6, key)?,
            // Some clients write it as a signed number.
            sequence: fields.optional(7, Fields::integer)?.unwrap_or(0) as u32,
            time: fields.element(5)?,
            microseconds: fields.element(4)?,
        })
    }

    /// The AP-REP token that answers it.
    pub fn reply(&self, session: &Key, subkey: &Key, sequence: u32) -> Result<Vec<u8>, Refusal> {
        let part = [
            (0, self.time.to_vec()),
            (1, self.microseconds.to_vec()),
            (2, encode_key(subkey)),
            (3, der::integer(sequence)),
        ];
        let part = encrypt(session, REPLY_USAGE, &der::message(27, &part))?;
        let reply = der::message(15, &[(0, der::integer(5)), (1, der::integer(15)), (2, part)]);
        Ok(der::element(APPLICATION, &[MECHANISM, &[2, 0], &reply].concat()))
    }
}

pub fn encrypt(key: &Key, usage: u32, message: &[u8]) -> Result<Vec<u8>, Refusal> {
    let bytes = der::element(OCTETS, &key.encrypt(usage, message)?);
    Ok(der::sequence(&[(0, der::integer(key.kind() as u32)), (2, bytes)]))
}

pub fn encode_key(key: &Key) -> Vec<u8> {
    der::sequence(&[(0, der::integer(key.kind() as u32)), (1, der::element(OCTETS, key.bytes()))])
}

pub fn key(fields: &Fields, number: usize) -> Result<Key, Refusal> {
    let key = fields.fields(number)?;
    Key::new(Kind::new(key.integer(0)?)?, key.get(1, OCTETS)?)
}

/// `name/host@REALM`, from the field of a realm and that of a name, which always follows it.
fn principal(fields: &Fields, realm_number: usize) -> Result<String, Refusal> {
    let text = |bytes| match str::from_utf8(bytes) {
        // With these, two principals could be written alike.
        Ok(text) if text.is_empty() || text.contains(['/', '@']) => Err(Refusal::Name(text.into())),
        text => text.map_err(|_| Malformed),
    };
    let realm = fields.get(realm_number, STRING)?;
    let mut rest = fields.fields(realm_number + 1)?.get(1, SEQUENCE)?;
    let size = realm.len() + rest.len();
    if size > PRINCIPAL_BYTES_MAX {
        return Err(Refusal::Oversized { size, limit: PRINCIPAL_BYTES_MAX });
    }
    let mut components = Vec::new();
    while components.is_empty() || !rest.is_empty() {
        let (STRING, component, tail) = der::split(rest)? else { return Err(Malformed) };
        components.push(text(component)?);
        rest = tail;
    }
    Ok(format!("{}@{}", components.join("/"), text(realm)?))
}
