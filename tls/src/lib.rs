//! TLS for the server, the command line and the operator.
//!
//! It is OpenSSL's, because private CAs issue X.509 version 1 certificates, which rustls refuses.

mod certificate;
mod credentials;
mod der;
mod jks;
mod key_store;
mod options;
mod pkcs12;
mod store;
mod subject;
#[cfg(test)]
mod tests;

pub use certificate::Certificate;
pub use credentials::{Credentials, Dialer, Stream};
pub use key_store::{KeyStore, Validity};
pub use options::{ClientAuth, Options, Suite, Version};

/// Each is worded to follow the name of a file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it holds no certificate in PEM form")]
    NoCertificate,
    #[error("it holds no private key in PEM form, or its password is wrong")]
    NoKey,
    #[error("its private key is not that of its first certificate")]
    WrongKey,
    #[error("it holds no certificate")]
    Empty,
    #[error("it holds no private key with a certificate")]
    NoKeyEntry,
    #[error("its password is wrong")]
    WrongPassword,
    #[error("its key has another password than the store; make them equal with keytool -keypasswd")]
    OtherKeyPassword,
    #[error("it starts like a {0} store, but is damaged, cut short or of another type")]
    Damaged(&'static str),
    #[error("it is a JCEKS store; convert it to PKCS12 with keytool -importkeystore")]
    Jceks,
    #[error("its cipher is too old; copy it to a new store with Java 17's keytool -importkeystore")]
    OldCipher,
    #[error("none of the cipher suites belongs to the version of TLS")]
    NoVersion,
    #[error("{}", reason(.0))]
    Library(#[from] openssl::error::ErrorStack),
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// OpenSSL's own text names its source files.
fn reason(errors: &openssl::error::ErrorStack) -> &'static str {
    errors.errors().iter().find_map(|error| error.reason()).unwrap_or("OpenSSL gives no reason")
}
