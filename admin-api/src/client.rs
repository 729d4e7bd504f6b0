use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::{Request, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::{STATUS_PATH, Status};

const REPLY_BYTES_MAX: usize = 1 << 20;

/// A client of one member's admin port.
#[derive(Clone, Debug)]
pub struct Client {
    address: String,
    timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no answer within {0:?}")]
    TimedOut(Duration),
    #[error("{0}")]
    Transport(Box<dyn std::error::Error + Send + Sync>),
    #[error("the member answered {0}")]
    Refused(StatusCode),
    #[error("the answer is not a Paddock status: {0}")]
    Malformed(#[from] serde_json::Error),
}

impl Client {
    /// `address` is `host:port`. Each call gives up after `timeout`.
    pub fn new(address: impl Into<String>, timeout: Duration) -> Self {
        Self { address: address.into(), timeout }
    }

    pub async fn status(&self) -> Result<Status, Error> {
        let (code, body) = tokio::time::timeout(self.timeout, self.get(STATUS_PATH))
            .await
            .map_err(|_| Error::TimedOut(self.timeout))?
            .map_err(Error::Transport)?;
        if !code.is_success() {
            return Err(Error::Refused(code));
        }
        Ok(serde_json::from_slice(&body)?)
    }

    async fn get(
        &self,
        path: &str,
    ) -> Result<(StatusCode, Bytes), Box<dyn std::error::Error + Send + Sync>> {
        let socket = TokioIo::new(TcpStream::connect(&self.address).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await?;
        let request =
            Request::get(path).header(header::HOST, &self.address).body(Empty::<Bytes>::new())?;
        // Dropping the sender at the end of the exchange is what ends the connection's future.
        let exchange = async move {
            let (head, body) = sender.send_request(request).await?.into_parts();
            let body = Limited::new(body, REPLY_BYTES_MAX).collect().await?;
            Ok((head.status, body.to_bytes()))
        };
        tokio::join!(exchange, connection).0
    }
}
