//! Serves one connection that sends the given bytes and hangs up, with no log behind it.

use std::future::poll_fn;
use std::io::Cursor;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use bytes::BufMut;
use futures::FutureExt;
use tokio::time::Instant;

use super::connection::{Connection, ConnectionId};
use super::listener::{Registered, Words};
use super::socket::ClientSocket;
use super::workers::Worker;
use super::{Hub, Report, Submission};
use crate::config::{ClientConfig, Config};
use crate::fuzzing::Target;
use crate::host::Os;
use crate::state::examples::{Sent, multi, request, set, writes};
use crate::state::fuzzing::{CONFIGURE, reloaded};
use crate::state::{Batch, Changes};
use crate::wire::{OpCode, Writer};

pub const TARGET: Target = Target { run, examples };

/// Far more than an input of the fuzzer's has requests.
const POLLS_MAX: usize = 100_000;

thread_local! {
    static CONFIG: ClientConfig = ClientConfig {
        watches_max: Some(16),
        buffer_bytes_max: Some(1 << 20),
        ..Config::default().clients
    };
}

struct NoWords;

impl Words for NoWords {
    fn answer(&self, _: &str) -> Option<String> {
        None
    }
}

fn run(input: &[u8]) {
    let hub = Arc::new(Hub::new(Arc::new(Os), CONFIG.with(Clone::clone)));
    hub.state.write().apply(CONFIGURE, 0, &mut Changes::default());
    let (peer, pool) = (([127, 0, 0, 1], 1).into(), hub.pool.clone());
    let connection = Arc::new(Connection::new(ConnectionId(0), peer, 0, Worker::absent(), pool));
    hub.registry.lock().admit(&connection, &hub.config).unwrap();
    let stream = tokio::io::join(Cursor::new(input.to_vec()), tokio::io::sink());
    let mut socket = ClientSocket::new(Box::new(stream));

    let mut polls = 0;
    let keep_polling = poll_fn(|cx| {
        polls += 1;
        assert!(polls < POLLS_MAX, "the connection is stuck");
        let mut report = Report::default();
        hub.contact.gather(&mut report);
        hub.confirm(report, Instant::now() + Duration::from_secs(60));
        cx.waker().wake_by_ref();
        Poll::Pending
    });
    let commit = async {
        loop {
            let Submission { operations, senders } = hub.submissions.next().await;
            let batch = Batch { time_ms: 0, origin: None, operations: &operations };
            hub.apply(batch, senders, drop).await.unwrap();
        }
    };
    let serve = Registered { hub: hub.clone(), connection }.serve(&mut socket, &NoWords);
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        tokio::select! {
            biased;
            () = keep_polling => {}
            () = commit => {}
            () = serve => {}
        }
    });

    while hub.submissions.next().now_or_never().is_some() {}
    assert_eq!((hub.connection_count(), hub.watch_count(), hub.buffer_bytes()), (0, 0, 0));
    let state = hub.state();
    assert_eq!(reloaded(&state.image(), 0).digest(), state.digest());
}

fn examples() -> Vec<Vec<u8>> {
    use OpCode::*;
    let with_number = |opcode, number| request(opcode, "/a", |body| body.put_i32(number));
    let watching = |opcode| request(opcode, "/a", |body| body.put_bool(true));
    let mut reads: Vec<_> = [
        Exists,
        GetData,
        GetChildren2,
        GetAcl,
        GetAllChildrenNumber,
        GetEphemerals,
        Sync,
        Ping,
        WhoAmI,
        Sasl,
    ]
    .map(watching)
    .into();
    reads.extend([
        (MultiRead, multi([GetData, GetChildren].map(watching)).1),
        with_number(AddWatch, 1),
        with_number(CheckWatches, 3),
        with_number(RemoveWatches, 1),
        request(Auth, "", |body| ["digest", "u:p"].iter().for_each(|text| body.put_buffer(text))),
        (SetWatches2, [&[0; 8][..], &b"\0\0\0\x01\0\0\0\x02/a".repeat(5)].concat()),
    ]);
    let ending = [set("/a", b""), (CloseSession, Vec::new())];
    reads.chunks(2).map(|reads| session([&writes(), reads, &ending].concat())).collect()
}

fn session(requests: Vec<Sent>) -> Vec<u8> {
    let mut out = Vec::new();
    out.put_frame(|out| {
        out.put_bytes(0, 24);
        out.put_buffer([0; 16]);
    });
    for (opcode, body) in requests {
        out.put_frame(|out| {
            out.put_i32(1);
            out.put_i32(opcode as i32);
            out.put_slice(&body);
        });
    }
    out
}
