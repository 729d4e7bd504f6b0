//! The admin server's commands: who may call them, and what they may show.

use std::fs;

use paddock_admin_api::{ENSEMBLE_PATH, TOKEN_FILE};
use paddock_server::wire::OpCode;
use paddock_tls::Credentials;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::certificates::{ALWAYS, authority, leaf_of};
use crate::support::raw::Request;
use crate::support::{EPHEMERAL, Ensemble, Member, assert_contains, in_time, until};

/// Of `super:test`.
const SUPER_DIGEST: &str = "super:D/InIHSb7yEEbrWz8b9l71RjZJU=";
const GUARDED: [&str; 8] = ["cons", "dump", "wchs", "wchc", "wchp", "srst", "crst", "stmk"];

#[tokio::test]
async fn listing_or_changing_needs_the_whitelist_or_a_real_credential() {
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("4lw.commands.whitelist", "wchp");
    ensemble.set("DigestAuthenticationProvider.superDigest", SUPER_DIGEST);
    ensemble.start().await;
    let server = &ensemble[1];
    let token = fs::read_to_string(server.data_dir().join(TOKEN_FILE)).unwrap();

    for name in GUARDED {
        let path = format!("/commands/{name}");
        for wrong in ["", "digest made:up", "digest super:x", "Bearer x", "ip", "x509"] {
            let expected = if name == "wchp" { 200 } else { 401 };
            assert_eq!(get(server, &path, wrong).await.0, expected, "{name} with {wrong:?}");
        }
        for right in ["digest super:test", &format!("Bearer {token}")] {
            let (code, answer) = get(server, &path, right).await;
            assert_eq!((code, &answer["error"]), (200, &Value::Null), "{name}");
        }
    }
    assert_eq!(get(server, "/commands/connections", "").await.0, 401);
    assert_eq!(get(server, ENSEMBLE_PATH, "digest super:test").await.0, 401);
}

#[tokio::test]
async fn the_super_users_certificate_is_a_credential() {
    let (mut ensemble, ours) = (Ensemble::new(1).await, authority());
    ensemble[1].equip(&leaf_of(&ours), &[&ours]);
    ensemble.set("admin.portUnification", "true");
    ensemble.set("X509AuthenticationProvider.superUser", "CN=root");
    ensemble.start().await;

    for (name, status_line) in [("root", "HTTP/1.0 200"), ("other", "HTTP/1.0 401")] {
        let keys = ours.issue(name, &["client.example"], ALWAYS).unwrap();
        let client = Credentials::new(&keys, vec![ours.certificate().clone()]).unwrap();
        let socket = TcpStream::connect(ensemble[1].admin_address).await.unwrap();
        let mut stream = client.connect(socket, None).await.unwrap();
        stream.write_all(b"GET /commands/dump HTTP/1.0\r\n\r\n").await.unwrap();
        let mut head = [0; 12];
        in_time("a response", stream.read_exact(&mut head)).await.unwrap();
        assert_eq!(String::from_utf8_lossy(&head), status_line);
    }
}

#[tokio::test]
async fn no_command_shows_a_secret_or_a_nodes_data() {
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("4lw.commands.whitelist", "*");
    ensemble.set("DigestAuthenticationProvider.superDigest", SUPER_DIGEST);
    ensemble.set("ssl.keyStore.password", "hunter2");
    ensemble.set("admin.commandURL", "/zk");
    ensemble.start().await;
    let server = &ensemble[1];
    let client = server.client().await;
    client.create("/node", b"hunter2", EPHEMERAL).await.unwrap();

    let (_, links) = server.http_get("/zk").await;
    let mut refused = Vec::new();
    for path in links.split('"').skip(1).step_by(2) {
        let (code, answer) = get(server, path, "digest super:test").await;
        let text = answer.to_string();
        assert!(!text.contains("hunter2") && !text.contains("InIHSb7y"), "{text}");
        refused.extend((code != 200).then_some(path));
    }
    let expected = ["initial_configuration", "restore", "snapshot", "system_properties"];
    assert_eq!(refused, expected.map(|name| format!("/zk/{name}")));
    assert_eq!(server.http_get("/commands/ruok").await.0, 404);
}

#[tokio::test]
async fn an_odd_path_stays_text() {
    const PATH: &str = "/a\n0xbad\n\t<b>\"";
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("4lw.commands.whitelist", "*");
    ensemble.start().await;
    let server = &ensemble[1];
    let mut connection = server.connection().await;
    let opcode = OpCode::Exists;
    connection.send([Request { opcode, ..Request::get_and_watch_data(PATH) }]).await;
    connection.receive().await.unwrap();

    let listing = server.four_letter_word("wchp").await;
    assert_eq!(listing.lines().next(), Some("/a\u{fffd}0xbad\u{fffd}\u{fffd}<b>\""));
    let (_, answer) = get(server, "/commands/wchp", "").await;
    assert!(answer["path_to_session_ids"][PATH].is_array(), "{answer}");
    let (_, answer) = get(server, "/commands/%3Cb%3E%22", "").await;
    assert_eq!(answer, json!({ "command": "<b>\"", "error": "Unknown command: <b>\"" }));
}

#[tokio::test]
async fn each_reset_leaves_the_other_counts_alone() {
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("4lw.commands.whitelist", "*");
    ensemble.start().await;
    let server = &ensemble[1];
    let mut connection = server.connection().await;
    let received = async || {
        let (_, stats) = get(server, "/commands/stats", "").await;
        let connections = stats["connections"].as_array().unwrap();
        let own = connections.iter().find(|it| it["interest_ops"] == 1).unwrap();
        [&stats["server_stats"], own].map(|it| it["packets_received"].as_u64().unwrap())
    };

    connection.call(Request::get_data("/")).await;
    assert_eq!(received().await, [2, 2]);
    server.four_letter_word("srst").await;
    connection.call(Request::get_children("/")).await;
    assert_eq!(received().await, [1, 3]);
    assert_contains(&server.four_letter_word("cons").await, ",lop=GETC,");
    server.four_letter_word("crst").await;
    assert_eq!(received().await, [1, 0]);
    assert_eq!(server.metric("readlatency_count").await, 1.0);
}

#[tokio::test]
async fn a_read_only_member_says_so_with_no_whitelist() {
    let mut ensemble = Ensemble::new(2).await;
    ensemble.set("readonlymode.enabled", "true");
    ensemble.set("tickTime", "100");
    ensemble.start().await;
    ensemble[2].kill().await;
    let server = &ensemble[1];

    until("isro to say ro", async || server.four_letter_word("isro").await == "ro").await;
    let answer = server.four_letter_word("srvr").await;
    assert_contains(&answer, "UTC\nREAD-ONLY mode; serving only read-only clients\nLatency");
    assert_contains(&answer, "Mode: read-only\n");
    assert_eq!(get(server, "/commands/isro", "").await.1["read_only"], true);
}

async fn get(member: &Member, path: &str, authorization: &str) -> (u16, Value) {
    let request = format!("GET {path} HTTP/1.0\r\nAuthorization: {authorization}\r\n\r\n");
    let (code, body) = member.http(&request).await;
    (code, serde_json::from_str(&body).expect(&body))
}
