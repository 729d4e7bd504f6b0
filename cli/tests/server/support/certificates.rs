//! Authorities, and the stores that members read.

use std::fs;
use std::path::PathBuf;

use paddock_tls::{Certificate, KeyStore, Validity};

use super::member::Member;
use super::wait::until;

pub const ALWAYS: Validity = 0..1 << 33;

pub fn authority() -> KeyStore {
    KeyStore::new_authority("authority", ALWAYS).unwrap()
}

/// One that any member could have.
pub fn leaf_of(authority: &KeyStore) -> KeyStore {
    authority.issue("member", &["127.0.0.1"], ALWAYS).unwrap()
}

impl Member {
    pub fn key_store(&self) -> PathBuf {
        self.zoo_cfg().with_file_name("keys.pem")
    }

    pub fn trust_store(&self) -> PathBuf {
        self.zoo_cfg().with_file_name("trust.pem")
    }

    /// Writes both stores and names them in zoo.cfg, which does not yet turn TLS on.
    pub fn equip(&self, keys: &KeyStore, trusted: &[&KeyStore]) {
        let trusted: Vec<_> = trusted.iter().map(|it| it.certificate().clone()).collect();
        fs::write(self.trust_store(), Certificate::all_to_pem(&trusted)).unwrap();
        fs::write(self.key_store(), keys.to_pem()).unwrap();
        self.set("ssl.quorum.keyStore.location", self.key_store().display());
        self.set("ssl.quorum.trustStore.location", self.trust_store().display());
    }

    /// Replaces the stores of a running member, and waits until it uses them.
    pub async fn renew(&self, keys: &KeyStore, trusted: &[&KeyStore]) {
        self.equip(keys, trusted);
        let fingerprint = |keys: &&KeyStore| keys.certificate().fingerprint();
        let wanted = (fingerprint(&keys), trusted.iter().map(fingerprint).collect());
        until("the new stores to be loaded", async || {
            self.status().await.tls.is_some_and(|tls| (tls.certificate, tls.authorities) == wanted)
        })
        .await;
    }
}
