//! The admin API's calls, from whichever member is asked to the leader.
//!
//! The leader keeps nothing of a call. Each time that it is asked, it takes the one next step, so
//! a call goes on where it was under a new leader, or when it is made again.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use paddock_admin_api::{Change, Status};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::Quorum;
use super::peers::messages::{Request, Response};
use super::peers::{ANSWER_TIME_MAX, within};
use crate::wire::Malformed;

/// Outlasts an election, and the refill of a small tree.
const PATIENCE: Duration = Duration::from_secs(3);
/// Outlasts the departure of a member's clients.
const CALL_TIME_MAX: Duration = Duration::from_secs(20);
/// Each costs an election, and an heir with a slow disk may lose every one.
const HAND_OFFS_MAX: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(25);

#[derive(Debug)]
pub enum CallError {
    /// It is wrong, or would not be safe as things stand.
    Refused(String),
    /// It may have been done in part.
    Unavailable(String),
}

/// The first two are the admin API's, and the rest are for a client's reconfig.
#[derive(Serialize, Deserialize)]
pub enum Call {
    Status,
    Change(Change),
    /// Keeps other reconfigs out, so that a version that is checked stays so.
    Hold {
        token: u64,
    },
    /// Adds a member, or gives it another address or role.
    Define {
        id: u64,
        address: String,
    },
    /// Some of them may be away, as long as most are not.
    SetVoters(BTreeSet<u64>),
    /// Ends the hold, and brings `/zookeeper/config` up to date.
    Release {
        token: u64,
        is_new_version: bool,
    },
}

/// How far the leader has got with a call.
#[derive(Serialize, Deserialize)]
pub enum Progress {
    Done(Box<Status>),
    UnderWay(String),
    /// It has tried to make this member the leader.
    HandedOff(u64),
    /// Something is in the way that may soon pass.
    Blocked(String),
    Refused(String),
}

impl Quorum {
    /// Makes the change, if one is given, and returns the leader's status. Any thread may ask.
    pub async fn call(self: Arc<Self>, change: Option<Change>) -> Result<Status, CallError> {
        let call = change.map_or(Call::Status, Call::Change);
        self.on_core(async move |quorum| quorum.see_through(&call).await).await
    }

    pub(super) async fn on_core<T, F>(
        self: Arc<Self>,
        call: impl FnOnce(Arc<Self>) -> F,
    ) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, CallError>> + Send + 'static,
        T: Send + 'static,
    {
        let stopping = |_| Err(CallError::Unavailable("this member is stopping".into()));
        self.core.clone().spawn(call(self)).await.unwrap_or_else(stopping)
    }

    pub(super) async fn see_through(&self, call: &Call) -> Result<Status, CallError> {
        let (started, mut last_progress) = (Instant::now(), Instant::now());
        let mut hand_offs = 0;
        loop {
            let error = match self.ask_leader(call).await {
                Ok(Progress::Done(status)) => return Ok(*status),
                Ok(Progress::Refused(reason)) => return Err(CallError::Refused(reason)),
                Ok(Progress::Blocked(reason)) => CallError::Refused(reason),
                Ok(Progress::UnderWay(what)) => {
                    last_progress = Instant::now();
                    CallError::Unavailable(format!("{what}; call again to go on"))
                }
                Ok(Progress::HandedOff(heir)) => {
                    (last_progress, hand_offs) = (Instant::now(), hand_offs + 1);
                    CallError::Unavailable(format!(
                        "member {heir} has not kept the lead; call again to go on"
                    ))
                }
                Err(error) => CallError::Unavailable(format!("no leader answers: {error}")),
            };
            // Before the check, so that a process that was frozen does not take up an old call.
            sleep(RETRY_PAUSE).await;
            let is_overdue =
                last_progress.elapsed() > PATIENCE || started.elapsed() > CALL_TIME_MAX;
            if is_overdue || hand_offs == HAND_OFFS_MAX {
                return Err(error);
            }
        }
    }

    async fn ask_leader(&self, call: &Call) -> io::Result<Progress> {
        let leader = self.leader.borrow().map(|leader| leader.id);
        let leader = leader.ok_or_else(|| io::Error::other("this member knows of none"))?;
        if leader == self.local.seat.id {
            return within(ANSWER_TIME_MAX, self.advance(call)).await;
        }
        let request = Request::Call(serde_json::to_vec(call)?.into());
        match self.local.peers.call(leader, request).await? {
            Response::Progress(json) => Ok(serde_json::from_slice(&json)?),
            _ => Err(Malformed.into()),
        }
    }

    /// For a call that another member has passed on.
    pub(super) async fn take_call(&self, json: &[u8]) -> io::Result<Response> {
        let call = serde_json::from_slice(json)?;
        let progress = within(ANSWER_TIME_MAX, self.advance(&call)).await?;
        Ok(Response::Progress(serde_json::to_vec(&progress)?.into()))
    }
}
