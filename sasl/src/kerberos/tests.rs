//! The guards, with tickets made here. `e2e/sasl` has a real KDC and real clients.

use std::cell::RefCell;
use std::path::Path;

use proptest::prelude::*;

use super::context::{ACCEPTOR_KEY, INITIATOR_USAGE, SEALED, header};
use super::crypto::{Key, Kind};
use super::der::{self, Fields, element, integer, sequence};
use super::messages::{self, encode_key, encrypt};
use super::replays::{AUTHENTICATORS_MAX, Novelty};
use super::{Replays, Service};
use crate::testing::{damaged, seeded};
use crate::{Authenticator, Exchange, Krb5Conf, Naming, Refusal, Settings, Step};

/// 2024-02-29 12:00:00.
const NOON: i64 = 1_709_208_000;
const JAAS: &str = r#"Server { com.sun.security.auth.module.Krb5LoginModule required
    useKeyTab=true keyTab="keytab" principal="zookeeper/host"; };"#;
const NO_LAYER: [u8; 4] = [1, 0, 0, 0];

fn key(byte: u8) -> Key {
    Key::new(Kind::Aes256Sha1, &[byte; 32]).unwrap()
}

fn keytab(byte: u8) -> Vec<u8> {
    let name = b"\0\x02\0\x01R\0\x09zookeeper\0\x04host";
    let entry = [&name[..], &[0; 8], &[1, 0, 18, 0, 32], &[byte; 32]].concat();
    let hole = [0xff, 0xff, 0xff, 0xfe, 0, 0];
    [&[5, 2][..], &hole, &(entry.len() as u32).to_be_bytes(), &entry].concat()
}

fn settings() -> Settings {
    let (krb5, naming) = (Krb5Conf::default(), Naming::default());
    Settings { jaas_file: "jaas".into(), section: "Server".into(), krb5, naming }
}

fn files(jaas: &[u8], keytab: &[u8], path: &Path) -> std::io::Result<Vec<u8>> {
    Ok(if path == Path::new("jaas") { jaas } else { keytab }.to_vec())
}

fn server() -> Authenticator {
    let read = |path: &Path| files(JAAS.as_bytes(), &keytab(1), path);
    Authenticator::load(settings(), &read).unwrap().unwrap()
}

#[derive(Clone, Copy)]
struct Client {
    service: &'static str,
    service_key: u8,
    ticket_name: &'static str,
    name: &'static str,
    flags: u8,
    path: &'static str,
    starts: &'static str,
    ends: &'static str,
    clock: &'static str,
    is_mutual: bool,
}

const BOB: Client = Client {
    service: "zookeeper host",
    service_key: 1,
    ticket_name: "bob",
    name: "bob",
    flags: 0,
    path: "",
    starts: "1100",
    ends: "1300",
    clock: "1200",
    is_mutual: false,
};

fn string(text: &str) -> Vec<u8> {
    element(der::STRING, text.as_bytes())
}

fn name(components: &str) -> Vec<u8> {
    let components: Vec<u8> = components.split(' ').flat_map(string).collect();
    sequence(&[(0, integer(1)), (1, element(der::SEQUENCE, &components))])
}

fn time(clock: &str) -> Vec<u8> {
    element(der::TIME, format!("20240229{clock}00Z").as_bytes())
}

fn typed(kind: u32, bytes: &[u8]) -> Vec<u8> {
    sequence(&[(0, integer(kind)), (1, element(der::OCTETS, bytes))])
}

impl Client {
    fn ticket(self) -> Vec<u8> {
        let fields = [
            (0, element(der::BITS, &[0, self.flags, 0, 0, 0])),
            (1, encode_key(&key(7))),
            (2, string("R")),
            (3, name(self.ticket_name)),
            (4, typed(1, self.path.as_bytes())),
            (5, time(self.starts)),
            (7, time(self.ends)),
        ];
        der::message(3, &fields)
    }

    fn authenticator(self) -> Vec<u8> {
        let mut checksum = [0; 24];
        checksum[20] = if self.is_mutual { 2 } else { 0 };
        let fields = [
            (0, integer(5)),
            (1, string("R")),
            (2, name(self.name)),
            (3, typed(0x8003, &checksum)),
            (4, integer(0)),
            (5, time(self.clock)),
            (7, integer(200)),
        ];
        der::message(2, &fields)
    }

    fn token(self) -> Vec<u8> {
        let sealed = encrypt(&key(self.service_key), 2, &self.ticket()).unwrap();
        let ticket = [(0, integer(5)), (1, string("R")), (2, name(self.service)), (3, sealed)];
        let request = [
            (0, integer(5)),
            (1, integer(14)),
            (2, element(der::BITS, &[0; 5])),
            (3, der::message(1, &ticket)),
            (4, encrypt(&key(7), 11, &self.authenticator()).unwrap()),
        ];
        let body = [messages::MECHANISM, &[1, 0], &der::message(14, &request)].concat();
        element(der::APPLICATION, &body)
    }
}

fn signed(key: &Key, flags: u8, choice: &[u8]) -> Vec<u8> {
    let checksum = key.checksum(INITIATOR_USAGE, &[choice, &header(flags, 0, 200)].concat());
    [&header(flags, 12, 200), choice, &checksum.unwrap()].concat()
}

/// The server's answer to the last of `tokens`.
fn run(server: &Authenticator, tokens: &[&[u8]]) -> Result<Step, Refusal> {
    let mut exchange = Exchange::default();
    let steps = tokens.iter().map(|token| exchange.step(server, token, NOON));
    steps.collect::<Result<Vec<_>, _>>().map(|mut steps| steps.pop().unwrap())
}

fn bob() -> Result<Step, Refusal> {
    Ok(Step::Done { name: "bob@R".into(), token: None })
}

#[test]
fn a_ticket_is_believed_only_if_all_is_well() {
    let cases = [
        (BOB, None),
        (Client { ends: "1155", clock: "1205", ..BOB }, None),
        (Client { ends: "1154", ..BOB }, Some("has expired")),
        (Client { starts: "1206", ..BOB }, Some("not yet valid")),
        (Client { flags: 1, ..BOB }, Some("not yet valid")),
        (Client { clock: "1154", ..BOB }, Some("360 s off")),
        (Client { clock: "1206", ..BOB }, Some("360 s off")),
        (Client { name: "root", ..BOB }, Some("another's authenticator")),
        (Client { name: "a/b", ticket_name: "a/b", ..BOB }, Some("not of the form")),
        (Client { path: "OTHER", ..BOB }, Some("has not checked")),
        (Client { service_key: 2, ..BOB }, Some("no key in the keytab opens")),
        (Client { service: "HTTP host", ..BOB }, Some("\"HTTP/host@R\"")),
    ];
    for (client, expected) in cases {
        let outcome = run(&server(), &[&client.token(), &signed(&key(7), 0, &NO_LAYER)]);
        match expected {
            None => assert_eq!(outcome, bob()),
            Some(part) => assert!(outcome.unwrap_err().to_string().contains(part), "{part}"),
        }
    }
}

#[test]
fn the_last_token_must_be_the_clients_own_and_ask_for_no_layer() {
    let head = header(SEALED, 2, 200);
    let sealed = key(7).encrypt(INITIATOR_USAGE, &[&NO_LAYER[..], &[0; 2], &head].concat());
    let mut rotated = [head, sealed.unwrap()].concat();
    rotated[16..].rotate_right(28);
    rotated[7] = 28;
    let cases = [
        (rotated, bob()),
        (signed(&key(7), 0, b"\x01\0\0\0root@R"), bob()),
        (signed(&key(7), 0, &[4, 0, 0, 0]), Err(Refusal::SecurityLayer)),
        (signed(&key(8), 0, &NO_LAYER), Err(Refusal::Integrity)),
        (Vec::new(), Err(Refusal::Malformed)),
    ];
    for (token, expected) in cases {
        assert_eq!(run(&server(), &[&BOB.token(), &token]), expected);
    }
}

#[test]
fn mutual_authentication_ends_with_the_servers_fresh_key() {
    let (server, client) = (server(), Client { is_mutual: true, ..BOB });
    let old = signed(&key(7), ACCEPTOR_KEY, &NO_LAYER);
    assert_eq!(run(&server, &[&client.token(), b"", &old]), Err(Refusal::Integrity));

    let mut exchange = Exchange::default();
    let mut step = |token: &[u8]| exchange.step(&server, token, NOON);
    let Ok(Step::Challenge(proof)) = step(&client.token()) else { panic!("no proof") };
    let reply = &der::contents(der::APPLICATION, &proof).unwrap()[messages::MECHANISM.len() + 2..];
    let sealed = Fields::of_message(15, reply).unwrap().fields(2).unwrap().get(2, der::OCTETS);
    let part = key(7).decrypt(12, sealed.unwrap()).unwrap();
    let fresh = messages::key(&Fields::of_message(27, &part).unwrap(), 2).unwrap();
    step(b"").unwrap();
    assert_eq!(step(&signed(&fresh, ACCEPTOR_KEY, &NO_LAYER)), bob());
    assert_eq!(step(b""), Err(Refusal::Ended));
}

#[test]
fn a_replay_is_known_even_when_the_cache_overflows() {
    let (server, token) = (server(), BOB.token());
    run(&server, &[&token]).unwrap();
    assert_eq!(run(&server, &[&token]), Err(Refusal::Replay("bob@R".into())));

    let mut replays = Replays::default();
    let mut note = |n: usize| replays.note(&n.to_be_bytes(), n as i64, 0);
    assert!((0..=AUTHENTICATORS_MAX).all(|n| note(n) == Novelty::New));
    assert_eq!((note(0), note(1)), (Novelty::Unknown, Novelty::Seen));
}

#[test]
fn a_new_keytab_is_taken_and_a_broken_one_is_not() {
    let (server, on_disk) = (server(), RefCell::new(keytab(1)));
    let reload = || server.reload(&|path| files(JAAS.as_bytes(), &on_disk.borrow(), path));
    let opens = |service_key| run(&server, &[&Client { service_key, ..BOB }.token()]).is_ok();
    assert_eq!(reload(), Ok(false));
    on_disk.borrow_mut().pop();
    assert!(reload().is_err() && opens(1));
    on_disk.replace(keytab(2));
    assert!(reload() == Ok(true) && opens(2) && !opens(1));
}

#[test]
fn every_length_survives_encryption() {
    for (kind, length) in Kind::ALL.into_iter().flat_map(|kind| (0..50).map(move |n| (kind, n))) {
        let (key, message) = (Key::random(kind).unwrap(), Vec::from_iter(0..length));
        let sealed = key.encrypt(2, &message).unwrap();
        assert_eq!(key.decrypt(2, &sealed), Ok(message));
        assert_eq!(key.decrypt(3, &sealed), Err(Refusal::Integrity));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_token_causes_a_panic(
        first in damaged(BOB.token()),
        last in damaged(signed(&key(7), 0, &NO_LAYER)),
        ticket in damaged(BOB.ticket()),
        authenticator in damaged(BOB.authenticator()),
    ) {
        let _ = run(&server(), &[&first]);
        let _ = run(&server(), &[&BOB.token(), &last]);
        let _ = messages::Ticket::decode(&ticket);
        let _ = messages::Authenticator::decode(&authenticator);
    }

    #[test]
    fn no_file_causes_a_panic(
        jaas in damaged(format!("/* é */ A {{ m optional a='\\101\\n'; }}; // b\n{JAAS}")),
        keys in damaged(keytab(1)),
        conf in damaged("[libdefaults]\nclockskew = 5m\nA = {\n}\ndefault_realm = R"),
        rules in damaged(r"RULE:[2:$1@$0](b.*)s/(o)/\\$1/g DEFAULT"),
    ) {
        let _ = Authenticator::load(settings(), &|path| files(&jaas, &keytab(1), path));
        let _ = Service::new("*", None, &keys);
        let _ = Krb5Conf::load(&[Path::new("conf")], &|_| Ok(conf.clone()));
        if let Ok(rules) = String::from_utf8_lossy(&rules).parse() {
            let _ = Naming { rules, ..Naming::default() }.name("bob/host@R", None);
        }
    }
}
