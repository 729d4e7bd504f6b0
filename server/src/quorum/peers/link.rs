//! A connection between two members, as a sink and a stream of messages.

use std::io;
use std::marker::PhantomData;
use std::time::Duration;

use bytes::{BufMut, BytesMut};
use futures::{SinkExt, TryStreamExt};
use prost::Message;
use tokio_util::codec::{Decoder, Encoder, Framed, LengthDelimitedCodec};

use super::messages::{Enveloped, Request, Response};
use crate::host::Socket;
use crate::quorum::formats;
use crate::wire::Malformed;

const GREETING_BYTES_MAX: usize = 64 << 10;
/// Room for the largest request that `jute.maxbuffer` can allow, and the batches around it.
const FRAME_BYTES_MAX: usize = 512 << 20;

/// The caller's end.
pub type Link = Framed<Socket, Codec<Request, Response>>;
/// The end that was dialled.
pub type Answering = Framed<Socket, Codec<Response, Request>>;

pub struct Codec<Out, In> {
    frames: LengthDelimitedCodec,
    messages: PhantomData<fn(Out) -> In>,
}

impl<Out, In> Codec<Out, In> {
    pub fn wrap(socket: Socket) -> Framed<Socket, Self> {
        let frames =
            LengthDelimitedCodec::builder().max_frame_length(GREETING_BYTES_MAX).new_codec();
        Framed::new(socket, Self { frames, messages: PhantomData })
    }

    /// The other end has shown itself to be a member.
    pub fn allow_large_frames(&mut self) {
        self.frames.set_max_frame_length(FRAME_BYTES_MAX);
    }
}

impl<Out: Enveloped, In> Encoder<Out> for Codec<Out, In> {
    type Error = io::Error;

    fn encode(&mut self, message: Out, out: &mut BytesMut) -> io::Result<()> {
        let envelope = message.seal();
        let length = envelope.encoded_len();
        out.reserve(size_of::<u32>() + length);
        out.put_u32(length as u32);
        Ok(envelope.encode(out)?)
    }
}

impl<Out, In: Enveloped> Decoder for Codec<Out, In> {
    type Item = In;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<In>> {
        let Some(frame) = self.frames.decode(input)? else { return Ok(None) };
        Ok(Some(In::unseal(formats::decode(frame.freeze())?).ok_or(Malformed)?))
    }
}

pub async fn call(link: &mut Link, request: Request) -> io::Result<Response> {
    link.send(request).await?;
    accepted(link.try_next().await?)
}

/// A refusal is an error, as is the end of the link.
pub fn accepted(response: Option<Response>) -> io::Result<Response> {
    match response {
        Some(Response::Refused(reason)) => {
            Err(io::Error::new(io::ErrorKind::PermissionDenied, reason))
        }
        Some(response) => Ok(response),
        None => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it closed the connection")),
    }
}

pub async fn within<T>(
    limit: Duration,
    exchange: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    tokio::time::timeout(limit, exchange).await.unwrap_or_else(|_| Err(timed_out(limit)))
}

pub fn timed_out(limit: Duration) -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {limit:?}"))
}
