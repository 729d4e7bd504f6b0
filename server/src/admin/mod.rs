//! What a member tells people and monitors: words, commands, probes, metrics and the admin API.

mod access;
mod commands;
mod facts;
mod figures;
mod http;
mod prometheus;
mod routes;
mod words;

use std::sync::{Arc, OnceLock};

use paddock_admin_api::{Role, Status};
use tokio::time::Instant;

use self::access::Token;
pub use self::http::{serve, serve_metrics};
use crate::clients::Hub;
use crate::config::Config;
use crate::host::Host;
use crate::metrics::{Metrics, nanos};
use crate::quorum::Quorum;
use crate::storage::Room;
use crate::tls::{Certificates, Tls};

/// It exists from the first moment, so that a member that is loading its data is seen to be alive.
pub struct Admin {
    host: Arc<dyn Host>,
    config: Config,
    hub: Arc<Hub>,
    metrics: Metrics,
    room: Room,
    tls: Option<Arc<Tls>>,
    client_tls: Option<Arc<Certificates>>,
    token: Token,
    quorum: OnceLock<Arc<Quorum>>,
    started: Instant,
    load_nanos: OnceLock<u64>,
}

impl Admin {
    pub fn new(
        host: Arc<dyn Host>,
        config: Config,
        hub: Arc<Hub>,
        metrics: Metrics,
        room: Room,
        tls: Option<Arc<Tls>>,
        client_tls: Option<Arc<Certificates>>,
    ) -> Self {
        let (token, quorum, started) = (Token::draw(&*host), OnceLock::new(), Instant::now());
        Self {
            host,
            config,
            hub,
            metrics,
            room,
            tls,
            client_tls,
            token,
            quorum,
            started,
            load_nanos: OnceLock::new(),
        }
    }

    pub fn attach(&self, quorum: Arc<Quorum>) {
        self.quorum.get_or_init(|| quorum);
        self.load_nanos.get_or_init(|| nanos(self.started.elapsed()));
    }

    fn status(&self) -> Status {
        let loading = || Status {
            id: self.config.my_id,
            version: crate::VERSION.into(),
            role: Role::Loading,
            reason: Some("it is loading its data".into()),
            ..Status::default()
        };
        let mut status = self.quorum.get().map_or_else(loading, |quorum| quorum.status());
        if let Some(alarm) = self.room.alarm() {
            if self.room.is_log_stalled() {
                (status.ready, status.reason) = (false, Some(alarm.clone()));
            }
            status.alarms.push(alarm);
        }
        status.alarms.extend(self.data_alarm());
        if let Some(tls) = &self.tls {
            status.tls = Some(tls.status());
            status.alarms.extend(tls.alarm(self.host.time_ms()));
        }
        if let Some(tls) = &self.client_tls {
            status.client_tls = Some(tls.status());
            status.alarms.extend(tls.alarm("its certificate for clients", self.host.time_ms()));
        }
        status
    }

    fn data_alarm(&self) -> Option<String> {
        let state = self.hub.state();
        let (used, limit) = (state.totals().footprint, state.agreement().data_bytes_max);
        (limit > 0 && used > limit / 10 * 9).then(|| {
            let (percent, limit_mb) = (100 * used / limit, limit >> 20);
            format!("the data is at {percent}% of its limit of {limit_mb} MiB, past which it cannot grow")
        })
    }

    /// The sizes of the snapshots and of the log.
    fn disk_bytes(&self) -> (u64, u64) {
        self.quorum.get().map(|quorum| quorum.disk_bytes()).unwrap_or_default()
    }
}
