use std::collections::BTreeMap;
use std::fmt;

use crate::wire::Password;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(pub u64);

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// A session as one connection holds it. Each resume raises the generation, which fences off
/// whatever earlier connections still have in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SessionKey {
    pub id: SessionId,
    pub generation: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Session {
    pub key: SessionKey,
    pub timeout_ms: u32,
    pub password: Password,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Sessions {
    pub live: BTreeMap<SessionId, Session>,
    pub last_id: u64,
}

impl Sessions {
    pub fn open(&mut self, timeout_ms: u32, password: Password, time_ms: i64) -> Session {
        // Ids follow the clock, so that those of an earlier ensemble do not come round again, and
        // stay positive, clear of the values that mark containers and TTL nodes.
        let from_clock = (time_ms.clamp(0, 1 << 46) as u64) << 16;
        self.last_id = from_clock.max(self.last_id + 1);
        let key = SessionKey { id: SessionId(self.last_id), generation: 0 };
        let session = Session { key, timeout_ms, password };
        self.live.insert(key.id, session);
        session
    }

    pub fn attach(&mut self, key: SessionKey, timeout_ms: u32) -> Option<Session> {
        let session = self.live.get_mut(&key.id).filter(|session| session.key == key)?;
        session.key.generation = key.generation.wrapping_add(1);
        session.timeout_ms = timeout_ms;
        Some(*session)
    }

    pub fn is_current(&self, key: SessionKey) -> bool {
        self.live.get(&key.id).is_some_and(|session| session.key == key)
    }
}
