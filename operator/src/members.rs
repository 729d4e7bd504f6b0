//! Calls to members' admin API, under mutual TLS.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use paddock_admin_api::{Client, Error};
use paddock_tls::Credentials;

use crate::observation::Observation;
use crate::resources::{ADMIN_PORT, Names};

pub struct Members {
    names: Names,
    credentials: Result<Credentials, String>,
}

impl Members {
    pub fn of(observation: &Observation) -> Self {
        Self { names: observation.names(), credentials: observation.secrets.credentials() }
    }

    /// It dials the pod's address, which unlike DNS is never behind. The certificate shows that
    /// the address has not passed to a pod of another ensemble.
    pub async fn call<T>(
        &self,
        id: u8,
        ip: IpAddr,
        timeout: Duration,
        call: impl AsyncFnOnce(Client) -> Result<T, Error>,
    ) -> Result<T, String> {
        let client = Client::new(SocketAddr::new(ip, ADMIN_PORT).to_string(), timeout);
        let client = client.with_tls(self.credentials.clone()?, Some(self.names.peer_host(id)));
        call(client).await.map_err(|error| error.to_string())
    }
}
