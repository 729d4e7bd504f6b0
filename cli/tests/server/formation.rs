//! Founding, the shapes of ensembles, and the settings that members have to agree on.

use std::time::Duration;

use paddock_admin_api::{MemberRole, Role};
use zookeeper_client::Error;

use crate::support::{Ensemble, Member, PERSISTENT, assert_contains, for_a_while, until};

#[tokio::test]
async fn founding_waits_for_every_voter() {
    let mut ensemble = Ensemble::new(3).await;
    ensemble[1].start();
    ensemble[2].start();

    ensemble[1].unready_because("waiting for members [3]").await;
    stays_unfounded(&ensemble).await;

    ensemble.start().await;
    ensemble.converge().await;
}

#[tokio::test]
async fn found_with_majority_starts_without_a_voter_and_keeps_its_place() {
    let mut ensemble = Ensemble::new(3).await;
    ensemble.set("paddock.foundWithMajority", "true");
    ensemble[2].start();
    ensemble[3].start();
    ensemble[2].create("/early").await;

    ensemble.start().await;

    assert!(ensemble[1].has("/early").await);
    ensemble.converge().await;
    ensemble[2].kill().await;
    ensemble[1].create("/needs-its-vote").await;
}

#[tokio::test]
async fn members_with_a_cluster_id_join_that_ensemble_but_never_found_it_anew() {
    let mut ensemble = Ensemble::running(3).await;
    let cluster_id = ensemble[1].status().await.cluster_id.unwrap();
    ensemble.set("paddock.clusterId", &cluster_id);

    ensemble[1].kill().await;
    ensemble[1].wipe();
    ensemble.start().await;
    assert_eq!(ensemble[1].status().await.cluster_id.unwrap(), cluster_id);

    ensemble.kill().await;
    for id in 1..=3 {
        ensemble[id].wipe();
        ensemble[id].start();
    }
    for member in ensemble.started() {
        member.unready_because(&format!("waiting for ensemble {cluster_id}")).await;
    }
    stays_unfounded(&ensemble).await;
}

#[tokio::test]
async fn one_voter_can_be_an_ensemble() {
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("standaloneEnabled", "false");
    ensemble.start().await;
    ensemble[1].create("/kept").await;

    ensemble.kill().await;
    ensemble.start().await;

    assert!(ensemble[1].has("/kept").await);
    assert_contains(&ensemble[1].four_letter_word("srvr").await, "Mode: leader");
    let (config, _) = ensemble[1].client().await.get_config().await.unwrap();
    let line = format!("server.1={}", ensemble[1].peer_address);
    assert_contains(str::from_utf8(&config).unwrap(), &line);
}

#[tokio::test]
async fn five_voters_outlive_two_leaders_but_not_a_third() {
    let mut ensemble = Ensemble::running(5).await;
    for path in ["/first", "/second", "/third"] {
        let leader = ensemble.find(Role::Leader).await;
        ensemble[leader].create(path).await;
        ensemble[leader].kill().await;
    }

    until("the last two to stop serving", async || {
        ensemble.statuses().await.iter().all(|status| !status.ready)
    })
    .await;

    ensemble.start().await;
    for path in ["/first", "/second", "/third"] {
        assert!(ensemble[1].has(path).await);
    }
    ensemble.converge().await;
}

#[tokio::test]
async fn an_observer_serves_clients_but_counts_for_no_quorum() {
    let mut ensemble = Ensemble::with_observers(3, 1).await;
    ensemble.start().await;

    ensemble[4].create("/through-the-observer").await;
    assert!(ensemble[1].has("/through-the-observer").await);
    ensemble.converge().await;
    assert_contains(&ensemble[4].four_letter_word("srvr").await, "Mode: observer");
    assert_eq!(ensemble[1].status().await.members[3].role, MemberRole::Observer);

    // Two of four would be no majority.
    ensemble[4].kill().await;
    ensemble[3].kill().await;
    ensemble[1].create("/two-voters").await;
    ensemble[4].start();
    assert!(ensemble[4].has("/two-voters").await);

    ensemble[2].kill().await;
    until("a voter and an observer to stop serving", async || {
        ensemble.statuses().await.iter().all(|status| !status.ready)
    })
    .await;
}

#[tokio::test]
async fn a_policy_changes_only_when_every_voters_file_agrees() {
    let mut ensemble = Ensemble::running(3).await;

    for id in 1..=2 {
        restart_with_ttl_nodes(&mut ensemble[id]).await;
    }
    for status in ensemble.statuses().await {
        let pending = status.pending_settings.concat();
        assert_eq!(pending.contains("extendedTypesEnabled"), status.id != 3, "{status:#?}");
        assert_eq!(create_ttl_node(&ensemble[status.id]).await, Err(Error::Unimplemented));
    }

    restart_with_ttl_nodes(&mut ensemble[3]).await;
    until("the setting to take effect", async || {
        ensemble.statuses().await.iter().all(|status| status.pending_settings.is_empty())
    })
    .await;
    for member in ensemble.started() {
        assert_eq!(create_ttl_node(member).await, Ok(()));
    }
    ensemble.converge().await;
}

async fn stays_unfounded(ensemble: &Ensemble) {
    for_a_while(async || {
        for status in ensemble.statuses().await {
            assert_eq!(
                (status.role, status.ready, status.cluster_id),
                (Role::Forming, false, None)
            );
        }
    })
    .await;
}

async fn restart_with_ttl_nodes(member: &mut Member) {
    member.terminate().await;
    member.set("extendedTypesEnabled", true);
    member.start();
    member.ready().await;
}

async fn create_ttl_node(member: &Member) -> Result<(), Error> {
    let options = PERSISTENT.clone().with_ttl(Duration::from_secs(3600));
    member.client().await.create(&format!("/ttl-{}", member.id), b"", &options).await.map(drop)
}
