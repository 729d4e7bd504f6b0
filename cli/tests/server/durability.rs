//! SIGKILL under load.

use paddock_admin_api::Role;

use crate::support::{Ensemble, Load, Outcome};

#[tokio::test]
async fn killing_the_leader_loses_no_write_and_disconnects_only_its_own_clients() {
    kill_one_under_load(Role::Leader).await;
}

#[tokio::test]
async fn killing_a_follower_loses_no_write_and_disconnects_only_its_own_clients() {
    kill_one_under_load(Role::Follower).await;
}

#[tokio::test]
async fn killing_all_three_loses_no_acknowledged_write() {
    kill_all_under_load(3).await;
}

#[tokio::test]
async fn killing_a_standalone_server_loses_no_acknowledged_write() {
    kill_all_under_load(1).await;
}

async fn kill_one_under_load(role: Role) {
    let mut ensemble = Ensemble::running(3).await;
    let load = Load::start(&ensemble).await;

    let victim = ensemble.find(role).await;
    ensemble[victim].kill().await;

    let outcomes = load.finish().await;
    for outcome in &outcomes {
        assert_eq!(outcome.was_disconnected, outcome.member == victim, "{outcome:?}");
    }
    restart_and_verify(&mut ensemble, &outcomes).await;
}

async fn kill_all_under_load(voters: u64) {
    let mut ensemble = Ensemble::running(voters).await;
    let load = Load::start(&ensemble).await;

    ensemble.kill().await;

    let outcomes = load.finish().await;
    restart_and_verify(&mut ensemble, &outcomes).await;
}

async fn restart_and_verify(ensemble: &mut Ensemble, outcomes: &[Outcome]) {
    ensemble.start().await;
    for member in ensemble.started() {
        for outcome in outcomes {
            outcome.verify(member).await;
        }
    }
    ensemble.converge().await;
}
