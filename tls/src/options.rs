//! What a port may choose about its handshakes.

use openssl::ssl::{SslContextBuilder, SslVerifyMode, SslVersion, cipher_name};

use crate::Error;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub client_auth: ClientAuth,
    /// By default both are spoken.
    pub only_version: Option<Version>,
    /// If there are any, no others are used, nor a version that has none among them.
    pub suites: Vec<Suite>,
}

/// Whether a client shows a certificate. One that it does show is trusted, or the handshake fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClientAuth {
    None,
    #[default]
    Want,
    Need,
}

impl ClientAuth {
    pub(crate) fn verify_mode(self) -> SslVerifyMode {
        match self {
            Self::None => SslVerifyMode::NONE,
            Self::Want => SslVerifyMode::PEER,
            Self::Need => SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Tls12,
    Tls13,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Suite {
    openssl_name: &'static str,
    version: Version,
}

impl Suite {
    /// By its standard name. `None` if OpenSSL lacks it, or it does not encrypt or authenticate.
    pub fn named(name: &str) -> Option<Self> {
        let is_fit = !["\0", "_anon_", "_NULL_"].iter().any(|part| name.contains(part));
        let openssl_name = is_fit.then(|| cipher_name(name)).filter(|&it| it != "(NONE)")?;
        let version = if name.contains("_WITH_") { Version::Tls12 } else { Version::Tls13 };
        Some(Self { openssl_name, version })
    }
}

impl Options {
    /// Oldest first. There is none if the suites and the version do not go together.
    pub fn versions(&self) -> Vec<Version> {
        let is_spoken = |&version: &Version| {
            self.only_version.is_none_or(|only| only == version)
                && (self.suites.is_empty() || self.suites.iter().any(|it| it.version == version))
        };
        [Version::Tls12, Version::Tls13].into_iter().filter(is_spoken).collect()
    }

    pub(crate) fn apply(&self, context: &mut SslContextBuilder) -> Result<(), Error> {
        let versions = self.versions();
        let number = |version: Option<&Version>| match version.ok_or(Error::NoVersion)? {
            Version::Tls12 => Ok::<_, Error>(Some(SslVersion::TLS1_2)),
            Version::Tls13 => Ok(Some(SslVersion::TLS1_3)),
        };
        context.set_min_proto_version(number(versions.first())?)?;
        context.set_max_proto_version(number(versions.last())?)?;
        for version in versions.into_iter().filter(|_| !self.suites.is_empty()) {
            let suites = self.suites.iter().filter(|suite| suite.version == version);
            let list = suites.map(|suite| suite.openssl_name).collect::<Vec<_>>().join(":");
            match version {
                Version::Tls12 => context.set_cipher_list(&list)?,
                Version::Tls13 => context.set_ciphersuites(&list)?,
            }
        }
        Ok(())
    }
}
