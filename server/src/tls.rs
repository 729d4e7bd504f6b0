//! The member's certificates, which follow their files. Open connections are left as they are.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use paddock_admin_api::TlsStatus;
use paddock_tls::{Certificate, Credentials, KeyStore};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::config::TlsConfig;
use crate::host::Socket;

const RELOAD_INTERVAL: Duration = Duration::from_secs(1);
/// The first byte of a handshake. No HTTP request and no peer's greeting starts with it.
const HANDSHAKE: u8 = 0x16;

#[derive(Debug, thiserror::Error)]
#[error("cannot use {} for TLS: {problem}", file.display())]
pub struct TlsError {
    file: PathBuf,
    problem: String,
}

/// How a connection that was accepted is protected.
#[derive(Clone)]
pub enum Channel {
    Plain,
    /// With the trusted certificate that the other end showed, if any.
    Tls(Option<Certificate>),
}

pub struct Tls {
    pub config: TlsConfig,
    credentials: Mutex<Credentials>,
    /// Why the files, as they are now, are not in use.
    problem: Mutex<Option<String>>,
}

impl Tls {
    pub fn load(config: TlsConfig) -> Result<Self, TlsError> {
        Ok(Self { credentials: config.credentials()?.into(), config, problem: Mutex::default() })
    }

    pub async fn follow_files(self: Arc<Self>) -> Infallible {
        let (config, mut last_seen) = (&self.config, None);
        loop {
            tokio::time::sleep(RELOAD_INTERVAL).await;
            let seen = Some([&config.key_store, &config.trust_store].map(|it| fs::read(it).ok()));
            if seen != last_seen {
                last_seen = seen;
                *self.problem.lock() = self.reload().err().map(|error| {
                    tracing::warn!(%error, "keeping the certificates that are in use");
                    error.to_string()
                });
            }
        }
    }

    fn reload(&self) -> Result<(), TlsError> {
        let (new, before) = (self.config.credentials()?, self.status());
        *self.credentials.lock() = new;
        let now = self.status();
        if now != before {
            tracing::info!(certificate = now.certificate, "loaded new certificates");
        }
        Ok(())
    }

    pub fn status(&self) -> TlsStatus {
        let Credentials { certificate, authorities, .. } = &*self.credentials.lock();
        TlsStatus {
            certificate: certificate.fingerprint(),
            expires_at: certificate.expires_at(),
            authorities: authorities.iter().map(Certificate::fingerprint).collect(),
        }
    }

    pub fn alarm(&self, time_ms: i64) -> Option<String> {
        let has_expired = self.credentials.lock().certificate.expires_at() < time_ms / 1000;
        self.problem.lock().clone().or(has_expired.then(|| "its certificate has expired".into()))
    }

    pub async fn connect(&self, socket: Socket, host: &str) -> io::Result<Socket> {
        let credentials = self.credentials.lock().clone();
        let host = self.config.checks_server_names.then_some(host);
        Ok(Box::new(credentials.connect(socket, host).await?))
    }

    /// Takes TLS or plain text, whichever comes.
    pub async fn accept(&self, socket: Socket) -> io::Result<(Socket, Channel)> {
        let mut socket = BufReader::with_capacity(1, socket);
        if socket.fill_buf().await? != [HANDSHAKE] {
            return Ok((Box::new(socket), Channel::Plain));
        }
        let credentials = self.credentials.lock().clone();
        let (stream, certificate) = credentials.accept(socket).await?;
        Ok((Box::new(stream), Channel::Tls(certificate)))
    }

    /// A CA often serves a whole company, so its signature alone does not make a member.
    pub fn is_a_members<'a>(
        &self,
        certificate: &Certificate,
        mut hosts: impl Iterator<Item = &'a str>,
    ) -> bool {
        let TlsConfig { checks_server_names, checks_client_names, .. } = self.config;
        !(checks_server_names && checks_client_names) || hosts.any(|host| certificate.names(host))
    }
}

impl TlsConfig {
    /// Reads the two stores.
    pub fn credentials(&self) -> Result<Credentials, TlsError> {
        let authorities = read(&self.trust_store, Certificate::all_from_pem)?;
        read(&self.key_store, |pem| {
            Credentials::new(&KeyStore::from_pem(pem, &self.key_password)?, authorities)
        })
    }
}

fn read<T>(
    file: &Path,
    parse: impl FnOnce(&[u8]) -> Result<T, paddock_tls::Error>,
) -> Result<T, TlsError> {
    let failed = |problem: String| TlsError { file: file.into(), problem };
    let pem = fs::read(file).map_err(|error| failed(error.to_string()))?;
    parse(&pem).map_err(|error| failed(error.to_string()))
}
