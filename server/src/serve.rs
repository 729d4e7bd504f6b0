//! A member's life: open the ports, load the data, serve, and stop in good order.

use std::io;
use std::sync::Arc;

use crate::admin::{self, Admin};
use crate::clients::{self, Hub, Port};
use crate::config::{Address, Config};
use crate::host::{Host, Listener, Thread};
use crate::metrics::Metrics;
use crate::quorum::{Fatal, Quorum};
use crate::storage::{Room, Storage, StorageError};
use crate::tls::{Certificates, Tls, TlsError};

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("cannot listen on {address} ({setting}): {cause}")]
    Listen { setting: &'static str, address: Address, cause: io::Error },
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error(transparent)]
    Fatal(#[from] Fatal),
}

impl ServeError {
    /// Whether the next start sets the data aside, and is refilled by the leader.
    pub fn is_cured_by_restart(&self) -> bool {
        matches!(self, Self::Fatal(Fatal::Untrusted { is_refillable: true, .. }))
    }

    /// Whether its ensemble has been recovered from a survivor, and the next start is in the new one.
    pub fn is_recovery(&self) -> bool {
        matches!(self, Self::Fatal(Fatal::Recovered(_)))
    }
}

/// Runs a member until `stop` completes. The caller's thread becomes the core, and should run
/// nothing else.
pub async fn serve(
    host: Arc<dyn Host>,
    config: Config,
    stop: impl Future<Output = ()>,
) -> Result<(), ServeError> {
    let tls = config.tls.clone().map(Tls::load).transpose()?.map(Arc::new);
    let client_tls = config.clients.tls.as_ref().map(|tls| Certificates::load(&tls.stores));
    let client_tls = client_tls.transpose()?;
    let _reloading: Vec<_> = (tls.iter().map(|tls| &tls.certificates).chain(&client_tls))
        .map(|certificates| host.run(Thread::Background, certificates.clone().follow_files()))
        .collect();
    // The directories are claimed before the ports, as a second start on the same settings is best
    // told that its data is in use. The ports open before the load, which can be long.
    let room = Room::default();
    let claimed = Storage::claim(&*host, &config, &room)?;
    let mut client_ports = Vec::new();
    for (setting, address, is_secure) in [
        ("clientPort", config.clients.plain_address(), false),
        ("secureClientPort", config.clients.secure_address(), true),
    ] {
        if let Some(address) = address {
            client_ports
                .push(Port { listener: listen(&*host, setting, address).await?, is_secure });
        }
    }
    let peer_port = match config.ensemble.members.get(&config.my_id).map(|spec| &spec.peer) {
        Some(own) if config.ensemble.listen_on_all_addresses => {
            Some(listen(&*host, "its server line", &Address::new("::", own.port)).await?)
        }
        Some(own) => Some(listen(&*host, "its server line", own).await?),
        None => None,
    };
    let (hub, metrics) =
        (Arc::new(Hub::new(host.clone(), config.clients.clone())), Metrics::default());
    let admin = Arc::new(Admin::new(
        host.clone(),
        config.clone(),
        hub.clone(),
        metrics.clone(),
        room,
        tls.clone(),
        client_tls.clone(),
    ));
    let _admin_thread = match &config.admin_address {
        Some(address) => {
            let listener = listen(&*host, "admin.serverPort", address).await?;
            Some(host.run(Thread::Admin, admin::serve(admin.clone(), listener)))
        }
        None => None,
    };
    let metrics_address = config.clients.monitoring.metrics_address.as_ref();
    let _metrics_thread = match metrics_address {
        Some(address) if metrics_address != config.admin_address.as_ref() => {
            let listener = listen(&*host, "metricsProvider.httpPort", address).await?;
            Some(host.run(Thread::Admin, admin::serve_metrics(admin.clone(), listener)))
        }
        _ => None,
    };
    let _client_threads = clients::serve(hub.clone(), client_ports, client_tls, admin.clone());
    tracing::info!(version = crate::VERSION, myid = config.my_id, data = %config.data_dir.display(), "starting");

    let start = async {
        let opening =
            Storage::open(host.clone(), config.clone(), claimed, metrics.log_sync_seconds.clone());
        let storage = host.run(Thread::Background, opening).await?;
        Ok::<_, ServeError>(
            Quorum::start(host.clone(), config, hub.clone(), metrics, storage, peer_port, tls)
                .await?,
        )
    };
    tokio::pin!(stop);
    let (quorum, mut tasks) = tokio::select! {
        started = start => started?,
        () = &mut stop => return Ok(()),
    };
    admin.attach(quorum.clone());

    tokio::select! {
        biased;
        Some(Ok(Err(fatal))) = tasks.join_next() => return Err(fatal.into()),
        () = async { stop.await; tracing::info!("stopping"); quorum.wind_down().await } => {}
    }
    // Consensus is left to end with the runtime. It may be waiting for a disk, and all that it has
    // promised is synced.
    tracing::info!("stopped");
    Ok(())
}

async fn listen(
    host: &dyn Host,
    setting: &'static str,
    address: &Address,
) -> Result<Box<dyn Listener>, ServeError> {
    let listener = async {
        // Like Java, prefer IPv4 where a name such as `localhost` has both.
        let resolved =
            host.resolve(address).await?.into_iter().min_by_key(|resolved| resolved.is_ipv6());
        host.listen(resolved.ok_or_else(|| io::Error::other("the name has no address"))?)
    };
    listener.await.map_err(|cause| ServeError::Listen { setting, address: address.clone(), cause })
}
