//! Java's own store format, which has no specification but the JDK's `JavaKeyStore`.

use openssl::pkey::{PKey, Private};
use openssl::sha::sha1;
use openssl::x509::X509;

use crate::der::{Value, big_endian};
use crate::{Certificate, Error, KeyStore};

pub const MAGIC: &[u8] = &[0xfe, 0xed, 0xfe, 0xed];
const VERSION: usize = 2;
const KEY_ENTRY: usize = 1;
const TRUSTED_ENTRY: usize = 2;
const DIGEST_BYTES: usize = 20;
const DAMAGED: Error = Error::Damaged("JKS");

struct Entry<'a> {
    locked_key: Option<&'a [u8]>,
    chain: Vec<Certificate>,
}

/// The first key.
pub fn key_store(file: &[u8], password: &str) -> Result<KeyStore, Error> {
    let entries = entries(file, Some(password))?;
    let found = entries.into_iter().find_map(|entry| Some((entry.locked_key?, entry.chain)));
    let (locked, chain) = found.ok_or(Error::NoKeyEntry)?;
    KeyStore::new(unlock(locked, password)?, chain)
}

/// As in Java, a key's own certificate is trusted, and its issuers are not. Nothing of this is
/// encrypted, so the password may be left out.
pub fn authorities(file: &[u8], password: &str) -> Result<Vec<Certificate>, Error> {
    let entries = entries(file, Some(password).filter(|password| !password.is_empty()))?;
    Ok(entries.into_iter().filter_map(|entry| entry.chain.into_iter().next()).collect())
}

fn entries<'a>(file: &'a [u8], password: Option<&str>) -> Result<Vec<Entry<'a>>, Error> {
    let (body, digest) = file.split_last_chunk::<DIGEST_BYTES>().ok_or(DAMAGED)?;
    let entries = Reader(body).entries().ok_or(DAMAGED)?;
    let seal = |password| sha1(&[&utf_16(password)[..], b"Mighty Aphrodite", body].concat());
    match password.is_none_or(|password| seal(password) == *digest) {
        true => Ok(entries),
        false => Err(Error::WrongPassword),
    }
}

/// The key lies between a salt and its own digest, masked by a chain of digests of the password.
fn unlock(locked: &[u8], password: &str) -> Result<PKey<Private>, Error> {
    let split = || {
        let [_algorithm, data] = Value::first(locked)?.parts()?[..] else { return None };
        let (salt, rest) = data.content.split_first_chunk::<DIGEST_BYTES>()?;
        Some((*salt, rest.split_last_chunk::<DIGEST_BYTES>()?))
    };
    let (mut mask, (masked, digest)) = split().ok_or(DAMAGED)?;
    let password = utf_16(password);
    let mut key = Vec::new();
    for block in masked.chunks(DIGEST_BYTES) {
        mask = sha1(&[&password[..], &mask].concat());
        key.extend(block.iter().zip(mask).map(|(byte, mask)| byte ^ mask));
    }
    match sha1(&[&password[..], &key].concat()) == *digest {
        true => Ok(PKey::private_key_from_pkcs8(&key)?),
        false => Err(Error::OtherKeyPassword),
    }
}

pub fn utf_16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn entries(mut self) -> Option<Vec<Entry<'a>>> {
        let (_magic, VERSION) = (self.number(4)?, self.number(4)?) else { return None };
        let entries = (0..self.number(4)?).map(|_| self.entry()).collect();
        self.0.is_empty().then_some(entries)?
    }

    fn entry(&mut self) -> Option<Entry<'a>> {
        let (kind, _alias, _date) = (self.number(4)?, self.sized(2)?, self.0.split_off(..8)?);
        let (locked_key, certificates) = match kind {
            KEY_ENTRY => (Some(self.sized(4)?), self.number(4)?),
            TRUSTED_ENTRY => (None, 1),
            _ => return None,
        };
        let chain = (0..certificates).map(|_| self.certificate()).collect::<Option<_>>()?;
        Some(Entry { locked_key, chain })
    }

    fn certificate(&mut self) -> Option<Certificate> {
        let (_kind, der) = (self.sized(2)?, self.sized(4)?);
        X509::from_der(der).ok().map(Certificate)
    }

    fn number(&mut self, bytes: usize) -> Option<usize> {
        self.0.split_off(..bytes).map(big_endian)
    }

    fn sized(&mut self, size_bytes: usize) -> Option<&'a [u8]> {
        let size = self.number(size_bytes)?;
        self.0.split_off(..size)
    }
}
