use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

pub fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 512, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() }
}

/// `sample` with a few bytes changed, added or taken out, or cut short. That reaches deeper into
/// a parser than noise does.
pub fn damaged(sample: impl Into<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let sample = sample.into();
    prop::collection::vec((0..8, any::<Index>(), any::<u8>()), 1..4).prop_map(move |edits| {
        let mut bytes = sample.clone();
        for (edit, place, byte) in edits {
            let at = place.index(bytes.len());
            match edit {
                0 => bytes.truncate(at + 1),
                1 => bytes.insert(at, byte),
                2 if bytes.len() > 1 => _ = bytes.remove(at),
                _ => bytes[at] = byte,
            }
        }
        bytes
    })
}
