//! `paddock status`.

use anyhow::Context;
use paddock_admin_api::{Member, MemberRole, Status};

use super::target;
use super::terminal::{list, say, table};

#[derive(clap::Args)]
pub struct Args {
    /// Print the member's status and the leader's as JSON, under `member` and `leader`
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: target::Args,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let target = args.target.find()?;
    // The leader comes first, as the member may wait out an election before it answers.
    let leaders = match target.client.ensemble().await {
        Err(error @ paddock_admin_api::Error::Refused { .. }) => Err(target.explain(error)),
        answer => Ok(answer.map_err(|error| target.explain(error))?),
    };
    let own = target.status().await?;
    if args.json {
        let both = serde_json::json!({ "member": own, "leader": leaders.as_ref().ok() });
        say(serde_json::to_string_pretty(&both)?.lines())?;
    } else {
        say(describe(&own, leaders.as_ref().ok()))?;
    }
    leaders.map(drop).with_context(|| format!("this is only the view of member {}", own.id))
}

pub fn voters(status: &Status) -> Vec<u64> {
    let voters = status.members.iter().filter(|member| member.role == MemberRole::Voter);
    voters.map(|member| member.id).collect()
}

fn describe(own: &Status, leaders: Option<&Status>) -> Vec<String> {
    let view = leaders.unwrap_or(own);
    let leader = leaders.map(|status| status.id);
    let leadership = match (leader, own.leader) {
        (Some(id), _) => format!("{id}, in term {}", view.term),
        (None, Some(id)) => format!("unconfirmed; last known to be {id}"),
        (None, None) => "none".into(),
    };
    let state = own.reason.as_ref().map_or("ready".into(), |why| format!("not ready: {why}"));
    let fact = |name: &str, value: String| [format!("{name}:"), value];
    let mut lines = table(&[
        fact("Cluster", view.cluster_id.clone().unwrap_or("none yet".into())),
        fact("Leader", leadership),
        fact("Feature level", view.feature_level.to_string()),
        fact("This member", format!("{}, at zxid {:#x}, {state}", own.id, own.zxid)),
    ]);

    // A standalone server lists no voters, and has no peer address to show.
    let is_standalone = own.listed_voters.is_empty();
    let row = |member: &Member| {
        let role = match member.role {
            _ if leader == Some(member.id) => "leader",
            MemberRole::Voter if leader.is_some() && member.lag.is_some() => "follower",
            MemberRole::Voter => "voter",
            MemberRole::Learner => "learner",
            MemberRole::Observer => "observer",
        };
        let unheard = if leader.is_some() { "no contact" } else { "-" };
        [
            member.id.to_string(),
            role.into(),
            member.lag.map_or(unheard.into(), |lag| lag.to_string()),
            member.version.clone().unwrap_or("-".into()),
            if is_standalone { "standalone".into() } else { member.peer_address.clone() },
        ]
    };
    if !view.members.is_empty() {
        let heading = ["MEMBER", "ROLE", "LAG", "VERSION", "ADDRESS"].map(String::from);
        let rows: Vec<_> = [heading].into_iter().chain(view.members.iter().map(row)).collect();
        lines.push(String::new());
        lines.extend(table(&rows));
    }

    let notes = notes(own, view);
    lines.extend((!notes.is_empty()).then(String::new));
    [lines, notes].concat()
}

fn notes(own: &Status, view: &Status) -> Vec<String> {
    let mut notes: Vec<_> = own.alarms.iter().map(|alarm| format!("Alarm: {alarm}")).collect();
    notes.extend(own.pending_settings.iter().map(|setting| format!("Pending: {setting}")));
    let (listed, voters) = (&own.listed_voters, voters(view));
    if view.changing_voters {
        notes.push("Note: the voters are changing".into());
    } else if !listed.is_empty() && !voters.is_empty() && *listed != voters {
        notes.push(format!(
            "Note: the voters are {}, but member {} started with a zoo.cfg that lists {}",
            list(voters, ", "),
            own.id,
            list(listed.iter().copied(), ", "),
        ));
    }
    notes.extend(view.recoveries.last().map(|recovery| format!("Last recovery: {recovery}")));
    notes
}
