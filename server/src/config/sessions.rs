//! ZooKeeper's local sessions, as far as a client can tell. Here every session is replicated.

use super::error::ConfigError;
use super::load::flag;
use super::properties::Properties;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocalSessions {
    Off,
    /// A session with no ephemeral node may go on at a read-only member.
    Upgrading,
    /// It also may never have one.
    Only,
}

pub fn take(file: &mut Properties) -> Result<LocalSessions, ConfigError> {
    let upgrades = flag(file, "localSessionsUpgradingEnabled", false)?;
    Ok(match (flag(file, "localSessionsEnabled", false)?, upgrades) {
        (false, _) => LocalSessions::Off,
        (true, true) => LocalSessions::Upgrading,
        (true, false) => LocalSessions::Only,
    })
}
