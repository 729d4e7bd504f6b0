use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::Traffic;
use super::connection::{Connection, ConnectionId};
use crate::config::ClientConfig;
use crate::state::SessionId;

/// The open connections.
#[derive(Default)]
pub struct Registry {
    by_id: BTreeMap<ConnectionId, Arc<Connection>>,
    by_session: HashMap<SessionId, Arc<Connection>>,
    per_address: HashMap<IpAddr, usize>,
    pub past_traffic: Traffic,
}

#[derive(Debug, thiserror::Error)]
#[error("{key} allows {limit} connections")]
pub struct OverLimit {
    pub key: &'static str,
    pub limit: usize,
}

impl Registry {
    pub fn admit(
        &mut self,
        connection: &Arc<Connection>,
        config: &ClientConfig,
    ) -> Result<(), OverLimit> {
        let address = connection.peer.ip();
        let from_address = self.per_address.get(&address).copied().unwrap_or(0);
        for (key, limit, open) in [
            ("maxCnxns", config.connections_max, self.len()),
            ("maxClientCnxns", config.connections_per_address_max, from_address),
        ] {
            if let Some(limit) = limit.filter(|&limit| open >= limit) {
                return Err(OverLimit { key, limit });
            }
        }
        self.per_address.insert(address, from_address + 1);
        self.by_id.insert(connection.id, connection.clone());
        Ok(())
    }

    pub fn remove(
        &mut self,
        connection: &Connection,
        session: Option<SessionId>,
        traffic: &Traffic,
    ) {
        self.by_id.remove(&connection.id);
        self.past_traffic = self.past_traffic.plus(traffic);
        if let Some(Entry::Occupied(holder)) = session.map(|id| self.by_session.entry(id))
            && holder.get().id == connection.id
        {
            holder.remove();
        }
        let count = self.per_address.entry(connection.peer.ip());
        count.and_replace_entry_with(|_, count| (count > 1).then(|| count - 1));
    }

    pub fn bind(&mut self, session: SessionId, connection: &Arc<Connection>) {
        self.by_session.insert(session, connection.clone());
    }

    /// The connection that held the session on this member.
    pub fn unbind(&mut self, session: SessionId) -> Option<Arc<Connection>> {
        self.by_session.remove(&session)
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn connections(&self) -> Vec<Arc<Connection>> {
        self.by_id.values().cloned().collect()
    }
}
