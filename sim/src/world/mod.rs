//! The simulated machines, and the network between them.

mod disk;
mod machine;
mod network;
mod process;

pub use self::disk::Disk;
pub use self::machine::Machine;
pub use self::network::{Endpoint, Network};
pub use self::process::Process;
