//! What comes before the first request on a port that takes TLS.
//!
//! A handshake costs as much as a thousand reads, and a stranger can start one. So handshakes run on
//! threads of their own, and only so many at once.

use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::FutureExt;
use paddock_tls::Certificate;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout_at};

use super::connection::Connection;
use super::listener::{GREETING_TIME_MAX, Quota};
use super::workers::Worker;
use super::{Hub, Limit};
use crate::config::{Address, ClientTlsConfig, PlainPort};
use crate::host::Socket;
use crate::throttle::Throttle;
use crate::tls::{Certificates, sniff};

/// What a client may send before its handshake is done. Java allows as much for one message.
const HANDSHAKE_BYTES_MAX: usize = 32 << 10;
/// What OpenSSL holds for a handshake whose messages claim the largest size.
const BYTES_PER_HANDSHAKE: usize = 256 << 10;
const HANDSHAKES_MAX: usize = 256;
/// How long a handshake keeps its place while there is none free.
const PATIENCE: Duration = Duration::from_secs(2);
const ROUND: Duration = Duration::from_millis(100);
/// For OpenSSL's state and its two buffers, in plain connections.
const EXTRA_MEMORY: u32 = 5;
/// Each write carries it.
const SUBJECT_BYTES_MAX: usize = 4 << 10;
const NAMES_RESOLVED_MAX: usize = 16;

pub struct TlsGate {
    hub: Arc<Hub>,
    certificates: Arc<Certificates>,
    workers: Vec<Worker>,
    memory: Arc<Quota>,
    places: Semaphore,
    warnings: Throttle,
}

impl TlsGate {
    pub fn new(
        hub: Arc<Hub>,
        certificates: Arc<Certificates>,
        workers: Vec<Worker>,
        memory: Arc<Quota>,
    ) -> Self {
        let places = (hub.limits.buffer_bytes / BYTES_PER_HANDSHAKE).clamp(1, HANDSHAKES_MAX);
        let (places, warnings) = (Semaphore::new(places), Throttle::default());
        Self { hub, certificates, workers, memory, places, warnings }
    }

    pub fn guards_plain_port(&self) -> bool {
        self.config().plain_port == PlainPort::Unified
    }

    /// The socket to serve, unless the client is refused. `held` is its share of the memory.
    pub async fn pass(
        &self,
        socket: Socket,
        is_secure: bool,
        connection: &Connection,
        held: &mut OwnedSemaphorePermit,
    ) -> Option<Socket> {
        let (client, deadline) = (connection.peer, Instant::now() + GREETING_TIME_MAX);
        // A probe that says nothing is not worth a warning.
        let outcome = match timeout_at(deadline, sniff(socket)).await.ok()?.ok()? {
            (socket, false) if !is_secure => return Some(socket),
            (_, false) => Err(io::Error::other("it sent plain text to secureClientPort")),
            (socket, true) => {
                let refuse = |cause| {
                    let cause = format!("{cause}, and one with TLS counts as {}", EXTRA_MEMORY + 1);
                    self.hub.refusals.report(Limit::Connections, client, cause);
                };
                held.merge(self.memory.take(EXTRA_MEMORY).map_err(refuse).ok()?);
                let late = |_| Err(io::Error::other("its TLS handshake did not end in time"));
                timeout_at(deadline, self.secure(socket, connection)).await.unwrap_or_else(late)
            }
        };
        match &outcome {
            Err(cause) if self.warnings.allows() => {
                tracing::warn!(%client, %cause, "refused a client");
            }
            Err(cause) => tracing::debug!(%client, %cause, "refused a client"),
            Ok(_) => {}
        }
        outcome.ok()
    }

    async fn secure(&self, socket: Socket, connection: &Connection) -> io::Result<Socket> {
        let worker = &self.workers[connection.id.0 as usize % self.workers.len()];
        let (socket, certificate) = self.shake_hands(socket, worker).await?;
        connection.lock().is_secure = true;
        let Some(certificate) = certificate else { return Ok(socket) };
        if self.config().checks_client_names
            && !self.names(&certificate, connection.peer.ip()).await
        {
            return Err(io::Error::other(
                "its certificate does not name its host (ssl.clientHostnameVerification)",
            ));
        }
        let subject = certificate.subject().filter(|subject| subject.len() <= SUBJECT_BYTES_MAX);
        let subject = subject.ok_or_else(|| {
            let limit = SUBJECT_BYTES_MAX >> 10;
            io::Error::other(format!("its certificate's subject is malformed or over {limit} KiB"))
        })?;
        connection.lock().credentials.add_certificate(&subject, &self.hub.config.auth);
        Ok(socket)
    }

    async fn shake_hands(
        &self,
        socket: Socket,
        worker: &Worker,
    ) -> io::Result<(Socket, Option<Certificate>)> {
        let _place = self.places.acquire().await.expect("it is never closed");
        let credentials = self.certificates.credentials();
        let socket = Rationed { socket, bytes_left: Some(HANDSHAKE_BYTES_MAX) };
        let (handshake, outcome) = async move { credentials.accept(socket).await }.remote_handle();
        worker.run(handshake);
        let overstay = async {
            sleep(PATIENCE).await;
            while self.places.available_permits() > 0 {
                sleep(ROUND).await;
            }
        };
        let (mut stream, certificate) = tokio::select! {
            biased;
            outcome = outcome => outcome?,
            () = overstay => {
                return Err(io::Error::other("its TLS handshake stalled while others waited"));
            }
        };
        stream.get_mut().bytes_left = None;
        Ok((Box::new(stream), certificate))
    }

    /// Whether the certificate names the address, or a host that has it.
    async fn names(&self, certificate: &Certificate, address: IpAddr) -> bool {
        if certificate.names(&address.to_string()) {
            return true;
        }
        for name in certificate.host_names().into_iter().take(NAMES_RESOLVED_MAX) {
            let found = self.hub.host.resolve(&Address::new(name, 0)).await;
            if found.is_ok_and(|found| found.iter().any(|it| it.ip() == address)) {
                return true;
            }
        }
        false
    }

    fn config(&self) -> &ClientTlsConfig {
        self.hub.config.tls.as_ref().expect("there is no gate without it")
    }
}

/// A socket whose reads fail once so much has been read.
struct Rationed {
    socket: Socket,
    bytes_left: Option<usize>,
}

impl AsyncRead for Rationed {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.bytes_left == Some(0) {
            let problem = format!("the client sent over {} KiB", HANDSHAKE_BYTES_MAX >> 10);
            return Poll::Ready(Err(io::Error::other(problem)));
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.socket).poll_read(cx, buffer))?;
        let read = buffer.filled().len() - before;
        self.bytes_left = self.bytes_left.map(|left| left.saturating_sub(read));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Rationed {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
