//! What monitoring sees: four-letter words, probes, metrics and logs.

use serde_json::Value;
use tokio::net::TcpStream;

use crate::support::{EPHEMERAL, Ensemble, Load, Member, assert_contains, for_a_while};

#[tokio::test]
async fn only_srvr_is_answered_by_default() {
    let ensemble = Ensemble::running(1).await;

    assert_contains(&ensemble[1].four_letter_word("srvr").await, "Mode: standalone");
    assert_not_whitelisted(&ensemble[1], "ruok").await;
}

#[tokio::test]
async fn the_whitelist_adds_the_words_that_it_names() {
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("4lw.commands.whitelist", "ruok, mntr");
    ensemble.start().await;
    let server = &ensemble[1];

    assert_eq!(server.four_letter_word("ruok").await, "imok");
    assert_contains(&server.four_letter_word("mntr").await, "zk_server_state\tstandalone\n");
    assert_contains(&server.four_letter_word("srvr").await, "Node count: 5\n");
    assert_not_whitelisted(server, "dump").await;
}

#[tokio::test]
async fn a_member_is_healthy_at_once_but_ready_only_with_a_quorum() {
    let mut ensemble = Ensemble::new(3).await;
    ensemble[1].start();
    ensemble[1].unready_because("waiting for members [2, 3]").await;

    assert_eq!(ensemble[1].http_get("/healthz").await.0, 200);
    let (code, reason) = ensemble[1].http_get("/readyz").await;
    assert_eq!(code, 503);
    assert_contains(&reason, "waiting for members [2, 3]");
    assert_contains(&ensemble[1].four_letter_word("srvr").await, "not currently serving");

    ensemble.start().await;
    assert_eq!(ensemble[1].http_get("/readyz").await.0, 200);
}

#[tokio::test]
async fn idle_connections_do_not_keep_a_probe_out() {
    let ensemble = Ensemble::running(1).await;
    let mut idle = Vec::new();
    for _ in 0..200 {
        idle.push(TcpStream::connect(ensemble[1].admin_address).await.unwrap());
    }

    assert_eq!(ensemble[1].http_get("/healthz").await.0, 200);
}

#[tokio::test]
async fn metrics_follow_what_clients_do() {
    let ensemble = Ensemble::running(1).await;
    let server = &ensemble[1];
    let names = ["znode_count", "ephemerals_count", "watch_count", "global_sessions"];
    assert_eq!(metrics(server, names).await, [5.0, 0.0, 0.0, 0.0]);
    let [syncs_before] = metrics(server, ["paddock_log_sync_seconds_count"]).await;

    let client = server.client().await;
    let (stat, _) = client.create("/watched", b"", EPHEMERAL).await.unwrap();
    let _watch = client.get_and_watch_data("/watched").await.unwrap();

    assert_eq!(metrics(server, names).await, [6.0, 1.0, 1.0, 1.0]);
    let [ready, zxid, syncs] =
        metrics(server, ["paddock_ready", "paddock_zxid", "paddock_log_sync_seconds_count"]).await;
    assert_eq!((ready, zxid), (1.0, stat.czxid as f64));
    assert!(syncs > syncs_before);
}

#[tokio::test]
async fn json_logs_are_one_object_a_line() {
    let mut ensemble = Ensemble::new(1).await;
    let server = &mut ensemble[1];
    server.set("forceSync", "no");
    server.start_with(&["--log-format", "json"]);
    server.ready().await;
    server.terminate().await;

    let output = server.output();
    let records: Vec<Value> =
        output.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let record_of = |text| {
        let has_text = |record: &&Value| record["message"].as_str().unwrap().contains(text);
        records.iter().find(has_text).expect(text)
    };
    assert!(records.iter().all(|record| record["timestamp"].is_string()));
    assert_eq!(record_of("forceSync")["level"], "WARN");
    assert_eq!(record_of("serving clients")["address"], server.client_address.to_string());
    assert_eq!(record_of("stopped")["level"], "INFO");
}

#[tokio::test(flavor = "multi_thread")]
async fn asking_for_the_status_never_holds_up_consensus() {
    let ensemble = Ensemble::running(1).await;
    let load = Load::start(&ensemble).await;

    for_a_while(async || {
        for _ in 0..200 {
            assert_eq!(ensemble[1].http_get("/readyz").await.0, 200);
        }
    })
    .await;

    for outcome in load.finish().await {
        assert_eq!(outcome.verify(&ensemble[1]).await, outcome.acknowledged);
    }
}

async fn assert_not_whitelisted(member: &Member, word: &str) {
    let refusal = format!("{word} is not executed because it is not in the whitelist.\n");
    assert_eq!(member.four_letter_word(word).await, refusal);
}

async fn metrics<const N: usize>(member: &Member, names: [&str; N]) -> [f64; N] {
    let mut values = [0.0; N];
    for (value, name) in values.iter_mut().zip(names) {
        *value = member.metric(name).await;
    }
    values
}
