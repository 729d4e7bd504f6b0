//! The client ports, and the life of a connection from its first byte to its last.

use std::convert::Infallible;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use futures::future::RemoteHandle;
use futures::{StreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::connection::{Closed, Connection, ConnectionId};
use super::handshake::Handshake;
use super::pipeline::Pipeline;
use super::registry::OverLimit;
use super::socket::{ClientSocket, first_frame};
use super::tls_gate::TlsGate;
use super::workers::Worker;
use super::{Hub, Limit};
use crate::host::{Incoming, Listener};
use crate::tls::Certificates;
use crate::wire::ConnectRequest;

const FILES_RESERVED: usize = 4096;
/// A real one has 45 bytes.
const HANDSHAKE_BYTES_MAX: usize = 4 << 10;
pub(super) const GREETING_TIME_MAX: Duration = Duration::from_secs(10);
/// For a closing connection to take what is left for it.
const FAREWELL_TIME_MAX: Duration = Duration::from_secs(10);
const LINGER_TIME_MAX: Duration = Duration::from_secs(1);

/// Answers four-letter words.
pub trait Words: Send + Sync {
    /// `None` if it is no such word.
    fn answer(&self, word: &str) -> Option<String>;
}

pub struct Port {
    pub listener: Box<dyn Listener>,
    /// Whether it takes nothing but TLS.
    pub is_secure: bool,
}

/// Something that all connections draw on, whatever their port.
pub(super) struct Quota {
    left: Arc<Semaphore>,
    key: &'static str,
    total: usize,
}

impl Quota {
    fn new(key: &'static str, total: usize) -> Self {
        Self { left: Arc::new(Semaphore::new(total)), key, total }
    }

    pub fn take(&self, units: u32) -> Result<OwnedSemaphorePermit, OverLimit> {
        let permit = self.left.clone().try_acquire_many_owned(units);
        permit.map_err(|_| OverLimit { key: self.key, limit: self.total })
    }
}

/// Starts the client threads. They stop when the handles are dropped.
pub fn serve(
    hub: Arc<Hub>,
    ports: Vec<Port>,
    certificates: Option<Arc<Certificates>>,
    words: Arc<dyn Words>,
) -> Vec<RemoteHandle<()>> {
    // The rest of the CPUs are left to the core and the log.
    let threads = hub.config.threads.unwrap_or(hub.host.cpus() * 3 / 4).max(1);
    let start_workers = || (0..threads).map(|_| Worker::start(&*hub.host));
    let (workers, mut handles): (Vec<_>, Vec<_>) = start_workers().unzip();
    let memory = Arc::new(Quota::new("this member's memory", hub.limits.connections));
    let gate = certificates.map(|certificates| {
        let (workers, more_handles): (_, Vec<_>) = start_workers().unzip();
        handles.extend(more_handles);
        Arc::new(TlsGate::new(hub.clone(), certificates, workers, memory.clone()))
    });
    let keeper = hub.clone();
    workers[0].run(async move { keeper.keep_pool().await });
    workers[0].clone().run(async move {
        // Clients must not take the descriptors that the log, snapshots and peers need.
        let open_files_max = hub.host.open_files_max();
        let files = Quota::new(
            "the limit on open files (ulimit -n)",
            open_files_max - FILES_RESERVED.min(open_files_max / 2),
        );
        let mut arrivals = stream::select_all(ports.into_iter().map(|port| {
            let next = |mut port: Port| async move {
                Some(((port.listener.accept().await, port.is_secure), port))
            };
            stream::unfold(port, next).boxed()
        }));
        for (id, worker) in (0..).map(ConnectionId).zip(workers.iter().cycle()) {
            let Some((Incoming { peer, adopt }, is_secure)) = arrivals.next().await else { return };
            let connection = Arc::new(Connection::new(
                id,
                peer,
                hub.host.time_ms(),
                worker.clone(),
                hub.pool.clone(),
            ));
            let admit = || {
                let permits = (files.take(1)?, memory.take(1)?);
                hub.registry.lock().admit(&connection, &hub.config).map(|()| permits)
            };
            let (file, mut held) = match admit() {
                Ok(permits) => permits,
                Err(cause) => {
                    hub.refusals.report(Limit::Connections, peer, cause);
                    continue;
                }
            };
            let (registered, words) = (Registered { hub: hub.clone(), connection }, words.clone());
            let gate = gate.clone().filter(|gate| is_secure || gate.guards_plain_port());
            worker.run(async move {
                let Ok(mut socket) = adopt() else { return };
                if let Some(gate) = gate {
                    let passing = gate.pass(socket, is_secure, &registered.connection, &mut held);
                    let Some(passed) = Box::pin(passing).await else { return };
                    socket = passed;
                }
                let mut socket = ClientSocket::new(socket);
                registered.serve(&mut socket, &*words).await;
                let _ = timeout(LINGER_TIME_MAX, socket.linger()).await;
                drop((file, held));
            });
        }
    });
    handles
}

/// A connection's entry in the hub. Dropping it removes every trace.
pub struct Registered {
    pub hub: Arc<Hub>,
    pub connection: Arc<Connection>,
}

impl Registered {
    pub async fn serve(self, socket: &mut ClientSocket, words: &dyn Words) {
        let Err(reason) = self.converse(socket, words).await;
        self.connection.lock().close(reason);
        let (client, cause) = (self.connection.peer, reason);
        cause.limit().into_iter().for_each(|limit| self.hub.refusals.count(limit));
        if cause.is_clients_fault() {
            tracing::warn!(%client, %cause, "closed a connection");
        } else {
            tracing::debug!(%client, %cause, "closed a connection");
        }
        let farewell = self.send_the_rest(socket, cause == Closed::WordAnswered);
        let _ = timeout(FAREWELL_TIME_MAX, farewell).await;
    }

    async fn converse(
        &self,
        socket: &mut ClientSocket,
        words: &dyn Words,
    ) -> Result<Infallible, Closed> {
        let (hub, connection) = (&*self.hub, &self.connection);
        // Boxed, so that the task of a long-lived connection stays small.
        let greeting = Box::pin(timeout(GREETING_TIME_MAX, self.read_greeting(socket, words)));
        let request = greeting.await.map_err(|_| Closed::Silent)??;
        let session = Handshake { hub, connection, socket }.run(request).await?;
        let mut pipeline = Pipeline::new(hub, connection, socket, session);
        poll_fn(|cx| pipeline.poll(cx)).await
    }

    async fn read_greeting(
        &self,
        socket: &mut ClientSocket,
        words: &dyn Words,
    ) -> Result<ConnectRequest, Closed> {
        while socket.input().len() < 4 {
            socket.receive_more().await?;
        }
        if let Some(answer) =
            str::from_utf8(&socket.input()[..4]).ok().and_then(|word| words.answer(word))
        {
            self.connection.lock().out = answer.into_bytes();
            return Err(Closed::WordAnswered);
        }
        loop {
            if let Some(frame) =
                first_frame(socket.input(), self.hub.config.frame_bytes_max, false)?
            {
                let size = frame.len();
                let request =
                    ConnectRequest::decode(frame).map_err(|_| Closed::Malformed { size })?;
                socket.consume(size_of::<i32>() + size);
                return Ok(request);
            }
            if socket.input().len() > HANDSHAKE_BYTES_MAX {
                return Err(Closed::Malformed {
                    size: socket.first_frame_bytes() - size_of::<i32>(),
                });
            }
            socket.receive_more().await?;
        }
    }

    async fn send_the_rest(
        &self,
        socket: &mut ClientSocket,
        without_lease: bool,
    ) -> Result<(), Closed> {
        poll_fn(|cx| {
            loop {
                {
                    let mut line = self.connection.lock();
                    line.hand_over_output(socket);
                    if socket.unsent() == 0 || line.is_abandoned() {
                        return Poll::Ready(Ok(()));
                    }
                    line.waker = Some(cx.waker().clone());
                }
                if !without_lease
                    && !self.connection.lock().is_read_only
                    && !self.hub.contact.may_write()
                {
                    return Poll::Ready(Err(Closed::NotServing));
                }
                ready!(socket.poll_send(cx))?;
            }
        })
        .await
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        let (session, traffic) = {
            let mut line = self.connection.lock();
            // From here on delivery sets no watch for it, and binds no session to it.
            line.abandon(Closed::Stopping);
            (line.session.map(|session| session.key.id), line.traffic)
        };
        self.hub.watches.lock().forget(self.connection.id);
        self.hub.registry.lock().remove(&self.connection, session, &traffic);
    }
}
