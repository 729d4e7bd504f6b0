//! Read-only mode, and ZooKeeper's local sessions as far as a client can tell.

use paddock_server::wire::{ConnectResponse, CreateMode, ErrorCode};

use crate::support::raw::{Connection, LONG_TIMEOUT, Request};
use crate::support::{Ensemble, Member, eventually, for_a_while};

const NEW: ConnectResponse = ConnectResponse { timeout_ms: 30_000, ..ConnectResponse::EXPIRED };

async fn read_only(member: &Member, session: ConnectResponse) -> (Connection, ConnectResponse) {
    eventually("a read-only session", async || {
        let mut connection = member.dial().await;
        let (session, flag) = connection.greet(session, Some(true)).await?;
        (flag == Some(true)).then_some((connection, session))
    })
    .await
}

#[tokio::test]
async fn a_member_without_a_quorum_serves_reads_to_those_who_ask_until_it_is_back() {
    let mut ensemble = Ensemble::new(2).await;
    ensemble.set("readonlymode.enabled", "true");
    ensemble.set("tickTime", "100");
    ensemble.start().await;
    let mut writer = ensemble[1].dial().await;
    let replicated = writer.open_session(LONG_TIMEOUT).await.unwrap();
    writer.call(Request::set_data("/", "kept")).await;
    ensemble[2].kill().await;

    let (mut reader, session) = read_only(&ensemble[1], NEW).await;
    assert_eq!(reader.call(Request::get_data("/")).await.text(), "kept");
    for request in [Request::set_data("/", "lost"), Request::sync()] {
        assert_eq!(reader.error_of(request).await, ErrorCode::NotReadOnly as i32);
    }
    assert_eq!(read_only(&ensemble[1], session).await.1, session);
    for (session, flag) in [(NEW, Some(false)), (NEW, None), (replicated, Some(true))] {
        assert_eq!(ensemble[1].dial().await.greet(session, flag).await, None);
    }
    assert!(!ensemble[1].status().await.ready);

    ensemble.start().await;
    assert_eq!(reader.receive().await, None);
    assert_eq!(ensemble[1].dial().await.resume(session).await, Some(ConnectResponse::EXPIRED));
    assert_eq!(ensemble[1].connection().await.call(Request::get_data("/")).await.text(), "kept");
}

#[tokio::test]
async fn with_local_sessions_only_one_that_holds_nothing_goes_on_read_only() {
    let mut ensemble = Ensemble::new(2).await;
    for key in ["readonlymode.enabled", "localSessionsEnabled", "localSessionsUpgradingEnabled"] {
        ensemble.set(key, "true");
    }
    ensemble.set("tickTime", "100");
    ensemble.start().await;
    let (mut idler, mut holder) = (ensemble[1].dial().await, ensemble[1].dial().await);
    let idle = idler.open_session(LONG_TIMEOUT).await.unwrap();
    let holding = holder.open_session(LONG_TIMEOUT).await.unwrap();
    holder.call(Request::create("/lock", CreateMode::Ephemeral)).await;
    ensemble[2].kill().await;

    assert_eq!(read_only(&ensemble[1], idle).await.1, idle);
    for session in [holding, ConnectResponse { password: [1; 16], ..idle }] {
        assert_eq!(ensemble[1].dial().await.greet(session, Some(true)).await, None);
    }
}

#[tokio::test]
async fn a_member_that_has_no_data_offers_no_reads() {
    let mut ensemble = Ensemble::new(2).await;
    ensemble.set("readonlymode.enabled", "true");
    ensemble.set("tickTime", "100");
    ensemble[1].start();
    ensemble[1].unready_because("waiting for members").await;

    for _ in 0..2 {
        for_a_while(async || {
            assert_eq!(ensemble[1].dial().await.greet(NEW, Some(true)).await, None)
        })
        .await;
    }
}

#[tokio::test]
async fn local_sessions_that_may_not_upgrade_get_no_ephemeral_nodes() {
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("localSessionsEnabled", "true");
    ensemble.start().await;
    let mut connection = ensemble[1].connection().await;

    let modes = [CreateMode::Persistent, CreateMode::Ephemeral, CreateMode::PersistentSequential];
    connection.send(modes.map(|mode| Request::create("/node", mode))).await;
    for expected in [0, ErrorCode::EphemeralOnLocalSession as i32, 0] {
        assert_eq!(connection.receive().await.unwrap().error, expected);
    }
}
