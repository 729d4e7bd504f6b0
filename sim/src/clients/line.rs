//! One client connection, as frames.

use std::io;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use paddock_server::host::Socket;
use paddock_server::state::FirstValues;
use paddock_server::wire::{
    AclList, CreateMode, Malformed, OpCode, Password, Reader, Stat, Writer,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Post, SESSION_TIMEOUT_MS};
use crate::history::{Value, parse_tag};

pub struct Line {
    socket: Socket,
    input: BytesMut,
    output: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct Grant {
    pub session_id: u64,
    password: Password,
}

pub struct Reply {
    pub xid: i32,
    pub zxid: i64,
    pub error: i32,
    pub body: Bytes,
}

impl Line {
    /// The grant is `None` if the session has expired.
    pub async fn open(
        post: &Post,
        member: usize,
        resume: Option<Grant>,
        last_zxid: i64,
    ) -> io::Result<(Self, Option<Grant>)> {
        let socket = post.access.connect(post.client_address(member)).await?;
        let mut line = Self { socket, input: BytesMut::new(), output: Vec::new() };
        line.output.put_frame(|out| {
            out.put_i32(0);
            out.put_i64(last_zxid);
            out.put_u32(SESSION_TIMEOUT_MS as u32);
            out.put_u64(resume.map_or(0, |grant| grant.session_id));
            out.put_buffer(resume.map(|grant| grant.password).unwrap_or_default());
        });
        line.flush().await?;
        let frame = line.frame().await?;
        let mut reader = Reader::new(&frame[8..]);
        let grant = Grant {
            session_id: reader.unsigned()?,
            password: reader.buffer()?.try_into().map_err(|_| Malformed)?,
        };
        Ok((line, Some(grant).filter(|grant| grant.session_id != 0)))
    }

    pub fn request(&mut self, xid: i32, opcode: OpCode, body: impl FnOnce(&mut Vec<u8>)) {
        self.output.put_frame(|out| {
            out.put_i32(xid);
            out.put_i32(opcode as i32);
            body(out);
        });
    }

    pub fn create(&mut self, xid: i32, path: &str, mode: CreateMode) {
        self.request(xid, OpCode::Create, |out| {
            out.put_buffer(path);
            out.put_buffer("");
            out.put_slice(AclList::OPEN.bytes());
            out.put_i32(mode as i32);
        });
    }

    /// getData, getChildren, exists or sync, which ignores the flag.
    pub fn read(&mut self, xid: i32, opcode: OpCode, path: &str, watch: bool) {
        self.request(xid, opcode, |out| {
            out.put_buffer(path);
            out.put_bool(watch);
        });
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        self.socket.write_all(&std::mem::take(&mut self.output)).await
    }

    /// Cancel-safe.
    pub async fn reply(&mut self) -> io::Result<Reply> {
        let mut body = self.frame().await?;
        Ok(Reply { xid: body.get_i32(), zxid: body.get_i64(), error: body.get_i32(), body })
    }

    async fn frame(&mut self) -> io::Result<Bytes> {
        loop {
            if let Ok(frame) = Reader::new(&self.input).buffer() {
                return Ok(self.input.split_to(4 + frame.len()).split_off(4).freeze());
            }
            if self.socket.read_buf(&mut self.input).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }
}

impl Reply {
    /// The version and value in a reply to getData.
    pub fn value(&self) -> (i32, Value) {
        let data = Reader::new(&self.body).buffer().expect("the reply holds data");
        let stat = self.stat();
        (stat.version, Value { written_by: parse_tag(data), mzxid: stat.mzxid })
    }

    /// The fields that are checked, of the `Stat` that ends the reply. Versions count from 0.
    pub fn stat(&self) -> Stat {
        let at = |offset| &self.body[self.body.len() - 68 + offset..];
        Stat {
            mzxid: at(8).get_i64(),
            version: at(32).get_i32().wrapping_sub(FirstValues::get().version),
            ephemeral_owner: at(44).get_u64(),
            ..Stat::default()
        }
    }

    /// The path in an event.
    pub fn event_path(&self) -> &str {
        Reader::new(&self.body[8..]).text().expect("the event holds a path")
    }

    /// The names in a reply to getChildren.
    pub fn names(&self) -> Vec<String> {
        Reader::new(&self.body)
            .list(|reader| reader.text().map(str::to_owned))
            .expect("the reply holds names")
    }
}
