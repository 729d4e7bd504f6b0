//! The audit log.

use paddock_server::wire::OpCode;
use serde_json::Value;
use zookeeper_client::{Acl, Acls, AuthId, CreateMode, Permission};

use crate::support::raw::Request;
use crate::support::{EPHEMERAL, Ensemble, Member, PERSISTENT, assert_contains};

#[tokio::test]
async fn each_write_is_a_line_with_no_secret() {
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("audit.enable", "true");
    ensemble[1].start_with(&["--log-format", "json", "--log", "error"]);
    let server = &ensemble[1];
    let client = server.client().await;
    client.auth("digest", b"ann:hunter2").await.unwrap();

    let sequential = CreateMode::PersistentSequential.with_acls(Acls::anyone_all());
    client.create("/s", b"hunter2", &sequential).await.unwrap();
    client.delete("/missing", None).await.unwrap_err();
    for version in [0, 7] {
        let mut multi = client.new_multi_writer();
        multi.add_create(&format!("/e{version}"), b"", EPHEMERAL).unwrap();
        multi.add_check_version("/", version).unwrap();
        multi.add_set_data("/s0000000000", b"hunter2", None).unwrap();
        assert_eq!(multi.commit().await.is_ok(), version == 0);
    }
    let acl = [("digest", "bob:hunter2"), ("auth", "ann:hunter2")]
        .map(|(scheme, id)| Acl::new(Permission::ALL, AuthId::new(scheme, id)));
    client.set_acl("/e0", &acl, None).await.unwrap();
    let session = format!("{:#x}", client.session_id().0);
    drop(client);
    server.prints(&["OnSessionClose"]).await;

    let records = records(server);
    let fields = ["operation", "znode", "znode_type", "acl", "result"];
    let describe =
        |it: &Value| fields.iter().filter_map(|key| it[key].as_str()).collect::<Vec<_>>().join(" ");
    let expected = [
        "create /s0000000000 persistent_sequential success",
        "delete /missing failure",
        "create /e0 ephemeral success",
        "setData /s0000000000 success",
        "create /e7 ephemeral failure",
        "setData /s0000000000 failure",
        "multiOperation failure",
        "setAcl /e0 digest:bob:cdrwa,auth::cdrwa success",
        "ephemeralZNodeDeletionOnSessionCloseOrExpire /e0 success",
    ];
    assert_eq!(records.iter().map(describe).collect::<Vec<_>>(), expected);
    for record in &records {
        let who = ["session", "user", "ip"].map(|key| record[key].as_str().unwrap());
        assert_eq!(who, [&session, "127.0.0.1,ann", "127.0.0.1"]);
    }
    assert!(!server.output().contains("hunter2"));
}

#[tokio::test]
async fn only_the_member_that_took_a_write_logs_it_and_only_if_asked_to() {
    let mut ensemble = Ensemble::new(3).await;
    ensemble[1].set("audit.enable", "true");
    ensemble[2].set("audit.enable", "true");
    ensemble.start().await;
    let client = ensemble[1].client().await;
    client.auth("digest", b"a\nforged\" result=x:p").await.unwrap();

    ensemble[3].create("/unaudited").await;
    client.create("/first", b"", PERSISTENT).await.unwrap();
    ensemble[2].create("/second").await;

    for (id, path) in [(1, "/first"), (2, "/second")] {
        ensemble[id].prints(&["audit", path, "result=success"]).await;
    }
    assert!(ensemble[3].has("/second").await && ensemble[1].has("/second").await);
    let lines = [1, 2, 3].map(|id| ensemble[id].output().matches("operation=create").count());
    assert_eq!(lines, [1, 1, 0]);
    assert_contains(&ensemble[1].output(), r#"user="127.0.0.1,a\nforged\" result=x""#);
}

#[tokio::test]
async fn a_request_that_fails_cannot_flood_the_log() {
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("audit.enable", "true");
    ensemble.start().await;
    let client = ensemble[1].client().await;
    client.auth("digest", format!("{}:p", "u".repeat(8000)).as_bytes()).await.unwrap();
    let mut multi = client.new_multi_writer();
    (0..1000).for_each(|_| multi.add_delete("/missing", None).unwrap());

    multi.commit().await.unwrap_err();

    ensemble[1].prints(&["operation=multiOperation"]).await;
    assert!(ensemble[1].output().len() < 64 << 10);
}

#[tokio::test]
async fn a_refused_reconfig_is_logged() {
    let mut ensemble = Ensemble::new(3).await;
    ensemble.set("audit.enable", "true");
    ensemble.set("reconfigEnabled", "true");
    ensemble.start().await;

    let mut connection = ensemble[1].connection().await;
    let (no_lists, any_version) = ([0xff; 12], [0xff; 8]);
    let body = [&no_lists[..], &any_version].concat();
    connection.send([Request { opcode: OpCode::Reconfig, body }]).await;

    ensemble[1].prints(&["ip=127.0.0.1 operation=reconfig", "result=failure"]).await;
}

fn records(member: &Member) -> Vec<Value> {
    member.output().lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}
