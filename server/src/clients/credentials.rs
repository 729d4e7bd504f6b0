use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha1::{Digest, Sha1};
use subtle::ConstantTimeEq;

use crate::config::AuthConfig;
use crate::state::{Caller, Identity, user_of};
use crate::wire::ErrorCode;

/// Each write carries its connection's identities. This is room for some 200 users.
const IDENTITY_BYTES_MAX: usize = 8 << 10;

/// The identities that a connection has gathered.
pub struct Credentials(Vec<u8>);

impl Credentials {
    pub fn new(address: IpAddr) -> Self {
        let mut credentials = Self(Vec::new());
        credentials.add(Identity::Ip(address));
        credentials
    }

    pub fn caller(&self) -> Caller<'_> {
        Caller(&self.0)
    }

    /// No password is wrong: it only gives an identity that no ACL names.
    pub fn authenticate(
        &mut self,
        scheme: &[u8],
        secret: &[u8],
        config: &AuthConfig,
    ) -> Result<(), ErrorCode> {
        match scheme {
            b"ip" => Ok(()),
            b"digest" => {
                let hash = BASE64_STANDARD.encode(Sha1::digest(secret));
                let digest = [user_of(secret), b":", hash.as_bytes()].concat();
                if config
                    .super_digest
                    .as_ref()
                    .is_some_and(|known| known.as_bytes().ct_eq(&digest).into())
                {
                    self.add(Identity::Super);
                }
                self.add(Identity::Digest(&digest));
                (self.0.len() <= IDENTITY_BYTES_MAX).then_some(()).ok_or(ErrorCode::AuthFailed)
            }
            _ => Err(ErrorCode::AuthFailed),
        }
    }

    /// For the subject of a trusted certificate that the client has shown.
    pub fn add_certificate(&mut self, subject: &str, _: &AuthConfig) {
        self.add(Identity::X509(subject.as_bytes()));
    }

    /// Whether the connection may make requests other than to authenticate.
    pub fn suffice(&self, _: &AuthConfig) -> bool {
        true
    }

    fn add(&mut self, identity: Identity) {
        if !self.caller().identities().any(|held| held == identity) {
            identity.encode(&mut self.0);
        }
    }
}
