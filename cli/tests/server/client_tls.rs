//! TLS on the client ports. `e2e/tls` has the Java client and keytool's stores.

use std::fs;
use std::net::SocketAddr;

use paddock_server::wire::{CreateMode, OpCode};
use paddock_tls::{Certificate, Dialer, KeyStore, Options, Stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::certificates::{ALWAYS, authority, leaf_of};
use crate::support::raw::{Connection, LONG_TIMEOUT, Request};
use crate::support::{Ensemble, Member, assert_contains, in_time, paddock, until};

#[tokio::test]
async fn client_auth_decides_who_gets_a_session_and_a_name() {
    let (ours, theirs) = (authority(), authority());
    let (good, foreign) = (ours.issue("a, b", &["x"], ALWAYS).unwrap(), leaf_of(&theirs));
    let expired = ours.issue("old", &["x"], 0..1).unwrap();
    let (named, nameless) = (Some(Some(r"CN=a\, b")), Some(None));
    for (mode, expected) in [
        ("need", [named, None, None, None]),
        ("want", [named, nameless, None, None]),
        ("none", [nameless; 4]),
    ] {
        let ensemble = server_with(&ours, &[("ssl.clientAuth", mode)]).await;
        let clients = [Some(&good), None, Some(&foreign), Some(&expired)];
        for (keys, expected) in clients.into_iter().zip(expected) {
            let name = match session(secure_address(&ensemble[1]), keys, &ours).await {
                Some(connection) => Some(x509_name(connection).await),
                None => None,
            };
            assert_eq!(name.as_ref().map(Option::as_deref), expected, "{mode}");
        }
    }
}

#[tokio::test]
async fn each_port_takes_what_it_is_set_to_take() {
    let ours = authority();
    // Whether the client port takes plain text and TLS, and then the same for the secure port.
    for (setting, expected) in [
        (("client.portUnification", "false"), [true, false, false, true]),
        (("client.portUnification", "true"), [true, true, false, true]),
        (("clientPort", "0"), [false, false, false, true]),
    ] {
        let ensemble = server_with(&ours, &[setting]).await;
        let mut answers = Vec::new();
        for address in [ensemble[1].client_address, secure_address(&ensemble[1])] {
            answers.push(answers_srvr(TcpStream::connect(address).await.ok()).await);
            answers.push(answers_srvr(dial(address, Some(&leaf_of(&ours)), &ours).await).await);
        }
        assert_eq!(answers, expected, "{setting:?}");
    }
}

#[tokio::test]
async fn conf_shows_both_ports_and_no_password() {
    let settings = [("4lw.commands.whitelist", "conf"), ("ssl.keyStore.password", "hunter2")];
    let ensemble = server_with(&authority(), &settings).await;
    let (member, conf) = (&ensemble[1], ensemble[1].four_letter_word("conf").await);
    let (plain, secure) = (member.client_address.port(), secure_address(member).port());
    assert_contains(&conf, &format!("clientPort={plain}\nsecureClientPort={secure}\n"));
    assert!(!(conf + &member.output()).contains("hunter2"));
}

#[tokio::test]
async fn large_replies_wait_for_a_slow_reader_and_arrive_whole() {
    let ours = authority();
    let ensemble = server_with(&ours, &[]).await;
    let mut connection = members_session(&ensemble[1], &ours).await.unwrap();
    let data: String = (0..140_000).map(|number| format!("{number:07}")).collect();
    connection.call(Request::create("/large", CreateMode::Persistent)).await;
    connection.call(Request::set_data("/large", &data)).await;

    connection.send((0..20).map(|_| Request::get_data("/large"))).await;
    until("a full socket", async || ensemble[1].metric("paddock_buffer_bytes").await > 0.0).await;
    for _ in 0..20 {
        assert!(connection.receive().await.unwrap().text() == data);
    }
}

#[tokio::test]
async fn a_certificate_has_to_name_the_clients_host_if_that_is_asked_for() {
    let ours = authority();
    let ensemble = server_with(&ours, &[("ssl.clientHostnameVerification", "true")]).await;
    for (host, is_taken) in [("127.0.0.1", true), ("localhost", true), ("127.0.0.2", false)] {
        let keys = ours.issue("127.0.0.3", &[host], ALWAYS).unwrap();
        let session = session(secure_address(&ensemble[1]), Some(&keys), &ours).await;
        assert_eq!(session.is_some(), is_taken, "{host}");
    }
    ensemble[1].prints(&["does not name its host"]).await;
}

#[tokio::test]
async fn both_ports_share_the_connection_limit() {
    let ours = authority();
    let ensemble = server_with(&ours, &[("maxCnxns", "2")]).await;
    let held =
        (ensemble[1].connection().await, members_session(&ensemble[1], &ours).await.unwrap());
    assert!(members_session(&ensemble[1], &ours).await.is_none());
    assert!(ensemble[1].dial().await.open_session(LONG_TIMEOUT).await.is_none());
    drop(held.0);
    until("a place", async || members_session(&ensemble[1], &ours).await.is_some()).await;
}

#[tokio::test]
async fn a_stalled_or_endless_handshake_gives_way() {
    let ours = authority();
    // This has room for four handshakes.
    let ensemble = server_with(&ours, &[("paddock.maxBufferMb", "1")]).await;
    let member = &ensemble[1];
    let mut stalled = Vec::new();
    for _ in 0..5 {
        let mut socket = TcpStream::connect(secure_address(member)).await.unwrap();
        socket.write_all(&[0x16]).await.unwrap();
        stalled.push(socket);
    }
    members_session(member, &ours).await.expect("it gets a turn");
    member.prints(&["stalled while others waited"]).await;
    drop(ensemble);

    let ensemble = server_with(&ours, &[]).await;
    let mut socket = TcpStream::connect(secure_address(&ensemble[1])).await.unwrap();
    // Full records, each of which starts like a greeting of 128 KiB.
    let record = [&[0x16, 3, 1, 0x40, 0, 1, 2, 0, 0, 3, 3][..], &[0; 0x4000 - 6]].concat();
    let _ = socket.write_all(&record.repeat(4)).await;
    ensemble[1].prints(&["the client sent over 32 KiB"]).await;
}

#[tokio::test]
async fn the_stores_are_followed_and_their_faults_are_alarms() {
    let (old, new) = (authority(), authority());
    let ensemble = server_with(&old, &[]).await;
    let member = &ensemble[1];
    let mut connection = members_session(member, &old).await.unwrap();

    member.equip(&leaf_of(&new), &[&new]);
    until("the new stores", async || members_session(member, &new).await.is_some()).await;
    assert!(session(secure_address(member), Some(&leaf_of(&old)), &new).await.is_none());
    connection.call(Request::ping()).await;

    fs::write(member.key_store(), "half a file").unwrap();
    until("an alarm", async || !member.status().await.alarms.is_empty()).await;
    assert_contains(&member.status().await.alarms[0], &member.key_store().display().to_string());
    members_session(member, &new).await.expect("the certificate in use is kept");

    member.equip(&new.issue("member", &["127.0.0.1"], 0..7).unwrap(), &[&new]);
    until("the alarm to change", async || {
        member.status().await.alarms == ["its certificate for clients has expired"]
    })
    .await;
    assert_eq!(
        member.metric("paddock_client_port_certificate_expiry_timestamp_seconds").await,
        7.0
    );
}

#[tokio::test]
async fn bench_runs_over_tls() {
    let ours = authority();
    let ensemble = server_with(&ours, &[]).await;
    let (member, load) = (&ensemble[1], "--sessions 2 --keys 9 --warm-up 0 --duration 1");
    let (address, ca, cert) = (secure_address(member), member.trust_store(), member.key_store());
    let command = format!("--server {address} bench {load} --tls-ca {}", ca.display());
    assert_eq!(paddock(&format!("{command} --tls-cert {}", cert.display())).await.code, Some(0));
    paddock(&command).await.assert_fails_with("no session was granted");
}

async fn server_with(authority: &KeyStore, settings: &[(&str, &str)]) -> Ensemble {
    let mut ensemble = Ensemble::new(1).await;
    let member = &ensemble[1];
    member.equip(&leaf_of(authority), &[authority]);
    member.set("ssl.keyStore.location", member.key_store().display());
    member.set("ssl.trustStore.location", member.trust_store().display());
    member.set("secureClientPortAddress", secure_address(member).ip());
    member.set("secureClientPort", secure_address(member).port());
    settings.iter().for_each(|(key, value)| member.set(key, value));
    ensemble.start().await;
    ensemble
}

/// The election port is the member's, and has no other use.
fn secure_address(member: &Member) -> SocketAddr {
    SocketAddr::new(member.client_address.ip(), member.election_port)
}

async fn dial(
    address: SocketAddr,
    keys: Option<&KeyStore>,
    trusted: &KeyStore,
) -> Option<Stream<TcpStream>> {
    let trusted: [Certificate; 1] = [trusted.certificate().clone()];
    let dialer = Dialer::new(keys, &trusted, &Options::default()).unwrap();
    let socket = TcpStream::connect(address).await.ok()?;
    in_time("a handshake", dialer.connect(socket, Some("127.0.0.1"))).await.ok()
}

async fn session(
    address: SocketAddr,
    keys: Option<&KeyStore>,
    trusted: &KeyStore,
) -> Option<Connection> {
    let stream = dial(address, keys, trusted).await?;
    let mut connection = Connection::over(stream.get_ref().local_addr().ok()?, Box::new(stream));
    connection.open_session(LONG_TIMEOUT).await.map(|_| connection)
}

async fn members_session(member: &Member, authority: &KeyStore) -> Option<Connection> {
    session(secure_address(member), Some(&leaf_of(authority)), authority).await
}

async fn x509_name(mut connection: Connection) -> Option<String> {
    let reply = connection.call(Request { opcode: OpCode::WhoAmI, body: Vec::new() }).await;
    let identities = reply.reader().list(|it| Ok((it.text()?, it.text()?))).unwrap();
    identities.into_iter().find(|&(scheme, _)| scheme == "x509").map(|(_, name)| name.into())
}

async fn answers_srvr(socket: Option<impl AsyncReadExt + AsyncWriteExt + Unpin>) -> bool {
    let (Some(mut socket), mut answer) = (socket, String::new()) else { return false };
    let _ = socket.write_all(b"srvr").await;
    let read = in_time("an answer", socket.read_to_string(&mut answer)).await;
    read.is_ok() && answer.contains("Mode: standalone")
}
