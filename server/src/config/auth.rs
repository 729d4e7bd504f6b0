//! How clients show who they are.

use super::error::ConfigError;
use super::leftovers::{self, When};
use super::properties::{Properties, ReadFile};

const UNSUPPORTED: &[(&str, When, &str)] = &[
    ("authProvider.*", When::Set, "further authentication providers"),
    ("java.security.auth.login.config", When::Set, "SASL"),
    ("sessionRequireClientSASLAuth", When::True, "SASL"),
    ("enforce.auth.enabled", When::True, "required authentication"),
    ("quorum.auth.enableSasl", When::True, "authentication between members"),
    ("quorum.auth.learnerRequireSasl", When::True, "authentication between members"),
    ("quorum.auth.serverRequireSasl", When::True, "authentication between members"),
    ("DigestAuthenticationProvider.enabled", When::False, "turning the digest scheme off"),
    ("DigestAuthenticationProvider.digestAlg", When::Not(&["SHA1", "SHA-1"]), "digests but SHA1"),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AuthConfig {
    /// `DigestAuthenticationProvider.superDigest`.
    pub super_digest: Option<String>,
    /// Whether an ACL may have a `sasl` entry.
    pub has_sasl_scheme: bool,
    /// The same for `x509`, even with no TLS port.
    pub has_x509_scheme: bool,
}

pub fn take(file: &mut Properties, _: ReadFile) -> Result<AuthConfig, ConfigError> {
    leftovers::refuse(file, UNSUPPORTED)?;
    Ok(AuthConfig { super_digest: super_digest(file)?, ..AuthConfig::default() })
}

fn super_digest(file: &mut Properties) -> Result<Option<String>, ConfigError> {
    match file.take("DigestAuthenticationProvider.superDigest") {
        Some(entry) if entry.value.contains(':') => Ok(Some(entry.value)),
        // The value stays out of the message: it may be the password itself.
        Some(entry) if !entry.value.is_empty() => Err(ConfigError::new(
            entry.place,
            format_args!("{}: expected USER:DIGEST, as in a digest ACL", entry.key),
        )),
        _ => Ok(None),
    }
}
