//! Adding, promoting and removing members, and handing leadership off.

use paddock_admin_api::Role;

use crate::support::raw::{LONG_TIMEOUT, Request};
use crate::support::{Ensemble, Load, assert_contains, for_a_while, until};

#[tokio::test]
async fn an_ensemble_grows_to_five_and_shrinks_to_one_and_no_write_is_lost() {
    let mut ensemble = Ensemble::with_spares(1, 4).await;
    let mut load = Load::start(&ensemble).await;

    for (newcomers, through) in [([2, 3], 1), ([4, 5], 2)] {
        ensemble.take_in(&newcomers, through).await;
        for id in newcomers {
            load.join(&ensemble[id]).await;
        }
    }
    assert_eq!(ensemble[5].voters().await, [1, 2, 3, 4, 5]);
    for (leavers, voters) in [("4 5", "1, 2, 3"), ("1 3", "2")] {
        let said = ensemble[2].does(&format!("member remove {leavers}")).await;
        assert_contains(&said, &format!("The voters are {voters}."));
    }

    let outcomes = load.finish().await;
    for id in [1, 3, 4, 5] {
        ensemble[id].kill().await;
    }
    for outcome in outcomes {
        assert_eq!(outcome.was_disconnected, outcome.member != 2, "{outcome:?}");
        let applied = outcome.verify(&ensemble[2]).await;
        assert_eq!(applied, outcome.acknowledged, "a write went unanswered: {outcome:?}");
    }
    let (config, _) = ensemble[2].client().await.get_config().await.unwrap();
    let expected = format!("server.2={}:participant\nversion=0", ensemble[2].server_line());
    assert_eq!(String::from_utf8(config).unwrap(), expected);
}

#[tokio::test]
async fn a_leader_removes_itself_and_sees_its_clients_off() {
    let ensemble = Ensemble::running(3).await;
    let load = Load::start(&ensemble).await;
    let leader = ensemble.find(Role::Leader).await;
    let stayer = &ensemble[leader % 3 + 1];

    ensemble[leader].does(&format!("member remove {leader}")).await;
    ensemble[leader].unready_because("not a member").await;

    for outcome in load.finish().await {
        assert_eq!(outcome.was_disconnected, outcome.member == leader, "{outcome:?}");
        assert_eq!(outcome.verify(stayer).await, outcome.acknowledged, "{outcome:?}");
    }
    assert!(!stayer.voters().await.contains(&leader));
    assert!(ensemble[leader].dial().await.open_session(LONG_TIMEOUT).await.is_none());
}

#[tokio::test]
async fn a_demoted_member_serves_out_the_shutdown_delay_and_can_be_promoted_again() {
    let mut ensemble = Ensemble::new(3).await;
    ensemble[3].set("paddock.shutdownDelayMs", 600_000);
    ensemble.start().await;
    let mut connection = ensemble[3].connection().await;

    ensemble[1].does("member demote 3").await;
    ensemble[3].unready_because("leaving the voters").await;
    connection.call(Request::set_data("/", "as a learner")).await;

    ensemble[1].does("member promote 3").await;
    ensemble[3].ready().await;
    connection.call(Request::set_data("/", "as a voter")).await;
}

#[tokio::test]
async fn a_removed_member_returns_with_its_old_disk_even_at_a_new_address() {
    let mut ensemble = Ensemble::with_spares(3, 1).await;
    ensemble[3].create("/before").await;
    ensemble[3].kill().await;
    ensemble[1].does("member remove 3").await;
    ensemble[1].create("/meanwhile").await;

    ensemble[3].start();
    ensemble[3].unready_because("not a member").await;
    ensemble[3].kill().await;
    ensemble[3].peer_address = ensemble[4].peer_address;
    ensemble[3].set("server.3", ensemble[3].server_line());
    ensemble.take_in(&[3], 1).await;

    assert!(ensemble[3].has("/meanwhile").await);
    ensemble.converge().await;
    ensemble[1].kill().await;
    ensemble[2].create("/needs-its-vote").await;
}

#[tokio::test]
async fn stale_members_that_return_together_form_no_second_history() {
    let mut ensemble = Ensemble::running(3).await;
    // Member 3 still takes itself for one voter of three, and member 2 would make that a majority.
    ensemble[3].kill().await;
    ensemble[1].does("member remove 2 3").await;
    ensemble[2].kill().await;
    ensemble[1].create("/alone").await;
    ensemble[1].kill().await;

    (2..=3).for_each(|id| ensemble[id].start());
    ensemble[3].unready_because("cannot reach member 1").await;
    for_a_while(async || {
        for status in ensemble.statuses().await {
            assert!(!status.ready, "{status:#?}");
        }
    })
    .await;

    ensemble[1].start();
    ensemble.take_in(&[2, 3], 1).await;
    assert!(ensemble[3].has("/alone").await);
    ensemble.converge().await;
}

#[tokio::test]
async fn a_member_that_was_down_while_the_ensemble_grew_follows_a_newcomer() {
    let mut ensemble = Ensemble::with_spares(3, 2).await;
    ensemble[3].kill().await;
    ensemble.take_in(&[4, 5], 1).await;
    ensemble[1].does("member hand-off --to 5").await;
    ensemble[5].create("/meanwhile").await;

    // Its zoo.cfg and its log know only the first three.
    ensemble[3].start();

    assert!(ensemble[3].has("/meanwhile").await);
    assert_eq!(ensemble[3].voters().await, [1, 2, 3, 4, 5]);
    let note =
        "the voters are 1, 2, 3, 4, 5, but member 3 started with a zoo.cfg that lists 1, 2, 3";
    assert_contains(&ensemble[3].does("status").await, note);
    ensemble.converge().await;
}

#[tokio::test]
async fn every_call_goes_through_a_follower_and_may_be_repeated() {
    let mut ensemble = Ensemble::with_spares(3, 1).await;
    let follower = ensemble.find(Role::Follower).await;
    let (heir, line) = (follower % 3 + 1, ensemble[4].server_line());
    let cluster_id = ensemble[follower].status().await.cluster_id.unwrap();
    ensemble[4].start();

    let steps = [
        (format!("add 4 {line}"), format!("server.4={line}\n     paddock.clusterId={cluster_id}")),
        (format!("hand-off --to {heir}"), format!("Member {heir} leads.")),
        ("promote 4".into(), "The voters are 1, 2, 3, 4.".into()),
        (format!("add 4 {line}"), "Member 4 is a voter already.".into()),
        ("demote 4".into(), "The voters are 1, 2, 3.".into()),
        ("remove 4".into(), "The voters are 1, 2, 3.".into()),
    ];
    for (call, expected) in steps {
        for _ in 0..2 {
            assert_contains(&ensemble[follower].does(&format!("member {call}")).await, &expected);
        }
    }
    assert_contains(&ensemble[follower].does("member remove 4").await, "There is no member 4");

    let term = ensemble[follower].status().await.term;
    ensemble[follower].does("member hand-off").await;
    until("a new term", async || ensemble[follower].status().await.term > term).await;
}

#[tokio::test]
async fn a_change_that_would_cost_the_quorum_is_refused_just_after_a_kill() {
    let mut ensemble = Ensemble::with_spares(3, 1).await;
    ensemble[1].does("member hand-off --to 1").await;
    ensemble[1].adds(&ensemble[4]).await;

    ensemble[3].kill().await;

    let member = &ensemble[1];
    tokio::join!(
        member.refuses("member remove 2", "of the voters [1, 3], [3] are down"),
        member.refuses("member demote 1", "that would cost the quorum"),
        member.refuses("member hand-off --to 3", "none of the voters [3] can lead"),
        member.refuses("member promote 4", "member 4 is down or behind"),
        member.refuses("member remove 1 2 3", "that would leave no voter"),
        member.refuses("member add 5 nowhere", "expected HOST:PORT:PORT"),
    );
    assert_eq!(member.voters().await, [1, 2, 3]);
    member.create("/still-serving").await;
}

#[tokio::test]
async fn an_observer_is_added_and_removed_by_a_call() {
    let mut ensemble = Ensemble::with_spares(1, 1).await;
    let line = ensemble[2].server_line() + ":observer";
    assert_contains(&ensemble[1].does(&format!("member add 2 {line}")).await, "is an observer");
    ensemble[2].set("server.2", line);
    ensemble[2].start();
    let mut connection = ensemble[2].connection().await;
    assert_eq!(ensemble[2].status().await.role, Role::Observer);

    ensemble[1].does("member remove 2").await;

    assert_eq!(connection.receive().await, None);
    ensemble[2].unready_because("not a member").await;
}
