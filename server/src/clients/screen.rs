//! Requests that are refused, or passed to the quorum, before they reach the state or the log.

use std::task::{Context, Poll};

use futures::FutureExt;
use tokio::sync::oneshot;

use super::Hub;
use super::connection::{Closed, Line};
use crate::config::LocalSessions;
use crate::state::{CONFIG, State};
use crate::wire::{ErrorCode, Lookup, OpCode, Reconfig, ReplyHeader, Request, Step, Write};

/// A client's reconfig, on its way to the quorum.
pub struct Reconfiguration {
    pub request: Reconfig,
    /// If not, it only remains to choose the error.
    pub is_permitted: bool,
    /// For when it is in effect, and this member's `/zookeeper/config` shows it.
    pub done: oneshot::Sender<Result<(), ErrorCode>>,
}

#[derive(Clone, Copy)]
pub enum Verdict {
    Refuse(ErrorCode),
    /// The end of a read-only session, which the log knows nothing of.
    Close,
    Reconfigure,
}

/// One for each connection.
#[derive(Default)]
pub struct Screen {
    awaited: Option<oneshot::Receiver<Result<(), ErrorCode>>>,
    outcome: Option<Result<(), ErrorCode>>,
}

impl Screen {
    /// `None` for a request that takes the usual way.
    pub fn judge(hub: &Hub, line: &Line, request: Request) -> Option<Verdict> {
        use OpCode::{Auth, CloseSession, Sasl, Sync};
        let refuse = |code| Some(Verdict::Refuse(code));
        match request.opcode.ok()? {
            CloseSession => line.is_read_only.then_some(Verdict::Close),
            Auth | Sasl => None,
            _ if !line.credentials.suffice(&hub.config.auth) => refuse(ErrorCode::AuthRequired),
            opcode if line.is_read_only && (opcode.is_write() || opcode == Sync) => {
                refuse(ErrorCode::NotReadOnly)
            }
            OpCode::Reconfig => hub.config.takes_reconfig.then_some(Verdict::Reconfigure),
            opcode
                if hub.config.local_sessions == LocalSessions::Only
                    && makes_an_ephemeral(opcode, request.body) =>
            {
                refuse(ErrorCode::EphemeralOnLocalSession)
            }
            _ => None,
        }
    }

    /// Ready when the quorum has just answered.
    pub fn poll(&mut self, cx: &mut Context) -> Poll<()> {
        let Some(Poll::Ready(answer)) = self.awaited.as_mut().map(|it| it.poll_unpin(cx)) else {
            return Poll::Pending;
        };
        (self.awaited, self.outcome) =
            (None, Some(answer.unwrap_or(Err(ErrorCode::ConnectionLoss))));
        Poll::Ready(())
    }

    /// Answers the request, unless it has to be asked again later. Nothing may be queued ahead.
    pub fn carry_out(
        &mut self,
        verdict: Verdict,
        request: Request,
        (hub, state, line): (&Hub, &State, &mut Line),
    ) -> Poll<()> {
        let header = ReplyHeader { xid: request.xid, zxid: state.zxid().into() };
        let result = match verdict {
            Verdict::Refuse(code) => Err(code),
            Verdict::Close => Ok(()),
            Verdict::Reconfigure => std::task::ready!(self.reconfigure(request, hub, state, line)),
        };
        if matches!(verdict, Verdict::Reconfigure) && result != Err(ErrorCode::ConnectionLoss) {
            hub.audit_reconfig(line, if result.is_ok() { "success" } else { "failure" });
        }
        let Line { out, credentials, .. } = line;
        let answer = |out: &mut Vec<u8>| match verdict {
            Verdict::Reconfigure => state.look_up(Lookup::Data, CONFIG, credentials.caller(), out),
            _ => Ok(()),
        };
        // With no answer, the client takes the outcome to be unknown.
        if result == Err(ErrorCode::ConnectionLoss) {
            line.close(Closed::NotServing);
            return Poll::Ready(());
        }
        let _ = header.encode(out, |out| result.and_then(|()| answer(out)));
        match verdict {
            Verdict::Refuse(ErrorCode::AuthRequired) => line.close(Closed::AuthRequired),
            Verdict::Close => line.close(Closed::SessionEnded),
            _ => {}
        }
        Poll::Ready(())
    }

    fn reconfigure(
        &mut self,
        request: Request,
        hub: &Hub,
        state: &State,
        line: &Line,
    ) -> Poll<Result<(), ErrorCode>> {
        if let Some(outcome) = self.outcome.take() {
            return Poll::Ready(outcome);
        }
        if self.awaited.is_none() {
            let is_permitted = state.may_reconfigure(line.credentials.caller())?;
            let request = Reconfig::decode(request.body).map_err(|_| ErrorCode::Marshalling)?;
            let (done, awaited) = oneshot::channel();
            hub.contact.request_reconfiguration(Reconfiguration { request, is_permitted, done })?;
            self.awaited = Some(awaited);
            if is_permitted {
                hub.audit_reconfig(line, "invoked");
            }
        }
        Poll::Pending
    }
}

fn makes_an_ephemeral(opcode: OpCode, body: &[u8]) -> bool {
    let is_ephemeral = |step: &Step| matches!(step, Step::Create(it) if it.mode.is_some_and(|it| it.is_ephemeral()));
    match opcode.is_write().then(|| Write::decode(opcode, body)) {
        Some(Ok(Write::Single(step))) => is_ephemeral(&step),
        Some(Ok(Write::Multi(steps))) => steps.iter().any(is_ephemeral),
        _ => false,
    }
}
