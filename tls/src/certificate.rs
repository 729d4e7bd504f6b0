use openssl::asn1::Asn1Time;
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::stack::Stack;
use openssl::x509::store::{X509Store, X509StoreBuilder};
use openssl::x509::verify::{X509VerifyFlags, X509VerifyParam, X509VerifyParamRef};
use openssl::x509::{X509, X509StoreContext};

use crate::{Error, hex, subject};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate(pub(crate) X509);

impl Certificate {
    /// There is at least one.
    pub fn all_from_pem(pem: &[u8]) -> Result<Vec<Self>, Error> {
        let certificates: Vec<_> = X509::stack_from_pem(pem)?.into_iter().map(Self).collect();
        if certificates.is_empty() { Err(Error::NoCertificate) } else { Ok(certificates) }
    }

    pub fn all_to_pem(certificates: &[Self]) -> Vec<u8> {
        certificates.iter().flat_map(|it| it.0.to_pem().expect("it was parsed or built")).collect()
    }

    /// SHA-256, in hex.
    pub fn fingerprint(&self) -> String {
        hex(&self.0.digest(MessageDigest::sha256()).expect("it was parsed or built"))
    }

    /// In RFC 2253 form, as Java writes it. `None` if it is malformed.
    pub fn subject(&self) -> Option<String> {
        subject::rfc_2253(&self.0.subject_name().to_der().ok()?)
    }

    /// Its DNS names, or else its common names.
    pub fn host_names(&self) -> Vec<String> {
        let alternatives = self.0.subject_alt_names().into_iter().flatten();
        let names: Vec<_> = alternatives.filter_map(|it| Some(it.dnsname()?.to_owned())).collect();
        if !names.is_empty() {
            return names;
        }
        let common = self.0.subject_name().entries_by_nid(Nid::COMMONNAME);
        common.filter_map(|it| String::from_utf8(it.data().as_slice().into()).ok()).collect()
    }

    /// In Unix seconds.
    pub fn expires_at(&self) -> i64 {
        let age = Asn1Time::from_unix(0).and_then(|epoch| epoch.diff(self.0.not_after()));
        age.map_or(0, |age| i64::from(age.days) * 86_400 + i64::from(age.secs))
    }

    /// Whether it is made out to this host name or IP address. It says nothing of trust.
    pub fn names(&self, host: &str) -> bool {
        let check = || {
            let mut demands = X509VerifyParam::new()?;
            demands.set_flags(X509VerifyFlags::NO_CHECK_TIME)?;
            demand_host(&mut demands, host)?;
            self.verify(&[], std::slice::from_ref(self), &demands)
        };
        matches!(check(), Ok(Ok(())))
    }

    /// The inner error is why the certificate does not pass.
    pub(crate) fn verify(
        &self,
        issuers: &[Self],
        authorities: &[Self],
        demands: &X509VerifyParamRef,
    ) -> Result<Result<(), &'static str>, ErrorStack> {
        let mut chain = Stack::new()?;
        issuers.iter().try_for_each(|issuer| chain.push(issuer.0.clone()))?;
        let store = store_of(authorities, demands)?;
        X509StoreContext::new()?.init(&store, &self.0, &chain, |context| {
            Ok(context.verify_cert()?.then_some(()).ok_or(context.error().error_string()))
        })
    }
}

pub fn store_of(
    authorities: &[Certificate],
    demands: &X509VerifyParamRef,
) -> Result<X509Store, ErrorStack> {
    let mut store = X509StoreBuilder::new()?;
    authorities.iter().try_for_each(|authority| store.add_cert(authority.0.clone()))?;
    store.set_param(demands)?;
    // As in Java, whatever is in the trust store is trusted, be it a root or not.
    store.set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
    Ok(store.build())
}

pub fn demand_host(demands: &mut X509VerifyParamRef, host: &str) -> Result<(), ErrorStack> {
    match host.parse() {
        Ok(ip) => demands.set_ip(ip),
        Err(_) => demands.set_host(host.trim_end_matches('.')),
    }
}
