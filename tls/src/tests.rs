use openssl::asn1::Asn1Time;
use openssl::hash::MessageDigest;
use openssl::symm::Cipher;
use openssl::x509::X509Builder;

use super::*;

const ALWAYS: Validity = 0..1 << 33;

fn authority() -> KeyStore {
    KeyStore::new_authority("authority", ALWAYS).unwrap()
}

/// The same subject and key in a version 1 certificate, which has no extensions.
fn as_version_1(leaf: &KeyStore, issuer: &KeyStore) -> KeyStore {
    let mut builder = X509Builder::new().unwrap();
    builder.set_subject_name(leaf.certificate().0.subject_name()).unwrap();
    builder.set_issuer_name(issuer.certificate().0.subject_name()).unwrap();
    builder.set_pubkey(&leaf.key).unwrap();
    builder.set_not_before(&Asn1Time::from_unix(ALWAYS.start).unwrap()).unwrap();
    builder.set_not_after(&Asn1Time::from_unix(ALWAYS.end).unwrap()).unwrap();
    builder.sign(&issuer.key, MessageDigest::sha256()).unwrap();
    let certificate = builder.build();
    assert_eq!(certificate.version(), 0);
    KeyStore { key: leaf.key.clone(), chain: vec![Certificate(certificate)] }
}

/// What either end has against the other, if anything.
async fn handshake(client: &KeyStore, server: &KeyStore, trusted: &[&KeyStore]) -> String {
    let authorities: Vec<_> = trusted.iter().map(|it| it.certificate().clone()).collect();
    let end = |keys| Credentials::new(keys, authorities.clone()).unwrap();
    let (dialling, answering, (near, far)) = (end(client), end(server), tokio::io::duplex(1 << 16));
    match tokio::join!(dialling.connect(near, Some("a.zk.svc")), answering.accept(far)) {
        (Err(error), _) => format!("client: {error}"),
        (_, Err(error)) => format!("server: {error}"),
        (_, Ok((_, shown))) => {
            assert_eq!(shown.as_ref(), Some(client.certificate()));
            "accepted".into()
        }
    }
}

#[tokio::test]
async fn each_end_checks_the_other() {
    let (ours, namesake) = (authority(), authority());
    let issue = |by: &KeyStore, host, validity| by.issue("a.zk.svc", &[host], validity).unwrap();
    let good = issue(&ours, "*.zk.svc", ALWAYS);
    let foreign = issue(&namesake, "*.zk.svc", ALWAYS);
    let (expired, misnamed) = (issue(&ours, "*.zk.svc", 0..1), issue(&ours, "b.zk.svc", ALWAYS));
    let old = as_version_1(&good, &ours);
    let cases = [
        (&good, &good, "accepted", ""),
        (&old, &old, "accepted", ""),
        (&good, &foreign, "client", "unable to get local issuer"),
        (&foreign, &good, "server", "unable to get local issuer"),
        (&good, &expired, "client", "has expired"),
        (&expired, &good, "server", "has expired"),
        (&good, &misnamed, "client", "hostname mismatch"),
    ];
    for (client, server, verdict, cause) in cases {
        let found = handshake(client, server, &[&ours]).await;
        assert!(found.starts_with(verdict) && found.contains(cause), "{verdict} {cause}: {found}");
    }
    assert_eq!(handshake(&foreign, &good, &[&namesake, &ours]).await, "accepted");
}

#[test]
fn a_certificate_names_its_hosts_and_no_others() {
    let leaf = authority().issue("leaf", &["*.zk.svc", "10.0.0.1"], 0..1).unwrap();
    let hosts = ["a.zk.svc", "a.zk.svc.", "10.0.0.1", "zk.svc", "a.b.zk.svc", "10.0.0.2", "leaf"];
    let named = hosts.map(|host| leaf.certificate().names(host));
    assert_eq!(named, [true, true, true, false, false, false, false]);
    assert_eq!(leaf.certificate().expires_at(), 1);
}

#[test]
fn a_key_store_is_read_in_any_order_or_refused_with_the_cause() {
    let (one, other) = (authority(), authority());
    let certificate = Certificate::all_to_pem(&one.chain);
    let key = one.key.private_key_to_pem_pkcs8().unwrap();
    let locked = one.key.private_key_to_pem_pkcs8_passphrase(Cipher::aes_256_cbc(), b"pw").unwrap();
    let from_windows = String::from_utf8(one.to_pem()).unwrap().replace('\n', "\r\n");
    let cases = [
        ([&certificate[..], &key].concat(), "", None),
        (format!("\u{feff}{from_windows}").into_bytes(), "", None),
        ([&locked[..], &certificate].concat(), "pw", None),
        ([&locked[..], &certificate].concat(), "", Some("its password is wrong")),
        ([certificate.clone(), other.to_pem()].concat(), "", Some("is not that of its first")),
        (certificate, "", Some("no private key")),
        (key, "", Some("no certificate")),
    ];
    for (pem, password, refusal) in cases {
        match (KeyStore::from_pem(&pem, password), refusal) {
            (Ok(read), None) => assert_eq!(read.to_pem(), one.to_pem()),
            (Err(error), Some(cause)) => assert!(error.to_string().contains(cause), "{error}"),
            (read, _) => panic!("expected {refusal:?}, and got {:?}", read.err()),
        }
    }
}
