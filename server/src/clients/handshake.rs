//! Opening a session, or resuming one.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use subtle::ConstantTimeEq;
use tokio::time::Instant;

use super::connection::{Closed, Connection, Line, Pending, PendingKind};
use super::pool::UNIT_BYTES;
use super::socket::ClientSocket;
use super::{Hub, Limit};
use crate::state::{Operation, SessionId, SessionKey};
use crate::wire::{ConnectRequest, ConnectResponse};

pub struct Handshake<'a> {
    pub hub: &'a Hub,
    pub connection: &'a Arc<Connection>,
    pub socket: &'a mut ClientSocket,
}

impl Handshake<'_> {
    pub async fn run(mut self, request: ConnectRequest) -> Result<SessionKey, Closed> {
        let (hub, since) = (self.hub, Instant::now());
        {
            let mut line = self.connection.lock();
            line.greeted = true;
            line.traffic.received += 1;
        }
        if !hub.takes_connections() {
            return Err(Closed::NotServing);
        }
        if request.session_id == 0 && hub.state().sessions().len() >= hub.limits.sessions {
            let cause = format!("this member's memory allows {} sessions", hub.limits.sessions);
            hub.refusals.report(Limit::Sessions, self.connection.peer, cause);
            return Err(Closed::NotServing);
        }

        // Only a member that is up to date can tell that a session has expired.
        let is_behind = || request.last_zxid_seen > hub.state().zxid().into();
        if request.session_id != 0 || is_behind() {
            let received = self.socket.received;
            hub.contact.request_sync(self.connection, received);
            self.wait_for(|line| (line.synced_through >= received).then_some(())).await?;
        }
        if is_behind() {
            return Err(Closed::FromTheFuture(request.last_zxid_seen));
        }

        let has_read_only_flag = request.has_read_only_flag;
        let Some(operation) = self.operation(&request) else {
            ConnectResponse::EXPIRED.encode(has_read_only_flag, &mut self.connection.lock().out);
            return Err(Closed::SessionEnded);
        };
        let mut encoded = Vec::new();
        operation.encode(&mut encoded);
        let kind = PendingKind::Handshake { has_read_only_flag };
        self.connection.lock().enqueue(Pending { xid: 0, since, bytes: 0, kind });
        hub.submit(self.connection, &encoded, 1);
        self.wait_for(|line| line.session.map(|session| session.key)).await
    }

    /// `None` if there is no such session, or the password is wrong. Its owner notices nothing.
    fn operation(&self, request: &ConnectRequest) -> Option<Operation<'static>> {
        let Hub { config, host, .. } = self.hub;
        let [min, max] = [config.session_timeout_min, config.session_timeout_max]
            .map(|limit| limit.as_millis() as i64);
        let timeout_ms = i64::from(request.timeout_ms).clamp(min, max) as u32;
        if request.session_id == 0 {
            let password =
                (u128::from(host.random()) << 64 | u128::from(host.random())).to_be_bytes();
            return Some(Operation::OpenSession { timeout_ms, password });
        }
        let session = *self.hub.state().session(SessionId(request.session_id))?;
        let is_owner = session.password.ct_eq(&request.password?);
        bool::from(is_owner)
            .then_some(Operation::AttachSession { session: session.key, timeout_ms })
    }

    /// Watches the socket too: a frozen member can come upon a request that its client gave up
    /// long ago, and must not take the session back from wherever it has gone.
    async fn wait_for<T>(&mut self, ready: impl Fn(&Line) -> Option<T>) -> Result<T, Closed> {
        poll_fn(|cx| {
            while !self.socket.at_end
                && self.socket.input().len() < UNIT_BYTES
                && self.socket.poll_receive(UNIT_BYTES - self.socket.input().len(), cx)?.is_ready()
            {
            }
            let mut line = self.connection.lock();
            line.closed.map_or(Ok(()), Err)?;
            // Once the session is asked for, requests sent before a half-close are still served.
            if self.socket.at_end && line.queue.is_empty() && line.session.is_none() {
                return Poll::Ready(Err(Closed::HungUp));
            }
            line.waker = Some(cx.waker().clone());
            ready(&line).map_or(Poll::Pending, |value| Poll::Ready(Ok(value)))
        })
        .await
    }
}
