//! Who may come in at the peer port.

use std::net::IpAddr;

use super::messages::{Hello, KnownLeader, Lineage, PROTOCOL_VERSION, Response, Welcome};
use crate::config::PeerTls;
use crate::quorum::Quorum;
use crate::quorum::raft::LogId;
use crate::tls::Channel;

impl Quorum {
    /// The error is the reason for a refusal.
    pub(super) async fn admit(
        &self,
        hello: &Hello,
        source: IpAddr,
        channel: &Channel,
    ) -> Result<Response, String> {
        let seat = &self.local.seat;
        self.authenticate(source, channel).await?;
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
        if hello.cluster_id.is_some_and(|theirs| seat.succession_of(theirs).is_some()) {
            return Ok(Response::Succeeded(Lineage { successions: seat.successions() }));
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
        Ok(Response::Welcome(self.welcome()))
    }

    async fn authenticate(&self, source: IpAddr, channel: &Channel) -> Result<(), String> {
        let (peers, ensemble) = (&self.local.peers, &self.local.config.ensemble);
        match (channel, &peers.tls) {
            (Channel::Tls(Some(certificate)), Some(tls)) => {
                let hosts = peers.addresses.hosts();
                let is_member = tls.is_a_members(certificate, hosts.iter().map(String::as_str));
                is_member.then_some(()).ok_or("the certificate names no member's host".into())
            }
            (Channel::Tls(_), _) => Err("a member has to show a certificate".into()),
            (Channel::Plain, _) if peers.tls_from(PeerTls::Required).is_some() => {
                Err("members must use TLS here; see sslQuorum".into())
            }
            _ if ensemble.check_peer_addresses && !peers.addresses.is_a_members(source).await => {
                Err(format!(
                    "no member's name resolves to {source} yet; if NAT or a mesh keeps it so, see \
                     paddock.checkPeerAddresses"
                ))
            }
            _ => Ok(()),
        }
    }

    fn welcome(&self) -> Welcome {
        let (local, membership) = (&self.local, self.latest_membership());
        let leader = self.leader.borrow().and_then(|leader| {
            let spec = membership.membership().get_node(&leader.id)?.clone().into();
            Some(KnownLeader { node: leader.id, term: leader.term, spec })
        });
        Welcome {
            node: local.seat.id,
            is_bound: local.seat.ensemble().is_some(),
            listed_voters: local.config.ensemble.voters().collect(),
            leader,
            is_serving: local.hub.contact.is_serving(),
            last_entry: self.log.last().map(|last| LogId::from(last).into()),
        }
    }
}
