//! openraft's calls, over our links.

use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, SinkExt, Stream, StreamExt};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use parking_lot::Mutex;
use tokio::time::{Instant, Sleep};

use super::{LogId, NodeId, Shelf, Snapshot, SnapshotData, Types, Vote};
use crate::config::MemberSpec;
use crate::quorum::peers::messages::{Request, Response};
use crate::quorum::peers::{self, ANSWER_TIME_MAX, Link, Peers};
use crate::wire::Malformed;

const APPENDS_IN_FLIGHT_MAX: usize = 32;

pub struct Network {
    peers: Arc<Peers>,
    shelf: Arc<Shelf>,
    acknowledged: BTreeMap<NodeId, Arc<Mutex<Acknowledged>>>,
}

/// The highest entry that a member has acknowledged to us, and under which of our votes.
type Acknowledged = Option<(Vote, LogId)>;

pub struct Client {
    peers: Arc<Peers>,
    shelf: Arc<Shelf>,
    target: NodeId,
    acknowledged: Arc<Mutex<Acknowledged>>,
}

impl Network {
    pub fn new(peers: Arc<Peers>, shelf: Arc<Shelf>) -> Self {
        Self { peers, shelf, acknowledged: BTreeMap::new() }
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Client;

    async fn new_client(&mut self, target: NodeId, spec: &MemberSpec) -> Client {
        self.peers.addresses.learn(target.member, &spec.peer);
        Client {
            peers: self.peers.clone(),
            shelf: self.shelf.clone(),
            target,
            acknowledged: self.acknowledged.entry(target).or_default().clone(),
        }
    }
}

impl RaftNetworkV2<Types> for Client {
    type SnapshotData = SnapshotData;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        option: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        let mut results = self.stream_append(stream::iter([request]), option).await?;
        results.next().await.expect("a request gets a result")
    }

    fn stream_append<'s, S>(
        &'s mut self,
        requests: S,
        _: RPCOption,
    ) -> BoxFuture<
        's,
        Result<BoxStream<'s, Result<AppendResult<Types>, RPCError<Types>>>, RPCError<Types>>,
    >
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        let client = &*self;
        Box::pin(async move {
            let link = Some(client.peers.link(client.target).await.map_err(unreachable)?);
            let deadline = Box::pin(tokio::time::sleep(ANSWER_TIME_MAX));
            let mut appends = Appends {
                client,
                link,
                requests: requests.fuse(),
                vote: None,
                unanswered: 0,
                deadline,
            };
            let results = stream::poll_fn(move |cx| appends.poll(cx));
            Ok(results.map(|result| Ok(result.map_err(unreachable)?)).boxed())
        })
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ballot(Request::Vote(request.into())).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ballot(Request::PreVote(request.into())).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        self.peers
            .call(self.target, Request::HandOff(request.into()))
            .await
            .map_err(unreachable)?;
        Ok(Ok(()))
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancelled: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            closed = cancelled => Err(closed.into()),
            sent = peers::send_snapshot(&self.peers, self.target, vote, snapshot.snapshot.snapshot) => {
                if sent.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidData) {
                    self.shelf.replace_current();
                }
                Ok(SnapshotResponse::new(sent.map_err(unreachable)?))
            }
        }
    }
}

impl Client {
    async fn ballot(&self, request: Request) -> Result<VoteResponse<Types>, RPCError<Types>> {
        match self.peers.call(self.target, request).await.map_err(unreachable)? {
            Response::Ballot(ballot) => Ok(ballot.into()),
            _ => Err(unreachable(Malformed.into()).into()),
        }
    }

    /// A member that has forgotten what it acknowledged, say because its disk was restored from a
    /// copy, would break Raft's promises. It is told to start afresh, and openraft never hears.
    fn screen(&self, vote: Vote, result: AppendResult<Types>) -> io::Result<AppendResult<Types>> {
        let mut acknowledged = self.acknowledged.lock();
        let highest = acknowledged.filter(|&(under, _)| under == vote).map(|(_, id)| id);
        match result {
            Ok(matched) => *acknowledged = matched.max(highest).map(|id| (vote, id)),
            Err(AppendError::Conflict { log_id, .. }) if Some(log_id) <= highest => {
                let (peers, target) = (self.peers.clone(), self.target);
                tokio::spawn(async move {
                    peers.call(target, Request::LogWentBack(log_id.into())).await
                });
                return Err(io::Error::other("its log went backwards"));
            }
            Err(_) => {}
        }
        Ok(result)
    }
}

/// Pipelined appends on one link.
struct Appends<'a, S> {
    client: &'a Client,
    /// Gone once the results have ended.
    link: Option<Link>,
    requests: stream::Fuse<S>,
    /// The same in all requests of a stream.
    vote: Option<Vote>,
    unanswered: usize,
    deadline: Pin<Box<Sleep>>,
}

impl<S: Stream<Item = AppendEntriesRequest<Types>> + Unpin> Appends<'_, S> {
    fn poll(&mut self, cx: &mut Context) -> Poll<Option<io::Result<AppendResult<Types>>>> {
        let result = ready!(self.poll_result(cx)).transpose();
        match (&result, self.client) {
            (Some(Ok(_)), _) => {}
            (Some(Err(_)), Client { peers, target, .. }) => {
                self.link = None;
                peers.drop_idle_links(*target);
            }
            (None, Client { peers, target, .. }) => {
                self.link.take().into_iter().for_each(|link| peers.put_back(*target, link))
            }
        }
        Poll::Ready(result)
    }

    fn poll_result(&mut self, cx: &mut Context) -> Poll<io::Result<Option<AppendResult<Types>>>> {
        let Some(link) = &mut self.link else { return Poll::Ready(Ok(None)) };
        while self.unanswered < APPENDS_IN_FLIGHT_MAX
            && link.poll_ready_unpin(cx)?.is_ready()
            && let Poll::Ready(Some(request)) = self.requests.poll_next_unpin(cx)
        {
            if self.unanswered == 0 {
                self.deadline.as_mut().reset(Instant::now() + ANSWER_TIME_MAX);
            }
            self.unanswered += 1;
            self.vote = Some(request.vote);
            link.start_send_unpin(Request::Append(request.into()))?;
        }
        let _ = link.poll_flush_unpin(cx)?;
        if self.unanswered == 0 && self.requests.is_done() {
            return Poll::Ready(Ok(None));
        }

        let Poll::Ready(response) = link.poll_next_unpin(cx)? else {
            let is_late = self.unanswered > 0 && self.deadline.poll_unpin(cx).is_ready();
            return if is_late {
                Poll::Ready(Err(peers::timed_out(ANSWER_TIME_MAX)))
            } else {
                Poll::Pending
            };
        };
        let (Response::Appended(appended), Some(vote), 1..) =
            (peers::accepted(response)?, self.vote, self.unanswered)
        else {
            return Poll::Ready(Err(Malformed.into()));
        };
        self.unanswered -= 1;
        self.deadline.as_mut().reset(Instant::now() + ANSWER_TIME_MAX);
        Poll::Ready(self.client.screen(vote, appended.into()).map(Some))
    }
}

fn unreachable(error: io::Error) -> Unreachable<Types> {
    Unreachable::new(&error)
}
