//! Whatever was written can be read back, from the log and from a snapshot.

use std::path::Path;

use paddock_server::wire::{CreateMode, OpCode};

use crate::support::raw::{Connection, Request};
use crate::support::{Ensemble, Member, copy_files, until};

#[tokio::test]
async fn the_end_of_a_session_with_twelve_thousand_long_named_ephemerals() {
    let mut ensemble = Ensemble::running(1).await;
    let mut owner = ensemble[1].connection().await;
    let paths = (0..12_000).map(|number| format!("/{number:0500}"));
    create_all(&mut owner, paths, CreateMode::Ephemeral).await;
    assert_eq!(ensemble[1].metric("ephemerals_count").await, 12_000.0);

    owner.call(Request { opcode: OpCode::CloseSession, body: Vec::new() }).await;

    assert_eq!(ensemble[1].metric("ephemerals_count").await, 0.0);
    reopens_from_the_log_and_from_a_snapshot(&mut ensemble[1]).await;
}

#[tokio::test]
async fn a_chain_of_ten_thousand_nested_nodes() {
    let mut ensemble = Ensemble::running(1).await;
    let paths = (1..=10_000).map(|depth| "/n".repeat(depth));

    create_all(&mut ensemble[1].connection().await, paths, CreateMode::Persistent).await;

    reopens_from_the_log_and_from_a_snapshot(&mut ensemble[1]).await;
    assert!(ensemble[1].has(&"/n".repeat(10_000)).await);
}

/// The files hold a snapshot and a log after it, with every kind of node and operation. They must
/// never change: a later format gets a directory of its own.
#[tokio::test]
async fn a_directory_of_format_1() {
    let mut ensemble = Ensemble::new(1).await;
    let recorded = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1");
    copy_files(&recorded, &ensemble[1].store());
    ensemble.set("extendedTypesEnabled", "true");

    ensemble.start().await;

    assert_eq!(ensemble[1].status().await.digest, "fcbf5b0d9311197b");
    let client = ensemble[1].client().await;
    for half in ["snapshot", "log"] {
        assert_eq!(client.get_data(&format!("/{half}")).await.unwrap().0, half.as_bytes());
        assert_ne!(
            client
                .check_stat(&format!("/{half}/ephemeral"))
                .await
                .unwrap()
                .unwrap()
                .ephemeral_owner,
            0
        );
    }
}

async fn create_all(
    connection: &mut Connection,
    paths: impl Iterator<Item = String>,
    mode: CreateMode,
) {
    for paths in paths.collect::<Vec<_>>().chunks(100) {
        connection.send(paths.iter().map(|path| Request::create(path, mode))).await;
        for path in paths {
            assert!(connection.receive().await.unwrap().text() == path);
        }
    }
}

async fn reopens_from_the_log_and_from_a_snapshot(server: &mut Member) {
    let digest = server.status().await.digest;
    let restart = async |server: &mut Member| {
        server.kill().await;
        server.start();
        server.ready().await;
        assert_eq!(server.status().await.digest, digest);
    };
    server.set("snapCount", 1);
    let earlier = server.files("snapshot");
    restart(server).await;
    server.connection().await;
    until("a snapshot", async || server.files("snapshot").last() > earlier.last()).await;
    restart(server).await;
}
