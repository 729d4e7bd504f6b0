//! PKCS12 stores, read by OpenSSL and understood as Java understands them.

use openssl::pkcs12::{ParsedPkcs12_2, Pkcs12};
use openssl::x509::X509VerifyResult;

use crate::{Certificate, Error, KeyStore};

/// The first key.
pub fn key_store(file: &[u8], password: &str) -> Result<KeyStore, Error> {
    let ParsedPkcs12_2 { pkey, cert, ca } = open(file, password)?;
    let (key, mut last) = pkey.zip(cert).ok_or(Error::NoKeyEntry)?;
    // The others are in no order, and may have nothing to do with the key.
    let mut others: Vec<_> = ca.into_iter().flatten().collect();
    let mut chain = vec![Certificate(last.clone())];
    while let Some(at) = others.iter().position(|it| it.issued(&last) == X509VerifyResult::OK) {
        last = others.swap_remove(at);
        others.retain(|other| *other != last);
        chain.push(Certificate(last.clone()));
    }
    KeyStore::new(key, chain)
}

/// As in Java, a key's own certificate is trusted, and its issuers are not.
pub fn authorities(file: &[u8], password: &str) -> Result<Vec<Certificate>, Error> {
    let ParsedPkcs12_2 { pkey, cert, ca } = open(file, password)?;
    // OpenSSL does not show Java's mark of trust. But an entry has an alias, where keytool calls a
    // mere issuer by its subject and openssl by nothing.
    let is_entry = |it: &Certificate| {
        it.0.alias().is_some_and(|alias| it.subject().is_some_and(|name| name.as_bytes() != alias))
    };
    let others = ca.into_iter().flatten().map(Certificate);
    let others = others.filter(|it| pkey.is_none() || is_entry(it));
    Ok(cert.map(Certificate).into_iter().chain(others).collect())
}

fn open(file: &[u8], password: &str) -> Result<ParsedPkcs12_2, Error> {
    let store = Pkcs12::from_der(file).map_err(|_| Error::Damaged("PKCS12"))?;
    if password.contains('\0') {
        return Err(Error::WrongPassword);
    }
    store.parse2(password).map_err(|errors| {
        let says = |reason| errors.errors().iter().any(|error| error.reason() == Some(reason));
        if says("mac verify failure") {
            Error::WrongPassword
        } else if says("unsupported") {
            Error::OldCipher
        } else {
            errors.into()
        }
    })
}
