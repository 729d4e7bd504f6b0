//! The Kubernetes operator that runs Paddock ensembles.
//!
//! ```text
//! controller ─> observe ─> Observation ─┬─> plan ───> Step ───────────┬─> act
//!                                       └─> report ─> EnsembleStatus ─┘
//! ```
//!
//! Only `observe` and `act` talk to Kubernetes or to members. Nothing is remembered from one pass
//! to the next, so the operator can be killed between any two calls.

mod act;
mod api;
mod controller;
#[cfg(test)]
mod fixtures;
mod observation;
mod observe;
mod pass;
mod plan;
mod record;
mod report;
mod resources;

use std::io::IsTerminal;

use anyhow::Context;
use clap::{Parser, ValueEnum};
use tracing_subscriber::EnvFilter;

/// Runs Paddock ensembles on Kubernetes.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Look after the Ensembles of every namespace
    Run {
        /// The image of members whose Ensemble names none
        #[arg(long, env = "PADDOCK_DEFAULT_IMAGE")]
        default_image: String,
        /// How to write the log; RUST_LOG sets its level
        #[arg(long, env = "PADDOCK_LOG_FORMAT", default_value = "text")]
        log_format: LogFormat,
    },
    /// Print the Ensemble's CustomResourceDefinition
    Crd,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Crd => print!("{}", api::crd_yaml()),
        Command::Run { default_image, log_format } => {
            start_logging(log_format);
            let client = kube::Client::try_default().await.context("cannot find a cluster")?;
            controller::run(client, default_image).await;
        }
    }
    Ok(())
}

fn start_logging(format: LogFormat) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    match format {
        LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().init(),
    }
}
