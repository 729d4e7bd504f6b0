//! How clients show who they are.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, io};

use paddock_sasl::{Authenticator, FileError, Krb5Conf, Naming, Settings};

use super::error::{ConfigError, Invalid, Place};
use super::load::flag;
use super::properties::{Properties, ReadFile};
use super::value;

const PROVIDER_PACKAGE: &str = "org.apache.zookeeper.server.auth.";
const QUORUM_SASL: [&str; 3] =
    ["quorum.auth.enableSasl", "quorum.auth.learnerRequireSasl", "quorum.auth.serverRequireSasl"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AuthConfig {
    /// `DigestAuthenticationProvider.enabled=false`.
    pub refuses_digests: bool,
    /// `DigestAuthenticationProvider.digestAlg`.
    pub digest_hash: DigestHash,
    /// `DigestAuthenticationProvider.superDigest`.
    pub super_digest: Option<String>,
    /// `superUser` and `superUser.*`.
    pub super_users: Vec<String>,
    /// `X509AuthenticationProvider.superUser`.
    pub super_subject: Option<String>,
    /// Whether an ACL may have a `sasl` entry.
    pub has_sasl_scheme: bool,
    /// The same for `x509`, even with no TLS port.
    pub has_x509_scheme: bool,
    /// With the `ensemble` scheme: `ensembleAuthName`. Any name will do if there is none.
    pub ensemble_names: Option<Vec<String>>,
    pub sasl: Option<Arc<Authenticator>>,
    /// `allowSaslFailedClients`.
    pub keeps_failed_clients: bool,
    /// Unless this is empty, a connection needs an identity of one of them.
    pub required_schemes: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DigestHash {
    #[default]
    Sha1,
    Sha256,
    Sha384,
    Sha512,
    Sha3_256,
    Sha3_384,
    Sha3_512,
}

pub fn take(file: &mut Properties, read: ReadFile) -> Result<AuthConfig, ConfigError> {
    refuse_quorum_sasl(file)?;
    let super_users = file.take("superUser").into_iter().chain(file.take_prefixed("superUser."));
    let mut config = AuthConfig {
        refuses_digests: !flag(file, "DigestAuthenticationProvider.enabled", true)?,
        digest_hash: file
            .get("DigestAuthenticationProvider.digestAlg", digest_hash)?
            .unwrap_or_default(),
        super_digest: super_digest(file)?,
        super_users: super_users.map(|entry| entry.value).filter(|name| !name.is_empty()).collect(),
        super_subject: text(file, "X509AuthenticationProvider.superUser"),
        sasl: sasl(file, read)?.map(Arc::new),
        keeps_failed_clients: flag(file, "allowSaslFailedClients", false)?,
        ..AuthConfig::default()
    };
    take_providers(file, &mut config)?;
    config.required_schemes = required_schemes(file, &config)?;
    Ok(config)
}

fn text(file: &mut Properties, key: &'static str) -> Option<String> {
    file.take(key).map(|entry| entry.value).filter(|text| !text.is_empty())
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn refuse_quorum_sasl(file: &mut Properties) -> Result<(), ConfigError> {
    for entry in QUORUM_SASL.into_iter().filter_map(|key| file.take(key)) {
        if entry.parse(value::boolean)? {
            return Err(entry.error(
                "Paddock does not support SASL between members; set sslQuorum=true in its place, \
                 so that they know each other by their certificates",
            ));
        }
    }
    Ok(())
}

fn digest_hash(text: &str) -> Result<DigestHash, Invalid> {
    Ok(match text.to_ascii_uppercase().as_str() {
        "SHA" | "SHA1" | "SHA-1" => DigestHash::Sha1,
        "SHA256" | "SHA-256" => DigestHash::Sha256,
        "SHA384" | "SHA-384" => DigestHash::Sha384,
        "SHA512" | "SHA-512" => DigestHash::Sha512,
        "SHA3-256" => DigestHash::Sha3_256,
        "SHA3-384" => DigestHash::Sha3_384,
        "SHA3-512" => DigestHash::Sha3_512,
        _ => return Err(Invalid::new("expected SHA1, or SHA- or SHA3- and 256, 384 or 512")),
    })
}

fn super_digest(file: &mut Properties) -> Result<Option<String>, ConfigError> {
    match file.take("DigestAuthenticationProvider.superDigest") {
        Some(entry) if entry.value.contains(':') => Ok(Some(entry.value)),
        // The value stays out of the message: it may be the password itself.
        Some(entry) if !entry.value.is_empty() => Err(ConfigError::new(
            entry.place,
            format_args!("{}: expected USER:DIGEST, as in a digest ACL", entry.key),
        )),
        _ => Ok(None),
    }
}

fn take_providers(file: &mut Properties, config: &mut AuthConfig) -> Result<(), ConfigError> {
    let names = text(file, "ensembleAuthName").unwrap_or_default();
    for entry in file.take_prefixed("authProvider.") {
        match entry.value.strip_prefix(PROVIDER_PACKAGE) {
            Some("SASLAuthenticationProvider") => config.has_sasl_scheme = true,
            Some("X509AuthenticationProvider") => config.has_x509_scheme = true,
            Some("EnsembleAuthenticationProvider") => {
                config.ensemble_names = Some(list(&names).map(str::to_owned).collect());
            }
            _ if entry.value.is_empty() => {}
            _ => {
                return Err(entry.error(format_args!(
                    "Paddock does not support this provider; it has the SASL, X509 and Ensemble \
                     providers of {PROVIDER_PACKAGE}*, and digest and ip need no line"
                )));
            }
        }
    }
    Ok(())
}

fn required_schemes(
    file: &mut Properties,
    config: &AuthConfig,
) -> Result<Vec<&'static str>, ConfigError> {
    let is_enforced = flag(file, "enforce.auth.enabled", false)?;
    let listed = file.take("enforce.auth.schemes");
    let (entry, names) = match (file.take("sessionRequireClientSASLAuth"), listed) {
        (Some(entry), _) if entry.parse(value::boolean)? => (entry, "sasl".to_owned()),
        _ if !is_enforced => return Ok(Vec::new()),
        (_, Some(entry)) if list(&entry.value).next().is_some() => (entry.clone(), entry.value),
        _ => return Err(file.missing("enforce.auth.schemes", "sasl")),
    };
    let scheme = |name| match name {
        "sasl" if config.sasl.is_some() => Ok("sasl"),
        "sasl" => Err("no client could authenticate; set java.security.auth.login.config to a \
                       JAAS file with a Server section"),
        "digest" if config.refuses_digests => Err("the digest scheme is turned off"),
        "digest" => Ok("digest"),
        "x509" => Ok("x509"),
        "ip" => Ok("ip"),
        _ => Err("expected sasl, x509, digest or ip, with commas between them"),
    };
    let schemes: Result<Vec<_>, _> = list(&names).map(scheme).collect();
    let schemes = schemes.map_err(|problem| entry.error(problem))?;
    if schemes.contains(&"digest") || schemes.contains(&"ip") {
        file.warn(&entry, "this keeps nobody out: any client can have a digest or ip identity");
    }
    Ok(schemes)
}

fn sasl(file: &mut Properties, read: ReadFile) -> Result<Option<Authenticator>, ConfigError> {
    let jaas = file.take("java.security.auth.login.config");
    let Some(entry) = jaas.filter(|entry| !entry.value.is_empty()) else { return Ok(None) };
    // To Java a second = means "this file alone", and the file may be a URL.
    let path = entry.value.trim_start_matches('=');
    let rules = |text: &str| text.parse().map_err(|error| Invalid::new(format!("{error}")));
    let section = text(file, "sasl.serverconfig").unwrap_or_else(|| "Server".into());
    let settings = Settings {
        jaas_file: path.strip_prefix("file:").unwrap_or(path).into(),
        section: section.clone(),
        krb5: krb5_conf(file, read)?,
        naming: Naming {
            rules: file.get("security.auth_to_local", rules)?.unwrap_or_default(),
            removes_host: flag(file, "kerberos.removeHostFromPrincipal", false)?,
            removes_realm: flag(file, "kerberos.removeRealmFromPrincipal", false)?,
        },
    };
    let authenticator = Authenticator::load(settings, read)?;
    if authenticator.is_none() {
        file.warn(&entry, format_args!("SASL is off, as the file has no section {section}"));
    }
    Ok(authenticator)
}

fn krb5_conf(file: &mut Properties, read: ReadFile) -> Result<Krb5Conf, ConfigError> {
    let paths: Vec<PathBuf> = match text(file, "java.security.krb5.conf") {
        Some(path) => vec![path.into()],
        None => {
            let is_there =
                |path: &PathBuf| !read(path).is_err_and(|e| e.kind() == io::ErrorKind::NotFound);
            let usual = env::var_os("KRB5_CONFIG").unwrap_or_else(|| "/etc/krb5.conf".into());
            env::split_paths(&usual).filter(is_there).collect()
        }
    };
    let paths: Vec<&Path> = paths.iter().map(PathBuf::as_path).collect();
    let conf = Krb5Conf::load(&paths, read)?;
    let default_realm = text(file, "java.security.krb5.realm").or(conf.default_realm);
    Ok(Krb5Conf { default_realm, ..conf })
}

impl From<FileError> for ConfigError {
    fn from(FileError { file, line, problem }: FileError) -> Self {
        Self::new(Place { file, line }, problem)
    }
}

#[cfg(test)]
mod tests;
