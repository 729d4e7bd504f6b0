//! Real directories, reopened after each kind of mishap.

use std::fs;
use std::path::PathBuf;

use bytes::Bytes;
use tempfile::TempDir;

use super::*;
use crate::host::Os;
use crate::metrics::Metrics;
use crate::state::State;

const SECTOR: usize = 512;

type Harm<T> = fn(&mut T);

struct Fixture {
    root: TempDir,
    config: Config,
}

impl Fixture {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let config = Config {
            data_dir: root.path().join("data"),
            log_dir: root.path().join("log"),
            ..Config::default()
        };
        Self { root, config }
    }

    /// Entries 0 to 9 of term 1, each in a frame of two sectors.
    async fn with_ten_entries() -> Self {
        let fixture = Self::new();
        fixture.run(async |log, _| append(log, 1, 0..10, 600).await).await.unwrap();
        fixture
    }

    async fn open(&self) -> Result<Storage, StorageError> {
        let claimed = Storage::claim(&Os, &self.config, &Room::default())?;
        Storage::open(
            Arc::new(Os),
            self.config.clone(),
            claimed,
            Metrics::default().log_sync_seconds,
        )
        .await
    }

    async fn run<T>(
        &self,
        work: impl AsyncFnOnce(&Log, &Snapshots) -> T,
    ) -> Result<T, StorageError> {
        let result = {
            let Storage { log, log_task, snapshots, .. } = self.open().await?;
            tokio::select! {
                error = log_task => return Err(error.into()),
                result = work(&log, &snapshots) => result,
            }
        };
        // The log's threads hold its directory until they have ended.
        while let Err(StorageError::InUse(_)) = Storage::claim(&Os, &self.config, &Room::default())
        {
            std::thread::yield_now();
        }
        Ok(result)
    }

    async fn entries(&self) -> Result<Vec<Entry>, StorageError> {
        self.open().await?.log.read(0, u64::MAX, usize::MAX)
    }

    async fn refusal(&self) -> String {
        let error = self.open().await.err().expect("it must not open");
        error.to_string().replace(self.root.path().to_str().unwrap(), "")
    }

    fn segment(&self, number: u64) -> PathBuf {
        self.config.log_dir.join(format!("paddock/log-{number:016x}"))
    }

    fn snapshot(&self, index: u64) -> PathBuf {
        self.config.data_dir.join(format!("paddock/snapshot-{index:016x}"))
    }
}

fn entries(term: u64, indexes: std::ops::Range<u64>, size: usize) -> Vec<Entry> {
    let body = |index| Bytes::from(vec![(term + index) as u8 | 1; size]);
    indexes
        .map(|index| Entry { position: Position { term, index }, kind: 1, body: body(index) })
        .collect()
}

async fn append(log: &Log, term: u64, indexes: std::ops::Range<u64>, size: usize) {
    for entry in entries(term, indexes, size) {
        log.append([entry]);
        log.flush().await.unwrap();
    }
}

fn edit(path: PathBuf, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(&path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// Takes a snapshot at `index`, which a new state can be told from by its zxid.
async fn snapshot(snapshots: &Snapshots, index: u64) {
    let mut state = State::new(0);
    (1..=index).for_each(|term| state.enter_term(term));
    snapshots.write(index, Bytes::from_static(b"label"), &state.image()).await.unwrap();
}

#[tokio::test]
async fn entries_truncations_and_the_vote_survive_a_restart() {
    let fixture = Fixture::with_ten_entries().await;
    let overrule = async |log: &Log, _: &Snapshots| {
        log.set_vote(Bytes::from_static(b"vote"));
        log.truncate(6);
        append(log, 2, 6..8, 10).await;
    };
    fixture.run(overrule).await.unwrap();

    assert_eq!(
        fixture.entries().await.unwrap(),
        [entries(1, 0..6, 600), entries(2, 6..8, 10)].concat()
    );
    let storage = fixture.open().await.unwrap();
    assert_eq!((&storage.log.markers().vote[..], storage.identity.boot), (&b"vote"[..], 4));
}

#[tokio::test]
async fn a_torn_last_frame_is_dropped_and_the_log_goes_on() {
    const LAST: usize = 19 * SECTOR;
    let tears: [(&str, Harm<Vec<u8>>); 3] = [
        ("cut short", |bytes| bytes.truncate(LAST + SECTOR)),
        ("its first sector lost", |bytes| bytes[LAST..LAST + SECTOR].fill(0)),
        ("its second sector lost", |bytes| bytes[LAST + SECTOR..].fill(0)),
    ];
    for (how, tear) in tears {
        let fixture = Fixture::with_ten_entries().await;
        edit(fixture.segment(1), tear);
        fixture.run(async |log, _| append(log, 2, 9..11, 10).await).await.unwrap();
        assert_eq!(
            fixture.entries().await.unwrap(),
            [entries(1, 0..9, 600), entries(2, 9..11, 10)].concat(),
            "{how}"
        );
    }
}

#[tokio::test]
async fn damage_before_the_last_frame_is_refused_with_its_place() {
    let harms: [(usize, Harm<Vec<u8>>); 5] = [
        (0, |bytes| bytes[11] ^= 2),
        (0, |bytes| bytes[33] ^= 1),
        (SECTOR, |bytes| bytes[SECTOR + 3] ^= 1),
        (9 * SECTOR, |bytes| bytes[10 * SECTOR] ^= 1),
        (7 * SECTOR, |bytes| bytes[4096..8192].fill(0)),
    ];
    for (offset, harm) in harms {
        let fixture = Fixture::with_ten_entries().await;
        edit(fixture.segment(1), harm);
        let refusal = fixture.refusal().await;
        assert!(
            refusal.starts_with(&format!(
                "/log/paddock/log-0000000000000001 is damaged at offset {offset}:"
            )),
            "{refusal}"
        );
    }
}

#[tokio::test]
async fn a_loss_at_the_seam_of_segments_is_not_taken_for_a_torn_tail() {
    let harms: [(&str, Harm<Fixture>); 3] = [
        ("0001 is damaged at offset 9728", |fixture| {
            edit(fixture.segment(1), |bytes| bytes[20 * SECTOR] ^= 1)
        }),
        ("0002 is damaged at offset 0: it is missing", |fixture| {
            fs::remove_file(fixture.segment(2)).unwrap()
        }),
        ("the segment before it is missing", |fixture| {
            fs::remove_file(fixture.segment(1)).unwrap()
        }),
    ];
    for (expected, harm) in harms {
        let mut fixture = Fixture::with_ten_entries().await;
        for indexes in [10..12, 12..14] {
            fixture.run(async |log, _| append(log, 1, indexes, 600).await).await.unwrap();
        }
        harm(&mut fixture);
        let refusal = fixture.refusal().await;
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[tokio::test]
async fn purged_segments_go_and_their_old_frames_never_come_back() {
    const SIZE: usize = 1 << 20;
    let fixture = Fixture::new();
    let churn = async |log: &Log, snapshots: &Snapshots| {
        for (start, end) in [(0, 1), (1, 20), (20, 35), (35, 50), (50, 60)] {
            append(log, 1, start..end, SIZE).await;
            snapshot(snapshots, start).await;
            log.purge(Position { term: 1, index: start });
            log.flush().await.unwrap();
            while fixture.segment(1).exists() {
                log.flush().await.unwrap();
            }
        }
        // Most of these have left the cache.
        assert!(log.read(0, 60, usize::MAX).unwrap() == entries(1, 51..60, SIZE));
    };
    fixture.run(churn).await.unwrap();
    assert!(fixture.entries().await.unwrap() == entries(1, 51..60, SIZE));
}

#[tokio::test]
async fn a_damaged_snapshot_gives_way_to_an_older_one_that_the_log_continues() {
    let fixture = Fixture::with_ten_entries().await;
    let take_three = async |log: &Log, snapshots: &Snapshots| {
        for index in [2, 4, 6] {
            snapshot(snapshots, index).await;
        }
        log.purge(Position { term: 1, index: 4 });
        log.flush().await.unwrap();
    };
    fixture.run(take_three).await.unwrap();
    let loaded_epoch =
        async || fixture.open().await.unwrap().newest_snapshot.unwrap().state.zxid().0 >> 32;
    assert_eq!(loaded_epoch().await, 6);

    edit(fixture.snapshot(6), |bytes| bytes[100] ^= 1);
    assert_eq!(loaded_epoch().await, 4);
    edit(fixture.snapshot(4), |bytes| bytes.truncate(bytes.len() - 8));
    assert!(fixture.refusal().await.contains("snapshot-0000000000000006 is damaged at offset 29"));
}

#[tokio::test]
async fn half_of_a_members_files_are_never_taken_for_all() {
    let fixture = Fixture::with_ten_entries().await;
    fs::remove_dir_all(&fixture.config.data_dir).unwrap();
    assert!(fixture.refusal().await.contains("the identity file is missing"));

    let fixture = Fixture::with_ten_entries().await;
    fs::remove_dir_all(&fixture.config.log_dir).unwrap();
    assert!(fixture.refusal().await.contains("its log is not in /log/paddock"));

    let (mut fixture, other) =
        (Fixture::with_ten_entries().await, Fixture::with_ten_entries().await);
    fixture.config.log_dir = other.config.log_dir.clone();
    assert!(fixture.refusal().await.contains("the log belongs with another dataDir"));
}

#[tokio::test]
async fn a_newer_format_is_not_taken_for_damage() {
    let fixture = Fixture::with_ten_entries().await;
    edit(fixture.segment(1), |bytes| {
        bytes[..16].copy_from_slice(&preamble::Magic(*b"PADDOCKL").with_version(2))
    });
    assert!(fixture.refusal().await.contains("was written by a newer Paddock (format 2)"));
}
