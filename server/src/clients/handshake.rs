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
use crate::config::LocalSessions;
use crate::state::{Operation, Session, SessionId, SessionKey};
use crate::wire::{ConnectRequest, ConnectResponse, Password};

/// A bit that no replicated session's id has.
const READ_ONLY_IDS: u64 = 1 << 62;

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
        if request.accepts_read_only && hub.contact.is_read_only() && !hub.is_draining() {
            return self.open_read_only(&request);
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
        let timeout_ms = self.timeout_ms(request);
        if request.session_id == 0 {
            return Some(Operation::OpenSession { timeout_ms, password: self.new_password() });
        }
        Some(Operation::AttachSession { session: self.owned_session(request)?.key, timeout_ms })
    }

    /// Such a session holds nothing, so nothing is kept of it, and any member can take it up.
    fn open_read_only(&self, request: &ConnectRequest) -> Result<SessionKey, Closed> {
        let hub = self.hub;
        if request.last_zxid_seen > hub.state().zxid().into() {
            return Err(Closed::NotServing);
        }
        // Its client would believe that it still held its locks.
        let holds_nothing = |it: &Session| hub.state().ephemerals(it.key.id).next().is_none();
        let (id, password) = match (request.session_id, request.password) {
            (0, _) => (READ_ONLY_IDS | hub.host.random() >> 3, self.new_password()),
            (id, Some(password)) if id & READ_ONLY_IDS != 0 => (id, password),
            _ => (self.owned_session(request).filter(holds_nothing))
                .filter(|_| hub.config.local_sessions != LocalSessions::Off)
                .map(|session| (session.key.id.0, session.password))
                .ok_or(Closed::NotServing)?,
        };
        let key = SessionKey { id: SessionId(id), generation: (request.session_id != 0).into() };
        let (timeout_ms, mut line) = (self.timeout_ms(request), self.connection.lock());
        ConnectResponse { timeout_ms, session_id: id, password }.encode_read_only(&mut line.out);
        (line.session, line.is_read_only) = (Some(Session { key, timeout_ms, password }), true);
        Ok(key)
    }

    fn owned_session(&self, request: &ConnectRequest) -> Option<Session> {
        let session = *self.hub.state().session(SessionId(request.session_id))?;
        bool::from(session.password.ct_eq(&request.password?)).then_some(session)
    }

    fn timeout_ms(&self, request: &ConnectRequest) -> u32 {
        let config = &self.hub.config;
        let [min, max] = [config.session_timeout_min, config.session_timeout_max]
            .map(|limit| limit.as_millis() as i64);
        i64::from(request.timeout_ms).clamp(min, max) as u32
    }

    fn new_password(&self) -> Password {
        let host = &self.hub.host;
        (u128::from(host.random()) << 64 | u128::from(host.random())).to_be_bytes()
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
