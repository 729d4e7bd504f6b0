//! Which request a session sends next.

use paddock_server::wire::CreateMode;

use super::Args;
use super::request::{Request, keyed_path};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// setData
    Set,
    /// getData
    Get,
    /// getData and setData, by --read-percent
    Mixed,
    /// Create a node and delete it, as two requests
    CreateDelete,
}

/// The endless requests of one session.
pub enum Script {
    ReadWrite { get: Request, set: Request, read_percent: u8, keys: u32, random: fastrand::Rng },
    CreateDelete { create: Request, delete: Request, key: u32, stride: u32, exists: bool },
}

impl Script {
    /// The same for every run with these arguments, so that two servers get the same requests.
    pub fn new(args: &Args, root: &str, session_index: u32) -> Self {
        let path = keyed_path(root);
        let read_write = |read_percent| Self::ReadWrite {
            get: Request::get_data(&path),
            set: Request::set_data(&path, args.value_bytes),
            read_percent,
            keys: args.keys,
            random: fastrand::Rng::with_seed(session_index.into()),
        };
        match args.workload {
            Workload::Set => read_write(0),
            Workload::Get => read_write(100),
            Workload::Mixed => read_write(args.read_percent),
            // Sessions take their keys in turns, so no two meet on a node.
            Workload::CreateDelete => Self::CreateDelete {
                create: Request::create(&path, args.value_bytes, CreateMode::Persistent),
                delete: Request::delete(&path),
                key: session_index,
                stride: args.sessions,
                exists: false,
            },
        }
    }

    /// A request and the key to send it for.
    pub fn next(&mut self) -> (&Request, u32) {
        match self {
            Self::ReadWrite { get, set, read_percent, keys, random } => {
                (if random.u8(..100) < *read_percent { get } else { set }, random.u32(..*keys))
            }
            Self::CreateDelete { create, delete, key, stride, exists } => {
                *exists = !*exists;
                if *exists {
                    *key = key.wrapping_add(*stride);
                }
                (if *exists { create } else { delete }, *key)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use paddock_server::wire::OpCode;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        args: Args,
    }

    fn requests(flags: &str, session_index: u32, count: usize) -> Vec<(OpCode, u32)> {
        let Command { args } = Command::parse_from(format!("bench {flags}").split(' '));
        let mut script = Script::new(&args, "/bench", session_index);
        let next = |_| {
            let (request, key) = script.next();
            (request.op, key)
        };
        (0..count).map(next).collect()
    }

    #[test]
    fn reads_take_their_share_and_every_key_is_used() {
        for (workload, expected) in [("set", 0..=0), ("get", 1000..=1000), ("mixed", 870..=930)] {
            let requests = requests(&format!("--keys 10 --workload {workload}"), 0, 1000);
            let reads = requests.iter().filter(|(op, _)| *op == OpCode::GetData).count();
            assert!(expected.contains(&reads), "{workload} made {reads} reads");
            let keys: std::collections::BTreeSet<_> =
                requests.iter().map(|(_, key)| *key).collect();
            assert_eq!(keys, (0..10).collect());
        }
    }

    #[test]
    fn a_session_deletes_what_it_created() {
        use OpCode::{Create, Delete};
        let requests = requests("--workload create-delete --sessions 3", 1, 4);
        assert_eq!(requests, [(Create, 4), (Delete, 4), (Create, 7), (Delete, 7)]);
    }
}
