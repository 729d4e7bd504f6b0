//! What the fuzzer feeds: each parser, and apply. The ordinary tests feed them too, briefly.

use crate::{clients, config, quorum, state, storage};

pub struct Target {
    /// Takes any bytes, and panics only on a fault of ours.
    pub run: fn(&[u8]),
    /// Valid inputs to start from.
    pub examples: fn() -> Vec<Vec<u8>>,
}

pub const CONNECTION: Target = clients::fuzzing::TARGET;
pub const APPLY: Target = state::fuzzing::TARGET;
pub const FILES: Target = storage::fuzzing::TARGET;
pub const PEERS: Target = quorum::fuzzing::TARGET;
pub const CONFIG: Target = config::fuzzing::TARGET;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::RngSeed;

    use super::*;

    fn mangled(target: Target) -> impl Strategy<Value = Vec<u8>> {
        let edits = prop::collection::vec((any::<Index>(), any::<Option<u8>>()), 0..4);
        (select((target.examples)()), edits).prop_map(|(mut bytes, edits)| {
            for (at, byte) in edits {
                let at = at.index(bytes.len());
                bytes.splice(at..=at, byte);
            }
            bytes
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_mangled_connection_ends_and_leaves_nothing_behind(bytes in mangled(CONNECTION)) {
            (CONNECTION.run)(&bytes);
        }

        #[test]
        fn mangled_operations_have_one_outcome_on_every_member(bytes in mangled(APPLY)) {
            (APPLY.run)(&bytes);
        }

        #[test]
        fn a_mangled_file_is_refused_or_read_soundly(bytes in mangled(FILES)) {
            (FILES.run)(&bytes);
        }

        #[test]
        fn a_mangled_peer_message_is_refused_or_read_soundly(bytes in mangled(PEERS)) {
            (PEERS.run)(&bytes);
        }

        #[test]
        fn a_mangled_zoo_cfg_is_refused_by_name_or_read_soundly(bytes in mangled(CONFIG)) {
            (CONFIG.run)(&bytes);
        }
    }
}
