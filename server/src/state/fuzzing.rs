//! Applies encoded operations on two members, one of which keeps reloading its snapshot.

use super::*;
use crate::fuzzing::Target;

pub const TARGET: Target = Target { run, examples };

/// The first session of a state whose clock shows 0.
const SESSION: SessionKey = SessionKey { id: SessionId(1), generation: 0 };
pub const CONFIGURE: Operation = Operation::Configure(Agreement {
    feature_level: 1,
    policy: Policy { skip_acl: false, ..Policy::from_bits(!0) },
    data_bytes_max: 1 << 16,
});

fn run(operations: &[u8]) {
    replay(operations);
}

fn replay(operations: &[u8]) -> State {
    let _ = Batch::decode(operations);
    let (mut steady, mut restarting) = (State::new(1), State::new(2));
    let (mut changes, mut other_changes) = (Changes::default(), Changes::default());
    let batch = Batch { time_ms: 0, origin: None, operations };
    for (count, operation) in (0..).zip(batch.operations().map_while(Result::ok)) {
        let time_ms = count / 4 * 1000;
        let outcome = steady.apply(operation, time_ms, &mut changes);
        assert_eq!(restarting.apply(operation, time_ms, &mut other_changes), outcome);
        let event = |change: Change| (change.kind, change.path.to_vec());
        assert!(changes.iter().map(event).eq(other_changes.iter().map(event)));
        if count % 4 == 3 {
            restarting = reloaded(&restarting.image(), count as u64);
        }
    }
    assert_eq!(reloaded(&restarting.image(), 0).totals(), steady.totals());
    assert_eq!(restarting.digest(), steady.digest());
    steady
}

fn examples() -> Vec<Vec<u8>> {
    let (mut encoded, writes) = (Vec::new(), examples::writes());
    let open = Operation::OpenSession { timeout_ms: 1, password: [7; 16] };
    let writes = writes.iter().map(|&(opcode, ref body)| Operation::Write {
        session: SESSION,
        caller: Caller(&[1, 127, 0, 0, 1]),
        opcode,
        body,
    });
    [CONFIGURE, open]
        .into_iter()
        .chain(writes)
        .for_each(|operation| operation.encode(&mut encoded));
    let endings = [
        Operation::PublishConfig(b"version=0"),
        Operation::AttachSession { session: SESSION, timeout_ms: 2 },
        Operation::ExpireSession(SESSION),
        Operation::Reap { path: b"/a/5", never_used_ms: Some(1) },
        Operation::Recover,
    ];
    let ended = |ending: Operation| {
        let mut encoded = encoded.clone();
        ending.encode(&mut encoded);
        encoded
    };
    endings.map(ended).into()
}

pub fn example_state() -> State {
    replay(&examples()[0])
}

pub fn reloaded(image: &Image, seed: u64) -> State {
    let mut loader = Loader::default();
    image.chunks().for_each(|chunk| loader.feed(&chunk).unwrap());
    loader.finish(seed).unwrap()
}
