//! Each limit refuses by name, and spares those who keep within it.

use std::time::Duration;

use bytes::BufMut;
use paddock_server::wire::{CreateMode, ErrorCode, OpCode, Writer};
use tokio::task::JoinSet;
use zookeeper_client::Error;

use crate::support::raw::{Connection, LONG_TIMEOUT, Request};
use crate::support::{Ensemble, Member, PERSISTENT, assert_contains, until};

const MEGABYTE: usize = 1_000_000;

#[tokio::test]
async fn at_the_smallest_voters_data_limit_only_growth_is_refused() {
    let mut ensemble = Ensemble::new(3).await;
    ensemble[3].set("paddock.maxDataMb", 1);
    ensemble.start().await;
    let (member, client) = (&ensemble[1], ensemble[1].client().await);
    let limit = async || member.metric("paddock_data_limit_bytes").await;
    until("the limit to be agreed", async || limit().await == f64::from(1 << 20)).await;
    let half = vec![0; MEGABYTE / 2];
    client.create("/a", &half, PERSISTENT).await.unwrap();
    client.create("/b", &half, PERSISTENT).await.unwrap();

    assert_eq!(client.create("/c", &half, PERSISTENT).await, Err(Error::QuotaExceeded));
    assert_eq!(client.set_data("/a", &[0; MEGABYTE], None).await, Err(Error::QuotaExceeded));

    member.prints(&["limit of 1 MiB", "paddock.maxDataMb"]).await;
    assert_eq!(member.refusals("data").await, 2.0);
    assert_contains(&member.status().await.alarms[0], "95% of its limit");
    assert!(ensemble[2].client().await.get_data("/a").await.unwrap().0 == half);
    client.set_data("/a", &half, None).await.unwrap();
    client.delete("/b", None).await.unwrap();
    client.create("/c", &half, PERSISTENT).await.unwrap();
    ensemble.converge().await;
}

#[tokio::test]
async fn one_connection_gets_half_of_the_watches_and_firing_frees_them() {
    let ensemble = lone_server_with("paddock.maxWatches", "4").await;
    let server = &ensemble[1];
    let (mut greedy, mut other) = (server.connection().await, server.connection().await);
    for path in ["/", "/zookeeper", "/"] {
        greedy.call(Request::get_and_watch_data(path)).await;
    }

    greedy.send([Request::get_and_watch_data("/zookeeper/quota")]).await;

    assert_eq!(greedy.receive().await.unwrap().error, ErrorCode::QuotaExceeded as i32);
    server.prints(&[&greedy.address(), "paddock.maxWatches"]).await;
    assert_eq!(server.refusals("watches").await, 1.0);
    other.call(Request::get_and_watch_data("/zookeeper/quota")).await;
    other.call(Request::set_data("/", "")).await;
    assert!(greedy.receive().await.unwrap().event().is_some());
    greedy.call(Request::get_and_watch_data("/zookeeper/quota")).await;
}

#[tokio::test]
async fn watches_that_cannot_be_restored_are_never_dropped_silently() {
    let ensemble = lone_server_with("paddock.maxWatches", "4").await;
    let mut connection = ensemble[1].connection().await;
    let mut body = Vec::new();
    body.put_i64(0);
    for paths in [&[][..], &["/a", "/b", "/c"], &[]] {
        body.put_list(paths, |body, path| body.put_buffer(path));
    }

    connection.send([Request { opcode: OpCode::SetWatches, body }]).await;

    assert_eq!(connection.receive().await, None);
    ensemble[1].prints(&[&connection.address(), "paddock.maxWatches"]).await;
}

#[tokio::test]
async fn clients_that_never_read_are_bounded_together_and_others_go_on() {
    hoard(async |hoarder| hoarder.send((0..200).map(|_| Request::get_data("/"))).await).await;
}

#[tokio::test]
async fn clients_that_never_finish_a_request_are_bounded_together_and_others_go_on() {
    let start = [&(MEGABYTE as u32).to_be_bytes()[..], &[0; 20_000]].concat();
    hoard(async |hoarder| hoarder.send_bytes(&start).await).await;
}

#[tokio::test]
async fn a_listing_of_few_but_long_names_counts_as_large() {
    hoard(async |hoarder| hoarder.send((0..3).map(|_| Request::get_children("/zookeeper"))).await)
        .await;
}

#[tokio::test]
async fn many_large_writes_at_once_wait_their_turn_and_none_is_refused() {
    let mut ensemble = Ensemble::new(3).await;
    ensemble.set("paddock.maxBufferMb", "4");
    ensemble.start().await;
    let mut writers = JoinSet::new();
    let mut connections = Vec::new();
    for _ in 0..50 {
        connections.push(ensemble[1].connection().await);
    }

    for mut connection in connections {
        writers.spawn(async move {
            connection.call(Request::set_data("/", vec![b'x'; MEGABYTE])).await;
            assert_eq!(connection.call(Request::get_data("/")).await.text().len(), MEGABYTE);
        });
    }

    while !writers.is_empty() {
        assert!(ensemble[1].metric("paddock_buffer_bytes").await < f64::from(2 * (4 << 20)));
        while let Some(written) = writers.try_join_next() {
            written.unwrap();
        }
    }
}

/// Each hoarder would hold a megabyte or two.
async fn hoard(misbehave: impl AsyncFn(&mut Connection)) {
    let ensemble = lone_server_with("paddock.maxBufferMb", "8").await;
    let server = &ensemble[1];
    let (mut bystander, large) = (server.connection().await, "x".repeat(MEGABYTE));
    bystander.call(Request::set_data("/", &large)).await;
    for name in ["a", "b"] {
        let path = format!("/zookeeper/{}", name.repeat(MEGABYTE / 2));
        bystander.call(Request::create(&path, CreateMode::Persistent)).await;
    }
    let mut hoarders = Vec::new();
    for _ in 0..40 {
        let mut hoarder = server.connection().await;
        misbehave(&mut hoarder).await;
        hoarders.push(hoarder);
    }

    until("most hoarders to be closed", async || {
        bystander.call(Request::set_data("/zookeeper", "small")).await;
        assert!(server.metric("paddock_buffer_bytes").await < f64::from(2 * (8 << 20)));
        server.refusals("buffers").await >= 25.0
    })
    .await;

    server.prints(&["paddock.maxBufferMb"]).await;
    drop(hoarders);
    until("room", async || server.metric("paddock_buffer_bytes").await == 0.0).await;
    assert!(bystander.call(Request::get_data("/")).await.text() == large);
}

#[tokio::test]
async fn a_client_that_reads_late_keeps_its_connection_and_its_session() {
    const TIMEOUT: Duration = Duration::from_secs(3);
    let ensemble = Ensemble::running(1).await;
    let (mut slow, mut silent) = (ensemble[1].dial().await, ensemble[1].dial().await);
    slow.open_session(TIMEOUT).await.unwrap();
    slow.call(Request::set_data("/", "x".repeat(MEGABYTE))).await;
    let pair = |_| [Request::set_data("/zookeeper", ""), Request::get_data("/")];
    slow.send((0..200).flat_map(pair)).await;

    // Its pings lie behind requests that have to wait, for longer than a younger session lasts.
    silent.open_session(TIMEOUT).await.unwrap();
    until("the silent session to expire", async || {
        slow.send([Request::ping()]).await;
        ensemble[1].metric("global_sessions").await < 2.0
    })
    .await;

    for xid in 2..402 {
        let reply = slow.receive().await.expect("it is still connected");
        assert_eq!((reply.xid, reply.error), (xid, 0));
    }
}

#[tokio::test]
async fn idle_connections_cannot_take_the_descriptors_that_the_log_needs() {
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("maxClientCnxns", "0");
    ensemble.set("snapCount", "1");
    let server = &mut ensemble[1];
    server.start_in_shell("ulimit -n 100", &[]);
    let mut writer = server.connection().await;
    let mut idle = Vec::new();
    for _ in 0..120 {
        idle.push(server.dial().await);
    }

    server.prints(&["ulimit -n"]).await;
    let snapshots = server.files("snapshot");
    until("another snapshot", async || {
        writer.call(Request::set_data("/", "")).await;
        server.files("snapshot").last() > snapshots.last()
    })
    .await;
    drop(idle);
    until("room", async || server.dial().await.open_session(LONG_TIMEOUT).await.is_some()).await;
}

async fn lone_server_with(key: &str, value: &str) -> Ensemble {
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set(key, value);
    ensemble.start().await;
    ensemble
}

impl Member {
    async fn refusals(&self, limit: &str) -> f64 {
        self.metric(&format!("paddock_refusals_total{{limit=\"{limit}\"}}")).await
    }
}
