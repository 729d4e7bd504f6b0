//! Where the other members are. Names are resolved again only after a failure, and the last answer
//! is kept until there is a better one, so that an ensemble outlasts an outage of DNS.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::link::within;
use crate::config::Address;
use crate::host::{Host, Socket};

const RESOLVE_TIME_MAX: Duration = Duration::from_secs(2);
const CONNECT_TIME_MAX: Duration = Duration::from_secs(1);
/// However often strangers knock, names are looked up no more often than this.
const REFRESH_INTERVAL_MIN: Duration = Duration::from_millis(50);

pub struct AddressBook {
    host: Arc<dyn Host>,
    members: Mutex<BTreeMap<u64, Known>>,
    next_refresh: tokio::sync::Mutex<Instant>,
}

#[derive(Clone)]
struct Known {
    name: Address,
    resolved: Vec<SocketAddr>,
    is_doubted: bool,
}

impl Known {
    fn new(name: &Address) -> Self {
        Self { name: name.clone(), resolved: Vec::new(), is_doubted: true }
    }
}

impl AddressBook {
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self { host, members: Mutex::default(), next_refresh: Instant::now().into() }
    }

    /// The first address given for a member stands. That is zoo.cfg's, so that an ensemble can be
    /// moved to new hosts by editing it.
    pub fn learn(&self, member: u64, name: &Address) {
        self.members.lock().entry(member).or_insert_with(|| Known::new(name));
    }

    /// For an address that the ensemble has taken up since this member started.
    pub fn replace(&self, member: u64, name: &Address) {
        let mut members = self.members.lock();
        if members.get(&member).is_none_or(|known| known.name != *name && !name.is_wildcard()) {
            members.insert(member, Known::new(name));
        }
    }

    pub fn hosts(&self) -> Vec<String> {
        self.members.lock().values().map(|known| known.name.host.clone()).collect()
    }

    /// Also returns the name of the host that it dialled.
    pub async fn connect(&self, member: u64) -> io::Result<(Socket, String)> {
        let unknown = || io::Error::other("no address is known for it");
        let mut known = self.members.lock().get(&member).cloned().ok_or_else(unknown)?;
        let mut failure = unknown();
        if known.is_doubted {
            match self.resolve(member, &known.name).await {
                Ok(resolved) => known.resolved = resolved,
                Err(error) => failure = error,
            }
        }
        // In advance, as the caller may give up on an address that never answers.
        self.set_doubted(member, true);
        for address in known.resolved {
            match within(CONNECT_TIME_MAX, self.host.connect(address)).await {
                Ok(socket) => return Ok((socket, known.name.host)),
                Err(error) => failure = error,
            }
        }
        Err(io::Error::new(failure.kind(), format!("{}: {failure}", known.name)))
    }

    /// The right member has answered at the address that `connect` used.
    pub fn confirm(&self, member: u64) {
        self.set_doubted(member, false);
    }

    /// A member that has moved is a stranger at first, so names are looked up again before a no.
    pub async fn is_a_members(&self, source: IpAddr) -> bool {
        if self.lists(source) {
            return true;
        }
        let mut next_refresh = self.next_refresh.lock().await;
        if Instant::now() >= *next_refresh {
            let members = self.members.lock().clone();
            let mut lookups: FuturesUnordered<_> =
                members.iter().map(|(&id, known)| self.resolve(id, &known.name)).collect();
            while !self.lists(source) && lookups.next().await.is_some() {}
            *next_refresh = Instant::now() + REFRESH_INTERVAL_MIN;
        }
        self.lists(source)
    }

    fn lists(&self, source: IpAddr) -> bool {
        // Whatever loopback address a member listens on, it dials from the usual one.
        let matches =
            |listed: IpAddr| listed == source || (listed.is_loopback() && source.is_loopback());
        let members = self.members.lock();
        members
            .values()
            .flat_map(|known| &known.resolved)
            .any(|address| matches(address.ip().to_canonical()))
    }

    async fn resolve(&self, member: u64, name: &Address) -> io::Result<Vec<SocketAddr>> {
        let resolved = within(RESOLVE_TIME_MAX, self.host.resolve(name)).await?;
        self.members.lock().entry(member).and_modify(|known| known.resolved.clone_from(&resolved));
        Ok(resolved)
    }

    fn set_doubted(&self, member: u64, is_doubted: bool) {
        self.members.lock().entry(member).and_modify(|known| known.is_doubted = is_doubted);
    }
}
