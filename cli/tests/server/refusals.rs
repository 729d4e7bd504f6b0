//! Starts that must fail, with a message that names the cause. Damaged data is in `recovery`.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use crate::support::{Ensemble, assert_contains};

#[tokio::test]
async fn a_bad_setting_is_named_with_its_file_and_line() {
    let mut ensemble = Ensemble::new(1).await;
    let server = &mut ensemble[1];
    server.set("enforceQuota", "yes");
    let line = fs::read_to_string(server.zoo_cfg()).unwrap().lines().count();

    let message = format!("zoo.cfg:{line}: enforceQuota=yes: expected true or false");
    assert_contains(&server.refusal().await, &message);
}

#[tokio::test]
async fn a_protection_that_is_not_supported_is_not_silently_dropped() {
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("quorum.auth.enableSasl", "true");

    assert_contains(&ensemble[1].refusal().await, "quorum.auth.enableSasl");
}

#[tokio::test]
async fn a_busy_port_is_named_with_its_setting() {
    let mut ensemble = Ensemble::new(3).await;
    let cases = [
        (1, ensemble[1].client_address, "clientPort"),
        (2, ensemble[2].admin_address, "admin.serverPort"),
        (3, ensemble[3].peer_address, "its server line"),
    ];

    for (id, address, setting) in cases {
        let _squatter = TcpListener::bind(address).unwrap();
        let message = format!("cannot listen on {address} ({setting})");
        assert_contains(&ensemble[id].refusal().await, &message);
    }
}

#[tokio::test]
async fn a_directory_in_use_is_left_to_its_owner() {
    let (owner, mut intruder) = (Ensemble::running(1).await, Ensemble::new(1).await);
    let directory = owner[1].data_dir().display().to_string();
    intruder.set("dataDir", &directory);

    assert_contains(&intruder[1].refusal().await, &format!("{directory} is in use"));
    owner[1].create("/unharmed").await;
}

#[tokio::test]
async fn zookeepers_files_are_refused_and_left_as_they_are() {
    let mut ensemble = Ensemble::new(1).await;
    let server = &mut ensemble[1];
    let theirs = server.data_dir().join("version-2");
    fs::create_dir(&theirs).unwrap();
    fs::write(theirs.join("snapshot.0"), "ZKSN").unwrap();
    fs::write(theirs.join("log.1"), "ZKLG").unwrap();
    let before = contents(&server.data_dir());

    let message = format!("{} holds ZooKeeper's data", theirs.display());
    assert_contains(&server.refusal().await, &message);
    assert_eq!(contents(&server.data_dir()), before);
}

#[tokio::test]
async fn another_members_data_is_refused() {
    let mut ensemble = Ensemble::running(3).await;
    ensemble.kill().await;
    ensemble[2].wipe();
    fs::rename(ensemble[1].store(), ensemble[2].store()).unwrap();

    assert_contains(&ensemble[2].refusal().await, "the data of member 1, but myid is 2");
}

#[tokio::test]
async fn another_ensembles_data_is_refused() {
    let mut ensemble = Ensemble::running(3).await;
    let stored = ensemble[1].status().await.cluster_id.unwrap();
    ensemble.kill().await;
    ensemble.set("paddock.clusterId", "00000000000000ff");

    let message = format!("ensemble {stored}, but paddock.clusterId is 00000000000000ff");
    assert_contains(&ensemble[1].refusal().await, &message);
}

/// All that is below `directory`. A directory has no bytes.
fn contents(directory: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(contents(&path));
        }
        found.insert(path.clone(), fs::read(path).ok());
    }
    found
}
