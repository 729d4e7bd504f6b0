//! Clients that check Paddock's promises, and a nemesis that tries to break them. The two binaries
//! set them on a simulated ensemble and on a real one.

pub mod clients;
pub mod history;
pub mod nemesis;
pub mod trial;
