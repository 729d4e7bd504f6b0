//! Snapshots, and the purging that they allow.

use std::path::PathBuf;

use zookeeper_client::Client;

use crate::support::{EPHEMERAL, Ensemble, PERSISTENT, eventually, until};

const SNAP_COUNT: usize = 10;

#[tokio::test]
async fn snap_count_writes_trigger_a_snapshot() {
    let ensemble = snapshotting(1).await;
    let client = ensemble[1].client().await;
    assert_eq!(ensemble[1].files("snapshot-"), [] as [PathBuf; 0]);

    for number in 0..SNAP_COUNT {
        client.create(&format!("/{number}"), b"", PERSISTENT).await.unwrap();
    }

    until("a snapshot", async || !ensemble[1].files("snapshot-").is_empty()).await;
}

#[tokio::test]
async fn only_the_newest_three_snapshots_are_kept() {
    let ensemble = snapshotting(1).await;
    let (client, snapshots) = (ensemble[1].client().await, || ensemble[1].files("snapshot-"));

    let mut taken: Vec<PathBuf> = Vec::new();
    for _ in 0..5 {
        let next = eventually("another snapshot", async || {
            client.set_data("/", b"", None).await.unwrap();
            snapshots().pop().filter(|newest| !taken.contains(newest))
        });
        taken.push(next.await);
    }

    until("the purge", async || snapshots().len() == 3).await;
    assert!(snapshots()[0] >= taken[2], "{:?} are left of {taken:?}", snapshots());
}

#[tokio::test]
async fn a_restart_finds_in_a_snapshot_what_the_log_no_longer_has() {
    let mut ensemble = snapshotting(1).await;
    let client = ensemble[1].client().await;
    client.create("/early", b"bird", EPHEMERAL).await.unwrap();
    let early = client.get_data("/early").await.unwrap();
    write_until_the_log_is_purged(&ensemble, &client).await;
    client.create("/late", b"", PERSISTENT).await.unwrap();
    let before = ensemble[1].status().await;

    ensemble.kill().await;
    ensemble.start().await;

    assert_eq!(ensemble[1].status().await.digest, before.digest);
    assert_eq!(ensemble[1].client().await.get_data("/early").await.unwrap(), early);
    assert!(ensemble[1].has("/late").await);
}

#[tokio::test]
async fn a_member_that_is_far_behind_is_sent_a_snapshot() {
    let mut ensemble = snapshotting(3).await;
    ensemble[3].kill().await;
    let client = ensemble[1].client().await;
    client.create("/missed", b"", PERSISTENT).await.unwrap();
    write_until_the_log_is_purged(&ensemble, &client).await;

    ensemble.start().await;

    ensemble[3].prints(&["installed the leader's snapshot"]).await;
    assert!(ensemble[3].has("/missed").await);
    ensemble.converge().await;

    // What it was sent has to be a base that it can start from.
    ensemble[3].kill().await;
    ensemble.start().await;
    ensemble.converge().await;
    assert_eq!(ensemble[3].files("damaged-"), [] as [PathBuf; 0]);
}

async fn snapshotting(voters: u64) -> Ensemble {
    let mut ensemble = Ensemble::new(voters).await;
    ensemble.set("snapCount", &SNAP_COUNT.to_string());
    ensemble.start().await;
    ensemble
}

/// Until every started member has removed the first file of its log.
async fn write_until_the_log_is_purged(ensemble: &Ensemble, client: &Client) {
    let first_files: Vec<_> =
        ensemble.started().map(|member| member.files("log-").remove(0)).collect();
    client.create("/ballast", b"", PERSISTENT).await.unwrap();
    until("the log to be purged", async || {
        client.set_data("/ballast", &[7; 64 << 10], None).await.unwrap();
        !first_files.iter().any(|file| file.exists())
    })
    .await;
}
