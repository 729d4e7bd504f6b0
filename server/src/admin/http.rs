//! The admin port's connections.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use paddock_tls::ClientAuth;
use tokio::task::{AbortHandle, JoinSet};

use super::{Admin, routes};
use crate::host::{Listener, Socket};
use crate::tls::Channel;

const CONNECTIONS_MAX: usize = 128;
const HANDSHAKE_TIME_MAX: Duration = Duration::from_secs(5);
const IDLE_TIME_MAX: Duration = Duration::from_secs(30);
const HEAD_BYTES_MAX: usize = 64 << 10;

pub async fn serve(admin: Arc<Admin>, listener: Box<dyn Listener>) {
    tokio::join!(
        admin.token.publish(&*admin.host, &admin.config.data_dir),
        accept(&admin, routes::router(admin.clone()), listener)
    );
}

/// For the port of ZooKeeper's Prometheus provider.
pub async fn serve_metrics(admin: Arc<Admin>, listener: Box<dyn Listener>) {
    accept(&admin, routes::metrics_router(admin.clone()), listener).await;
}

async fn accept(admin: &Arc<Admin>, router: Router, mut listener: Box<dyn Listener>) {
    let mut connections = JoinSet::new();
    let mut by_age = VecDeque::<AbortHandle>::new();
    loop {
        let Ok(socket) = (listener.accept().await.adopt)() else { continue };
        while connections.try_join_next().is_some() {}
        by_age.retain(|connection| !connection.is_finished());
        // The oldest gives way, so that idle callers cannot make a liveness probe fail.
        if by_age.len() == CONNECTIONS_MAX
            && let Some(oldest) = by_age.pop_front()
        {
            oldest.abort();
        }
        by_age.push_back(connections.spawn(converse(admin.clone(), router.clone(), socket)));
    }
}

async fn converse(admin: Arc<Admin>, router: Router, socket: Socket) -> Option<()> {
    let (socket, channel) = match &admin.tls {
        Some(tls) => {
            let handshake = tls.accept(socket, ClientAuth::Want);
            tokio::time::timeout(HANDSHAKE_TIME_MAX, handshake).await.ok()?.ok()?
        }
        None => (socket, Channel::Plain),
    };
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(channel.clone());
        router.call(request)
    });
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIME_MAX)
        .max_buf_size(HEAD_BYTES_MAX)
        .serve_connection(TokioIo::new(socket), service)
        .await
        .ok()
}
