//! The admin port.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::routing::get;
use axum::{Json, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use paddock_admin_api::STATUS_PATH;
use tokio::task::JoinSet;

use super::{Admin, prometheus};
use crate::host::Listener;

const CONNECTIONS_MAX: usize = 128;
const IDLE_TIME_MAX: Duration = Duration::from_secs(30);
const REQUEST_BYTES_MAX: usize = 64 << 10;

pub async fn serve(admin: Arc<Admin>, mut listener: Box<dyn Listener>) {
    let router = routes().with_state(admin);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIME_MAX)
        .max_buf_size(REQUEST_BYTES_MAX);
    let mut connections = JoinSet::new();
    loop {
        let incoming = listener.accept().await;
        while connections.try_join_next().is_some() {}
        if connections.len() < CONNECTIONS_MAX
            && let Ok(socket) = (incoming.adopt)()
        {
            connections.spawn(
                http.serve_connection(
                    TokioIo::new(socket),
                    TowerToHyperService::new(router.clone()),
                ),
            );
        }
    }
}

fn routes() -> Router<Arc<Admin>> {
    type Member = State<Arc<Admin>>;
    let readiness = async |admin: Member| match admin.status().reason {
        None => (StatusCode::OK, "ok\n".to_owned()),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason + "\n"),
    };
    let metrics = async |admin: Member| {
        ([(header::CONTENT_TYPE, prometheus::CONTENT_TYPE)], admin.metrics_text())
    };
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .route(STATUS_PATH, get(async |admin: Member| Json(admin.status())))
}
