//! A store of any type. Its first bytes tell which, as its name does not: keytool writes PKCS12 into
//! a file called `.jks`.

use crate::{Certificate, Error, KeyStore, jks, pkcs12};

const JCEKS_MAGIC: &[u8] = &[0xce; 4];

enum Kind {
    Pem,
    Jks,
    Pkcs12,
}

impl Kind {
    fn of(file: &[u8]) -> Result<Self, Error> {
        match file {
            _ if file.starts_with(jks::MAGIC) => Ok(Self::Jks),
            _ if file.starts_with(JCEKS_MAGIC) => Err(Error::Jceks),
            // A long sequence, which no UTF-8 text starts like.
            [0x30, 0x80..=0x84, ..] => Ok(Self::Pkcs12),
            _ => Ok(Self::Pem),
        }
    }
}

impl KeyStore {
    /// From PEM, PKCS12 or JKS.
    pub fn from_store(file: &[u8], password: &str) -> Result<Self, Error> {
        match Kind::of(file)? {
            Kind::Pem => Self::from_pem(file, password),
            Kind::Jks => jks::key_store(file, password),
            Kind::Pkcs12 => pkcs12::key_store(file, password),
        }
    }
}

impl Certificate {
    /// Those that a trust store in PEM, PKCS12 or JKS vouches for. There is at least one.
    pub fn all_from_store(file: &[u8], password: &str) -> Result<Vec<Self>, Error> {
        let found = match Kind::of(file)? {
            Kind::Pem => Self::all_from_pem(file),
            Kind::Jks => jks::authorities(file, password),
            Kind::Pkcs12 => pkcs12::authorities(file, password),
        }?;
        if found.is_empty() { Err(Error::Empty) } else { Ok(found) }
    }
}
