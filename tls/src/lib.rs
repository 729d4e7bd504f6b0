//! TLS for the server, the command line and the operator.
//!
//! It is OpenSSL's, because private CAs issue X.509 version 1 certificates, which rustls refuses.

mod certificate;
mod credentials;
mod key_store;
#[cfg(test)]
mod tests;

pub use certificate::Certificate;
pub use credentials::{Credentials, Stream};
pub use key_store::{KeyStore, Validity};

/// Each is worded to follow the name of a file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it holds no certificate in PEM form")]
    NoCertificate,
    #[error("it holds no private key in PEM form, or its password is wrong")]
    NoKey,
    #[error("its private key is not that of its first certificate")]
    WrongKey,
    #[error("{}", reason(.0))]
    Library(#[from] openssl::error::ErrorStack),
}

/// OpenSSL's own text names its source files.
fn reason(errors: &openssl::error::ErrorStack) -> &'static str {
    errors.errors().iter().find_map(|error| error.reason()).unwrap_or("OpenSSL gives no reason")
}
