//! TLS: the `ssl.*` keys for clients, and the `ssl.quorum.*` keys for members and the admin port.

use std::fmt;
use std::path::PathBuf;

use paddock_tls::{ClientAuth, Options, Suite, Version};

use super::error::{ConfigError, Invalid};
use super::leftovers::{self, When};
use super::load::flag;
use super::properties::{self, Entry, Properties, ReadFile};
use super::{Address, value};

/// For the peer and admin ports.
#[derive(Clone, Debug, PartialEq)]
pub struct TlsConfig {
    pub stores: Stores,
    /// `ssl.quorum.hostnameVerification`. Without it no name is checked, as in ZooKeeper.
    pub checks_server_names: bool,
    /// `ssl.quorum.clientHostnameVerification`.
    pub checks_client_names: bool,
    pub peers: PeerTls,
    /// `admin.forceHttps`: plain HTTP gets only probes and metrics.
    pub admin_needs_tls: bool,
    /// `admin.needClientAuth`: so does HTTPS without a certificate.
    pub admin_needs_certificate: bool,
}

/// In the order in which a running ensemble goes through them, one restart of each member apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PeerTls {
    Off,
    /// `portUnification`: it dials in plain text, and accepts both.
    Accepted,
    /// That and `sslQuorum`: it dials with TLS, and accepts both.
    Preferred,
    /// `sslQuorum` alone.
    Required,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClientTlsConfig {
    pub stores: Stores,
    /// `secureClientPort`.
    pub secure_address: Option<Address>,
    pub plain_port: PlainPort,
    /// `ssl.clientHostnameVerification`.
    pub checks_client_names: bool,
}

/// What `clientPort` is, where clients can use TLS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlainPort {
    Absent,
    Plain,
    /// `client.portUnification`: it takes TLS as well.
    Unified,
}

/// The keys that both prefixes have.
#[derive(Clone, Debug, PartialEq)]
pub struct Stores {
    pub keys: Store,
    /// There is none where no certificate is asked for.
    pub trust: Option<Store>,
    pub options: Options,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Store {
    pub file: PathBuf,
    pub password: Password,
}

#[derive(Clone, PartialEq)]
pub enum Password {
    Text(String),
    /// It is read again with its store, since they change together.
    File(PathBuf),
}

impl Password {
    pub fn in_file(bytes: &[u8]) -> String {
        properties::decode(bytes).trim_end_matches(['\r', '\n']).into()
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

/// The names of the keys under one prefix.
struct Keys {
    key_store: StoreKeys,
    trust_store: StoreKeys,
    protocol: &'static str,
    protocols: &'static str,
    suites: &'static str,
    unsupported: &'static [(&'static str, When, &'static str)],
}

struct StoreKeys {
    location: &'static str,
    kind: &'static str,
    password: &'static str,
    password_path: &'static str,
}

macro_rules! keys {
    ($prefix:literal) => {
        Keys {
            key_store: keys!($prefix, "keyStore"),
            trust_store: keys!($prefix, "trustStore"),
            protocol: concat!($prefix, "protocol"),
            protocols: concat!($prefix, "enabledProtocols"),
            suites: concat!($prefix, "ciphersuites"),
            unsupported: &[
                (concat!($prefix, "crl"), When::True, "revocation checks"),
                (concat!($prefix, "ocsp"), When::True, "revocation checks"),
                (concat!($prefix, "context.supplier.class"), When::Set, "Java classes"),
                (concat!($prefix, "authProvider"), When::Not(&["", "x509"]), "Java classes"),
            ],
        }
    };
    ($prefix:literal, $store:literal) => {
        StoreKeys {
            location: concat!($prefix, $store, ".location"),
            kind: concat!($prefix, $store, ".type"),
            password: concat!($prefix, $store, ".password"),
            password_path: concat!($prefix, $store, ".passwordPath"),
        }
    };
}

/// `None` unless something asks for TLS.
pub fn take_for_members(
    file: &mut Properties,
    read: ReadFile,
) -> Result<Option<TlsConfig>, ConfigError> {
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
    Ok(Some(TlsConfig {
        // Each of the two ports decides after the handshake what a caller with none may do.
        stores: stores(file, &keys!("ssl.quorum."), ClientAuth::Want, read)?,
        checks_server_names: flag(file, "ssl.quorum.hostnameVerification", true)?,
        checks_client_names: flag(file, "ssl.quorum.clientHostnameVerification", true)?,
        peers,
        admin_needs_tls,
        admin_needs_certificate,
    }))
}

/// `None` unless something asks for TLS.
pub fn take_for_clients(
    file: &mut Properties,
    has_plain_port: bool,
    secure_address: Option<Address>,
    read: ReadFile,
) -> Result<Option<ClientTlsConfig>, ConfigError> {
    let plain_port = match (has_plain_port, flag(file, "client.portUnification", false)?) {
        (false, _) => PlainPort::Absent,
        (true, false) => PlainPort::Plain,
        (true, true) => PlainPort::Unified,
    };
    if secure_address.is_none() && plain_port != PlainPort::Unified {
        return Ok(None);
    }
    let client_auth = file.get("ssl.clientAuth", client_auth)?.unwrap_or(ClientAuth::Need);
    Ok(Some(ClientTlsConfig {
        stores: stores(file, &keys!("ssl."), client_auth, read)?,
        secure_address,
        plain_port,
        checks_client_names: flag(file, "ssl.hostnameVerification", true)?
            && flag(file, "ssl.clientHostnameVerification", false)?,
    }))
}

fn client_auth(text: &str) -> Result<ClientAuth, Invalid> {
    match &*text.to_ascii_lowercase() {
        "need" | "" => Ok(ClientAuth::Need),
        "want" => Ok(ClientAuth::Want),
        "none" => Ok(ClientAuth::None),
        _ => Err(Invalid::new("expected need, want or none")),
    }
}

fn stores(
    file: &mut Properties,
    keys: &Keys,
    client_auth: ClientAuth,
    read: ReadFile,
) -> Result<Stores, ConfigError> {
    leftovers::refuse(file, keys.unsupported)?;
    Ok(Stores {
        keys: store(file, &keys.key_store, read)?,
        trust: (client_auth != ClientAuth::None)
            .then(|| store(file, &keys.trust_store, read))
            .transpose()?,
        options: options(file, keys, client_auth)?,
    })
}

fn store(file: &mut Properties, keys: &StoreKeys, read: ReadFile) -> Result<Store, ConfigError> {
    let location = take_set(file, keys.location).ok_or_else(|| {
        file.error(format_args!("TLS is asked for, but {} is not set", keys.location))
    })?;
    // The content tells the three apart, so the type only has to be one of them.
    let other_type = match take_set(file, keys.kind) {
        Some(kind) => {
            Some(kind).filter(|it| !matches!(&*it.value.to_uppercase(), "PEM" | "PKCS12" | "JKS"))
        }
        None => Some(location.clone()).filter(|it| it.value.to_uppercase().ends_with(".BCFKS")),
    };
    if let Some(entry) = other_type {
        return Err(entry.error("Paddock reads PEM, PKCS12 and JKS stores; convert this one"));
    }
    let text = file.take(keys.password).map(|entry| entry.value).unwrap_or_default();
    let password = match take_set(file, keys.password_path) {
        Some(entry) => {
            let path = entry.parse(value::path)?;
            read(&path).map_err(|error| entry.error(error))?;
            Password::File(path)
        }
        None => Password::Text(text),
    };
    Ok(Store { file: location.parse(value::path)?, password })
}

fn options(
    file: &mut Properties,
    keys: &Keys,
    client_auth: ClientAuth,
) -> Result<Options, ConfigError> {
    let mut options = Options { client_auth, ..Options::default() };
    let protocol = take_set(file, keys.protocol).filter(|entry| entry.value != "TLS");
    if let Some(entry) = take_set(file, keys.protocols).or(protocol) {
        let versions = offered(file, &entry, "TLSv1.3", |name| match name {
            "TLSv1.2" => Some(Version::Tls12),
            "TLSv1.3" => Some(Version::Tls13),
            _ => None,
        })?;
        options.only_version = versions.iter().all(|it| *it == versions[0]).then_some(versions[0]);
    }
    if let Some(entry) = take_set(file, keys.suites) {
        options.suites = offered(file, &entry, "TLS_AES_128_GCM_SHA256", Suite::named)?;
        if options.versions().is_empty() {
            return Err(entry.error("these belong to another version of TLS than is enabled"));
        }
    }
    Ok(options)
}

/// Those of a list that can be had, which are at least one. Leaving some out weakens nothing.
fn offered<T>(
    file: &mut Properties,
    list: &Entry,
    example: &str,
    find: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>, ConfigError> {
    let mut found = Vec::new();
    for name in list.value.split(',').map(str::trim).filter(|name| !name.is_empty()) {
        match find(name) {
            Some(item) => found.push(item),
            None => file.warn(list, format_args!("{name:?} is left out: it is unknown or unsafe")),
        }
    }
    match found.is_empty() {
        true => {
            Err(list.error(format_args!("Paddock has none of these; one that it has is {example}")))
        }
        false => Ok(found),
    }
}

fn take_set(file: &mut Properties, key: &'static str) -> Option<Entry> {
    file.take(key).filter(|entry| !entry.value.is_empty())
}
