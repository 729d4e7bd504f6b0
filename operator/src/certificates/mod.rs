//! The members' certificate, and how it is replaced under them.
//!
//! Pods always mount one Secret of the operator's. Its certificate comes from the operator's own CA
//! or from a user's Secret, and a change of CA takes three writes: members first trust the new one,
//! then show its certificate, and only then stop trusting the old one.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use paddock_admin_api::TlsStatus;
use paddock_tls::{Certificate, Credentials, KeyStore, Validity};

use crate::api::Lifetime;
use crate::observation::Observation;

pub const KEY_STORE: &str = "keystore.pem";
pub const TRUST_STORE: &str = "truststore.pem";
/// By how much nodes' clocks may differ.
const CLOCK_SKEW_SECONDS: i64 = 3600;

/// A Secret that cannot be parsed has metadata, and no contents.
#[derive(Clone, Default)]
pub struct Secrets {
    pub metadata: BTreeMap<SecretKind, ObjectMeta>,
    pub authority: Option<KeyStore>,
    pub mounted: Option<Stores>,
    /// `None` unless the spec names one. The error is what is wrong with it.
    pub users: Option<Result<Stores, String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SecretKind {
    Authority,
    Mounted,
}

#[derive(Clone)]
pub struct Stores {
    pub keys: KeyStore,
    pub authorities: Vec<Certificate>,
}

/// One write of a Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Renewal {
    NewAuthority,
    Trust,
    Replace,
    Distrust,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Need {
    Write(Renewal),
    /// These members have yet to load what is written.
    Await(Vec<u8>),
    /// What is wrong with the user's Secret.
    Invalid(String),
}

impl Secrets {
    /// `users` is `Some(None)` for a Secret that is named and missing.
    pub fn parse(own: BTreeMap<SecretKind, Secret>, users: Option<Option<Secret>>) -> Self {
        let users = users.map(|secret| {
            let secret = secret.ok_or("it does not exist")?;
            stores(&secret, &["tls.key", "tls.crt"], "ca.crt")
        });
        Self {
            authority: own.get(&SecretKind::Authority).and_then(|it| keys(it, &[KEY_STORE]).ok()),
            mounted: (own.get(&SecretKind::Mounted))
                .and_then(|it| stores(it, &[KEY_STORE], TRUST_STORE).ok()),
            metadata: own.into_iter().map(|(kind, secret)| (kind, secret.metadata)).collect(),
            users,
        }
    }

    /// The operator shows members their own certificate.
    pub fn credentials(&self) -> Result<Credentials, String> {
        let Stores { keys, authorities } =
            self.mounted.as_ref().ok_or("there is no certificate")?;
        Credentials::new(keys, authorities.clone()).map_err(|error| error.to_string())
    }
}

fn keys(secret: &Secret, files: &[&str]) -> Result<KeyStore, String> {
    let pems: Result<Vec<_>, _> = files.iter().map(|name| file(secret, name)).collect();
    KeyStore::from_pem(&pems?.join(&b'\n'), "").map_err(|error| error.to_string())
}

fn stores(secret: &Secret, key_files: &[&str], trust_file: &str) -> Result<Stores, String> {
    let keys = keys(secret, key_files)?;
    let authorities = Certificate::all_from_pem(file(secret, trust_file)?);
    Ok(Stores { keys, authorities: authorities.map_err(|error| format!("{trust_file}: {error}"))? })
}

fn file<'a>(secret: &'a Secret, name: &str) -> Result<&'a [u8], String> {
    let bytes = secret.data.as_ref().and_then(|files| files.get(name));
    bytes.map(|it| it.0.as_slice()).ok_or_else(|| format!("it has no {name}"))
}

impl Stores {
    /// What a member says once it has loaded these.
    pub fn as_status(&self) -> TlsStatus {
        TlsStatus {
            certificate: self.keys.certificate().fingerprint(),
            expires_at: self.keys.certificate().expires_at(),
            authorities: self.authorities.iter().map(Certificate::fingerprint).collect(),
        }
    }
}

/// Where the mounted certificate should come from.
enum Source<'a> {
    Authority(&'a KeyStore),
    User(&'a Stores),
}

pub struct Certificates<'a>(pub &'a Observation);

impl<'a> Certificates<'a> {
    pub fn need(&self) -> Option<Need> {
        let source = match self.source() {
            Ok(source) => source,
            Err(need) => return Some(need),
        };
        let mounted = self.0.secrets.mounted.as_ref();
        // With no valid certificate there is nothing to be careful of.
        let Some(mounted) = mounted.filter(|it| self.fits(&it.keys, &it.authorities).is_ok())
        else {
            return Some(Need::Write(Renewal::Replace));
        };
        let (wanted, loaded) = (source.authorities(), mounted.as_status());
        if !wanted.iter().all(|authority| mounted.authorities.contains(authority)) {
            return Some(Need::Write(Renewal::Trust));
        }
        let (renewal, laggards) = if self.needs_replacing(mounted, &source) {
            let trusts_all = |it: &TlsStatus| it.authorities == loaded.authorities;
            match self.keeps_its_authority(mounted, &source) {
                true => (Renewal::Replace, Vec::new()),
                false => (Renewal::Replace, self.laggards(trusts_all)),
            }
        } else {
            let laggards = self.laggards(|it| *it == loaded);
            if mounted.authorities.iter().all(|authority| wanted.contains(authority)) {
                let answering =
                    Vec::from_iter(laggards.into_iter().filter(|id| self.0.status(*id).is_some()));
                return (!answering.is_empty()).then_some(Need::Await(answering));
            }
            (Renewal::Distrust, laggards)
        };
        Some(if laggards.is_empty() { Need::Write(renewal) } else { Need::Await(laggards) })
    }

    /// The Secret that `renewal` writes, and its files. This is where keys are made.
    pub fn contents(
        &self,
        renewal: Renewal,
    ) -> Result<(SecretKind, BTreeMap<String, ByteString>), paddock_tls::Error> {
        let (spec, names) = (&self.0.ensemble.spec.internal_tls, self.0.names());
        let (Ok(source), false) = (self.source(), renewal == Renewal::NewAuthority) else {
            let name = format!("CA of {}", names.ensemble);
            let authority = KeyStore::new_authority(&name, self.validity(spec.ca_lifetime))?;
            return Ok((
                SecretKind::Authority,
                [(KEY_STORE.into(), ByteString(authority.to_pem()))].into(),
            ));
        };

        let mounted = self.0.secrets.mounted.as_ref();
        let keys = match (mounted.filter(|_| renewal != Renewal::Replace), &source) {
            (Some(mounted), _) => mounted.keys.clone(),
            (None, Source::User(stores)) => stores.keys.clone(),
            (None, Source::Authority(authority)) => {
                let validity = self.validity(spec.certificate_lifetime);
                authority.issue(&names.ensemble, &[&names.peer_wildcard()], validity)?
            }
        };
        let kept = mounted.filter(|_| renewal != Renewal::Distrust);
        let mut authorities = kept.map(|it| it.authorities.clone()).unwrap_or_default();
        let missing = source.authorities().iter().filter(|it| !authorities.contains(it));
        authorities.extend(Vec::from_iter(missing.cloned()));
        let files =
            [(KEY_STORE, keys.to_pem()), (TRUST_STORE, Certificate::all_to_pem(&authorities))];
        Ok((SecretKind::Mounted, files.map(|(name, pem)| (name.into(), ByteString(pem))).into()))
    }

    fn source(&self) -> Result<Source<'a>, Need> {
        let Secrets { users, authority, .. } = &self.0.secrets;
        let lifetime = self.0.ensemble.spec.internal_tls.ca_lifetime;
        match (users, authority) {
            (Some(Err(problem)), _) => Err(Need::Invalid(problem.clone())),
            (Some(Ok(stores)), _) => match self.fits(&stores.keys, &stores.authorities) {
                Ok(()) => Ok(Source::User(stores)),
                Err(problem) => Err(Need::Invalid(format!("members would refuse it: {problem}"))),
            },
            (None, Some(keys)) if !self.is_due(keys, lifetime) => Ok(Source::Authority(keys)),
            (None, _) => Err(Need::Write(Renewal::NewAuthority)),
        }
    }

    fn needs_replacing(&self, mounted: &Stores, source: &Source) -> bool {
        match source {
            Source::User(stores) => stores.keys.to_pem() != mounted.keys.to_pem(),
            Source::Authority(_) => {
                self.is_due(&mounted.keys, self.0.ensemble.spec.internal_tls.certificate_lifetime)
                    || self.fits(&mounted.keys, source.authorities()).is_err()
            }
        }
    }

    /// If so, every member trusts the next certificate already.
    fn keeps_its_authority(&self, mounted: &Stores, source: &Source) -> bool {
        source.authorities().chunks(1).any(|authority| {
            self.fits(&mounted.keys, authority).is_ok()
                && match source {
                    Source::User(stores) => self.fits(&stores.keys, authority).is_ok(),
                    Source::Authority(_) => true,
                }
        })
    }

    /// A member that neither answers nor serves holds nothing up: it will load the latest files.
    fn laggards(&self, has_loaded: impl Fn(&TlsStatus) -> bool) -> Vec<u8> {
        let lags = |pod: &crate::observation::Pod| match &pod.status {
            Ok(status) => !status.tls.as_ref().is_some_and(&has_loaded),
            Err(_) => pod.is_in_service(),
        };
        self.0.pods.iter().filter(|(_, pod)| lags(pod)).map(|(id, _)| *id).collect()
    }

    /// For every member that the ensemble could grow to.
    fn fits(&self, keys: &KeyStore, authorities: &[Certificate]) -> Result<(), &'static str> {
        let (names, last) = (self.0.names(), crate::api::REPLICAS_MAX - 1);
        keys.is_fit(&names.peer_host(0), authorities, self.0.now.as_second())?;
        keys.certificate().names(&names.peer_host(last)).then_some(()).ok_or("it has no wildcard")
    }

    /// A third of its life is left, or the spec now wants a shorter one.
    fn is_due(&self, keys: &KeyStore, lifetime: Lifetime) -> bool {
        let (left, lifetime) =
            (keys.certificate().expires_at() - self.0.now.as_second(), lifetime.seconds());
        left < lifetime / 3 || left > lifetime + lifetime.min(CLOCK_SKEW_SECONDS)
    }

    fn validity(&self, lifetime: Lifetime) -> Validity {
        let now = self.0.now.as_second();
        now - CLOCK_SKEW_SECONDS..now + lifetime.seconds()
    }
}

impl Source<'_> {
    fn authorities(&self) -> &[Certificate] {
        match self {
            Self::Authority(keys) => std::slice::from_ref(keys.certificate()),
            Self::User(stores) => &stores.authorities,
        }
    }
}

#[cfg(test)]
mod tests;
