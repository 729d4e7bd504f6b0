//! Joins `paddock_server::fuzzing` to libFuzzer.

use std::fs;
use std::path::Path;

#[macro_export]
macro_rules! target {
    ($name:ident) => {
        use paddock_server::fuzzing::$name;

        libfuzzer_sys::fuzz_target!(
            init: $crate::add_to_corpus(env!("CARGO_BIN_NAME"), ($name.examples)()),
            |bytes: &[u8]| ($name.run)(bytes)
        );
    };
}

pub fn add_to_corpus(target: &str, examples: Vec<Vec<u8>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).expect("the corpus can be made");
    for (number, example) in examples.iter().enumerate() {
        fs::write(corpus.join(format!("example-{number}")), example).expect("it can be written");
    }
}
