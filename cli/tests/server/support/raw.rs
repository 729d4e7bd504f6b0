//! A client that hides nothing: it never pings, retries or reconnects.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::BufMut;
use paddock_server::host::Socket;
use paddock_server::wire::{
    AclList, ConnectResponse, CreateMode, EventKind, OpCode, Reader, Version, Writer,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::wait::in_time;

/// For sessions that must not expire.
pub const LONG_TIMEOUT: Duration = Duration::from_secs(120);
const EVENT_XID: i32 = -1;

pub struct Connection {
    stream: BufReader<Socket>,
    address: SocketAddr,
    last_xid: i32,
}

pub struct Request {
    pub opcode: OpCode,
    pub body: Vec<u8>,
}

/// A reply or a watch event.
#[derive(Debug, PartialEq)]
pub struct Reply {
    pub xid: i32,
    pub zxid: i64,
    pub error: i32,
    body: Vec<u8>,
}

impl Connection {
    pub async fn dial(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self::over(stream.local_addr()?, Box::new(stream)))
    }

    /// `address` is this end's.
    pub fn over(address: SocketAddr, socket: Socket) -> Self {
        Self { stream: BufReader::new(socket), address, last_xid: 0 }
    }

    /// As the server sees it.
    pub fn address(&self) -> String {
        self.address.to_string()
    }

    /// `None` if the server closes the connection instead.
    pub async fn open_session(&mut self, timeout: Duration) -> Option<ConnectResponse> {
        let timeout_ms = timeout.as_millis() as u32;
        self.resume(ConnectResponse { timeout_ms, session_id: 0, password: [0; 16] }).await
    }

    /// `None` if the server closes the connection instead.
    pub async fn resume(&mut self, session: ConnectResponse) -> Option<ConnectResponse> {
        Some(self.greet(session, None).await?.0)
    }

    /// Also returns the server's read-only flag, which comes only in answer to ours.
    pub async fn greet(
        &mut self,
        session: ConnectResponse,
        accepts_read_only: Option<bool>,
    ) -> Option<(ConnectResponse, Option<bool>)> {
        let (protocol_version, last_zxid_seen) = (0, 0);
        let mut frame = Vec::new();
        frame.put_frame(|out| {
            out.put_i32(protocol_version);
            out.put_i64(last_zxid_seen);
            out.put_u32(session.timeout_ms);
            out.put_u64(session.session_id);
            out.put_buffer(session.password);
            accepts_read_only.into_iter().for_each(|flag| out.put_bool(flag));
        });
        self.send_bytes(&frame).await;

        let frame = self.receive_frame().await?;
        let mut reader = Reader::new(&frame);
        assert_eq!(reader.int(), Ok(protocol_version));
        let session = ConnectResponse {
            timeout_ms: reader.unsigned_int().unwrap(),
            session_id: reader.unsigned().unwrap(),
            password: reader.buffer().unwrap().try_into().unwrap(),
        };
        Some((session, reader.bool().ok()))
    }

    /// One request, and its error code.
    pub async fn error_of(&mut self, request: Request) -> i32 {
        self.send([request]).await;
        self.receive().await.expect("it answers").error
    }

    /// One request, which has to succeed.
    pub async fn call(&mut self, request: Request) -> Reply {
        self.send([request]).await;
        let reply = self.receive().await.expect("the connection stays open");
        assert_eq!(reply.error, 0, "{reply:?}");
        reply
    }

    /// In one write, with xids that count from 1.
    pub async fn send(&mut self, requests: impl IntoIterator<Item = Request>) {
        let mut frames = Vec::new();
        for request in requests {
            self.last_xid += 1;
            frames.put_frame(|out| {
                out.put_i32(self.last_xid);
                out.put_i32(request.opcode as i32);
                out.put_slice(&request.body);
            });
        }
        self.send_bytes(&frames).await;
    }

    /// A failure shows at `receive`, behind the replies that came before it.
    pub async fn send_bytes(&mut self, bytes: &[u8]) {
        let _ = in_time("the server to read", self.stream.write_all(bytes)).await;
    }

    /// `None` once the server has closed the connection.
    pub async fn receive(&mut self) -> Option<Reply> {
        let frame = self.receive_frame().await?;
        let mut reader = Reader::new(&frame);
        Some(Reply {
            xid: reader.int().unwrap(),
            zxid: reader.long().unwrap(),
            error: reader.int().unwrap(),
            body: reader.rest().to_vec(),
        })
    }

    async fn receive_frame(&mut self) -> Option<Vec<u8>> {
        in_time("a frame, or the end of the connection", async {
            let mut frame = vec![0; self.stream.read_u32().await.ok()? as usize];
            self.stream.read_exact(&mut frame).await.ok()?;
            Some(frame)
        })
        .await
    }
}

impl Request {
    pub fn create(path: &str, mode: CreateMode) -> Self {
        Self::on(OpCode::Create, path, |out| {
            out.put_buffer("");
            out.put_slice(AclList::OPEN.bytes());
            out.put_i32(mode as i32);
        })
    }

    pub fn set_data(path: &str, data: impl AsRef<[u8]>) -> Self {
        Self::on(OpCode::SetData, path, |out| {
            out.put_buffer(data);
            out.put_i32(Version::ANY.0);
        })
    }

    pub fn get_data(path: &str) -> Self {
        Self::on(OpCode::GetData, path, |out| out.put_bool(false))
    }

    pub fn get_and_watch_data(path: &str) -> Self {
        Self::on(OpCode::GetData, path, |out| out.put_bool(true))
    }

    pub fn get_children(path: &str) -> Self {
        Self::on(OpCode::GetChildren, path, |out| out.put_bool(false))
    }

    pub fn sync() -> Self {
        Self::on(OpCode::Sync, "/", |_| {})
    }

    pub fn auth(scheme: &str, secret: &str) -> Self {
        let mut body = vec![0; 4];
        body.put_buffer(scheme);
        body.put_buffer(secret);
        Self { opcode: OpCode::Auth, body }
    }

    pub fn ping() -> Self {
        Self { opcode: OpCode::Ping, body: Vec::new() }
    }

    fn on(opcode: OpCode, path: &str, rest: impl FnOnce(&mut Vec<u8>)) -> Self {
        let mut body = Vec::new();
        body.put_buffer(path);
        rest(&mut body);
        Self { opcode, body }
    }
}

impl Reply {
    pub fn reader(&self) -> Reader<'_> {
        Reader::new(&self.body)
    }

    /// The first field: a created path, or a node's data.
    pub fn text(&self) -> &str {
        assert_eq!(self.error, 0, "{self:?}");
        Reader::new(&self.body).text().unwrap()
    }

    /// `None` if it is not a watch event.
    pub fn event(&self) -> Option<(EventKind, &str)> {
        (self.xid == EVENT_XID).then(|| {
            let mut reader = Reader::new(&self.body);
            let (kind, _state) = (reader.int().unwrap(), reader.int().unwrap());
            (kind.try_into().unwrap(), reader.text().unwrap())
        })
    }
}
