use super::{Acl, Caller, Permission};
use crate::wire::ErrorCode;

/// The settings that change the outcome of a write, and so must be the same on every member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub skip_acl: bool,
    pub enforce_quota: bool,
    pub ttl_nodes: bool,
    /// Whether an ACL may have an entry of this scheme.
    pub sasl_acls: bool,
    pub x509_acls: bool,
    pub reconfig: bool,
}

impl Policy {
    /// Each setting's name and value, in the order of [`Self::bits`].
    pub fn settings(self) -> [(&'static str, bool); 6] {
        [
            ("skipACL", self.skip_acl),
            ("enforceQuota", self.enforce_quota),
            ("extendedTypesEnabled", self.ttl_nodes),
            ("the sasl scheme", self.sasl_acls),
            ("the x509 scheme", self.x509_acls),
            ("reconfigEnabled", self.reconfig),
        ]
    }

    pub fn bits(self) -> u32 {
        self.settings().iter().rev().fold(0, |bits, &(_, on)| bits << 1 | u32::from(on))
    }

    pub const fn from_bits(bits: u32) -> Self {
        Self {
            skip_acl: bits & 1 != 0,
            enforce_quota: bits & 2 != 0,
            ttl_nodes: bits & 4 != 0,
            sasl_acls: bits & 8 != 0,
            x509_acls: bits & 16 != 0,
            reconfig: bits & 32 != 0,
        }
    }

    pub fn authorize(self, caller: Caller, wanted: Permission, acl: &Acl) -> Result<(), ErrorCode> {
        (self.skip_acl || acl.grants(wanted, caller)).then_some(()).ok_or(ErrorCode::NoAuth)
    }
}
