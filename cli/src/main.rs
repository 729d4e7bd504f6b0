//! The `paddock` command.

mod admin;
mod bench;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    /// The servers that a client command talks to, as HOST[:PORT],...[/CHROOT]
    #[arg(long, value_name = "HOSTS", default_value = "127.0.0.1:2181")]
    server: String,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a member in the foreground (what `paddock` alone does)
    Serve(serve::Args),
    #[command(flatten)]
    Admin(admin::Command),
    /// Measure the throughput and latency of any server that speaks ZooKeeper's protocol
    Bench(bench::Args),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let result =
        match cli.command.unwrap_or_else(|| Command::Serve(Parser::parse_from(["paddock"]))) {
            Command::Serve(args) => serve::run(args),
            Command::Admin(command) => admin::run(command),
            Command::Bench(args) => bench::run(&cli.server, args),
        };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
