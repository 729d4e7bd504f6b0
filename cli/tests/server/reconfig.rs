//! Changing the members over the client protocol.

use bytes::BufMut;
use paddock_admin_api::Role;
use paddock_server::wire::{ErrorCode, OpCode, Writer};

use crate::support::raw::{Connection, Request};
use crate::support::{Ensemble, Load, Member, assert_contains, until};

/// Of `super:test`.
const SUPER_DIGEST: &str = "super:D/InIHSb7yEEbrWz8b9l71RjZJU=";
const ANY: i64 = -1;

async fn start(voters: u64, spares: u64) -> Ensemble {
    let mut ensemble = Ensemble::with_spares(voters, spares).await;
    ensemble.kill().await;
    ensemble.set("reconfigEnabled", "true");
    ensemble.set("DigestAuthenticationProvider.superDigest", SUPER_DIGEST);
    (1..=voters).for_each(|id| ensemble[id].start());
    for id in 1..=voters {
        let member = &ensemble[id];
        until("reconfig to be on", async || member.status().await.pending_settings.is_empty())
            .await;
        member.ready().await;
    }
    ensemble
}

async fn as_super(member: &Member) -> Connection {
    let mut connection = member.connection().await;
    connection.call(Request::auth("digest", "super:test")).await;
    connection
}

/// Joining, leaving and all members, where an empty list is not given.
fn reconfig(lists: [&str; 3], version: i64) -> Request {
    let mut body = Vec::new();
    for list in lists {
        body.put_nullable(Some(list.as_bytes()).filter(|list| !list.is_empty()));
    }
    body.put_i64(version);
    Request { opcode: OpCode::Reconfig, body }
}

fn line(member: &Member, role: &str) -> String {
    format!("server.{}={}:{role};{}", member.id, member.server_line(), member.client_address)
}

fn version_of(config: &str) -> i64 {
    i64::from_str_radix(config.rsplit_once('=').unwrap().1, 16).unwrap()
}

#[tokio::test]
async fn members_join_change_roles_and_leave_with_no_write_lost() {
    let mut ensemble = start(3, 2).await;
    let (load, mut admin) = (Load::start(&ensemble).await, as_super(&ensemble[2]).await);
    let (voter, observer) = (line(&ensemble[4], "participant"), line(&ensemble[5], "observer"));
    for id in [4, 5] {
        ensemble[id].set(&format!("server.{id}"), ensemble[id].server_line());
        ensemble[id].start();
    }

    let joined = admin.call(reconfig([&format!("{voter},{observer}"), "", ""], ANY)).await;
    assert_contains(joined.text(), &format!("{voter}\n{observer}\n"));
    let (published, stat) = ensemble[2].client().await.get_config().await.unwrap();
    assert_eq!((&published[..], stat.mzxid), (joined.text().as_bytes(), version_of(joined.text())));
    ensemble.converge().await;

    let members = [line(&ensemble[2], "observer"), voter, line(&ensemble[5], "participant")];
    let replaced = admin.call(reconfig(["", "", &members.join(",")], stat.mzxid)).await;
    assert_contains(replaced.text(), &format!("{}\nversion=", members.join("\n")));
    assert_eq!(replaced.text().lines().count(), 4);

    let outcomes = load.finish().await;
    for id in [1, 3] {
        ensemble[id].kill().await;
    }
    for outcome in outcomes {
        assert_eq!(outcome.verify(&ensemble[4]).await, outcome.acknowledged, "{outcome:?}");
    }
    assert_eq!(ensemble[4].voters().await, [4, 5]);
}

#[tokio::test]
async fn a_member_answers_the_reconfig_that_removes_it() {
    let ensemble = start(3, 0).await;

    let reply = as_super(&ensemble[3]).await.call(reconfig(["", "3", ""], ANY)).await;

    assert!(!reply.text().contains("server.3"), "{}", reply.text());
    ensemble[3].unready_because("not a member").await;
}

#[tokio::test]
async fn most_voters_cannot_be_moved_to_where_nobody_answers() {
    let ensemble = start(3, 2).await;
    let mut admin = as_super(&ensemble[1]).await;
    let before = admin.call(reconfig(["", "9", ""], ANY)).await;
    let leader = ensemble.find(Role::Leader).await;
    let moves = (1..=3).filter(|&id| id != leader).zip([4, 5]).map(|(id, absent)| {
        format!("server.{id}={};{}", ensemble[absent].server_line(), ensemble[id].client_address)
    });

    let error = admin.error_of(reconfig([&Vec::from_iter(moves).join(","), "", ""], ANY)).await;

    assert_eq!(error, ErrorCode::NewConfigNoQuorum as i32);
    assert_eq!(admin.call(Request::get_data("/zookeeper/config")).await.text(), before.text());
}

#[tokio::test]
async fn a_reconfig_that_is_refused_changes_nothing() {
    let ensemble = start(2, 2).await;
    let mut admin = as_super(&ensemble[1]).await;
    let before = admin.call(reconfig(["", "9", ""], ANY)).await;
    let absent = [3, 4].map(|id| line(&ensemble[id], "participant")).join(",");

    let mut stranger = ensemble[1].connection().await;
    let cases = [
        (["", "9", ""], version_of(before.text()) - 1, ErrorCode::BadVersion),
        (["some thing", "", ""], ANY, ErrorCode::BadArguments),
        ([&*absent, "", ""], ANY, ErrorCode::NewConfigNoQuorum),
    ];
    for (lists, version, expected) in cases {
        assert_eq!(admin.error_of(reconfig(lists, version)).await, expected as i32);
        let is_well_formed = expected == ErrorCode::NewConfigNoQuorum;
        let expected = if is_well_formed { ErrorCode::NoAuth } else { expected };
        assert_eq!(stranger.error_of(reconfig(lists, version)).await, expected as i32);
    }
    assert_eq!(admin.call(Request::get_data("/zookeeper/config")).await.text(), before.text());
    assert_eq!(ensemble[1].status().await.members.len(), 2);
}
