use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Method, Request, StatusCode, header};
use hyper_util::rt::TokioIo;
use paddock_tls::Credentials;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::{
    CHANGES_PATH, Change, ENSEMBLE_PATH, RECOVERY_PATH, Recover, Recovery, Refusal, STATUS_PATH,
    Status,
};

const REPLY_BYTES_MAX: usize = 1 << 20;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A client of one member's admin port.
#[derive(Clone)]
pub struct Client {
    address: String,
    timeout: Duration,
    token: Option<String>,
    tls: Option<(Credentials, Option<String>)>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no answer within {0:?}")]
    TimedOut(Duration),
    #[error("{0}")]
    Transport(Failure),
    #[error("{reason}")]
    Refused { code: StatusCode, reason: String },
    #[error("the answer is not Paddock's: {0}")]
    Malformed(#[from] serde_json::Error),
}

impl Client {
    /// `address` is `host:port`. Each call gives up after `timeout`.
    pub fn new(address: impl Into<String>, timeout: Duration) -> Self {
        Self { address: address.into(), timeout, token: None, tls: None }
    }

    /// `token` is what the member's [`TOKEN_FILE`](crate::TOKEN_FILE) holds.
    pub fn with_token(self, token: &str) -> Self {
        Self { token: Some(token.trim().into()), ..self }
    }

    /// The member's certificate has to name `host`, if one is given.
    pub fn with_tls(self, credentials: Credentials, host: Option<String>) -> Self {
        Self { tls: Some((credentials, host)), ..self }
    }

    /// This member's own view. It needs no credential.
    pub async fn status(&self) -> Result<Status, Error> {
        self.call(Method::GET, STATUS_PATH, Vec::new()).await
    }

    /// The leader's view.
    pub async fn ensemble(&self) -> Result<Status, Error> {
        self.call(Method::GET, ENSEMBLE_PATH, Vec::new()).await
    }

    pub async fn change(&self, change: &Change) -> Result<Status, Error> {
        self.call(Method::POST, CHANGES_PATH, serde_json::to_vec(change)?).await
    }

    pub async fn recover(&self, request: &Recover) -> Result<Recovery, Error> {
        self.call(Method::POST, RECOVERY_PATH, serde_json::to_vec(request)?).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
    ) -> Result<T, Error> {
        let (code, body) = tokio::time::timeout(self.timeout, self.send(method, path, body))
            .await
            .map_err(|_| Error::TimedOut(self.timeout))?
            .map_err(Error::Transport)?;
        if code.is_success() {
            return Ok(serde_json::from_slice(&body)?);
        }
        let reason = serde_json::from_slice(&body)
            .map_or_else(|_| format!("it answered {code}"), |Refusal { reason }| reason);
        Err(Error::Refused { code, reason })
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
    ) -> Result<(StatusCode, Bytes), Failure> {
        let mut request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::HOST, &self.address)
            .header(header::CONTENT_TYPE, "application/json");
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        let request = request.body(Full::from(body))?;
        let socket = TcpStream::connect(&self.address).await?;
        socket.set_nodelay(true)?;
        match &self.tls {
            Some((tls, host)) => {
                exchange(tls.connect(socket, host.as_deref()).await?, request).await
            }
            None => exchange(socket, request).await,
        }
    }
}

async fn exchange(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Full<Bytes>>,
) -> Result<(StatusCode, Bytes), Failure> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
    // Dropping the sender at the end of the exchange is what ends the connection's future.
    let exchange = async move {
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = Limited::new(body, REPLY_BYTES_MAX).collect().await?;
        Ok((head.status, body.to_bytes()))
    };
    let (answer, ending) = tokio::join!(exchange, connection);
    // The connection's error is the one that has the cause, such as a refused certificate.
    let cause = ending.as_ref().err().and_then(std::error::Error::source);
    answer.map_err(|error: Failure| cause.map_or(error, |cause| cause.to_string().into()))
}
