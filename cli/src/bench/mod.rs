//! `paddock bench`: a load generator for any server that speaks ZooKeeper's protocol.
//!
//! It often shares its cores with the servers that it measures, so a request costs it one copy
//! and a few patched bytes. System calls and clock reads are paid once for each batch of replies.

mod load;
mod report;
mod request;
mod scratch;
mod servers;
mod session;
mod tls;
mod workload;

use std::time::Duration;

use anyhow::Context;
use clap::value_parser;
use serde::Serialize;
use tokio::task::LocalSet;

use report::Report;
use scratch::Scratch;
use servers::Servers;
use workload::Workload;

#[derive(Clone, Debug, clap::Args, Serialize)]
pub struct Args {
    /// What the sessions do
    #[arg(long, value_enum, default_value_t = Workload::Mixed)]
    workload: Workload,
    /// The share of reads in the mixed workload
    #[arg(long, value_name = "0-100", default_value_t = 90)]
    #[arg(value_parser = value_parser!(u8).range(..=100))]
    read_percent: u8,
    /// Sessions, spread evenly over the servers
    #[arg(long, value_name = "N", default_value_t = 48)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    sessions: u32,
    /// Requests that each session keeps in flight
    #[arg(long, value_name = "N", default_value_t = 16)]
    #[arg(value_parser = value_parser!(u16).range(1..))]
    in_flight: u16,
    /// The size of each value
    #[arg(long, value_name = "BYTES", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u32).range(..=1 << 28))]
    value_bytes: u32,
    /// Nodes that reads and writes choose from, at random
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    keys: u32,
    /// Load that is applied first and not measured
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    #[serde(skip)]
    warm_up: Duration,
    /// How long to measure
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    #[serde(skip)]
    duration: Duration,
    /// Print the result as one line of JSON
    #[arg(long)]
    #[serde(skip)]
    json: bool,
    #[command(flatten)]
    #[serde(skip)]
    tls: tls::Args,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=1e6).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, from 0 to 1000000")
}

/// Runs the benchmark on a runtime of its own, and prints the result.
pub fn run(servers: &str, args: Args) -> anyhow::Result<()> {
    let servers = Servers { tls: args.tls.dialer()?, ..servers.parse()? };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, async {
        let scratch = Scratch::create(&servers).await?;
        let outcome = tokio::select! {
            outcome = measure(&servers, &scratch, &args) => outcome,
            _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
        };
        let removal = scratch.remove(&servers).await;
        let removal = removal.with_context(|| format!("{} is left behind", scratch.root()));
        if let (Err(_), Err(error)) = (&outcome, &removal) {
            eprintln!("warning: {error:#}");
        }

        let report = outcome?;
        if args.json {
            println!("{}", serde_json::to_string(&report)?);
        } else {
            println!("{report}");
        }
        removal
    })
}

async fn measure<'a>(
    servers: &Servers,
    scratch: &Scratch,
    args: &'a Args,
) -> anyhow::Result<Report<'a>> {
    if args.workload != Workload::CreateDelete {
        scratch.fill(servers, args.keys, args.value_bytes).await?;
    }
    let latencies = load::apply(servers, scratch.root(), args).await?;
    Report::new(args, &latencies)
}
