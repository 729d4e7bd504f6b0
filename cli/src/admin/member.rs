//! `paddock member`.

use paddock_admin_api::{Change, MemberRole, Status};

use super::status::voters;
use super::target;
use super::terminal::{list, say};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    target: target::Args,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Take in a new member, with no vote until it is promoted
    Add {
        id: u64,
        /// As in its server.N line: HOST:PORT:PORT[:observer]
        address: String,
    },
    /// Give a vote to members that have caught up, all in one step
    Promote(Ids),
    /// Take the vote from members, all in one step. They keep their data, and serve no clients
    Demote(Ids),
    /// Take members out of the ensemble, whether they are running or not
    Remove(Ids),
    /// Make another member the leader
    HandOff {
        /// The new leader. With none: any voter that keeps up
        #[arg(long, value_name = "ID")]
        to: Option<u64>,
    },
}

#[derive(clap::Args)]
struct Ids {
    #[arg(value_name = "ID", required = true)]
    ids: Vec<u64>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let target = args.target.find()?;
    let before = target.client.ensemble().await.map_err(|error| target.explain(error))?;
    let change = match args.action {
        Action::Add { id, address } => Change::Add { id, address },
        Action::Promote(Ids { ids }) => Change::Promote { ids: ids.into_iter().collect() },
        Action::Demote(Ids { ids }) => Change::Demote { ids: ids.into_iter().collect() },
        Action::Remove(Ids { ids }) => Change::Remove { ids: ids.into_iter().collect() },
        Action::HandOff { to: Some(id) } => Change::HandOffTo { id },
        Action::HandOff { to: None } => Change::HandOffFrom { id: before.id },
    };
    let after = target.client.change(&change).await.map_err(|error| target.explain(error))?;
    Ok(say(describe(&change, &before, &after))?)
}

/// What happened, and what to do next.
fn describe(change: &Change, before: &Status, after: &Status) -> Vec<String> {
    let mut lines = Vec::new();
    match change {
        Change::Add { id, address } => return describe_newcomer(*id, address, after),
        Change::HandOffTo { .. } | Change::HandOffFrom { .. } => {
            return vec![format!("Member {} leads.", after.id)];
        }
        Change::Promote { .. } => lines.push(
            "Before any member next starts, make its zoo.cfg list every member's server.N line."
                .into(),
        ),
        Change::Demote { ids } => lines.push(format!(
            "Next, `paddock member remove {0}`, or go back with `paddock member promote {0}`.",
            list(ids.iter().copied(), " ")
        )),
        Change::Remove { ids } => lines.extend(ids.iter().map(|&id| match role_of(id, before) {
            Some(_) => format!(
                "Member {id} is removed. Stop it, and delete server.{id} from each other member's \
                 zoo.cfg before that one next starts."
            ),
            None => format!("There is no member {id}, so it needed no removing."),
        })),
    }
    let voters = voters(after);
    if voters.len().is_multiple_of(2) {
        lines.push("An even number of voters survives no more failures than one fewer.".into());
    }
    let summary = format!("The voters are {}. Member {} leads.", list(voters, ", "), after.id);
    [vec![summary], lines].concat()
}

fn describe_newcomer(id: u64, address: &str, status: &Status) -> Vec<String> {
    let (role, last_step) = match role_of(id, status) {
        Some(MemberRole::Voter) => return vec![format!("Member {id} is a voter already.")],
        Some(MemberRole::Observer) => ("an observer", None),
        _ => ("a learner", Some(format!("3. Give it a vote: paddock member promote {id}"))),
    };
    let lines = [
        format!("Member {id} is {role}. Next:"),
        "1. Add these lines to every member's zoo.cfg. The others need no restart.".into(),
        format!("     server.{id}={address}"),
        format!("     paddock.clusterId={}", status.cluster_id.as_deref().unwrap_or_default()),
        format!("2. Start it with a copy of that file, and a dataDir that holds only myid ({id})."),
    ];
    lines.into_iter().chain(last_step).collect()
}

fn role_of(id: u64, status: &Status) -> Option<MemberRole> {
    status.members.iter().find(|member| member.id == id).map(|member| member.role)
}
