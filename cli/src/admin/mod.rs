//! The commands that call the admin API.

mod member;
mod recover;
mod status;
mod target;
mod terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the ensemble's members, who leads, and what needs attention
    Status(status::Args),
    /// Add, promote, demote and remove members, or hand leadership off
    Member(member::Args),
    /// Go on from one survivor, after a majority of the voters is lost for good
    Recover(recover::Args),
}

pub fn run(command: Command) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        match command {
            Command::Status(args) => status::run(args).await,
            Command::Member(args) => member::run(args).await,
            Command::Recover(args) => recover::run(args).await,
        }
    });
    // A name look-up may be stuck, and is not worth waiting for.
    runtime.shutdown_background();
    result.map_err(|error| anyhow::anyhow!(terminal::printable(&format!("{error:#}"))))
}
