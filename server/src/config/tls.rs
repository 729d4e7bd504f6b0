//! TLS between members and on the admin port.

use std::path::PathBuf;

use super::error::ConfigError;
use super::load::flag;
use super::properties::{self, Properties, ReadFile};
use super::{PeerTls, TlsConfig, leftovers, value};

/// `None` unless something asks for TLS.
pub fn take(file: &mut Properties, read: ReadFile) -> Result<Option<TlsConfig>, ConfigError> {
    let peers = match (flag(file, "sslQuorum", false)?, flag(file, "portUnification", false)?) {
        (false, false) => PeerTls::Off,
        (false, true) => PeerTls::Accepted,
        (true, true) => PeerTls::Preferred,
        (true, false) => PeerTls::Required,
    };
    let admin_needs_certificate = flag(file, "admin.needClientAuth", false)?;
    let admin_needs_tls = flag(file, "admin.forceHttps", false)? || admin_needs_certificate;
    if !flag(file, "admin.portUnification", false)? && !admin_needs_tls && peers == PeerTls::Off {
        return Ok(None);
    }
    leftovers::refuse_unsupported_tls(file)?;
    Ok(Some(TlsConfig {
        key_store: store(file, "ssl.quorum.keyStore.location", "ssl.quorum.keyStore.type")?,
        trust_store: store(file, "ssl.quorum.trustStore.location", "ssl.quorum.trustStore.type")?,
        key_password: key_password(file, read)?,
        checks_server_names: flag(file, "ssl.quorum.hostnameVerification", true)?,
        checks_client_names: flag(file, "ssl.quorum.clientHostnameVerification", true)?,
        peers,
        admin_needs_tls,
        admin_needs_certificate,
    }))
}

fn store(
    file: &mut Properties,
    location: &'static str,
    kind: &'static str,
) -> Result<PathBuf, ConfigError> {
    let is_other = |entry: &properties::Entry| !matches!(&*entry.value.to_uppercase(), "" | "PEM");
    if let Some(entry) = file.take(kind).filter(is_other) {
        return Err(entry.error("Paddock reads only PEM stores"));
    }
    let missing = |file: &Properties| {
        file.error(format_args!("TLS is asked for, but {location} is not set; name a PEM file"))
    };
    file.get(location, value::path)?.ok_or_else(|| missing(file))
}

fn key_password(file: &mut Properties, read: ReadFile) -> Result<String, ConfigError> {
    let inline = file.take("ssl.quorum.keyStore.password").map(|entry| entry.value);
    let Some(entry) = file.take("ssl.quorum.keyStore.passwordPath") else {
        return Ok(inline.unwrap_or_default());
    };
    let bytes = read(&entry.parse(value::path)?).map_err(|error| entry.error(error))?;
    Ok(properties::decode(&bytes).trim_end_matches(['\r', '\n']).into())
}
