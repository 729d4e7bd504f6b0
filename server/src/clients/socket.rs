//! A client's socket and its two buffers. An idle one holds next to no memory.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

use super::connection::Closed;
use super::pool::UNIT_BYTES;
use crate::host::Socket;
use crate::wire::{OpCode, Request};

pub const READ_BYTES: usize = 64 << 10;
/// An emptied buffer that has grown past this is given back.
const BUFFER_BYTES_KEPT: usize = 8 << 10;
/// The C client restores all its watches in one frame, so that one may be larger than others.
const SET_WATCHES_BYTES_MAX: usize = 32 << 20;

thread_local! {
    static SCRATCH: RefCell<Box<[u8]>> = RefCell::new(vec![0; READ_BYTES].into());
}

pub struct ClientSocket {
    socket: Socket,
    input: Vec<u8>,
    /// The size of the frame at the start of the input, once the pool has room for all of it.
    pub expected: usize,
    /// Bytes ever received.
    pub received: u64,
    /// Whether the client has shut its side.
    pub at_end: bool,
    output: Vec<u8>,
    sent: usize,
    /// Since `take_progress` last found some.
    sent_lately: usize,
    received_lately: usize,
}

impl ClientSocket {
    pub fn new(socket: Socket) -> Self {
        Self {
            socket,
            input: Vec::new(),
            expected: 0,
            received: 0,
            at_end: false,
            output: Vec::new(),
            sent: 0,
            sent_lately: 0,
            received_lately: 0,
        }
    }

    /// What has been received and not consumed.
    pub fn input(&self) -> &[u8] {
        &self.input
    }

    pub fn consume(&mut self, bytes: usize) {
        if bytes > 0 {
            self.expected = 0;
            self.input.drain(..bytes);
            self.input.shrink_to(READ_BYTES + 2 * self.input.len());
            release_if_large(&mut self.input);
        }
    }

    /// With its length, or 0 if the input is too short to tell. The size must have been checked.
    pub fn first_frame_bytes(&self) -> usize {
        let size = self.input.first_chunk().map(|size| u32::from_be_bytes(*size) as usize);
        size.map_or(0, |size| size_of::<i32>() + size)
    }

    pub fn waits_for_client(&self) -> bool {
        self.unsent() > 0 || self.expected > self.input.len()
    }

    /// Whether the client has done a fair piece of what it is waited for.
    pub fn take_progress(&mut self) -> bool {
        let moved = if self.unsent() > 0 { self.sent_lately } else { self.received_lately };
        if moved >= READ_BYTES {
            (self.sent_lately, self.received_lately) = (0, 0);
        }
        moved >= READ_BYTES
    }

    pub fn held_bytes(&self) -> usize {
        self.input.len().max(self.expected) + self.output.len()
    }

    /// Ready when up to `bytes_max` have come, or the end has.
    pub fn poll_receive(&mut self, bytes_max: usize, cx: &mut Context) -> Poll<Result<(), Closed>> {
        SCRATCH.with_borrow_mut(|scratch| {
            let mut buffer = ReadBuf::new(&mut scratch[..bytes_max.min(READ_BYTES)]);
            ready!(Pin::new(&mut self.socket).poll_read(cx, &mut buffer))
                .map_err(|_| Closed::HungUp)?;
            self.at_end = buffer.filled().is_empty();
            self.received += buffer.filled().len() as u64;
            self.received_lately += buffer.filled().len();
            self.input.extend_from_slice(buffer.filled());
            Poll::Ready(Ok(()))
        })
    }

    pub async fn receive_more(&mut self) -> Result<(), Closed> {
        poll_fn(|cx| self.poll_receive(UNIT_BYTES, cx)).await?;
        if self.at_end { Err(Closed::HungUp) } else { Ok(()) }
    }

    pub fn unsent(&self) -> usize {
        self.output.len() - self.sent
    }

    /// Takes `out` if all that was taken before has been sent, and leaves an empty buffer there.
    pub fn refill(&mut self, out: &mut Vec<u8>) {
        if self.output.is_empty() {
            std::mem::swap(&mut self.output, out);
        }
    }

    /// One write. Ready when it made progress.
    pub fn poll_send(&mut self, cx: &mut Context) -> Poll<Result<(), Closed>> {
        let written = ready!(Pin::new(&mut self.socket).poll_write(cx, &self.output[self.sent..]));
        let written = written.ok().filter(|&bytes| bytes > 0).ok_or(Closed::HungUp)?;
        self.sent += written;
        self.sent_lately += written;
        if self.unsent() == 0 {
            self.sent = 0;
            self.output.clear();
            release_if_large(&mut self.output);
        }
        Poll::Ready(Ok(()))
    }

    /// Closing a socket with unread input resets it, which can discard what was sent last. So this
    /// shuts only our side, and waits for the client to shut its own.
    pub async fn linger(mut self) {
        (self.input, self.output) = Default::default();
        if self.socket.shutdown().await.is_ok() {
            while !self.at_end && self.receive_more().await.is_ok() {
                self.input.clear();
            }
        }
    }
}

fn release_if_large(buffer: &mut Vec<u8>) {
    if buffer.is_empty() && buffer.capacity() > BUFFER_BYTES_KEPT {
        *buffer = Vec::new();
    }
}

/// The frame at the start of `input`, without its length, if all of it has come. Only a session
/// that `is_resumed` has watches to restore.
pub fn first_frame(input: &[u8], limit: usize, is_resumed: bool) -> Result<Option<&[u8]>, Closed> {
    let Some((size, rest)) = input.split_first_chunk() else { return Ok(None) };
    let size = i32::from_be_bytes(*size);
    // Until the opcode has come, it may yet be one of these.
    let may_restore_watches = || {
        let opcode = Request::decode(rest).map(|request| request.opcode);
        is_resumed && matches!(opcode, Err(_) | Ok(Ok(OpCode::SetWatches | OpCode::SetWatches2)))
    };
    match usize::try_from(size) {
        Ok(size) if size <= limit || (size <= SET_WATCHES_BYTES_MAX && may_restore_watches()) => {
            Ok(rest.get(..size))
        }
        _ => Err(Closed::Oversized { size, limit }),
    }
}
