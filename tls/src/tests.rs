use openssl::asn1::Asn1Time;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkcs12::Pkcs12;
use openssl::sha::sha1;
use openssl::stack::Stack;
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

fn pkcs12(keys: &KeyStore, others: &[&KeyStore], password: &str) -> Vec<u8> {
    let mut stack = Stack::new().unwrap();
    others.iter().for_each(|other| stack.push(other.certificate().0.clone()).unwrap());
    let mut store = Pkcs12::builder();
    store.pkey(&keys.key).cert(&keys.certificate().0).ca(stack);
    store.key_algorithm(Nid::PBE_WITHSHA1AND3_KEY_TRIPLEDES_CBC);
    store.build2(password).unwrap().to_der().unwrap()
}

/// With one trusted certificate. Keys in JKS are left to `e2e/tls`, which has keytool.
fn jks(trusted: &KeyStore, password: &str) -> Vec<u8> {
    let der = trusted.certificate().0.to_der().unwrap();
    let head = b"\0\0\0\x02\0\0\0\x01\0\0\0\x02\0\x02ca\0\0\0\0\0\0\0\0\0\x05X.509";
    let body = [jks::MAGIC, head, &(der.len() as u32).to_be_bytes(), &der].concat();
    let seal = sha1(&[&jks::utf_16(password)[..], b"Mighty Aphrodite", &body].concat());
    [&body[..], &seal].concat()
}

#[test]
fn a_store_of_any_type_gives_what_java_finds_in_it() {
    let (ours, stranger) = (authority(), KeyStore::new_authority("stranger", ALWAYS).unwrap());
    let leaf = ours.issue("leaf", &["leaf"], ALWAYS).unwrap();
    let [own, issuer] = [&leaf, &ours].map(|it| it.certificate().clone());
    let store = pkcs12(&leaf, &[&stranger, &ours], "pässword");
    let annotated = [b"Bag Attributes\n", &leaf.to_pem()[..], b"the end"].concat();

    let chain = |file, password| KeyStore::from_store(file, password).unwrap().chain;
    assert_eq!(chain(&store, "pässword"), [own.clone(), issuer.clone()]);
    assert_eq!(chain(&annotated, ""), std::slice::from_ref(&own));
    assert_eq!(Certificate::all_from_store(&store, "pässword").unwrap(), [own]);
    for password in ["pw", ""] {
        let found = Certificate::all_from_store(&jks(&ours, "pw"), password).unwrap();
        assert_eq!(found, std::slice::from_ref(&issuer));
    }
}

#[test]
fn a_store_that_cannot_be_read_is_refused_with_the_cause() {
    let keys = authority();
    let (pkcs12, jks) = (pkcs12(&keys, &[], "pw"), jks(&keys, "pw"));
    let cases = [
        (&pkcs12[..], "other", "its password is wrong"),
        (&pkcs12, "", "its password is wrong"),
        (&pkcs12, "p\0w", "its password is wrong"),
        (&pkcs12[..99], "pw", "like a PKCS12 store, but is damaged"),
        (&jks, "other", "its password is wrong"),
        (&jks, "pw", "no private key"),
        (&[0xce; 9], "pw", "JCEKS"),
    ];
    for (file, password, cause) in cases {
        let error = KeyStore::from_store(file, password).err().expect(cause).to_string();
        assert!(error.contains(cause), "{cause}: {error}");
    }
    assert!((0..jks.len()).all(|size| Certificate::all_from_store(&jks[..size], "").is_err()));
}

#[test]
fn a_subject_is_written_as_java_writes_it() {
    type Attribute<'a> = (&'a [u8], u8, &'a [u8]);
    let (cn, o, email) =
        (b"\x55\x04\x03", b"\x55\x04\x0a", b"\x2a\x86\x48\x86\xf7\x0d\x01\x09\x01");
    let cases: [(&[&[Attribute]], _); 9] = [
        (&[&[(o, 19, b"a")], &[(cn, 12, b"b")]], Some("CN=b,O=a")),
        (&[&[(cn, 12, b"b"), (o, 12, b"a")]], Some("CN=b+O=a")),
        (&[&[(cn, 12, b" a,b =#\0\\  ")]], Some(r"CN=\ a\,b \=\#\00\\\ \ ")),
        (&[&[(email, 22, b"a@b")]], Some("1.2.840.113549.1.9.1=#1603614062")),
        (&[&[(cn, 30, b"\x04\x16")], &[(cn, 20, b"\xe9")]], Some("CN=é,CN=Ж")),
        (&[&[(cn, 18, b"1")]], Some("CN=#120131")),
        (&[], Some("")),
        (&[&[(cn, 12, b"\xff")]], None),
        (&[&[(cn, 30, b"\xd8\x00")]], None),
    ];
    let der = |tag, content: &[u8]| [&[tag, content.len() as u8], content].concat();
    let pair = |&(kind, tag, text): &Attribute| der(0x30, &[der(6, kind), der(tag, text)].concat());
    let set = |pairs: &&[Attribute]| der(0x31, &pairs.iter().flat_map(pair).collect::<Vec<_>>());
    for (sets, expected) in cases {
        let name = der(0x30, &sets.iter().flat_map(set).collect::<Vec<_>>());
        assert_eq!(subject::rfc_2253(&name).as_deref(), expected);
    }
}

#[tokio::test]
async fn only_the_chosen_versions_and_suites_are_spoken() {
    let ours = authority();
    let (keys, trusted) = (ours.issue("a", &["a"], ALWAYS).unwrap(), [ours.certificate().clone()]);
    let only = |version| Options { only_version: Some(version), ..Options::default() };
    let suite = |name| Options { suites: vec![Suite::named(name).unwrap()], ..Options::default() };
    let (old, new) = ("TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256", "TLS_CHACHA20_POLY1305_SHA256");
    let gcm = "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256";
    let cases = [
        (Options::default(), suite(gcm), Some(gcm)),
        (suite(gcm), Options::default(), Some(gcm)),
        (suite(new), Options::default(), Some(new)),
        (suite(old), suite(old), Some(old)),
        (suite(old), suite(gcm), None),
        (suite(new), only(Version::Tls12), None),
        (only(Version::Tls13), only(Version::Tls12), None),
        (only(Version::Tls12), only(Version::Tls13), None),
    ];
    for (server, client, expected) in cases {
        let answering = Credentials::with_options(&keys, trusted.to_vec(), &server).unwrap();
        let dialling = Dialer::new(None, &trusted, &client).unwrap();
        let (near, far) = tokio::io::duplex(1 << 16);
        let (stream, _) = tokio::join!(dialling.connect(near, Some("a")), answering.accept(far));
        let spoken = stream.ok().and_then(|it| it.ssl().current_cipher()?.standard_name());
        assert_eq!(spoken, expected, "{server:?} {client:?}");
    }
}
