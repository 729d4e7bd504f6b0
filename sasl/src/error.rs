use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

/// What is wrong with a JAAS file, a keytab or a krb5.conf. It never quotes a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct FileError {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub problem: String,
}

impl FileError {
    pub(crate) fn new(file: &Path, problem: impl Display) -> Self {
        Self { file: file.to_owned(), line: None, problem: problem.to_string() }
    }

    pub(crate) fn at(file: &Path, line: usize, problem: impl Display) -> Self {
        Self { line: Some(line), ..Self::new(file, problem) }
    }
}

impl Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))?;
        write!(f, ": {}", self.problem)
    }
}

/// Why a client was not believed. This is for the log: the client learns only that it failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("a token of {size} bytes is over the limit of {limit}")]
    Oversized { size: usize, limit: usize },
    #[error("a token came after the exchange had ended")]
    Ended,
    #[error("the client does not speak Kerberos, which the JAAS file sets up")]
    NotKerberos,
    #[error("a token is malformed")]
    Malformed,
    #[error("the DIGEST-MD5 response has a wrong or missing {0}")]
    Directive(&'static str),
    // Without the name, which may be a password typed in the wrong place.
    #[error("the user is not in the JAAS file")]
    UnknownUser,
    #[error("the password of {0:?} is wrong")]
    WrongPassword(String),
    #[error("encryption type {0} is not supported; use one of the AES types")]
    EncryptionType(i64),
    #[error(
        "the keytab has no key of encryption type {kind} for the ticket's service, {service:?}"
    )]
    NoKey { service: String, kind: i64 },
    #[error("no key in the keytab opens the ticket, whose key version is {0}")]
    WrongKey(u32),
    #[error("a token fails its integrity check")]
    Integrity,
    #[error("the ticket of {client:?} {problem}")]
    Ticket { client: String, problem: &'static str },
    #[error("the clock of {client:?} is {seconds} s off, which is more than clockskew allows")]
    ClockSkew { client: String, seconds: u64 },
    #[error("the authenticator of {0:?} may have been used before")]
    Replay(String),
    #[error("the client wants a security layer; use TLS for that")]
    SecurityLayer,
    #[error("{0:?} is not of the form name, name@REALM or name/host@REALM")]
    Name(String),
    #[error("OpenSSL failed: {0}")]
    Library(String),
}

impl From<openssl::error::ErrorStack> for Refusal {
    fn from(errors: openssl::error::ErrorStack) -> Self {
        Self::Library(errors.to_string())
    }
}
