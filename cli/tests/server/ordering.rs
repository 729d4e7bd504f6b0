//! The order of replies and events on one connection.

use paddock_server::wire::{CreateMode, EventKind};

use crate::support::raw::Request;
use crate::support::{Ensemble, in_time};

#[tokio::test]
async fn a_pipelined_read_sees_the_writes_before_it_and_none_after() {
    // More reads than a member queues for one connection.
    const ROUNDS: usize = 300;
    let ensemble = Ensemble::running(3).await;
    ensemble[1].create("/counter").await;

    for member in ensemble.started() {
        let mut connection = member.connection().await;
        let requests = (0..ROUNDS).flat_map(|round| {
            let write = Request::set_data("/counter", round.to_string());
            let between = if round % 50 == 0 { Request::sync() } else { Request::get_data("/") };
            [write, between, Request::get_data("/counter")]
        });
        connection.send(requests).await;

        let mut replies = Vec::new();
        for xid in 1..=3 * ROUNDS as i32 {
            let reply = connection.receive().await.unwrap();
            assert_eq!((reply.xid, reply.error), (xid, 0));
            replies.push(reply);
        }
        assert!(replies.is_sorted_by_key(|reply| reply.zxid));
        for (round, replies) in replies.chunks(3).enumerate() {
            assert_eq!(replies[2].text(), round.to_string(), "on member {}", member.id);
        }
    }
}

#[tokio::test]
async fn an_event_precedes_the_reply_to_the_write_that_caused_it() {
    let ensemble = Ensemble::running(3).await;

    for member in ensemble.started() {
        let (mut connection, path) = (member.connection().await, format!("/{}", member.id));
        let create = Request::create(&path, CreateMode::Persistent);
        let requests =
            [create, Request::get_and_watch_data(&path), Request::set_data(&path, "new")];
        connection.send(requests).await;

        assert_eq!(connection.receive().await.unwrap().text(), path);
        assert_eq!(connection.receive().await.unwrap().text(), "");
        let event = connection.receive().await.unwrap();
        assert_eq!(event.event(), Some((EventKind::DataChanged, &*path)));
        let written = connection.receive().await.unwrap();
        assert_eq!((written.xid, written.zxid), (3, event.zxid));
    }
}

#[tokio::test]
async fn an_event_precedes_every_reply_that_shows_another_clients_change() {
    let ensemble = Ensemble::running(3).await;
    let (mut reader, mut writer) = (ensemble[1].connection().await, ensemble[2].connection().await);
    reader.call(Request::create("/flag", CreateMode::Persistent)).await;

    for round in 0..50 {
        let old = reader.call(Request::get_and_watch_data("/flag")).await;
        writer.send([Request::set_data("/flag", round.to_string())]).await;

        // Reads race the write until its event comes.
        let mut last_zxid = old.zxid;
        let event = in_time("the event", async {
            loop {
                reader.send([Request::get_data("/flag")]).await;
                let reply = reader.receive().await.unwrap();
                if reply.event().is_some() {
                    return reply;
                }
                assert_eq!(reply.text(), old.text(), "the change came before its event");
                last_zxid = reply.zxid;
            }
        })
        .await;

        assert_eq!(event.event(), Some((EventKind::DataChanged, "/flag")));
        // A client resumes its watches from the last zxid that it saw, and would skip this event.
        assert!(last_zxid < event.zxid, "a reply at {last_zxid:#x} came before {event:?}");
        assert_eq!(reader.receive().await.unwrap().text(), round.to_string());
        assert_eq!(writer.receive().await.unwrap().error, 0);
    }
}
