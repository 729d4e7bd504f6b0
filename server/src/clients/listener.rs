//! The client port, and the life of a connection from its first byte to its last.

use std::convert::Infallible;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use futures::future::RemoteHandle;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::connection::{Closed, Connection, ConnectionId};
use super::handshake::Handshake;
use super::pipeline::Pipeline;
use super::registry::OverLimit;
use super::socket::{ClientSocket, first_frame};
use super::workers::Worker;
use super::{Hub, Limit};
use crate::host::{Incoming, Listener};
use crate::wire::ConnectRequest;

const FILES_RESERVED: usize = 4096;
/// A real one has 45 bytes.
const HANDSHAKE_BYTES_MAX: usize = 4 << 10;
const GREETING_TIME_MAX: Duration = Duration::from_secs(10);
/// For a closing connection to take what is left for it.
const FAREWELL_TIME_MAX: Duration = Duration::from_secs(10);
const LINGER_TIME_MAX: Duration = Duration::from_secs(1);

/// Answers four-letter words.
pub trait Words: Send + Sync {
    /// `None` if it is no such word.
    fn answer(&self, word: &str) -> Option<String>;
}

/// Starts the client threads. They stop when the handles are dropped.
pub fn serve(
    hub: Arc<Hub>,
    mut listener: Box<dyn Listener>,
    words: Arc<dyn Words>,
) -> Vec<RemoteHandle<()>> {
    // The rest of the CPUs are left to the core and the log.
    let threads = hub.config.threads.unwrap_or(hub.host.cpus() * 3 / 4).max(1);
    let (workers, handles): (Vec<_>, _) = (0..threads).map(|_| Worker::start(&*hub.host)).unzip();
    let keeper = hub.clone();
    workers[0].run(async move { keeper.keep_pool().await });
    workers[0].clone().run(async move {
        // Clients must not take the descriptors that the log, snapshots and peers need.
        let open_files_max = hub.host.open_files_max();
        let (sockets_max, key) = Ord::min(
            (
                open_files_max - FILES_RESERVED.min(open_files_max / 2),
                "the limit on open files (ulimit -n)",
            ),
            (hub.limits.connections, "this member's memory"),
        );
        let sockets = Arc::new(Semaphore::new(sockets_max));
        for (id, worker) in (0..).map(ConnectionId).zip(workers.iter().cycle()) {
            let Incoming { peer, adopt } = listener.accept().await;
            let connection = Arc::new(Connection::new(
                id,
                peer,
                hub.host.time_ms(),
                worker.clone(),
                hub.pool.clone(),
            ));
            let admitted = (sockets.clone().try_acquire_owned())
                .map_err(|_| OverLimit { key, limit: sockets_max })
                .and_then(|permit| {
                    hub.registry.lock().admit(&connection, &hub.config).map(|()| permit)
                });
            let permit = match admitted {
                Ok(permit) => permit,
                Err(cause) => {
                    hub.refusals.report(Limit::Connections, peer, cause);
                    continue;
                }
            };
            let (registered, words) = (Registered { hub: hub.clone(), connection }, words.clone());
            worker.run(async move {
                let Ok(mut socket) = adopt().map(ClientSocket::new) else { return };
                registered.serve(&mut socket, &*words).await;
                let _ = timeout(LINGER_TIME_MAX, socket.linger()).await;
                drop(permit);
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
