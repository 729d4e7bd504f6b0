//! From zoo.cfg and `myid` to typed settings.

mod settings;

pub use settings::*;
