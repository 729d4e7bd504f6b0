//! The server's side of SASL as ZooKeeper has it.
//!
//! An [`Authenticator`] holds what a JAAS file says. Each connection has an [`Exchange`], which
//! takes the client's tokens one by one until it knows a name. The mechanism is not negotiated:
//! the file decides between DIGEST-MD5 and Kerberos.
//!
//! Nothing here opens a file or a socket, or reads a clock. Ciphers, hashes and randomness are
//! OpenSSL's.

mod authenticator;
mod digest_md5;
mod error;
mod exchange;
mod jaas;
mod kerberos;
mod krb5_conf;
mod login;
mod names;
#[cfg(test)]
mod testing;

pub use authenticator::{Authenticator, Settings};
pub use error::{FileError, Refusal};
pub use exchange::{Exchange, Step};
pub use krb5_conf::Krb5Conf;
pub use login::ReadFile;
pub use names::{InvalidRule, Naming, Rules};
