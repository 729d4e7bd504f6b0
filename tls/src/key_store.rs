use std::net::IpAddr;
use std::ops::Range;

use openssl::asn1::Asn1Time;
use openssl::bn::{BigNum, MsbOption};
use openssl::ec::{EcGroup, EcKey};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::x509::extension::{
    AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectAlternativeName,
    SubjectKeyIdentifier,
};
use openssl::x509::verify::X509VerifyParam;
use openssl::x509::{X509Builder, X509Name, X509PurposeId};

use crate::certificate::demand_host;
use crate::{Certificate, Error};

/// In Unix seconds.
pub type Validity = Range<i64>;

/// A private key, with its certificate and then that one's issuers.
#[derive(Clone)]
pub struct KeyStore {
    pub(crate) key: PKey<Private>,
    pub(crate) chain: Vec<Certificate>,
}

impl KeyStore {
    pub fn from_pem(pem: &[u8], password: &str) -> Result<Self, Error> {
        let chain = Certificate::all_from_pem(pem)?;
        // Given no password at all, OpenSSL would ask the terminal for one.
        let key = (!password.contains('\0'))
            .then(|| PKey::private_key_from_pem_passphrase(pem, password.as_bytes()).ok())
            .flatten()
            .ok_or(Error::NoKey)?;
        Self::new(key, chain)
    }

    pub(crate) fn new(key: PKey<Private>, chain: Vec<Certificate>) -> Result<Self, Error> {
        match chain.first().ok_or(Error::NoKeyEntry)?.0.public_key()?.public_eq(&key) {
            true => Ok(Self { key, chain }),
            false => Err(Error::WrongKey),
        }
    }

    pub fn to_pem(&self) -> Vec<u8> {
        let key = self.key.private_key_to_pem_pkcs8().expect("it was parsed or built");
        [key, Certificate::all_to_pem(&self.chain)].concat()
    }

    pub fn certificate(&self) -> &Certificate {
        &self.chain[0]
    }

    /// Whether those who trust `authorities` take it for `host` at `time`, whichever end dials.
    /// The error says why not.
    pub fn is_fit(
        &self,
        host: &str,
        authorities: &[Certificate],
        time: i64,
    ) -> Result<(), &'static str> {
        let check = |purpose| {
            let mut demands = X509VerifyParam::new()?;
            demands.set_purpose(purpose)?;
            demands.set_time(time as _);
            demand_host(&mut demands, host)?;
            self.certificate().verify(&self.chain[1..], authorities, &demands)
        };
        [X509PurposeId::SSL_SERVER, X509PurposeId::SSL_CLIENT]
            .into_iter()
            .try_for_each(|purpose| check(purpose).map_err(|errors| crate::reason(&errors))?)
    }

    /// A new certificate authority, which signs leaves only.
    pub fn new_authority(name: &str, validity: Validity) -> Result<Self, Error> {
        let (key, subject, mut builder) = draft(name, validity)?;
        builder.set_issuer_name(&subject)?;
        builder.append_extension(BasicConstraints::new().critical().ca().pathlen(0).build()?)?;
        builder.append_extension(KeyUsage::new().critical().key_cert_sign().build()?)?;
        builder.sign(&key, MessageDigest::sha256())?;
        Ok(Self { key, chain: vec![Certificate(builder.build())] })
    }

    /// A new key and certificate for `hosts`, as server and as client, signed by this authority.
    pub fn issue(&self, name: &str, hosts: &[&str], validity: Validity) -> Result<Self, Error> {
        let (key, _, mut builder) = draft(name, validity)?;
        let issuer = &self.certificate().0;
        builder.set_issuer_name(issuer.subject_name())?;
        let mut names = SubjectAlternativeName::new();
        for host in hosts {
            match host.parse::<IpAddr>() {
                Ok(_) => names.ip(host),
                Err(_) => names.dns(host),
            };
        }
        let context = builder.x509v3_context(Some(issuer), None);
        let extensions = [
            names.build(&context)?,
            // While an authority is being replaced, two of one name are trusted.
            AuthorityKeyIdentifier::new().keyid(true).build(&context)?,
            BasicConstraints::new().critical().build()?,
            KeyUsage::new().critical().digital_signature().build()?,
            ExtendedKeyUsage::new().server_auth().client_auth().build()?,
        ];
        extensions.into_iter().try_for_each(|extension| builder.append_extension(extension))?;
        builder.sign(&self.key, MessageDigest::sha256())?;
        Ok(Self { key, chain: vec![Certificate(builder.build())] })
    }
}

/// A new key, and an unsigned certificate for it.
fn draft(
    name: &str,
    validity: Validity,
) -> Result<(PKey<Private>, X509Name, X509Builder), ErrorStack> {
    let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?;
    let key = PKey::from_ec_key(EcKey::generate(&curve)?)?;
    let mut subject = X509Name::builder()?;
    subject.append_entry_by_nid(Nid::COMMONNAME, name)?;
    let subject = subject.build();
    let mut serial = BigNum::new()?;
    serial.rand(127, MsbOption::ONE, false)?;

    let mut builder = X509Builder::new()?;
    // Versions count from zero.
    builder.set_version(2)?;
    builder.set_serial_number(serial.to_asn1_integer()?.as_ref())?;
    builder.set_subject_name(&subject)?;
    builder.set_pubkey(&key)?;
    builder.set_not_before(Asn1Time::from_unix(validity.start as _)?.as_ref())?;
    builder.set_not_after(Asn1Time::from_unix(validity.end as _)?.as_ref())?;
    let identifier = SubjectKeyIdentifier::new().build(&builder.x509v3_context(None, None))?;
    builder.append_extension(identifier)?;
    Ok((key, subject, builder))
}
