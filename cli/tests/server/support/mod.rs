//! Processes, clients and patience.

pub mod certificates;
mod command;
mod ensemble;
mod load;
mod member;
mod ports;
pub mod raw;
mod wait;

use std::fs;
use std::path::Path;

use zookeeper_client::{Acls, CreateMode, CreateOptions};

pub use self::command::{Run, paddock};
pub use self::ensemble::Ensemble;
pub use self::load::{Load, Outcome};
pub use self::member::Member;
pub use self::wait::{eventually, for_a_while, in_time, until};

pub const PERSISTENT: &CreateOptions = &CreateMode::Persistent.with_acls(Acls::anyone_all());
pub const EPHEMERAL: &CreateOptions = &CreateMode::Ephemeral.with_acls(Acls::anyone_all());

pub fn copy_files(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
    }
}

#[track_caller]
pub fn assert_contains(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}
