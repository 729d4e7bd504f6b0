//! What a member tells monitors and auditors.

use super::error::{ConfigError, Invalid};
use super::load::{flag, listen_address};
use super::properties::Properties;
use super::{Address, value};

const COMMANDS_PATH: &str = "/commands";
/// The first parts of the admin port's other paths.
const TAKEN_PATHS: [&str; 4] = ["healthz", "readyz", "metrics", "v1"];

#[derive(Clone, Debug, PartialEq)]
pub struct MonitoringConfig {
    /// `audit.enable`.
    pub audits: bool,
    /// `admin.commandURL`, with no slash at its end.
    pub commands_path: String,
    /// A port for `/metrics` alone, where ZooKeeper's Prometheus provider is asked for.
    pub metrics_address: Option<Address>,
}

impl Default for MonitoringConfig {
    fn default() -> Self {
        Self { audits: false, commands_path: COMMANDS_PATH.into(), metrics_address: None }
    }
}

pub fn take(file: &mut Properties) -> Result<MonitoringConfig, ConfigError> {
    let audits = flag(file, "audit.enable", false)?;
    let logger = file.take("audit.impl.class");
    if let Some(entry) = logger.filter(|it| audits && !it.value.ends_with(".Slf4jAuditLogger")) {
        file.warn(&entry, "ignored: the audit log goes to standard error");
    }
    Ok(MonitoringConfig {
        audits,
        commands_path: file.get("admin.commandURL", commands_path)?.unwrap_or(COMMANDS_PATH.into()),
        metrics_address: metrics_address(file)?,
    })
}

fn commands_path(text: &str) -> Result<String, Invalid> {
    let parts: Vec<_> = text.split('/').filter(|part| !part.is_empty()).collect();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-._".contains(c);
    match parts.first() {
        Some(first) if TAKEN_PATHS.contains(first) => {
            Err(Invalid::new(format!("/{first} is in use on the admin port; choose another path")))
        }
        Some(_) if text.chars().all(is_plain) => Ok(format!("/{}", parts.join("/"))),
        _ => Err(Invalid::new("expected a path such as /commands, of letters, digits and -._")),
    }
}

fn metrics_address(file: &mut Properties) -> Result<Option<Address>, ConfigError> {
    let provider = file.take("metricsProvider.className");
    if !provider.is_some_and(|entry| entry.value.ends_with(".PrometheusMetricsProvider")) {
        return Ok(None);
    }
    let host = file.get("metricsProvider.httpHost", value::host)?;
    let port = file.get("metricsProvider.httpPort", value::listen_port)?.unwrap_or(7000);
    Ok(Some(listen_address(host, port)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commands_path_is_plain_and_hides_no_other() {
        assert_eq!(commands_path("/zk/admin/"), Ok("/zk/admin".into()));
        for bad in ["", "/", "/metrics", "/v1/x", "/{name}", "/a\"><b"] {
            assert!(commands_path(bad).is_err(), "{bad}");
        }
    }
}
