//! Requests that need no write.
//!
//! The caller holds the state throughout. So a read, the watch that it sets and the queueing of
//! its reply are one step, which no event can come between.

use std::sync::Arc;

use bytes::BufMut;
use paddock_sasl::Refusal;

use super::connection::{Closed, Connection, Line};
use super::watches::Kinds;
use super::{Hub, Limit};
use crate::state::{Identity, SessionId, State};
use crate::wire::{
    ErrorCode, Event, EventKind, Lookup, Malformed, OpCode, Read, ReplyHeader, Request, SetWatches,
    Writer, echoed,
};

/// A multiRead names a megabyte in twenty bytes, so its reply needs a limit of its own.
const MULTI_REPLY_BYTES_MAX: usize = 64 << 20;
/// The frame's length, the xid and the zxid come first.
const REPLY_ERROR_OFFSET: usize = 16;

pub struct Answerer<'a> {
    pub hub: &'a Hub,
    pub state: &'a State,
    pub connection: &'a Arc<Connection>,
    pub line: &'a mut Line,
}

impl Answerer<'_> {
    pub fn answer(&mut self, request: Request) {
        let header = ReplyHeader { xid: request.xid, zxid: self.state.zxid().into() };
        let opcode = match request.opcode {
            Ok(OpCode::Check) => Err(OpCode::Check as i32),
            other => other,
        };
        match opcode.map(|opcode| (opcode, Read::decode(opcode, request.body))) {
            Ok((_, Ok(read))) => self.read(read, header),
            Ok((OpCode::Auth, Err(Malformed))) => {
                self.line.close(Closed::Malformed { size: request.size() })
            }
            Ok((_, Err(Malformed))) => {
                self.line.note_malformed(self.connection.peer, request.size());
                self.reply(header, Err(ErrorCode::Marshalling));
            }
            Err(number) => {
                self.reply(ReplyHeader { zxid: -1, ..header }, Err(ErrorCode::Unimplemented));
                self.line.close(Closed::UnknownOpcode(number));
            }
        }
    }

    fn read(&mut self, read: Read, header: ReplyHeader) {
        let (state, id) = (self.state, self.connection.id);
        match read {
            Read::Node { path, watch: true, .. } | Read::AddWatch { path, .. }
                if !self.may_watch(path) =>
            {
                let cause = Closed::TooManyWatches { limit: self.hub.limits.watches };
                self.hub.refusals.report(Limit::Watches, self.connection.peer, cause);
                self.reply(header, Err(ErrorCode::QuotaExceeded));
            }
            Read::Node { lookup, path, watch } => self.look_up(lookup, path, watch, header),
            Read::Ping => self.reply(ReplyHeader { xid: ReplyHeader::PING_XID, ..header }, Ok(())),
            Read::Multi(items) => {
                let Line { out, credentials, .. } = self.line;
                let bytes_max = MULTI_REPLY_BYTES_MAX.min(self.hub.limits.buffer_bytes);
                header.succeed(out, |out| {
                    state.look_up_many(&items, credentials.caller(), bytes_max, out)
                });
            }
            Read::GetEphemerals { prefix } => {
                let prefix = if prefix.trim_ascii().is_empty() { b"/" } else { prefix };
                let paths: Vec<_> = state
                    .ephemerals(self.session())
                    .filter(|path| path.starts_with(prefix))
                    .collect();
                header.succeed(&mut self.line.out, |out| {
                    out.put_list(paths, |out, path| out.put_buffer(path))
                });
            }
            Read::WhoAmI => self.who_am_i(header),
            Read::Sync { path } => header
                .succeed(&mut self.line.out, |out| out.put_nullable(path.map(echoed).as_deref())),
            Read::Auth { scheme, credentials } => {
                self.authenticate(scheme, credentials, ReplyHeader { zxid: 0, ..header })
            }
            Read::Sasl { token } => self.continue_sasl(token, ReplyHeader { zxid: 0, ..header }),
            Read::AddWatch { path, mode } => {
                self.watch(path, mode.into());
                header.succeed(&mut self.line.out, |out| out.put_i32(0));
            }
            Read::CheckWatches { path, filter } | Read::RemoveWatches { path, filter } => {
                let mut watches = self.hub.watches.lock();
                let held = watches.holds(id, path, filter.into());
                if matches!(read, Read::RemoveWatches { .. }) {
                    watches.remove(id, path, filter.into());
                }
                self.reply(header, held.then_some(()).ok_or(ErrorCode::NoWatcher));
            }
            Read::SetWatches(watches) => {
                self.catch_up(&watches);
                if self.line.closed.is_none() {
                    self.reply(header, Ok(()));
                }
            }
        }
    }

    fn look_up(&mut self, lookup: Lookup, path: &[u8], watch: bool, header: ReplyHeader) {
        let Line { out, credentials, .. } = self.line;
        let result =
            header.encode(out, |out| self.state.look_up(lookup, path, credentials.caller(), out));
        match (lookup, result) {
            _ if !watch => {}
            (Lookup::Exists, Err(ErrorCode::NoNode)) | (Lookup::Exists | Lookup::Data, Ok(())) => {
                self.watch(path, Kinds::DATA);
            }
            (Lookup::Children | Lookup::ChildrenAndStat, Ok(())) => {
                self.watch(path, Kinds::CHILDREN)
            }
            _ => {}
        }
    }

    /// Sets a reconnected client's watches again, or fires those whose change it has missed.
    fn catch_up(&mut self, watches: &SetWatches) {
        let SetWatches { last_zxid_seen, data, exist, child, persistent, recursive } = watches;
        let state = self.state;
        let mut restore = |path, kind, missed: Option<EventKind>| match missed {
            Some(kind) => self.line.send_event(Event { kind, path: &echoed(path), zxid: -1 }),
            None if self.may_watch(path) => self.watch(path, kind),
            // Clients ignore an error here, and would wait for ever for their events.
            None => self.line.close(Closed::TooManyWatches { limit: self.hub.limits.watches }),
        };
        let missed = |changed_at: Option<i64>, event| match changed_at {
            Some(zxid) => (zxid > *last_zxid_seen).then_some(event),
            None => Some(EventKind::Deleted),
        };
        for &path in data {
            let mzxid = state.stat(path).map(|stat| stat.mzxid);
            restore(path, Kinds::DATA, missed(mzxid, EventKind::DataChanged));
        }
        for &path in exist {
            restore(path, Kinds::DATA, state.stat(path).map(|_| EventKind::Created));
        }
        for &path in child {
            let pzxid = state.stat(path).map(|stat| stat.pzxid);
            restore(path, Kinds::CHILDREN, missed(pzxid, EventKind::ChildrenChanged));
        }
        persistent.iter().for_each(|path| restore(path, Kinds::PERSISTENT, None));
        recursive.iter().for_each(|path| restore(path, Kinds::RECURSIVE, None));
    }

    fn authenticate(&mut self, scheme: &[u8], secret: &[u8], header: ReplyHeader) {
        let result = self.line.credentials.authenticate(scheme, secret, &self.hub.config.auth);
        // With no answer, a client that has come to the wrong ensemble tries its next address.
        if result != Err(ErrorCode::BadArguments) {
            self.reply(header, result);
        }
        if result.is_err() {
            self.line.close(Closed::AuthFailed);
        }
    }

    fn continue_sasl(&mut self, token: &[u8], header: ReplyHeader) {
        let (config, time_ms) = (&self.hub.config.auth, self.hub.host.time_ms());
        let Line { out, credentials, .. } = self.line;
        let outcome = match &config.sasl {
            Some(authenticator) => credentials.continue_sasl(authenticator, token, time_ms, config),
            // A null token is what a ZooKeeper with no SASL set up answers.
            None => Ok(None),
        };
        let start = out.len();
        let token = outcome.as_ref().ok().and_then(Option::as_deref);
        header.succeed(out, |out| out.put_nullable(token));
        let Err(cause) = outcome else { return };

        // So a client that is kept can fill no log.
        if cause != Refusal::Ended {
            tracing::warn!(client = %self.connection.peer, %cause, "refused a SASL login");
        }
        let code = match config.required_schemes.contains(&"sasl") {
            true => ErrorCode::AuthRequired,
            false if config.keeps_failed_clients => return,
            false => ErrorCode::AuthFailed,
        };
        // The Java client reads a token even after an error, so this one reply has both.
        let error = &mut out[start + REPLY_ERROR_OFFSET..][..size_of::<i32>()];
        error.copy_from_slice(&(code as i32).to_be_bytes());
        self.line.close(Closed::SaslFailed);
    }

    fn who_am_i(&mut self, header: ReplyHeader) {
        let Line { out, credentials, .. } = self.line;
        let identities: Vec<_> = credentials.caller().identities().collect();
        let describe = |out: &mut Vec<u8>, identity: Identity| {
            out.put_buffer(identity.scheme());
            out.put_buffer(identity.user());
        };
        header.succeed(out, |out| out.put_list(identities, describe));
    }

    fn may_watch(&self, path: &[u8]) -> bool {
        self.hub.watches.lock().has_room(self.connection.id, path)
    }

    fn watch(&self, path: &[u8], kind: Kinds) {
        self.hub.watches.lock().add(self.connection, self.session(), path, kind);
    }

    fn reply(&mut self, header: ReplyHeader, result: Result<(), ErrorCode>) {
        let _ = header.encode(&mut self.line.out, |_| result);
    }

    fn session(&self) -> SessionId {
        self.line.session.expect("requests follow the handshake").key.id
    }
}
