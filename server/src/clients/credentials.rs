use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::hash::{MessageDigest, hash};
use paddock_sasl::{Authenticator, Exchange, Refusal, Step};
use sha1::{Digest, Sha1};
use subtle::ConstantTimeEq;

pub use self::reload::keep_fresh;
use crate::config::{AuthConfig, DigestHash};
use crate::state::{Caller, Identity, user_of};
use crate::wire::ErrorCode;

mod reload;

/// Each write carries its connection's identities. This is room for some 200 users.
const IDENTITY_BYTES_MAX: usize = 8 << 10;

/// The identities that a connection has gathered.
pub struct Credentials {
    identities: Vec<u8>,
    exchange: Exchange,
}

impl Credentials {
    pub fn new(address: IpAddr) -> Self {
        let mut credentials = Self { identities: Vec::new(), exchange: Exchange::default() };
        credentials.add(Identity::Ip(address));
        credentials
    }

    pub fn caller(&self) -> Caller<'_> {
        Caller(&self.identities)
    }

    /// No password is wrong: it only gives an identity that no ACL names. `BadArguments` means
    /// that the client wants another ensemble.
    pub fn authenticate(
        &mut self,
        scheme: &[u8],
        secret: &[u8],
        config: &AuthConfig,
    ) -> Result<(), ErrorCode> {
        match (scheme, &config.ensemble_names) {
            (b"ip", _) => Ok(()),
            (b"x509", _) if self.has("x509") => Ok(()),
            (b"ensemble", Some(names)) => {
                let is_ours = names.iter().any(|name| name.as_bytes() == secret);
                let is_open = names.is_empty() || secret.is_empty();
                (is_ours || is_open).then_some(()).ok_or(ErrorCode::BadArguments)
            }
            (b"digest", _) if !config.refuses_digests => {
                let hash = hash_of(secret, config.digest_hash).ok_or(ErrorCode::AuthFailed)?;
                let digest = [user_of(secret), b":", hash.as_bytes()].concat();
                if config
                    .super_digest
                    .as_ref()
                    .is_some_and(|known| known.as_bytes().ct_eq(&digest).into())
                {
                    self.add(Identity::Super);
                }
                self.add(Identity::Digest(&digest));
                let has_room = self.identities.len() <= IDENTITY_BYTES_MAX;
                has_room.then_some(()).ok_or(ErrorCode::AuthFailed)
            }
            _ => Err(ErrorCode::AuthFailed),
        }
    }

    /// Takes the client's next SASL token, and returns the server's.
    pub fn continue_sasl(
        &mut self,
        authenticator: &Authenticator,
        token: &[u8],
        time_ms: i64,
        config: &AuthConfig,
    ) -> Result<Option<Vec<u8>>, Refusal> {
        match self.exchange.step(authenticator, token, time_ms / 1000)? {
            Step::Challenge(token) => Ok(Some(token)),
            Step::Done { name, token } => {
                self.add(Identity::Sasl(name.as_bytes()));
                if config.super_users.contains(&name) {
                    self.add(Identity::Super);
                }
                Ok(token)
            }
        }
    }

    /// For the subject of a trusted certificate that the client has shown.
    pub fn add_certificate(&mut self, subject: &str, config: &AuthConfig) {
        self.add(Identity::X509(subject.as_bytes()));
        if config.super_subject.as_deref() == Some(subject) {
            self.add(Identity::Super);
        }
    }

    /// Whether the connection may make requests other than to authenticate.
    pub fn suffice(&self, config: &AuthConfig) -> bool {
        let required = &config.required_schemes;
        required.is_empty() || required.iter().any(|scheme| self.has(scheme))
    }

    fn has(&self, scheme: &str) -> bool {
        self.caller().identities().any(|held| held.scheme() == scheme)
    }

    fn add(&mut self, identity: Identity) {
        if !self.caller().identities().any(|held| held == identity) {
            identity.encode(&mut self.identities);
        }
    }
}

fn hash_of(secret: &[u8], kind: DigestHash) -> Option<String> {
    let digest = match kind {
        // A server with the default settings need not start OpenSSL.
        DigestHash::Sha1 => return Some(BASE64_STANDARD.encode(Sha1::digest(secret))),
        DigestHash::Sha256 => MessageDigest::sha256(),
        DigestHash::Sha384 => MessageDigest::sha384(),
        DigestHash::Sha512 => MessageDigest::sha512(),
        DigestHash::Sha3_256 => MessageDigest::sha3_256(),
        DigestHash::Sha3_384 => MessageDigest::sha3_384(),
        DigestHash::Sha3_512 => MessageDigest::sha3_512(),
    };
    hash(digest, secret).ok().map(|hash| BASE64_STANDARD.encode(hash))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_can_suffice_and_make_a_super_user() {
        let config = AuthConfig {
            required_schemes: vec!["sasl", "x509"],
            super_subject: Some("CN=root".into()),
            ..AuthConfig::default()
        };
        for (subject, is_super) in [("CN=root", true), ("CN=root,O=Other", false)] {
            let mut credentials = Credentials::new([127, 0, 0, 1].into());
            credentials.authenticate(b"digest", b"u:p", &config).unwrap();
            assert!(!credentials.suffice(&config));
            assert_eq!(credentials.authenticate(b"x509", b"", &config), Err(ErrorCode::AuthFailed));

            credentials.add_certificate(subject, &config);
            assert!(credentials.suffice(&config));
            assert_eq!(credentials.authenticate(b"x509", b"", &config), Ok(()));
            assert_eq!(credentials.has("super"), is_super);
        }
    }
}
