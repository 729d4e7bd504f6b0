//! Who may make the admin API's calls: whoever can read the data directory, or has a member's key.

use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode, header};
use paddock_admin_api::TOKEN_FILE;
use subtle::ConstantTimeEq;

use super::Admin;
use super::routes::Refused;
use crate::clients::Credentials;
use crate::host::Host;
use crate::state::Identity;
use crate::tls::Channel;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub struct Token(String);

impl Token {
    /// A new one for each start, so that a copy of the directory opens nothing for long.
    pub fn draw(host: &dyn Host) -> Self {
        Self(format!("{:016x}{:016x}", host.random(), host.random()))
    }

    /// It waits out a full disk, which must stop neither the start nor the probes.
    pub async fn publish(&self, host: &dyn Host, data_dir: &Path) {
        let write =
            || host.disk().create(&data_dir.join(TOKEN_FILE))?.write_at(0, self.0.as_bytes());
        if let Err(error) = write() {
            tracing::warn!(%error, "the admin API has no token until this can be written");
            while write().is_err() {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }
}

impl Admin {
    /// For all but probes and metrics.
    pub(super) fn check_channel(&self, channel: &Channel) -> Result<(), Refused> {
        let Some(config) = &self.config.tls else { return Ok(()) };
        let reason = match channel {
            Channel::Plain if config.admin_needs_tls => "this member answers that only over HTTPS",
            Channel::Tls(None) if config.admin_needs_certificate => {
                "a client certificate is needed"
            }
            _ => return Ok(()),
        };
        Err(Refused(StatusCode::FORBIDDEN, reason.into()))
    }

    /// Whether the client port would take the caller for the super user. That opens the commands,
    /// but not the admin API.
    pub(super) fn is_super_user(&self, channel: &Channel, headers: &HeaderMap) -> bool {
        let auth = &self.config.clients.auth;
        let mut credentials = Credentials::new(Ipv4Addr::UNSPECIFIED.into());
        let login = headers.get(header::AUTHORIZATION);
        if let Some(login) = login.and_then(|value| value.as_bytes().strip_prefix(b"digest ")) {
            // A login that fails adds no super user.
            let _ = credentials.authenticate(b"digest", login, auth);
        }
        if let Channel::Tls(Some(certificate)) = channel
            && let Some(subject) = certificate.subject()
        {
            credentials.add_certificate(&subject, auth);
        }
        credentials.caller().identities().any(|identity| identity == Identity::Super)
    }

    pub(super) fn check_credential(
        &self,
        channel: &Channel,
        headers: &HeaderMap,
    ) -> Result<(), Refused> {
        let token = headers.get(header::AUTHORIZATION);
        let token = token.and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        let hosts = self.config.ensemble.members.values().map(|spec| spec.peer.host.as_str());
        let reason = match (token, channel, &self.tls) {
            (Some(token), ..) if token.ct_eq(self.token.0.as_bytes()).into() => return Ok(()),
            (_, Channel::Tls(Some(certificate)), Some(tls)) => {
                if tls.is_a_members(certificate, hosts) {
                    return Ok(());
                }
                "the client's certificate names no member's host".into()
            }
            (Some(_), ..) => "the token is not this member's; each start makes a new one".into(),
            (None, ..) => {
                format!(
                    "this call needs a member's certificate, or the token in dataDir/{TOKEN_FILE}"
                )
            }
        };
        Err(Refused(StatusCode::UNAUTHORIZED, reason))
    }
}
