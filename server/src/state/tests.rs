//! What the comparison with ZooKeeper cannot reach: time, overflow, resending and snapshots.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::examples::{Sent, create, delete, multi, set};
use super::fuzzing::reloaded;
use super::*;
use crate::wire::{EventKind, Lookup, OpCode};

/// A state with one session.
struct Member {
    state: State,
    session: SessionKey,
    time_ms: i64,
    changes: Changes,
}

impl Member {
    fn new(seed: u64) -> Self {
        let session = SessionKey { id: SessionId(0), generation: 0 };
        let mut member =
            Self { state: State::new(seed), session, time_ms: 1, changes: Changes::default() };
        let policy = Policy { ttl_nodes: true, enforce_quota: true, ..Policy::default() };
        member.apply(Operation::Configure(Agreement {
            feature_level: 1,
            policy,
            data_bytes_max: 1 << 30,
        }));
        member.open_session();
        member
    }

    fn open_session(&mut self) {
        let Outcome::Attached(session) =
            self.apply(Operation::OpenSession { timeout_ms: 1, password: [7; 16] })
        else {
            panic!("a session can always be opened");
        };
        self.session = session.key;
    }

    /// By way of the log's encoding.
    fn apply(&mut self, operation: Operation) -> Outcome<'static> {
        let mut operations = Vec::new();
        operation.encode(&mut operations);
        let entry = Batch { time_ms: self.time_ms, origin: None, operations: &operations }.encode();
        let batch = Batch::decode(entry.leak()).unwrap();
        let decoded = batch.operations().next().unwrap().unwrap();
        assert_eq!(decoded, operation);
        self.state.apply(decoded, batch.time_ms, &mut self.changes)
    }

    fn send(&mut self, (opcode, body): &Sent) -> Outcome<'static> {
        self.apply(Operation::Write {
            session: self.session,
            caller: Caller::default(),
            opcode: *opcode,
            body,
        })
    }

    #[track_caller]
    fn write(&mut self, sent: Sent) -> Written<'static> {
        match self.send(&sent) {
            Outcome::Written(Ok(written)) => written,
            other => panic!("the write gave {other:?}"),
        }
    }

    fn due(&self, never_used_ms: Option<u64>) -> Vec<String> {
        let due = self.state.due_for_reaping(self.time_ms, never_used_ms);
        due.map(|path| String::from_utf8(path).unwrap()).collect()
    }

    fn edit(&mut self, path: &str, edit: impl FnOnce(&mut Meta)) {
        let slot = self.state.tree.find(path.as_bytes()).unwrap();
        self.state.tree.update(slot, |node| node.edit_meta(edit));
    }
}

/// Each node's path, and all that a client could read of it.
fn contents(state: &State) -> BTreeMap<Vec<u8>, Vec<u8>> {
    let read = |path: Vec<u8>| {
        let mut reply = Vec::new();
        for lookup in [Lookup::Data, Lookup::Acl, Lookup::DescendantCount] {
            state.look_up(lookup, &path, Caller::default(), &mut reply).unwrap();
        }
        (path, reply)
    };
    state.tree.subtree(Slot::ROOT).map(|slot| read(state.tree.path(slot))).collect()
}

#[test]
fn only_the_next_batch_of_a_stream_is_applied() {
    let cases = [
        ("a stream starts at one", (1, 2), false),
        ("the first is applied", (1, 1), true),
        ("a copy is skipped", (1, 1), false),
        ("one that overtook a lost one is skipped", (1, 3), false),
        ("the lost one comes again", (1, 2), true),
        ("a new boot starts at one too", (2, 3), false),
        ("a new boot takes over", (2, 1), true),
        ("the old boot's stragglers are skipped", (1, 3), false),
        ("even its first", (1, 1), false),
    ];
    let mut state = State::new(0);
    for (promise, (boot, number), expected) in cases {
        assert_eq!(
            state.accept_batch(Origin { incarnation: 9, boot, number }),
            expected,
            "{promise}"
        );
    }
}

#[test]
fn zxids_rise_across_terms_and_past_the_end_of_the_counter() {
    let mut member = Member::new(0);
    member.state.enter_term(7);
    member.write(create("/a", 0, b""));
    assert_eq!(member.state.zxid(), Zxid(0x1_0000_0001));

    member.state.zxid = Zxid(0x1_ffff_ffff);
    member.write(set("/a", b""));
    assert_eq!(member.state.zxid(), Zxid(0x2_0000_0000));
    member.state.enter_term(8);
    assert_eq!(member.state.zxid(), Zxid(0x3_0000_0000));
}

#[test]
fn a_resumed_session_fences_off_its_earlier_connection() {
    let mut member = Member::new(0);
    let (old, zxid) = (member.session, member.state.zxid());
    let attach = Operation::AttachSession { session: old, timeout_ms: 5 };
    assert!(matches!(member.apply(attach), Outcome::Attached(Session { timeout_ms: 5, .. })));

    assert_eq!(member.send(&create("/late", 0, b"")), Outcome::Superseded);
    assert_eq!(member.apply(attach), Outcome::Superseded);
    assert_eq!(member.apply(Operation::ExpireSession(old)), Outcome::Superseded);
    assert_eq!((member.state.zxid(), member.state.sessions().len()), (zxid, 1));
}

#[test]
fn expiry_removes_a_sessions_ephemerals_under_one_zxid() {
    let mut member = Member::new(0);
    member.write(create("/theirs", 1, b""));
    member.open_session();
    member.write(multi([create("/b", 1, b""), create("/a", 1, b"")]));
    let before = member.state.zxid();

    assert_eq!(
        member.apply(Operation::ExpireSession(member.session)),
        Outcome::Ended(member.session.id)
    );
    let deleted = member.changes.iter().filter(|change| change.kind == EventKind::Deleted);
    assert_eq!(deleted.map(|change| change.path).collect::<Vec<_>>(), [b"/a", b"/b"]);
    assert_eq!((member.state.zxid().0, member.state.totals().ephemerals), (before.0 + 1, 1));
    assert_eq!(member.send(&create("/orphan", 1, b"")), Outcome::Superseded);
}

#[test]
fn a_recovery_ends_every_session_and_leaps_past_the_zxids_that_may_be_lost() {
    const START_OF_2020_MS: i64 = 1_577_836_800_000;
    let cases = [
        ("the epoch comes from the clock", 3, START_OF_2020_MS + 5_000_000, 5000),
        ("a clock that is behind still raises it", 7000, START_OF_2020_MS + 5_000_000, 7001),
        ("so does one before 2020", 3, -1, 4),
        ("one far ahead leaves zxids positive, with room", 3, i64::MAX, 0x3fff_ffff),
    ];
    for (promise, epoch, time_ms, expected_epoch) in cases {
        let mut member = Member::new(0);
        member.write(multi([create("/kept", 0, b""), create("/kept/first", 1, b"")]));
        member.open_session();
        member.write(create("/second", 1, b""));
        (member.state.zxid, member.time_ms) = (Zxid(epoch << 32 | 9), time_ms);

        assert_eq!(member.apply(Operation::Recover), Outcome::Done);

        assert_eq!(member.state.zxid().0 >> 32, expected_epoch, "{promise}");
        assert_eq!((member.state.sessions().len(), member.state.totals().ephemerals), (0, 0));
        assert!(member.state.tree.find(b"/kept").is_some());
        assert_eq!(member.send(&create("/late", 0, b"")), Outcome::Superseded);
    }
}

#[test]
fn containers_and_ttl_nodes_are_reaped_only_while_they_are_due() {
    let mut member = Member::new(0);
    for (path, flags) in [("/unused", 4), ("/used", 4), ("/used/child", 0), ("/ttl", 5)] {
        member.write(create(path, flags, b""));
    }
    member.time_ms += 1000;
    assert_eq!(member.due(None), [""; 0]);
    member.time_ms += 1;
    member.write(delete("/used/child"));
    assert_eq!(member.due(None), ["/used", "/ttl"]);
    assert_eq!(member.due(Some(1000)), ["/unused", "/used", "/ttl"]);

    // It is renewed after the leader's scan, and before its proposal is applied.
    member.write(set("/ttl", b""));
    for path in [&b"/ttl"[..], b"/used"] {
        member.apply(Operation::Reap { path, never_used_ms: None });
    }
    assert!(member.state.stat(b"/ttl").is_some() && member.state.stat(b"/used").is_none());
}

#[test]
fn sequence_numbers_go_on_past_javas_int_until_ten_digits_are_spent() {
    let mut member = Member::new(0);
    for sequence in [2_147_483_648, 9_999_999_999] {
        member.edit("/", |meta| meta.children_created = sequence);
        let path = format!("/n{sequence}").into_bytes().into();
        assert_eq!(member.write(create("/n", 2, b"")), Written::Created { path, stat: None });
    }
    assert_eq!(member.send(&create("/n", 2, b"")), Outcome::Written(Err(ErrorCode::BadArguments)));
}

#[test]
fn a_version_wraps_as_javas_int_does() {
    let mut member = Member::new(0);
    member.edit("/", |meta| meta.version = i32::MAX);
    assert!(
        matches!(member.write(set("/", b"")), Written::Updated(stat) if stat.version == i32::MIN)
    );
}

#[test]
fn a_sessions_ephemerals_are_limited_by_the_length_of_their_paths() {
    let mut member = Member::new(0);
    member.state.agreement.data_bytes_max = 4 * 3000;
    let parent = format!("/{}", "p".repeat(1000));
    let child = |name| create(&format!("{parent}/{name}"), 1, b"");
    member.write(create(&parent, 0, b""));
    member.write(multi([child("a"), child("b")]));
    member.state = reloaded(&member.state.image(), 1);

    assert_eq!(member.send(&child("c")), Outcome::Written(Err(ErrorCode::QuotaExceeded)));
    assert_eq!(member.changes.excess, Some(Excess::Ephemerals { limit: 3000 }));
    member.write(delete(&format!("{parent}/a")));
    member.write(child("c"));
    member.open_session();
    member.write(child("d"));
}

#[test]
fn a_multi_cannot_take_the_data_past_its_limit() {
    let mut member = Member::new(0);
    member.write(create("/a", 0, &[0; 1000]));
    member.state.agreement.data_bytes_max = member.state.totals().footprint;

    let written = member.write(multi([delete("/a"), create("/b", 0, &[0; 1001])]));
    assert_eq!(
        written,
        Written::RolledBack { items: 2, failed_at: 1, code: ErrorCode::QuotaExceeded }
    );
    assert!(matches!(member.changes.excess, Some(Excess::Data { .. })));
    member.write(multi([delete("/a"), create("/b", 0, &[0; 1000])]));
    assert!(member.changes.excess.is_none() && member.state.stat(b"/b").is_some());
}

/// Few names, so that writes meet. Some lie under the quota root, and some are not valid.
fn any_write() -> impl Strategy<Value = Sent> {
    let path = || "(/zookeeper/quota)?(/[ab]){1,3}(/zookeeper_limits|/zookeeper_stats|/)?";
    let data = || {
        let limits = Just(b"count=2,bytes=-1=;byteHardLimit=700".to_vec());
        prop_oneof![
            limits,
            (0..3_usize, any::<u8>()).prop_map(|(size, byte)| vec![byte; size * 300])
        ]
    };
    let step = || {
        prop_oneof![
            2 => ("(/zookeeper/quota)?(/[ab]){1,2}", data()).prop_map(|(path, data)| create(&path, 0, &data)),
            2 => (path(), 0..7, data()).prop_map(|(path, flags, data)| create(&path, flags, &data)),
            2 => (path(), data()).prop_map(|(path, data)| set(&path, &data)),
            2 => path().prop_map(|path| delete(&path)),
        ]
    };
    prop_oneof![
        12 => step(),
        8 => prop::collection::vec(step(), 0..5).prop_map(multi),
        1 => Just((OpCode::CloseSession, Vec::new())),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_member_that_keeps_reloading_snapshots_agrees_with_one_that_never_does(
        writes in prop::collection::vec(any_write(), 60),
    ) {
        let (mut steady, mut restarting) = (Member::new(1), Member::new(2));
        for (seed, write) in (3..).zip(&writes) {
            let outcome = steady.send(write);
            prop_assert_eq!(&restarting.send(write), &outcome);
            if let Outcome::Ended(_) = outcome {
                steady.open_session();
                restarting.open_session();
            }
            restarting.state = reloaded(&restarting.state.image(), seed);
            prop_assert_eq!(restarting.state.totals(), steady.state.totals());
        }
        prop_assert_eq!(contents(&restarting.state), contents(&steady.state));
    }

    #[test]
    fn neither_a_failed_write_nor_an_earlier_image_changes(writes in prop::collection::vec(any_write(), 60)) {
        let mut member = Member::new(0);
        for write in &writes {
            let (before, totals, image) = (contents(&member.state), member.state.totals(), member.state.image());
            match member.send(write) {
                Outcome::Written(Err(_) | Ok(Written::RolledBack { .. })) => {
                    prop_assert_eq!((&contents(&member.state), member.state.totals()), (&before, totals));
                    prop_assert_eq!(member.changes.iter().count(), 0);
                }
                Outcome::Ended(_) => member.open_session(),
                _ => {}
            }
            prop_assert_eq!(contents(&reloaded(&image, 0)), before);
        }
    }

    #[test]
    fn a_mangled_write_gets_an_answer_and_leaves_a_sound_state(
        writes in prop::collection::vec((any_write(), any::<prop::sample::Index>(), any::<u8>()), 60),
    ) {
        let mut member = Member::new(0);
        for ((opcode, mut body), at, byte) in writes.into_iter().filter(|((_, body), ..)| !body.is_empty()) {
            let at = at.index(body.len().min(80));
            if byte % 4 == 0 { body.truncate(at) } else { body[at] = byte }
            prop_assert!(matches!(member.send(&(opcode, body)), Outcome::Written(_)));
        }
        prop_assert_eq!(reloaded(&member.state.image(), 1).totals(), member.state.totals());
    }
}
