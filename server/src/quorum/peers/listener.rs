//! The peer port: who may come in, and what each request does.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use futures::{SinkExt, StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;
use tokio::task::{JoinSet, unconstrained};

use super::link::{Answering, Codec};
use super::messages::{Hello, PROTOCOL_VERSION, Request, Response, Welcome};
use super::{ANSWER_TIME_MAX, transfer, within};
use crate::host::{Incoming, Listener};
use crate::quorum::{Fatal, Quorum};
use crate::throttle::Throttle;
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
        let mut link: Answering = Codec::wrap(adopt()?);
        let hello = within(ANSWER_TIME_MAX, self.greet(&mut link, peer)).await?;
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

    async fn greet(&self, link: &mut Answering, peer: SocketAddr) -> io::Result<Hello> {
        let Some(Request::Hello(hello)) = link.try_next().await? else {
            return Err(Malformed.into());
        };
        match self.admit(&hello, peer).await {
            Ok(welcome) => link.send(Response::Welcome(welcome)).await.map(|()| hello),
            Err(reason) => {
                if self.warnings.allows() {
                    tracing::warn!(%peer, reason, "refused a peer");
                }
                link.send(Response::Refused(reason.clone()))
                    .await
                    .and(Err(io::Error::other(reason)))
            }
        }
    }

    async fn admit(&self, hello: &Hello, peer: SocketAddr) -> Result<Welcome, String> {
        let local = &self.quorum.local;
        let (seat, ensemble) = (&local.seat, &local.config.ensemble);
        if ensemble.check_peer_addresses && !local.peers.addresses.is_a_members(peer.ip()).await {
            return Err(format!(
                "no member's name resolves to {} yet; if NAT or a mesh keeps it so, see paddock.checkPeerAddresses",
                peer.ip()
            ));
        }
        if hello.protocol_version != PROTOCOL_VERSION {
            return Err(format!(
                "peer protocol {} was asked for, not {PROTOCOL_VERSION}",
                hello.protocol_version
            ));
        }
        if hello.to_member != seat.id.member {
            return Err(format!(
                "member {} listens at this address, not {}",
                seat.id.member, hello.to_member
            ));
        }
        if hello.to_incarnation.is_some_and(|incarnation| incarnation != seat.id.incarnation) {
            return Err(format!("member {} has a new disk, and must be refilled", seat.id.member));
        }
        if let Some(theirs) = hello.cluster_id {
            // Only a member of an ensemble knows the incarnation of an empty one, and it learns
            // that only to take it in.
            if hello.to_incarnation.is_some() {
                seat.bind(theirs, Default::default()).await.map_err(|error| error.to_string())?;
            }
            if let Some(ours) = seat.ensemble().filter(|&ours| ours != theirs) {
                return Err(format!(
                    "member {} belongs to ensemble {ours:016x}, and member {} to {theirs:016x}",
                    seat.id.member, hello.from.member
                ));
            }
        }
        Ok(Welcome {
            node: seat.id,
            is_bound: seat.ensemble().is_some(),
            listed_voters: ensemble.voters().collect(),
            leads_term: self.quorum.own_term(),
        })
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
            Request::Hello(_) | Request::Snapshot(_) | Request::SnapshotPiece(_) => {
                return Err(Malformed.into());
            }
        }))
    }
}
