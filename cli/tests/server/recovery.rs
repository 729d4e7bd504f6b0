//! Disks that are lost, rolled back or damaged.

use std::fs;
use std::path::PathBuf;

use paddock_admin_api::{MemberRole, Role};
use tempfile::TempDir;

use crate::support::raw::{Connection, LONG_TIMEOUT, Request};
use crate::support::{Ensemble, Member, assert_contains, copy_files, for_a_while, until};

const SECTOR_BYTES: usize = 512;

#[tokio::test]
async fn a_wiped_member_is_refilled_and_takes_its_vote_back() {
    let mut ensemble = Ensemble::running(3).await;
    ensemble[1].create("/before").await;

    // Member 1 is the one that founds ensembles, and must not found another.
    ensemble[1].kill().await;
    ensemble[1].wipe();
    ensemble.start().await;

    assert!(ensemble[1].has("/before").await);
    ensemble.converge().await;
    let members = ensemble[1].status().await.members;
    let roles: Vec<_> = members.iter().map(|member| (member.id, member.role)).collect();
    assert_eq!(roles, [1, 2, 3].map(|id| (id, MemberRole::Voter)));
    ensemble[2].kill().await;
    ensemble[1].create("/needs-its-vote").await;
}

#[tokio::test]
async fn a_wiped_member_does_not_vote_while_it_is_empty() {
    let mut ensemble = Ensemble::running(3).await;
    ensemble[3].kill().await;
    ensemble[1].create("/acknowledged").await;
    ensemble.kill().await;

    // Only member 2 has the write now, so a leader of the other two would lose it.
    ensemble[1].wipe();
    ensemble[1].start();
    ensemble[3].start();
    ensemble[1].unready_because("waiting for").await;
    for_a_while(async || {
        for status in ensemble.statuses().await {
            assert!(!status.ready, "{status:#?}");
        }
    })
    .await;

    ensemble.start().await;
    for member in ensemble.started() {
        assert!(member.has("/acknowledged").await);
    }
    ensemble.converge().await;
}

#[tokio::test]
async fn an_old_copy_of_a_members_directory_is_never_served() {
    let (mut ensemble, restored) = ensemble_with_an_old_copy().await;
    is_refilled_before_it_serves(&mut ensemble, restored).await;
}

#[tokio::test]
async fn an_old_copy_is_noticed_even_by_a_leader_that_never_knew_the_member() {
    let (mut ensemble, restored) = ensemble_with_an_old_copy().await;
    ensemble.kill().await;
    (1..=3).filter(|&id| id != restored).for_each(|id| ensemble[id].start());
    ensemble.find(Role::Leader).await;
    is_refilled_before_it_serves(&mut ensemble, restored).await;
}

#[tokio::test]
async fn a_flipped_bit_in_a_lone_servers_log_stops_the_start_and_is_located() {
    let mut ensemble = Ensemble::running(1).await;
    let (file, flipped_at) = kill_and_flip_a_bit(&mut ensemble[1]).await;
    let damaged = fs::read(&file).unwrap();

    let refusal = ensemble[1].refusal().await;

    let frame_start = flipped_at / SECTOR_BYTES * SECTOR_BYTES;
    assert_contains(&refusal, &format!("{} is damaged at offset {frame_start}:", file.display()));
    assert!(fs::read(&file).unwrap() == damaged, "the only copy was changed");
}

#[tokio::test]
async fn a_member_with_a_flipped_bit_sets_its_log_aside_and_is_refilled() {
    let mut ensemble = Ensemble::running(3).await;
    let (file, _) = kill_and_flip_a_bit(&mut ensemble[2]).await;
    let damaged = fs::read(&file).unwrap();

    ensemble.start().await;

    assert_contains(&ensemble[2].output(), &format!("{} is damaged", file.display()));
    let kept = ensemble[2].files("damaged-")[0].join(file.file_name().unwrap());
    assert!(fs::read(kept).unwrap() == damaged, "the evidence was changed");
    assert!(ensemble[2].has("/in-the-middle").await);
    assert!(ensemble[2].has("/at-the-end").await);
    ensemble.converge().await;
}

#[tokio::test]
async fn a_damaged_or_missing_identity_heals_only_where_the_cluster_id_is_set() {
    let mut ensemble = Ensemble::running(3).await;
    ensemble[1].create("/before").await;
    let cluster_id = ensemble[1].status().await.cluster_id.unwrap();

    for (id, is_missing, cause) in [(1, false, "identity is damaged"), (2, true, "file is missing")]
    {
        let member = &mut ensemble[id];
        member.kill().await;
        let file = member.store().join("identity");
        let mut bytes = fs::read(&file).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        if is_missing { fs::remove_file(file) } else { fs::write(file, bytes) }.unwrap();

        assert_contains(&member.refusal().await, cause);
        assert_eq!(member.files("damaged-").len(), 0);
        member.set("paddock.clusterId", &cluster_id);
        member.start();

        assert!(member.has("/before").await);
        assert_eq!(member.files("damaged-").len(), 1);
        ensemble.converge().await;
    }
}

#[tokio::test]
async fn a_member_whose_state_differs_is_outvoted_and_refilled() {
    let mut ensemble = Ensemble::running(3).await;
    let (file, offset) = kill_and_flip_a_bit(&mut ensemble[2]).await;
    let mut log = fs::read(&file).unwrap();
    log[offset] ^= 1;
    forge(&mut log, "/in-the-middle");
    fs::write(file, log).unwrap();

    ensemble[2].start();

    ensemble[2].prints(&["differs from most voters"]).await;
    ensemble[2].prints(&["starting empty"]).await;
    assert!(ensemble[2].has("/in-the-middle").await);
    ensemble.converge().await;
    assert!(ensemble[1].files("damaged-").is_empty() && ensemble[3].files("damaged-").is_empty());
}

#[tokio::test]
async fn a_snapshot_that_rots_on_the_leader_does_not_keep_a_member_from_being_refilled() {
    let mut ensemble = Ensemble::new(3).await;
    ensemble.set("snapCount", "50");
    ensemble.start().await;
    let mut writer = ensemble[1].connection().await;
    until("the logs to be purged", async || {
        writer.call(Request::set_data("/", "x")).await;
        ensemble.started().all(|member| member.files("snapshot").len() >= 3)
    })
    .await;
    ensemble[3].kill().await;
    ensemble[3].wipe();

    for file in ensemble.started().flat_map(|member| member.files("snapshot")) {
        let mut bytes = fs::read(&file).unwrap();
        bytes[100] ^= 1;
        fs::write(file, bytes).unwrap();
    }
    ensemble.start().await;

    ensemble[3].prints(&["installed the leader's snapshot"]).await;
    ensemble.converge().await;
}

/// Returns with one member down, and its directory as it was before `/newer` was made.
async fn ensemble_with_an_old_copy() -> (Ensemble, u64) {
    let mut ensemble = Ensemble::running(3).await;
    let id = ensemble.find(Role::Follower).await;
    let (member, backup) = (&mut ensemble[id], TempDir::new().unwrap());
    member.terminate().await;
    copy_files(&member.store(), backup.path());
    member.start();
    member.create("/newer").await;
    member.kill().await;
    member.wipe();
    copy_files(backup.path(), &member.store());
    (ensemble, id)
}

async fn is_refilled_before_it_serves(ensemble: &mut Ensemble, id: u64) {
    let member = &mut ensemble[id];
    member.start();
    until("the restored member to serve", async || {
        let Ok(mut connection) = Connection::dial(member.client_address).await else {
            return false;
        };
        connection.open_session(LONG_TIMEOUT).await.is_some()
    })
    .await;

    assert_contains(&member.output(), "cannot be trusted");
    assert_eq!(member.files("damaged-").len(), 1);
    assert!(member.has("/newer").await);
    ensemble.converge().await;
}

/// Alters the last byte of `path` in the first frame of the log that has it, and mends the
/// checksums, as a fault in memory would.
fn forge(log: &mut [u8], path: &str) {
    let at = log.windows(path.len()).position(|bytes| bytes == path.as_bytes()).unwrap();
    let frame = &mut log[at / SECTOR_BYTES * SECTOR_BYTES..];
    let field = |frame: &[u8], at: usize| u32::from_be_bytes(frame[at..at + 4].try_into().unwrap());
    let (body, salt) =
        (20..20 + field(frame, 8) as usize, field(frame, 16) ^ crc32fast::hash(&frame[..16]));
    assert_eq!(crc32fast::hash(&frame[body.clone()]), field(frame, 12), "no frame starts there");
    frame[at % SECTOR_BYTES + path.len() - 1] ^= 1;
    let body_crc = crc32fast::hash(&frame[body]);
    frame[12..16].copy_from_slice(&body_crc.to_be_bytes());
    let header_crc = crc32fast::hash(&frame[..16]) ^ salt;
    frame[16..20].copy_from_slice(&header_crc.to_be_bytes());
}

/// Damages a write that has a later flush behind it, so that it cannot pass for a torn tail.
/// Returns the file and the offset.
async fn kill_and_flip_a_bit(member: &mut Member) -> (PathBuf, usize) {
    let file = member.files("log-").remove(0);
    let offset_of = |path: &str| {
        fs::read(&file).unwrap().windows(path.len()).rposition(|bytes| bytes == path.as_bytes())
    };
    for path in ["/in-the-middle", "/at-the-end"] {
        member.create(path).await;
        until("the write to be logged", async || offset_of(path).is_some()).await;
    }
    member.kill().await;

    let (offset, mut bytes) = (offset_of("/in-the-middle").unwrap(), fs::read(&file).unwrap());
    bytes[offset] ^= 1;
    fs::write(&file, bytes).unwrap();
    (file, offset)
}
