//! The member's certificates, which follow their files. Open connections are left as they are.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use paddock_admin_api::TlsStatus;
use paddock_tls::{Certificate, ClientAuth, Credentials, KeyStore};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::config::{Password, Store, Stores, TlsConfig};
use crate::host::Socket;

const FILE_BYTES_MAX: u64 = 4 << 20;
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);
/// The first byte of a handshake. No HTTP request, greeting or four-letter word starts with it.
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

/// What one pair of stores holds.
pub struct Certificates {
    stores: Stores,
    credentials: Mutex<Credentials>,
    /// Why the files, as they are now, are not in use.
    problem: Mutex<Option<String>>,
}

impl Certificates {
    pub fn load(stores: &Stores) -> Result<Arc<Self>, TlsError> {
        let credentials = stores.credentials()?.into();
        Ok(Arc::new(Self { stores: stores.clone(), credentials, problem: Mutex::default() }))
    }

    pub fn credentials(&self) -> Credentials {
        self.credentials.lock().clone()
    }

    pub async fn follow_files(self: Arc<Self>) -> Infallible {
        let mut last_seen = None;
        loop {
            tokio::time::sleep(RELOAD_INTERVAL).await;
            let seen = Some(self.stores.files().map(|file| read(file).ok()).collect::<Vec<_>>());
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
        let (new, before) = (self.stores.credentials()?, self.status());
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

    /// `name` is what the alarm calls the certificate.
    pub fn alarm(&self, name: &str, time_ms: i64) -> Option<String> {
        let has_expired = self.credentials.lock().certificate.expires_at() < time_ms / 1000;
        self.problem.lock().clone().or(has_expired.then(|| format!("{name} has expired")))
    }
}

/// For the peer and admin ports.
pub struct Tls {
    pub config: TlsConfig,
    pub certificates: Arc<Certificates>,
}

impl Tls {
    pub fn load(config: TlsConfig) -> Result<Self, TlsError> {
        Ok(Self { certificates: Certificates::load(&config.stores)?, config })
    }

    pub fn status(&self) -> TlsStatus {
        self.certificates.status()
    }

    pub fn alarm(&self, time_ms: i64) -> Option<String> {
        self.certificates.alarm("its certificate", time_ms)
    }

    pub async fn connect(&self, socket: Socket, host: &str) -> io::Result<Socket> {
        let credentials = self.certificates.credentials();
        let host = self.config.checks_server_names.then_some(host);
        Ok(Box::new(credentials.connect(socket, host).await?))
    }

    /// Takes TLS or plain text, whichever comes.
    pub async fn accept(
        &self,
        socket: Socket,
        client_auth: ClientAuth,
    ) -> io::Result<(Socket, Channel)> {
        let (socket, is_tls) = sniff(socket).await?;
        if !is_tls {
            return Ok((socket, Channel::Plain));
        }
        let mut credentials = self.certificates.credentials();
        credentials.client_auth = client_auth;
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

/// Waits for the first byte, which is left to be read, and tells whether it starts a handshake.
pub async fn sniff(socket: Socket) -> io::Result<(Socket, bool)> {
    let mut socket = BufReader::with_capacity(1, socket);
    let first = *socket.fill_buf().await?.first().ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((Box::new(socket), first == HANDSHAKE))
}

impl Stores {
    pub fn credentials(&self) -> Result<Credentials, TlsError> {
        let trusted = self.trust.as_ref().map(|store| store.open(Certificate::all_from_store));
        let authorities = trusted.transpose()?.unwrap_or_default();
        self.keys.open(|file, password| {
            let keys = KeyStore::from_store(file, password)?;
            Credentials::with_options(&keys, authorities, &self.options)
        })
    }

    fn files(&self) -> impl Iterator<Item = &Path> {
        self.trust.iter().chain([&self.keys]).flat_map(|store| match &store.password {
            Password::Text(_) => vec![&*store.file],
            Password::File(password_file) => vec![&*store.file, password_file],
        })
    }
}

impl Store {
    fn open<T>(
        &self,
        parse: impl FnOnce(&[u8], &str) -> Result<T, paddock_tls::Error>,
    ) -> Result<T, TlsError> {
        let password = match &self.password {
            Password::Text(text) => text.clone(),
            Password::File(file) => Password::in_file(&read(file)?),
        };
        parse(&read(&self.file)?, &password)
            .map_err(|error| TlsError { file: self.file.clone(), problem: error.to_string() })
    }
}

fn read(file: &Path) -> Result<Vec<u8>, TlsError> {
    let mut bytes = Vec::new();
    let problem =
        match File::open(file).and_then(|it| it.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)) {
            Ok(size) if size as u64 <= FILE_BYTES_MAX => return Ok(bytes),
            Ok(_) => format!("it is larger than {} MiB", FILE_BYTES_MAX >> 20),
            Err(error) => error.to_string(),
        };
    Err(TlsError { file: file.into(), problem })
}
