//! What a member tells monitors and auditors.

use super::error::ConfigError;
use super::leftovers::{self, When};
use super::properties::Properties;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MonitoringConfig {}

pub fn take(file: &mut Properties) -> Result<MonitoringConfig, ConfigError> {
    leftovers::refuse(file, &[("audit.enable", When::True, "the audit log")])?;
    Ok(MonitoringConfig {})
}
