//! What a member tells people and monitors: four-letter words, probes, metrics and its status.

mod figures;
mod http;
mod prometheus;
mod words;

use std::sync::{Arc, OnceLock};

use paddock_admin_api::Status;
use tokio::time::Instant;

pub use self::http::serve;
use crate::clients::Hub;
use crate::config::Config;
use crate::metrics::Metrics;
use crate::quorum::Quorum;

/// It exists from the first moment, so that a member that is loading its data is seen to be alive.
pub struct Admin {
    config: Config,
    hub: Arc<Hub>,
    metrics: Metrics,
    quorum: OnceLock<Arc<Quorum>>,
    started: Instant,
}

impl Admin {
    pub fn new(config: Config, hub: Arc<Hub>, metrics: Metrics) -> Self {
        Self { config, hub, metrics, quorum: OnceLock::new(), started: Instant::now() }
    }

    pub fn attach(&self, quorum: Arc<Quorum>) {
        self.quorum.get_or_init(|| quorum);
    }

    fn status(&self) -> Status {
        let loading = || Status {
            id: self.config.my_id,
            version: crate::VERSION.into(),
            reason: Some("it is loading its data".into()),
            ..Status::default()
        };
        self.quorum.get().map_or_else(loading, |quorum| quorum.status())
    }

    /// The sizes of the snapshots and of the log.
    fn disk_bytes(&self) -> (u64, u64) {
        self.quorum.get().map(|quorum| quorum.disk_bytes()).unwrap_or_default()
    }
}
