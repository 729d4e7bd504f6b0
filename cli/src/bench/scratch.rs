//! The node that a run works under, and removes again.

use anyhow::{Context, Result};
use paddock_server::wire::{CreateMode, Reader};

use super::request::{Request, keyed_path};
use super::servers::Servers;
use super::session::Session;

/// Each step opens its own session, since an idle one would expire during the load.
pub struct Scratch {
    root: String,
}

impl Scratch {
    pub async fn create(servers: &Servers) -> Result<Self> {
        let mut session = any_session(servers).await?;
        // Sequential, so that runs side by side keep out of each other's way.
        let prefix = format!("{}/paddock-bench-", servers.chroot);
        let create = Request::create(&prefix, 0, CreateMode::PersistentSequential);
        let body = session.call(&create).await.with_context(|| format!("creating {prefix}N"))?;
        session.close().await?;
        Ok(Self { root: Reader::new(&body).text()?.to_owned() })
    }

    pub fn root(&self) -> &str {
        &self.root
    }

    pub async fn fill(&self, servers: &Servers, keys: u32, value_bytes: u32) -> Result<()> {
        let mut session = any_session(servers).await?;
        let create = Request::create(&keyed_path(&self.root), value_bytes, CreateMode::Persistent);
        let created = session.call_for_each(&create, 0..keys).await;
        created.with_context(|| format!("creating {keys} nodes of {value_bytes} bytes"))?;
        session.close().await
    }

    pub async fn remove(&self, servers: &Servers) -> Result<()> {
        let mut session = any_session(servers).await?;
        let body = session.call(&Request::get_children(&self.root)).await?;
        let names = Reader::new(&body).list(Reader::text)?;
        let keys = names.into_iter().filter_map(|name| u32::from_str_radix(name, 16).ok());
        session.call_for_each(&Request::delete(&keyed_path(&self.root)), keys).await?;
        session.call(&Request::delete(&self.root)).await?;
        session.close().await
    }
}

/// A session on the first server that grants one: a run that lost a member still cleans up.
async fn any_session(servers: &Servers) -> Result<Session> {
    let (last, others) = servers.addresses.split_last().expect("there is at least one server");
    for address in others {
        if let Ok(session) = Session::open(address, servers.tls.as_ref()).await {
            return Ok(session);
        }
    }
    Session::open(last, servers.tls.as_ref()).await
}
