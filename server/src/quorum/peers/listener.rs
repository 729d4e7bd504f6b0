//! The peer port: its links, and what each request does.

use std::convert::Infallible;
use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use futures::{SinkExt, StreamExt, TryStreamExt, stream};
use paddock_tls::ClientAuth;
use tokio::sync::Semaphore;
use tokio::task::{JoinSet, unconstrained};

use super::link::{Answering, Codec};
use super::messages::{Hello, Request, Response};
use super::{ANSWER_TIME_MAX, transfer, within};
use crate::config::PeerTls;
use crate::host::{Incoming, Listener, Socket};
use crate::quorum::{Fatal, Quorum};
use crate::throttle::Throttle;
use crate::tls::Channel;
use crate::wire::Malformed;

const GREETINGS_MAX: usize = 128;
const PIPELINED_REQUESTS_MAX: usize = 64;

struct Port {
    quorum: Arc<Quorum>,
    greetings: Semaphore,
    warnings: Throttle,
}

pub async fn serve(
    quorum: Arc<Quorum>,
    mut listener: Box<dyn Listener>,
) -> Result<Infallible, Fatal> {
    let port = Arc::new(Port {
        quorum,
        greetings: Semaphore::new(GREETINGS_MAX),
        warnings: Throttle::default(),
    });
    let mut links = JoinSet::new();
    loop {
        let (port, incoming) = (port.clone(), listener.accept().await);
        while links.try_join_next().is_some() {}
        links.spawn(async move {
            let peer = incoming.peer;
            if let Err(error) = port.serve(incoming).await {
                tracing::debug!(%peer, %error, "a link ended");
            }
        });
    }
}

impl Port {
    async fn serve(&self, Incoming { peer, adopt }: Incoming) -> io::Result<()> {
        let greeting = self.greetings.try_acquire().map_err(io::Error::other)?;
        let (mut link, hello) = within(ANSWER_TIME_MAX, self.greet(adopt()?, peer)).await?;
        drop(greeting);
        link.codec_mut().allow_large_frames();

        let first = match link.try_next().await? {
            Some(Request::Snapshot(offer)) if hello.cluster_id.is_some() => {
                return transfer::receive_snapshot(&self.quorum, link, offer).await;
            }
            first => first.map(Ok),
        };
        let (responses, requests) = link.split();
        // Each request reaches openraft when it is first polled. Unconstrained, that is in order.
        let answers = stream::iter(first)
            .chain(requests)
            .map_ok(|request| unconstrained(self.answer(&hello, request)));
        let answers = answers
            .try_buffered(PIPELINED_REQUESTS_MAX)
            .try_filter_map(|answer| async { Ok(answer) });
        pin!(answers).forward(responses).await
    }

    async fn greet(&self, socket: Socket, peer: SocketAddr) -> io::Result<(Answering, Hello)> {
        let warn = |reason: &dyn Display| {
            if self.warnings.allows() {
                tracing::warn!(%peer, %reason, "refused a peer");
            }
        };
        let (socket, channel) = match self.quorum.local.peers.tls_from(PeerTls::Accepted) {
            Some(tls) => {
                tls.accept(socket, ClientAuth::Need).await.inspect_err(|error| warn(error))?
            }
            None => (socket, Channel::Plain),
        };
        let mut link: Answering = Codec::wrap(socket);
        let Some(Request::Hello(hello)) = link.try_next().await? else {
            return Err(Malformed.into());
        };
        let answer = self.quorum.admit(&hello, peer.ip(), &channel).await;
        let answer = answer.inspect_err(|reason| warn(reason)).unwrap_or_else(Response::Refused);
        let is_welcome = matches!(answer, Response::Welcome(_));
        link.send(answer).await?;
        is_welcome.then_some((link, hello)).ok_or_else(|| io::Error::other("it was turned away"))
    }

    async fn answer(&self, hello: &Hello, request: Request) -> io::Result<Option<Response>> {
        let (quorum, raft) = (&self.quorum, &self.quorum.raft);
        let refusal = |error: io::Error| Response::Refused(error.to_string());
        Ok(Some(match request {
            Request::Report(report) => {
                quorum.take_report(hello.from, report).await.unwrap_or_else(refusal)
            }
            _ if hello.cluster_id.is_none() => {
                Response::Refused("the caller belongs to no ensemble".into())
            }
            Request::Append(_) | Request::Vote(_) | Request::PreVote(_) | Request::HandOff(_)
                if let Err(error) = quorum.require_room() =>
            {
                refusal(error)
            }
            Request::Append(append) => Response::Appended(
                raft.append_entries(append.try_into()?).await.map_err(io::Error::other)?.into(),
            ),
            Request::Forward(batch) => {
                return Ok(quorum.take_batch(&batch).await.err().map(refusal));
            }
            Request::Vote(vote) => {
                Response::Ballot(raft.vote(vote.into()).await.map_err(io::Error::other)?.into())
            }
            Request::PreVote(vote) => {
                Response::Ballot(raft.pre_vote(vote.into()).await.map_err(io::Error::other)?.into())
            }
            Request::HandOff(hand_off) => {
                let taken =
                    raft.handle_transfer_leader(hand_off.into()).await.map_err(io::Error::other)?;
                taken.map_err(io::Error::other).map_or_else(refusal, Response::Done)
            }
            Request::LogWentBack(lost) => {
                quorum
                    .local
                    .condemn(format!("it lacks entry {}, which it had acknowledged", lost.index));
                Response::Done(())
            }
            Request::Call(json) => quorum.take_call(&json).await.unwrap_or_else(refusal),
            Request::Ping(()) => Response::Done(()),
            Request::Hello(_) | Request::Snapshot(_) | Request::SnapshotPiece(_) => {
                return Err(Malformed.into());
            }
        }))
    }
}
