//! SIGTERM.

use std::time::{Duration, Instant};

use paddock_admin_api::Role;
use paddock_server::wire::CreateMode;
use rustix::process::Signal;

use crate::support::raw::{LONG_TIMEOUT, Request};
use crate::support::{Ensemble, Load};

#[tokio::test]
async fn a_terminated_leader_answers_what_is_in_flight_and_exits_0() {
    let mut ensemble = Ensemble::running(3).await;
    let load = Load::start(&ensemble).await;

    let leader = ensemble.find(Role::Leader).await;
    ensemble[leader].terminate().await;

    let outcomes = load.finish().await;
    let survivor = ensemble.started().next().unwrap();
    for outcome in outcomes {
        assert_eq!(outcome.was_disconnected, outcome.member == leader, "{outcome:?}");
        let applied = outcome.verify(survivor).await;
        assert_eq!(applied, outcome.acknowledged, "a write went unanswered: {outcome:?}");
    }
}

#[tokio::test]
async fn a_terminated_leader_hands_off_before_it_goes() {
    let mut ensemble = Ensemble::new(3).await;
    // It stays up and sends heartbeats, so the others have no reason of their own to replace it.
    ensemble.set("paddock.shutdownDelayMs", "600000");

    // An election can take the lead away just before the signal, leaving nothing to hand off.
    for _attempt in 0..5 {
        ensemble.start().await;
        let leader = ensemble.find(Role::Leader).await;
        ensemble[leader].signal(Signal::TERM);
        ensemble[leader].unready_because("stopping").await;

        assert_ne!(ensemble.find(Role::Leader).await, leader);
        if ensemble[leader].output().contains("handing leadership off") {
            return;
        }
        ensemble[leader].kill().await;
    }
    panic!("no leader handed off");
}

#[tokio::test]
async fn during_the_shutdown_delay_a_member_is_unready_but_serves() {
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("paddock.shutdownDelayMs", "600000");
    ensemble.start().await;
    let server = &ensemble[1];
    let mut old = server.connection().await;

    server.signal(Signal::TERM);
    server.unready_because("stopping").await;

    assert_eq!(server.http_get("/readyz").await.0, 503);
    assert_eq!(server.http_get("/healthz").await.0, 200);
    old.call(Request::create("/late", CreateMode::Persistent)).await;
    let mut new = server.dial().await;
    new.open_session(LONG_TIMEOUT).await.expect("it still grants sessions");
    new.call(Request::get_data("/late")).await;
}

#[tokio::test]
async fn after_the_shutdown_delay_a_member_exits_0() {
    let delay = Duration::from_millis(500);
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("paddock.shutdownDelayMs", &delay.as_millis().to_string());
    ensemble.start().await;

    let signalled = Instant::now();
    ensemble[1].terminate().await;

    assert!(signalled.elapsed() >= delay, "it left after {:?}", signalled.elapsed());
}
