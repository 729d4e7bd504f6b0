//! Sessions: how they end, move and survive.

use std::time::{Duration, Instant};

use paddock_admin_api::Role;
use paddock_server::wire::{ConnectResponse, CreateMode, ErrorCode};
use rustix::process::Signal;
use zookeeper_client::{Client, Error, EventType};

use crate::support::raw::{Connection, LONG_TIMEOUT, Request};
use crate::support::{EPHEMERAL, Ensemble, Member, PERSISTENT, eventually, in_time, until};

const SHORT_TIMEOUT: Duration = Duration::from_secs(3);

#[tokio::test]
async fn a_silent_session_expires_after_its_timeout_and_one_that_pings_does_not() {
    let ensemble = Ensemble::running(3).await;
    let follower = &ensemble[ensemble.find(Role::Follower).await];
    let witness = follower.client().await;
    // It is the older of the two, so it would be the first to go if pings did not count.
    let (mut pinging, _) = hold(follower, "/pinging", SHORT_TIMEOUT).await;
    let (mut silent, session) = hold(follower, "/silent", SHORT_TIMEOUT).await;
    let before_last_word = Instant::now();
    silent.call(Request::ping()).await;

    until("the ephemeral to go", async || {
        pinging.call(Request::ping()).await;
        witness.check_stat("/silent").await.unwrap().is_none()
    })
    .await;

    let silence = before_last_word.elapsed();
    assert!(silence >= SHORT_TIMEOUT, "it expired after {silence:?}");
    assert_eq!(silent.receive().await, None);
    pinging.call(Request::get_data("/pinging")).await;
    for member in ensemble.started() {
        assert!(!member.has("/silent").await);
        assert_eq!(member.dial().await.resume(session).await, Some(ConnectResponse::EXPIRED));
    }
}

#[tokio::test]
async fn a_session_lives_on_only_with_the_authentication_that_is_required() {
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("enforce.auth.enabled", "true");
    ensemble.set("enforce.auth.schemes", "digest");
    ensemble.start().await;
    let server = &ensemble[1];
    let refusal = server.connection().await.error_of(Request::ping()).await;
    assert_eq!(refusal, ErrorCode::AuthRequired as i32);

    let (mut user, mut stranger) = (server.dial().await, server.dial().await);
    user.open_session(SHORT_TIMEOUT).await.unwrap();
    user.call(Request::auth("digest", "ann:pw")).await;
    stranger.open_session(SHORT_TIMEOUT).await.unwrap();
    until("the stranger's session to end", async || {
        user.call(Request::ping()).await;
        stranger.send([Request::auth("ip", "")]).await;
        stranger.receive().await.is_none()
    })
    .await;
    user.call(Request::get_data("/")).await;
}

#[tokio::test]
async fn resuming_on_another_member_fences_the_old_connection() {
    let ensemble = Ensemble::running(3).await;
    let (mut old, session) = hold(&ensemble[1], "/lock", LONG_TIMEOUT).await;

    let mut new = ensemble[2].dial().await;
    assert_eq!(new.resume(session).await, Some(session));

    old.send([Request::set_data("/lock", "stale")]).await;
    assert_eq!(old.receive().await, None);
    new.call(Request::sync()).await;
    assert_eq!(new.call(Request::get_data("/lock")).await.text(), "");
}

#[tokio::test]
async fn a_write_that_waited_in_a_frozen_member_is_not_applied_once_its_session_has_moved() {
    let ensemble = Ensemble::running(3).await;
    let (mut old, session) = hold(&ensemble[1], "/lock", LONG_TIMEOUT).await;
    ensemble[1].freeze();
    let mut new = eventually("the session to move", async || {
        let mut new = ensemble[2].dial().await;
        assert_eq!(new.resume(session).await?, session);
        Some(new)
    })
    .await;

    old.send([Request::set_data("/lock", "stale")]).await;
    ensemble[1].signal(Signal::CONT);

    assert_eq!(old.receive().await, None);
    // This goes through member 1 behind the stale write, which is therefore settled.
    ensemble[1].create("/later").await;
    new.call(Request::sync()).await;
    assert_eq!(new.call(Request::get_data("/lock")).await.text(), "");
}

#[tokio::test]
async fn a_session_outlives_the_leader_that_it_was_connected_to() {
    let mut ensemble = Ensemble::running(3).await;
    let leader = ensemble.find(Role::Leader).await;
    let (_lost, session) = hold(&ensemble[leader], "/lock", LONG_TIMEOUT).await;

    ensemble[leader].kill().await;

    let mut new = ensemble[ensemble.find(Role::Leader).await].dial().await;
    assert_eq!(new.resume(session).await, Some(session));
    new.call(Request::set_data("/lock", "still mine")).await;
}

#[tokio::test]
async fn a_full_restart_keeps_the_sessions_that_return_and_expires_the_rest() {
    let mut ensemble = Ensemble::running(3).await;
    let client = ensemble[1].client().await;
    client.create("/returning", b"", EPHEMERAL).await.unwrap();
    hold(&ensemble[2], "/abandoned", SHORT_TIMEOUT).await;

    ensemble.kill().await;
    ensemble.start().await;

    reconnected(&client).await;
    until("the expiry", async || client.check_stat("/abandoned").await.unwrap().is_none()).await;
    let stat = client.set_data("/returning", b"still mine", None).await.unwrap();
    assert_eq!(stat.ephemeral_owner, client.session_id().0);
}

#[tokio::test]
async fn a_wrong_password_is_told_expired_and_the_owner_notices_nothing() {
    let ensemble = Ensemble::running(3).await;
    let (mut owner, mut forged) = hold(&ensemble[1], "/lock", LONG_TIMEOUT).await;
    forged.password[15] ^= 1;

    for member in ensemble.started() {
        let mut stranger = member.dial().await;
        assert_eq!(stranger.resume(forged).await, Some(ConnectResponse::EXPIRED));
        assert_eq!(stranger.receive().await, None);
        owner.call(Request::set_data("/lock", "still mine")).await;
    }
}

#[tokio::test]
async fn watches_catch_up_on_what_they_missed_while_disconnected() {
    let mut ensemble = Ensemble::running(3).await;
    let (client, writer) = (ensemble[1].client().await, ensemble[2].client().await);
    for path in ["/changed", "/deleted", "/parent", "/untouched"] {
        client.create(path, b"", PERSISTENT).await.unwrap();
    }
    let missed = [
        (client.get_and_watch_data("/changed").await.unwrap().2, EventType::NodeDataChanged),
        (client.get_and_watch_data("/deleted").await.unwrap().2, EventType::NodeDeleted),
        (client.check_and_watch_stat("/created").await.unwrap().1, EventType::NodeCreated),
        (
            client.list_and_watch_children("/parent").await.unwrap().1,
            EventType::NodeChildrenChanged,
        ),
    ];
    let (.., untouched) = client.get_and_watch_data("/untouched").await.unwrap();

    ensemble[1].kill().await;
    writer.set_data("/changed", b"new", None).await.unwrap();
    writer.delete("/deleted", None).await.unwrap();
    writer.create("/created", b"", PERSISTENT).await.unwrap();
    writer.create("/parent/child", b"", PERSISTENT).await.unwrap();
    ensemble.start().await;

    for (watcher, expected) in missed {
        assert_eq!(in_time("a missed event", watcher.changed()).await.event_type, expected);
    }
    let change = writer.set_data("/untouched", b"new", None).await.unwrap();
    assert_eq!(in_time("a new event", untouched.changed()).await.zxid, change.mzxid);
}

#[tokio::test]
async fn a_leader_without_a_quorum_serves_nobody() {
    lose_the_quorum_around(Role::Leader).await;
}

#[tokio::test]
async fn a_follower_without_a_quorum_serves_nobody() {
    lose_the_quorum_around(Role::Follower).await;
}

#[tokio::test]
async fn a_leader_whose_followers_are_frozen_answers_no_sync() {
    let ensemble = Ensemble::running(3).await;
    let leader = ensemble.find(Role::Leader).await;
    let mut connection = ensemble[leader].connection().await;

    for follower in ensemble.started().filter(|member| member.id != leader) {
        follower.freeze();
    }
    connection.send([Request::sync(), Request::get_data("/")]).await;

    assert_eq!(connection.receive().await, None);
}

async fn lose_the_quorum_around(role: Role) {
    let mut ensemble = Ensemble::running(3).await;
    let id = ensemble.find(role).await;
    let (mut idle, session) = hold(&ensemble[id], "/lock", LONG_TIMEOUT).await;
    let (mut syncing, mut writing) =
        (ensemble[id].connection().await, ensemble[id].connection().await);

    for other in (1..=3).filter(|&other| other != id) {
        ensemble[other].kill().await;
    }
    syncing.send([Request::sync()]).await;
    writing.send([Request::create("/unsure", CreateMode::Persistent)]).await;

    assert_eq!(syncing.receive().await, None);
    assert_eq!(writing.receive().await, None);
    assert_eq!(idle.receive().await, None);
    assert!(!ensemble[id].status().await.ready);
    assert_eq!(ensemble[id].dial().await.open_session(LONG_TIMEOUT).await, None);
    // "Expired" would be final for the client, and this member cannot know that.
    assert_eq!(ensemble[id].dial().await.resume(session).await, None);

    ensemble.start().await;
    assert_eq!(ensemble[id].dial().await.resume(session).await, Some(session));
}

/// Opens a session that owns an ephemeral node at `path`.
async fn hold(member: &Member, path: &str, timeout: Duration) -> (Connection, ConnectResponse) {
    let mut connection = member.dial().await;
    let session = connection.open_session(timeout).await.expect("it grants a session");
    assert_eq!(u128::from(session.timeout_ms), timeout.as_millis());
    connection.call(Request::create(path, CreateMode::Ephemeral)).await;
    (connection, session)
}

async fn reconnected(client: &Client) {
    let answer = eventually("the client to reconnect", async || {
        Some(client.sync("/").await).filter(|answer| *answer != Err(Error::ConnectionLoss))
    });
    answer.await.unwrap();
}
