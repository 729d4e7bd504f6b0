use std::collections::BTreeSet;

use openssl::sha::sha256;

/// Some 4 MiB, and room for 200 logins a second within the usual clock skew.
pub const AUTHENTICATORS_MAX: usize = 1 << 16;

/// The authenticators that are still young enough to be taken.
#[derive(Default)]
pub struct Replays {
    /// When each was made, and its hash.
    seen: BTreeSet<(i64, [u8; 32])>,
    forgotten_through: Option<i64>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Novelty {
    New,
    Seen,
    /// Others of its age had to be forgotten.
    Unknown,
}

impl Replays {
    /// Those made before `earliest` are refused for their age, and need no remembering.
    pub(super) fn note(&mut self, authenticator: &[u8], made_at: i64, earliest: i64) -> Novelty {
        let novelty = match self.seen.insert((made_at, sha256(authenticator))) {
            false => Novelty::Seen,
            true if Some(made_at) <= self.forgotten_through => Novelty::Unknown,
            true => Novelty::New,
        };
        while let Some(&(oldest, _)) = self.seen.first()
            && (oldest < earliest || self.seen.len() > AUTHENTICATORS_MAX)
        {
            self.seen.pop_first();
            self.forgotten_through = self.forgotten_through.max(Some(oldest));
        }
        novelty
    }
}
