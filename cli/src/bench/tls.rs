use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use paddock_tls::{Certificate, Dialer, KeyStore, Options};

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    /// Use TLS, and trust the authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// The certificate to show, in PEM form
    #[arg(long, value_name = "FILE", requires = "tls_ca")]
    tls_cert: Option<PathBuf>,
    /// Its private key, unless that is in the same file
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl Args {
    pub fn dialer(&self) -> Result<Option<Dialer>> {
        let Some(ca) = &self.tls_ca else { return Ok(None) };
        let authorities = Certificate::all_from_pem(&read(ca)?)
            .with_context(|| format!("cannot use --tls-ca {}", ca.display()))?;
        let keys = self.tls_cert.as_deref().map(|cert| self.keys(cert)).transpose()?;
        Ok(Some(Dialer::new(keys.as_ref(), &authorities, &Options::default())?))
    }

    fn keys(&self, cert: &Path) -> Result<KeyStore> {
        let key = self.tls_key.as_deref().map(read).transpose()?.unwrap_or_default();
        KeyStore::from_pem(&[read(cert)?, key].join(&b'\n'), "")
            .with_context(|| format!("cannot use --tls-cert {} and its key", cert.display()))
    }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}
