//! One session on one connection. It never reconnects: a figure that hides a failure is no use.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::{Buf, BufMut, BytesMut};
use paddock_server::host::Socket;
use paddock_server::wire::{ErrorCode, OpCode, Reader, Writer};
use paddock_tls::Dialer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};

use super::request::Request;

/// The session timeout that is asked for, and how long a server may stay silent.
const PATIENCE: Duration = Duration::from_secs(30);
const READ_BYTES_MIN: usize = 16 << 10;
const REPLY_BYTES_MAX: usize = 1 << 30;
const PIPELINE_DEPTH: usize = 256;

pub struct Session {
    stream: Socket,
    input: BytesMut,
    /// How much of `input` holds frames that have been handed out.
    consumed: usize,
    output: BytesMut,
    last_xid: i32,
    unanswered: VecDeque<(i32, OpCode)>,
}

impl Session {
    /// Opens a session that sees every write acknowledged before this call.
    pub async fn open(address: &str, tls: Option<&Dialer>) -> Result<Self> {
        let open = async {
            let mut session = Self::connect(address, tls).await?;
            let hint = "no session was granted; is it serving, and below maxClientCnxns?";
            session.shake_hands().await.context(hint)?;
            session.call(&Request::sync()).await?;
            anyhow::Ok(session)
        };
        open.await.with_context(|| address.to_owned())
    }

    async fn connect(address: &str, tls: Option<&Dialer>) -> Result<Self> {
        let stream = timeout(PATIENCE, TcpStream::connect(address)).await??;
        stream.set_nodelay(true)?;
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
        let host = Some(host.trim_matches(['[', ']']));
        let stream: Socket = match tls {
            Some(tls) => Box::new(timeout(PATIENCE, tls.connect(stream, host)).await??),
            None => Box::new(stream),
        };
        Ok(Self {
            stream,
            input: BytesMut::new(),
            consumed: 0,
            output: BytesMut::new(),
            last_xid: 0,
            unanswered: VecDeque::new(),
        })
    }

    async fn shake_hands(&mut self) -> Result<()> {
        self.output.put_frame(|frame| {
            frame.put_i32(0); // The protocol's version.
            frame.put_i64(0); // The last zxid seen.
            frame.put_i32(PATIENCE.as_millis() as i32);
            frame.put_i64(0); // No session to resume, and so no password.
            frame.put_buffer([0; 16]);
            frame.put_bool(false); // A read-only server will not do.
        });
        loop {
            self.exchange(Instant::now()).await?;
            if let Some(mut response) = next_frame(&self.input, &mut self.consumed)? {
                let (_version, timeout_ms) = (response.int()?, response.int()?);
                ensure!(timeout_ms > 0, "the server calls the new session expired");
                return Ok(());
            }
        }
    }

    pub fn in_flight(&self) -> usize {
        self.unanswered.len()
    }

    /// Adds a request to those that the next [`Session::exchange`] sends.
    pub fn queue(&mut self, request: &Request, key: Option<u32>) {
        // Negative xids are reserved.
        self.last_xid = self.last_xid.checked_add(1).unwrap_or(1);
        request.stamp(self.last_xid, key, &mut self.output);
        self.unanswered.push_back((self.last_xid, request.op));
    }

    /// Sends what is queued, and returns once some bytes have arrived.
    pub async fn exchange(&mut self, now: Instant) -> Result<()> {
        self.input.advance(std::mem::take(&mut self.consumed));
        self.input.reserve(READ_BYTES_MIN);
        let transfer = poll_fn(|cx| {
            // A server stops reading while its replies go unread, so a full socket must not
            // keep this side from reading.
            while !self.output.is_empty()
                && pin!(self.stream.write_buf(&mut self.output)).poll(cx)?.is_ready()
            {}
            pin!(self.stream.read_buf(&mut self.input)).poll(cx)
        });
        match timeout_at(now + PATIENCE, transfer).await {
            Ok(Ok(1..)) => Ok(()),
            Ok(Ok(0)) => bail!("the server closed the connection"),
            Ok(Err(error)) => Err(error).context("the connection was lost"),
            Err(_) => bail!("the server was silent for {PATIENCE:?}"),
        }
    }

    /// The body of the next reply that has arrived whole. It has to be in turn, and a success.
    pub fn next_reply(&mut self) -> Result<Option<Reader<'_>>> {
        let Some(mut reply) = next_frame(&self.input, &mut self.consumed)? else { return Ok(None) };
        let (xid, _zxid, error) = (reply.int()?, reply.long()?, reply.int()?);
        let Some((expected, op)) = self.unanswered.pop_front() else {
            bail!("a reply with xid {xid} answers no request");
        };
        ensure!(xid == expected, "a reply has xid {xid}, but {expected} was next");
        if error != 0 {
            match ErrorCode::try_from(error) {
                Ok(code) => bail!("{op:?} failed with {code:?}"),
                Err(_) => bail!("{op:?} failed with error {error}"),
            }
        }
        Ok(Some(reply))
    }

    /// Sends one request while no other is in flight, and returns the body of its reply.
    pub async fn call(&mut self, request: &Request) -> Result<Vec<u8>> {
        self.queue(request, None);
        loop {
            self.exchange(Instant::now()).await?;
            if let Some(body) = self.next_reply()? {
                return Ok(body.rest().to_vec());
            }
        }
    }

    /// Sends `request` once for each key, pipelined.
    pub async fn call_for_each(
        &mut self,
        request: &Request,
        mut keys: impl Iterator<Item = u32>,
    ) -> Result<()> {
        loop {
            for key in keys.by_ref().take(PIPELINE_DEPTH - self.in_flight()) {
                self.queue(request, Some(key));
            }
            if self.in_flight() == 0 {
                return Ok(());
            }
            self.exchange(Instant::now()).await?;
            while self.next_reply()?.is_some() {}
        }
    }

    pub async fn close(mut self) -> Result<()> {
        self.call(&Request::close_session()).await.map(drop)
    }
}

/// The whole frame, if there is one, that follows the first `consumed` bytes of `input`.
fn next_frame<'a>(input: &'a [u8], consumed: &mut usize) -> Result<Option<Reader<'a>>> {
    let Some((length, rest)) = input[*consumed..].split_first_chunk() else { return Ok(None) };
    let length = u32::from_be_bytes(*length) as usize;
    ensure!(length <= REPLY_BYTES_MAX, "a reply claims {length} bytes; is this a client port?");
    let Some(frame) = rest.get(..length) else { return Ok(None) };
    *consumed += 4 + length;
    Ok(Some(Reader::new(frame)))
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    fn reply(xid: i32, error: i32) -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.put_frame(|frame| {
            frame.put_i32(xid);
            frame.put_i64(0);
            frame.put_i32(error);
            frame.put_slice(b"body");
        });
        bytes
    }

    /// The outcome of a first call to a server that sends `answer` and no more.
    async fn call_answered_with(answer: &[u8]) -> Result<Vec<u8>, String> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let mut session = Session::connect(&address, None).await.unwrap();
        let (mut server, _) = listener.accept().await.unwrap();
        server.write_all(answer).await.unwrap();
        server.shutdown().await.unwrap();
        session.call(&Request::get_data("/a")).await.map_err(|error| error.to_string())
    }

    #[tokio::test]
    async fn only_a_whole_successful_reply_in_turn_is_accepted() {
        assert_eq!(call_answered_with(&reply(1, 0)).await, Ok(b"body".to_vec()));
        let cases = [
            (&reply(2, 0)[..], "a reply has xid 2, but 1 was next"),
            (&reply(1, -101), "GetData failed with NoNode"),
            (&reply(1, -127), "GetData failed with error -127"),
            (&reply(1, 0)[..10], "the server closed the connection"),
            (b"HTTP/1.1 400", "a reply claims 1213486160 bytes; is this a client port?"),
        ];
        for (answer, expected) in cases {
            assert_eq!(call_answered_with(answer).await, Err(expected.to_owned()));
        }
    }
}
