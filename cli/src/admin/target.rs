//! Which member to call, and with what credential.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use paddock_admin_api::{Client, Error, Status, TOKEN_FILE};
use paddock_server::config::{Address, Config};
use paddock_tls::{Certificate, Credentials, KeyStore};

/// Longer than a member works on any call.
const CALL_TIME_MAX: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Which member to call")]
#[group(skip)]
pub struct Args {
    /// The zoo.cfg of a member on this machine. With none: that of `paddock serve` alone
    #[arg(long, global = true, env = "PADDOCK_CONFIG", value_name = "ZOO_CFG")]
    config: Option<PathBuf>,
    /// That member's id, in place of the myid file
    #[arg(long, global = true, env = "PADDOCK_MYID", value_name = "N")]
    myid: Option<u64>,
    /// Any member's admin port, in place of --config
    #[arg(long, global = true, value_name = "HOST:PORT")]
    admin: Option<String>,
    /// With --admin: a copy of that member's dataDir/paddock/admin-token
    #[arg(long, global = true, value_name = "FILE", requires = "admin")]
    token_file: Option<PathBuf>,
    /// With --admin: a member's certificate, in PEM form. The call then goes over TLS
    #[arg(long, global = true, value_name = "FILE", requires_all = ["admin", "ca"])]
    cert: Option<PathBuf>,
    /// Its private key, unless that is in the same file
    #[arg(long, global = true, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// The authorities that vouch for the member
    #[arg(long, global = true, value_name = "FILE", requires = "cert")]
    ca: Option<PathBuf>,
}

pub struct Target {
    pub client: Client,
    address: String,
    /// Why the member's token could not be read. Not every call needs it.
    token_problem: Option<anyhow::Error>,
}

impl Args {
    pub fn find(&self) -> anyhow::Result<Target> {
        match (&self.admin, &self.config) {
            (Some(address), _) => self.remote(address),
            (None, Some(path)) => local(&Config::load(path, self.myid)?.config),
            (None, None) => local(&Config::default()),
        }
    }

    fn remote(&self, address: &str) -> anyhow::Result<Target> {
        let (host, _) = (address.rsplit_once(':'))
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .with_context(|| format!("--admin {address:?} is not HOST:PORT"))?;
        let mut client = Client::new(address, CALL_TIME_MAX);
        if let Some(file) = &self.token_file {
            client = client.with_token(&read_token(file)?);
        }
        if let (Some(cert), Some(ca)) = (&self.cert, &self.ca) {
            let key = self.key.as_deref().map(read).transpose()?.unwrap_or_default();
            let keys = KeyStore::from_pem(&[read(cert)?, key].join(&b'\n'), "")
                .with_context(|| format!("cannot use --cert {} and its key", cert.display()))?;
            let authorities = Certificate::all_from_pem(&read(ca)?)
                .with_context(|| format!("cannot use --ca {}", ca.display()))?;
            let host = host.trim_matches(['[', ']']).into();
            client = client.with_tls(Credentials::new(&keys, authorities)?, Some(host));
        }
        Ok(Target { client, address: address.into(), token_problem: None })
    }
}

fn local(config: &Config) -> anyhow::Result<Target> {
    let listening = (config.admin_address.as_ref())
        .context("admin.enableServer is false, so this member has no admin port")?;
    let address = match listening.is_wildcard() {
        true => Address::new("127.0.0.1", listening.port).to_string(),
        false => listening.to_string(),
    };
    let mut client = Client::new(&address, CALL_TIME_MAX);
    if let Some(tls) = config.tls.as_ref().filter(|tls| tls.admin_needs_tls) {
        // Its certificate names it as the others know it, which is seldom as it listens.
        client = client.with_tls(tls.stores.credentials()?, None);
    }
    Ok(match read_token(&config.data_dir.join(TOKEN_FILE)) {
        Ok(token) => Target { client: client.with_token(&token), address, token_problem: None },
        Err(problem) => Target { client, address, token_problem: Some(problem) },
    })
}

impl Target {
    /// The member's own view, which it gives with or without a quorum.
    pub async fn status(&self) -> anyhow::Result<Status> {
        self.client.status().await.map_err(|error| self.explain(error))
    }

    pub fn explain(&self, error: Error) -> anyhow::Error {
        match (&error, &self.token_problem) {
            (Error::Refused { code, .. }, Some(problem)) if *code == 401 => {
                anyhow!("{error}; {problem:#}")
            }
            (Error::Refused { .. }, _) => anyhow!("{error}"),
            _ => anyhow!("cannot call the member at {}: {error}", self.address),
        }
    }
}

fn read_token(file: &Path) -> anyhow::Result<String> {
    let token = String::from_utf8(read(file)?).ok();
    let is_token = |text: &String| text.trim().bytes().all(|byte| byte.is_ascii_graphic());
    token.filter(is_token).with_context(|| format!("{} holds no token", file.display()))
}

fn read(file: &Path) -> anyhow::Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}
