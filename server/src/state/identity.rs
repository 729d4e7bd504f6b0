//! Who a caller has shown itself to be.

use std::net::IpAddr;

use bytes::BufMut;

use crate::wire::{Malformed, Reader, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity<'a> {
    Ip(IpAddr),
    /// `user:hash`. The password itself is never kept.
    Digest(&'a [u8]),
    Super,
    Sasl(&'a [u8]),
    /// The subject of a trusted certificate, as RFC 2253 writes it.
    X509(&'a [u8]),
}

impl<'a> Identity<'a> {
    const IPV4: u8 = 1;
    const IPV6: u8 = 2;
    const DIGEST: u8 = 3;
    const SUPER: u8 = 4;
    const SASL: u8 = 5;
    const SUBJECT: u8 = 6;

    fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(match reader.array()? {
            [Self::IPV4] => Self::Ip(reader.array::<4>()?.into()),
            [Self::IPV6] => Self::Ip(reader.array::<16>()?.into()),
            [Self::DIGEST] => Self::Digest(reader.buffer()?),
            [Self::SUPER] => Self::Super,
            [Self::SASL] => Self::Sasl(reader.buffer()?),
            [Self::SUBJECT] => Self::X509(reader.buffer()?),
            _ => return Err(Malformed),
        })
    }

    /// Appends itself to the encoding of a [`Caller`].
    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Ip(IpAddr::V4(address)) => {
                out.put_u8(Self::IPV4);
                out.put_slice(&address.octets());
            }
            Self::Ip(IpAddr::V6(address)) => {
                out.put_u8(Self::IPV6);
                out.put_slice(&address.octets());
            }
            Self::Digest(digest) => {
                out.put_u8(Self::DIGEST);
                out.put_buffer(digest);
            }
            Self::Super => out.put_u8(Self::SUPER),
            Self::Sasl(name) => {
                out.put_u8(Self::SASL);
                out.put_buffer(name);
            }
            Self::X509(subject) => {
                out.put_u8(Self::SUBJECT);
                out.put_buffer(subject);
            }
        }
    }

    pub fn scheme(&self) -> &'static str {
        match self {
            Self::Ip(_) => "ip",
            Self::Digest(_) => "digest",
            Self::Super => "super",
            Self::Sasl(_) => "sasl",
            Self::X509(_) => "x509",
        }
    }

    /// What an ACL calls it, for the schemes that match by equality.
    pub fn name(&self) -> Option<&'a [u8]> {
        match *self {
            Self::Digest(name) | Self::Sasl(name) | Self::X509(name) => Some(name),
            Self::Ip(_) | Self::Super => None,
        }
    }

    /// What may be shown of it: never a password's hash.
    pub fn user(&self) -> Vec<u8> {
        match *self {
            Self::Ip(address) => address.to_string().into_bytes(),
            Self::Digest(digest) => user_of(digest).to_vec(),
            _ => self.name().unwrap_or_default().to_vec(),
        }
    }
}

/// A connection's identities, encoded: they travel with each write, and most are never looked at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Caller<'a>(pub &'a [u8]);

impl<'a> Caller<'a> {
    pub fn identities(self) -> impl Iterator<Item = Identity<'a>> {
        let mut reader = Reader::new(self.0);
        std::iter::from_fn(move || Identity::decode(&mut reader).ok())
    }
}

/// The user's name in a digest identity, or in the `user:password` that it is made from.
pub fn user_of(digest: &[u8]) -> &[u8] {
    digest.split(|&byte| byte == b':').next().unwrap_or_default()
}
