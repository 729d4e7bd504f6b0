use super::{Acl, Caller, Permission};
use crate::wire::ErrorCode;

/// The settings that change the outcome of a write, and so must be the same on every member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub skip_acl: bool,
    pub enforce_quota: bool,
    pub ttl_nodes: bool,
}

impl Policy {
    /// Each setting's key in zoo.cfg and its value, in the order of [`Self::bits`].
    pub fn settings(self) -> [(&'static str, bool); 3] {
        [
            ("skipACL", self.skip_acl),
            ("enforceQuota", self.enforce_quota),
            ("extendedTypesEnabled", self.ttl_nodes),
        ]
    }

    pub fn bits(self) -> u32 {
        self.settings().iter().rev().fold(0, |bits, &(_, on)| bits << 1 | u32::from(on))
    }

    pub const fn from_bits(bits: u32) -> Self {
        Self { skip_acl: bits & 1 != 0, enforce_quota: bits & 2 != 0, ttl_nodes: bits & 4 != 0 }
    }

    pub fn authorize(self, caller: Caller, wanted: Permission, acl: &Acl) -> Result<(), ErrorCode> {
        (self.skip_acl || acl.grants(wanted, caller)).then_some(()).ok_or(ErrorCode::NoAuth)
    }
}
