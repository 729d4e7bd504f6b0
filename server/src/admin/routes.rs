//! What each path of the admin port does.

use std::sync::Arc;

use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::map_request_with_state;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use paddock_admin_api::{
    CHANGES_PATH, Change, ENSEMBLE_PATH, RECOVERY_PATH, Recover, Recovery, Refusal, STATUS_PATH,
    Status,
};

use super::{Admin, prometheus};
use crate::quorum::{CallError, Quorum};
use crate::tls::Channel;

const BODY_BYTES_MAX: usize = 16 << 10;

type Member = State<Arc<Admin>>;
type Body<T> = Result<Json<T>, JsonRejection>;
type Answer<T> = Result<Json<T>, Refused>;

pub struct Refused(pub StatusCode, pub String);

/// Each request must carry its [`Channel`] as an extension.
pub fn router(admin: Arc<Admin>) -> Router {
    let check_channel = async |admin: Member, channel: Extension<Channel>, request: Request| {
        admin.check_channel(&channel).map(|()| request)
    };
    let check_credential = async |admin: Member, channel: Extension<Channel>, request: Request| {
        admin.check_credential(&channel, request.headers()).map(|()| request)
    };
    let commands = &admin.config.clients.monitoring.commands_path;
    let links = get(async |admin: Member| Html(admin.command_links()));
    // A layer guards the routes above it.
    Router::new()
        .route(ENSEMBLE_PATH, get(ensemble))
        .route(CHANGES_PATH, post(change))
        .route(RECOVERY_PATH, post(recover))
        .route_layer(DefaultBodyLimit::max(BODY_BYTES_MAX))
        .route_layer(map_request_with_state(admin.clone(), check_credential))
        .route(STATUS_PATH, get(async |admin: Member| Json(admin.status())))
        .route(commands, links.clone())
        .route(&format!("{commands}/"), links)
        .route(&format!("{commands}/{{name}}"), get(command).post(command))
        .route_layer(map_request_with_state(admin.clone(), check_channel))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .with_state(admin)
}

pub fn metrics_router(admin: Arc<Admin>) -> Router {
    Router::new().route("/metrics", get(metrics)).with_state(admin)
}

async fn command(
    admin: Member,
    channel: Extension<Channel>,
    name: Path<String>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let has_credential = admin.check_credential(&channel, &headers).is_ok()
        || admin.is_super_user(&channel, &headers);
    let (code, answer) = admin.run_command(&name, has_credential);
    let headers =
        [(header::CONTENT_TYPE, "application/json"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    (code, headers, format!("{answer:#}\n"))
}

async fn readiness(admin: Member) -> (StatusCode, String) {
    match admin.status().reason {
        None => (StatusCode::OK, "ok\n".into()),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason + "\n"),
    }
}

async fn metrics(admin: Member) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, prometheus::CONTENT_TYPE)], admin.metrics_text())
}

async fn ensemble(admin: Member) -> Answer<Status> {
    Ok(Json(quorum(&admin)?.call(None).await?))
}

async fn change(admin: Member, change: Body<Change>) -> Answer<Status> {
    Ok(Json(quorum(&admin)?.call(Some(change?.0)).await?))
}

async fn recover(admin: Member, request: Body<Recover>) -> Answer<Recovery> {
    Ok(Json(quorum(&admin)?.recover(request?.0).await?))
}

fn quorum(admin: &Admin) -> Result<Arc<Quorum>, CallError> {
    let loading = || CallError::Unavailable("this member is loading its data".into());
    admin.quorum.get().cloned().ok_or_else(loading)
}

impl From<CallError> for Refused {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Refused(reason) => Self(StatusCode::CONFLICT, reason),
            CallError::Unavailable(reason) => Self(StatusCode::SERVICE_UNAVAILABLE, reason),
        }
    }
}

impl From<JsonRejection> for Refused {
    fn from(rejection: JsonRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        (self.0, Json(Refusal { reason: self.1 })).into_response()
    }
}
