//! Links between members.
//!
//! A link serves one purpose at a time, so a heartbeat never queues behind entries or a snapshot.

mod addresses;
mod admission;
mod link;
mod listener;
pub mod messages;
mod transfer;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;

use self::addresses::AddressBook;
use self::link::Codec;
pub use self::link::{Link, accepted, timed_out, within};
pub use self::listener::serve;
use self::messages::{Hello, PROTOCOL_VERSION, Request, Response, Welcome};
pub use self::transfer::send_snapshot;
use super::raft::{Membership, NodeId};
use super::seat::Seat;
use crate::config::PeerTls;
use crate::host::{Host, Socket};
use crate::tls::Tls;
use crate::wire::Malformed;

/// Longer than a slow sync, since some answers wait for one.
pub const ANSWER_TIME_MAX: Duration = Duration::from_secs(3);
const IDLE_LINKS_MAX: usize = 4;

pub struct Peers {
    seat: Arc<Seat>,
    tls: Option<Arc<Tls>>,
    pub addresses: AddressBook,
    idle: Mutex<BTreeMap<NodeId, Vec<Link>>>,
    /// Why each member could not be reached when it was last tried.
    troubles: Mutex<BTreeMap<u64, String>>,
}

impl Peers {
    pub fn new(host: Arc<dyn Host>, seat: Arc<Seat>, tls: Option<Arc<Tls>>) -> Self {
        Self {
            seat,
            tls,
            addresses: AddressBook::new(host),
            idle: Mutex::default(),
            troubles: Mutex::default(),
        }
    }

    /// At a start, zoo.cfg's addresses stand, unless a reconfig may have outdated them.
    pub fn follow_membership(&self, old: &Membership, new: &Membership, takes_reconfig: bool) {
        for (id, spec) in new.nodes() {
            let is_known =
                old.nodes().any(|(it, was)| it.member == id.member && was.peer == spec.peer);
            if is_known || (old.nodes().next().is_none() && !takes_reconfig) {
                self.addresses.learn(id.member, &spec.peer);
            } else {
                self.addresses.replace(id.member, &spec.peer);
            }
        }
        self.idle.lock().retain(|id, _| new.get_node(id).is_some());
        self.troubles.lock().retain(|&member, _| new.nodes().any(|(id, _)| id.member == member));
    }

    pub async fn ping(&self, target: NodeId) -> io::Result<()> {
        self.call(target, Request::Ping(())).await.map(drop)
    }

    /// Learns who answers at a member's address.
    pub async fn probe(&self, member: u64) -> io::Result<Welcome> {
        Ok(self.dial(member, None).await?.1)
    }

    pub async fn call(&self, target: NodeId, request: Request) -> io::Result<Response> {
        let mut link = self.link(target).await?;
        let response = within(ANSWER_TIME_MAX, link::call(&mut link, request)).await?;
        self.put_back(target, link);
        Ok(response)
    }

    pub async fn link(&self, target: NodeId) -> io::Result<Link> {
        while let Some(mut link) = self.idle.lock().get_mut(&target).and_then(Vec::pop) {
            // An idle link has nothing to say, unless it is that the other end has gone.
            if link.next().now_or_never().is_none() {
                return Ok(link);
            }
        }
        self.new_link(target).await
    }

    pub async fn new_link(&self, target: NodeId) -> io::Result<Link> {
        Ok(self.dial(target.member, Some(target.incarnation)).await?.0)
    }

    /// Every request on `link` must have been answered.
    pub fn put_back(&self, target: NodeId, link: Link) {
        let mut idle = self.idle.lock();
        let links = idle.entry(target).or_default();
        if links.len() < IDLE_LINKS_MAX {
            links.push(link);
        }
    }

    /// When one link to a member falls silent, its idle ones are likely dead too.
    pub fn drop_idle_links(&self, target: NodeId) {
        self.idle.lock().remove(&target);
    }

    pub fn troubles(&self) -> BTreeMap<u64, String> {
        self.troubles.lock().clone()
    }

    async fn dial(&self, member: u64, incarnation: Option<u64>) -> io::Result<(Link, Welcome)> {
        let result = self.greet(member, incarnation).await;
        // Retries are many, so only a change is logged.
        let mut troubles = self.troubles.lock();
        match &result {
            Ok(_) if troubles.remove(&member).is_some() => {
                tracing::info!(member, "reached a member")
            }
            Err(error) if troubles.insert(member, error.to_string()) != Some(error.to_string()) => {
                tracing::warn!(member, %error, "cannot reach a member");
            }
            _ => {}
        }
        result
    }

    async fn greet(
        &self,
        to_member: u64,
        to_incarnation: Option<u64>,
    ) -> io::Result<(Link, Welcome)> {
        let mut link = Codec::wrap(self.connect(to_member).await?);
        let (cluster_id, from) = (self.seat.ensemble(), self.seat.id);
        let hello = Hello {
            protocol_version: PROTOCOL_VERSION,
            cluster_id,
            from,
            to_member,
            to_incarnation,
        };
        let greeting = link::call(&mut link, Request::Hello(hello));
        let welcome = match within(ANSWER_TIME_MAX, greeting).await? {
            Response::Welcome(welcome) => welcome,
            Response::Succeeded(lineage) => {
                // The caller may give up at any moment, and must not leave this half done.
                let seat = self.seat.clone();
                tokio::spawn(async move { seat.give_way_to(lineage.successions).await });
                return Err(io::Error::other("it has gone on as a new ensemble"));
            }
            _ => return Err(Malformed.into()),
        };
        self.addresses.confirm(to_member);
        link.codec_mut().allow_large_frames();
        Ok((link, welcome))
    }

    async fn connect(&self, member: u64) -> io::Result<Socket> {
        let (socket, host) = self.addresses.connect(member).await?;
        match self.tls_from(PeerTls::Preferred) {
            Some(tls) => within(ANSWER_TIME_MAX, tls.connect(socket, &host)).await,
            None => Ok(socket),
        }
    }

    /// The certificates, if peers use TLS at least this much.
    fn tls_from(&self, least: PeerTls) -> Option<&Tls> {
        self.tls.as_deref().filter(|tls| tls.config.peers >= least)
    }
}
