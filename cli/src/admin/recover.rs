//! `paddock recover`.

use anyhow::{bail, ensure};
use paddock_admin_api::{Recover, Recovery, Status};

use super::target;
use super::terminal::say;

#[derive(clap::Args)]
pub struct Args {
    /// The ensemble to give up. Without it, this only says what it would do
    #[arg(long, value_name = "ID")]
    cluster_id: Option<String>,
    #[command(flatten)]
    target: target::Args,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let target = args.target.find()?;
    let Some(cluster_id) = args.cluster_id else {
        return Ok(say(rehearse(&target.status().await?)?)?);
    };
    let recovery = target.client.recover(&Recover { cluster_id }).await;
    Ok(say(describe(&recovery.map_err(|error| target.explain(error))?))?)
}

fn rehearse(status: &Status) -> anyhow::Result<Vec<String>> {
    let Status { id, zxid, .. } = status;
    ensure!(
        !status.ready,
        "member {id} serves, so the ensemble has a quorum and needs no recovery"
    );
    let (Some(cluster_id), Some(last)) = (&status.cluster_id, status.last_entry) else {
        let reason = status.reason.as_deref().unwrap_or_default();
        bail!("member {id} has no data to recover from: {reason}");
    };
    let words: Vec<_> = std::env::args_os().map(|it| it.to_string_lossy().into_owned()).collect();
    let words = words.iter().map(String::as_str).chain(["--cluster-id", cluster_id]);
    Ok(vec![
        format!("Member {id} would go on alone, as a new ensemble in place of {cluster_id}."),
        format!("- It keeps its whole log, up to entry {} of term {}.", last.index, last.term),
        format!(
            "- Writes after zxid {zxid:#x} that never reached it are lost, even acknowledged ones."
        ),
        "- Every session ends, with its ephemeral nodes and locks.".into(),
        "- Other members set their data aside when they return, and are refilled from it.".into(),
        "If the missing voters can be brought back with their data, do that instead.".into(),
        "If not, make sure that they are stopped, and not merely cut off. Then run:".into(),
        String::new(),
        format!("  {}", shlex::try_join(words)?),
    ])
}

fn describe(recovery: &Recovery) -> Vec<String> {
    let Recovery { former_cluster_id, cluster_id, survivor, .. } = recovery;
    vec![
        recovery.to_string(),
        format!("Member {survivor} starts again by itself, as the only voter. Next:"),
        "1. Put these lines in every member's zoo.cfg, so that the old ensemble cannot return."
            .into(),
        format!("     paddock.clusterId={cluster_id}"),
        format!("     paddock.formerClusterIds={former_cluster_id}"),
        "2. Start the other members. They are refilled, as learners.".into(),
        "3. Give them their votes back: paddock member promote ID...".into(),
    ]
}
