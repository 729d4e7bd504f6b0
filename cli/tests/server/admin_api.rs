//! Who may call the admin API, what it takes, and `paddock status`.

use std::fs;

use paddock_admin_api::{
    CHANGES_PATH, ENSEMBLE_PATH, RECOVERY_PATH, Refusal, Role, Status, TOKEN_FILE,
};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::support::{Ensemble, Member, assert_contains, eventually, paddock};

#[tokio::test]
async fn status_shows_every_member_and_what_needs_attention() {
    let mut ensemble = Ensemble::with_observers(3, 1).await;
    ensemble[1].set("enforceQuota", true);
    ensemble.start().await;
    ensemble[3].kill().await;

    let version = paddock_server::VERSION;
    let expected = [
        "MEMBER ROLE LAG VERSION ADDRESS".into(),
        format!("1 follower 0 {version} {}", ensemble[1].peer_address),
        format!("2 leader 0 {version} {}", ensemble[2].peer_address),
        "3 voter no contact".into(),
        format!("4 observer 0 {version} {}", ensemble[4].peer_address),
        format!("Cluster: {}", ensemble[1].status().await.cluster_id.unwrap()),
        "Feature level: 1".into(),
        "Pending: enforceQuota is on here".into(),
    ];
    eventually("the table", async || {
        ensemble[1].does("member hand-off --to 2").await;
        let shown = ensemble[1].does("status").await;
        eprintln!("{shown}");
        let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
        expected.iter().all(|line| shown.contains(line)).then_some(())
    })
    .await;

    let json: serde_json::Value =
        serde_json::from_str(&ensemble[4].does("status --json").await).unwrap();
    let [own, leaders] =
        ["member", "leader"].map(|it| serde_json::from_value::<Status>(json[it].clone()).unwrap());
    assert_eq!((own.id, own.role, leaders.role), (4, Role::Observer, Role::Leader));
}

#[tokio::test]
async fn without_a_quorum_status_shows_the_members_own_view_and_fails() {
    let mut ensemble = Ensemble::running(2).await;
    ensemble[2].kill().await;

    let run = ensemble[1].tries("status").await;

    run.assert_fails_with("this is only the view of member 1: no leader answers");
    assert_contains(&run.out, "cannot reach member 2");
    assert_contains(&run.out, &ensemble[2].peer_address.to_string());
    ensemble[2].tries("status").await.assert_fails_with("cannot call the member at 127.0.0.1");
}

#[tokio::test]
async fn a_call_needs_the_token_of_this_start() {
    let mut ensemble = Ensemble::running(1).await;
    let server = &mut ensemble[1];
    let (file, old) = (server.data_dir().join(TOKEN_FILE), server.data_dir().join("old-token"));
    fs::copy(&file, &old).unwrap();
    server.terminate().await;
    server.start();
    server.ready().await;

    let stale = fs::read_to_string(&old).unwrap();
    for token in [None, Some(""), Some(&stale[..]), Some(&token_of(server)[..8])] {
        for call in [("GET", ENSEMBLE_PATH), ("POST", CHANGES_PATH), ("POST", RECOVERY_PATH)] {
            assert_eq!(send(server, call, token, "{}").await.0, 401, "{call:?} with {token:?}");
        }
    }
    let status = format!("status --admin {}", server.admin_address);
    paddock(&status)
        .await
        .assert_fails_with("this call needs a member's certificate, or the token");
    let run = paddock(&format!("{status} --token-file {}", old.display())).await;
    run.assert_fails_with("each start makes a new one");
    let run = paddock(&format!("{status} --token-file {}", file.display())).await;
    assert_eq!(run.code, Some(0), "{run:?}");

    server.refuses("member add 2 127.0.0.1:1:2", "a standalone server has no peer port").await;
    fs::remove_file(&file).unwrap();
    server.refuses("member hand-off", &format!("cannot read {}", file.display())).await;
}

#[tokio::test]
async fn a_token_that_cannot_be_written_at_the_start_is_written_later() {
    let mut ensemble = Ensemble::new(1).await;
    let obstacle = ensemble[1].data_dir().join(TOKEN_FILE);
    fs::create_dir_all(&obstacle).unwrap();
    ensemble.start().await;

    fs::remove_dir(obstacle).unwrap();

    assert_contains(&ensemble[1].does("status").await, "standalone");
}

#[tokio::test]
async fn a_malformed_or_oversized_body_is_refused_with_the_cause() {
    let ensemble = Ensemble::with_spares(1, 0).await;
    let (member, oversized) = (&ensemble[1], " ".repeat((16 << 10) + 1));
    let cases = [
        (CHANGES_PATH, "", 400, "EOF"),
        (CHANGES_PATH, "{\"action\":", 400, "EOF"),
        (CHANGES_PATH, r#"{"action":"explode"}"#, 422, "unknown variant `explode`"),
        (CHANGES_PATH, r#"{"action":"remove"}"#, 422, "missing field `ids`"),
        (CHANGES_PATH, r#"{"action":"remove","ids":[-1]}"#, 422, "invalid value"),
        (CHANGES_PATH, r#"{"action":"remove","ids":[2],"force":true}"#, 422, "unknown field"),
        (CHANGES_PATH, r#"{"action":"add","id":2,"address":"a\nb:1:2"}"#, 409, "not a host"),
        (CHANGES_PATH, &oversized, 413, "length limit"),
        (RECOVERY_PATH, "{}", 422, "missing field `clusterId`"),
        (RECOVERY_PATH, r#"{"clusterId":"zk"}"#, 409, "is not a cluster id"),
        (RECOVERY_PATH, &oversized, 413, "length limit"),
    ];
    for (path, body, code, cause) in cases {
        let answer = send(member, ("POST", path), Some(&token_of(member)), body).await;
        assert_eq!(answer.0, code, "{body}: {answer:?}");
        assert_contains(&serde_json::from_str::<Refusal>(&answer.1).unwrap().reason, cause);
    }
    assert_eq!(member.status().await.members.len(), 1);
}

#[tokio::test]
async fn no_control_character_from_a_server_reaches_the_terminal() {
    const TEXT: &str = "a\x1b[2J\r\n\x7f\u{9b}\u{202e}z";
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        let status = serde_json::json!({ "reason": TEXT, "alarms": [TEXT] }).to_string();
        loop {
            let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
            let first = lines.next_line().await.unwrap().unwrap();
            while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
            let code = if first.contains(ENSEMBLE_PATH) { 503 } else { 200 };
            let answer = format!("HTTP/1.0 {code} -\r\n\r\n{status}");
            lines.get_mut().write_all(answer.as_bytes()).await.unwrap();
        }
    });

    let shown = r"a\u001b[2J\u000d\u000a\u007f\u009b\u202ez";
    let run = paddock(&format!("status --admin {address}")).await;
    run.assert_fails_with(shown);
    assert_contains(&run.out, &format!("Alarm: {shown}\n"));
    let json = paddock(&format!("status --json --admin {address}")).await.out;
    for text in [&run.out, &run.err, &json] {
        assert!(text.chars().all(|c| c == '\n' || matches!(c, ' '..='~')), "{text:?}");
    }
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()["member"]["reason"], TEXT);
}

fn token_of(member: &Member) -> String {
    fs::read_to_string(member.data_dir().join(TOKEN_FILE)).unwrap()
}

async fn send(
    member: &Member,
    (method, path): (&str, &str),
    token: Option<&str>,
    body: &str,
) -> (u16, String) {
    let credential = token.map(|it| format!("Authorization: Bearer {it}\r\n")).unwrap_or_default();
    let head = format!("{method} {path} HTTP/1.0\r\n{credential}Content-Type: application/json");
    member.http(&format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())).await
}
