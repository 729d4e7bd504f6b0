//! `paddock recover`.

use std::fs;
use std::time::Duration;

use paddock_admin_api::{Recovery, Role};
use paddock_server::wire::CreateMode;
use rustix::process::Signal;

use crate::support::raw::{LONG_TIMEOUT, Request};
use crate::support::{Ensemble, Member, assert_contains, eventually, for_a_while, until};

#[tokio::test]
async fn a_survivor_goes_on_alone_and_the_others_give_way_and_are_refilled() {
    let mut ensemble = Ensemble::running(3).await;
    let former = cluster_id(&ensemble[1]).await;
    let mut connection = ensemble[1].dial().await;
    let session = connection.open_session(LONG_TIMEOUT).await.unwrap();
    connection.call(Request::create("/lock", CreateMode::Ephemeral)).await;
    ensemble[1].create("/kept").await;
    ensemble[1].kill().await;
    ensemble[2].create("/lost").await;
    let lost_zxid = ensemble[2].status().await.zxid;
    ensemble.kill().await;
    ensemble[1].start();
    ensemble[1].unready_because("cannot reach member 2").await;

    let advice = ensemble[1].does("recover").await;
    assert_eq!(cluster_id(&ensemble[1]).await, former, "it was only to say what it would do");
    let (_, command) = advice.trim_end().rsplit_once("paddock ").unwrap();
    assert_eq!(command, format!("recover --cluster-id {former}"));
    let said = ensemble[1].does(command).await;

    let recovery = recovered(&ensemble[1]).await;
    assert_contains(&said, &recovery.to_string());
    assert!(ensemble[1].has("/kept").await && !ensemble[1].has("/lock").await);
    assert!(recovery.zxid < lost_zxid && lost_zxid < ensemble[1].status().await.zxid);
    assert_eq!(ensemble[1].dial().await.resume(session).await.unwrap().timeout_ms, 0);

    let mut connection = ensemble[1].connection().await;
    assert_eq!(ensemble[1].does(command).await, said);

    // One returns with its data, and the other empty and pinned to the former ensemble.
    ensemble[3].wipe();
    ensemble[3].set("paddock.clusterId", &former);
    ensemble.take_in(&[2, 3], 1).await;
    ensemble.converge().await;
    connection.call(Request::sync()).await;
    assert!(!ensemble[2].has("/lost").await);
    assert_eq!(cluster_id(&ensemble[3]).await, recovery.cluster_id);
    assert_was_given_up(&ensemble[2], "/lost");

    ensemble[1].kill().await;
    ensemble[3].terminate().await;
    ensemble[3].start();
    ensemble[3].create("/without-the-survivor").await;
}

#[tokio::test]
async fn a_survivor_that_was_told_to_stop_does_not_start_again() {
    let mut ensemble = Ensemble::new(3).await;
    ensemble.set("paddock.shutdownDelayMs", "600000");
    ensemble.start().await;
    let recover = format!("recover --cluster-id {}", cluster_id(&ensemble[1]).await);
    ensemble.kill().await;
    ensemble[1].start();
    ensemble[1].unready_because("cannot reach member 2").await;
    ensemble[1].signal(Signal::TERM);
    ensemble[1].unready_because("stopping").await;

    ensemble[1].tries(&recover).await;

    assert!(ensemble[1].exit().await.success());
    ensemble[1].start();
    recovered(&ensemble[1]).await;
}

#[tokio::test]
async fn it_is_refused_with_a_quorum_and_on_the_less_advanced_survivor() {
    let mut ensemble = Ensemble::with_observers(3, 1).await;
    ensemble.start().await;
    let recover = format!("recover --cluster-id {}", cluster_id(&ensemble[1]).await);
    ensemble[1].refuses(&recover, "the ensemble has a quorum").await;
    ensemble[1].refuses("recover --cluster-id 1234", "has no data of ensemble").await;
    until("a refusal to rehearse", async || {
        ensemble[1].tries("recover").await.err.contains("needs no recovery")
    })
    .await;

    // An observer never leads, so it cannot bring the other survivor up to date.
    ensemble[1].kill().await;
    ensemble[4].create("/newer").await;
    ensemble.kill().await;
    for id in [1, 4] {
        ensemble[id].start();
        ensemble[id].unready_because("cannot reach member 2").await;
    }

    ensemble[1].refuses(&recover, "member 4 has more of the writes; recover there").await;
    ensemble[4].does(&recover).await;
    recovered(&ensemble[4]).await;
    ensemble[4].does("member promote 1").await;
    assert!(ensemble[1].has("/newer").await);
    assert_eq!(ensemble[1].voters().await, [1, 4]);
}

#[tokio::test]
async fn a_write_that_was_logged_but_not_known_to_be_committed_is_kept() {
    let mut ensemble = Ensemble::running(2).await;
    // An election can come between finding the leader and writing to it.
    let leader = eventually("a write that only the leader has", async || {
        let leader = &ensemble[ensemble.find(Role::Leader).await];
        let (mut connection, other) = (leader.connection().await, &ensemble[3 - leader.id]);
        other.freeze();
        connection.send([Request::create("/in-doubt", CreateMode::Persistent)]).await;
        assert_eq!(connection.receive().await, None);
        let is_logged = leader.files("log-").iter().any(|file| mentions(file, "/in-doubt"));
        if !is_logged {
            other.signal(Signal::CONT);
        }
        is_logged.then_some(leader.id)
    })
    .await;
    ensemble[3 - leader].kill().await;

    let survivor = &ensemble[leader];
    survivor.does(&format!("recover --cluster-id {}", cluster_id(survivor).await)).await;

    recovered(survivor).await;
    assert!(survivor.has("/in-doubt").await);
}

#[tokio::test]
async fn a_survivor_that_is_killed_as_it_recovers_finishes_at_its_next_start() {
    let (mut ensemble, former) = ensemble_with_member_1_left().await;
    let survivor = &mut ensemble[1];

    let said = survivor.does(&format!("recover --cluster-id {former}")).await;
    for step in 0..12 {
        survivor.kill().await;
        survivor.start();
        tokio::time::sleep(Duration::from_millis(4 * step)).await;
    }

    assert_contains(&said, &recovered(survivor).await.to_string());
    assert!(survivor.has("/before").await);
}

#[tokio::test]
async fn former_cluster_ids_keep_the_old_majority_from_returning_unseen() {
    let (mut ensemble, former) = ensemble_with_member_1_left().await;
    ensemble[1].does(&format!("recover --cluster-id {former}")).await;
    let successor = recovered(&ensemble[1]).await.cluster_id;
    ensemble[1].terminate().await;

    ensemble.set("paddock.clusterId", &successor);
    assert_contains(&ensemble[2].refusal().await, &format!("the data of ensemble {former}"));
    ensemble.set("paddock.formerClusterIds", &former);
    for id in [2, 3] {
        ensemble[id].start();
        ensemble[id].unready_because(&format!("waiting for ensemble {successor}")).await;
        assert_was_given_up(&ensemble[id], "/before");
    }
    for_a_while(async || assert!(ensemble.statuses().await.iter().all(|it| !it.ready))).await;

    ensemble[1].start();
    ensemble.take_in(&[2, 3], 1).await;
    assert!(ensemble[3].has("/before").await);
    ensemble.converge().await;
}

/// Also returns the cluster id.
async fn ensemble_with_member_1_left() -> (Ensemble, String) {
    let mut ensemble = Ensemble::running(3).await;
    ensemble[1].create("/before").await;
    for id in [2, 3] {
        assert!(ensemble[id].has("/before").await);
    }
    for id in [2, 3] {
        ensemble[id].kill().await;
    }
    let former = cluster_id(&ensemble[1]).await;
    (ensemble, former)
}

/// Waits until the survivor serves its new ensemble, which one recovery has led to.
async fn recovered(survivor: &Member) -> Recovery {
    let status = eventually("the survivor to serve", async || {
        Some(survivor.status().await).filter(|status| status.ready)
    })
    .await;
    let [recovery] = &status.recoveries[..] else { panic!("{status:#?}") };
    assert_eq!(status.cluster_id.as_ref(), Some(&recovery.cluster_id));
    assert_ne!(recovery.cluster_id, recovery.former_cluster_id);
    recovery.clone()
}

async fn cluster_id(member: &Member) -> String {
    member.status().await.cluster_id.unwrap()
}

#[track_caller]
fn assert_was_given_up(member: &Member, path: &str) {
    let [aside] = &member.files("given-up-")[..] else { panic!("{:?}", member.files("")) };
    assert!(fs::read_dir(aside).unwrap().any(|file| mentions(&file.unwrap().path(), path)));
    assert_eq!(member.files("damaged-").len(), 0);
}

fn mentions(file: &std::path::Path, path: &str) -> bool {
    fs::read(file).unwrap().windows(path.len()).any(|bytes| bytes == path.as_bytes())
}
