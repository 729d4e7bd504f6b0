//! The Kubernetes operator that runs Paddock ensembles.
//!
//! ```text
//! controller ─> observe ─> Observation ─┬─> plan ───> Step ───────────> act
//!                                       └─> report ─> EnsembleStatus ─> publish
//! ```
//!
//! Only the ends of that talk to Kubernetes or to members. Nothing is remembered from one pass
//! to the next, so the operator can be killed between any two calls.

mod act;
mod api;
mod certificates;
mod controller;
#[cfg(test)]
mod fixtures;
mod http;
mod lease;
mod members;
mod metrics;
mod observation;
mod observe;
mod pass;
mod plan;
mod publish;
mod quantity;
mod record;
mod report;
mod resources;
mod roster;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Parser, ValueEnum};
use k8s_openapi::jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;
use tracing_subscriber::EnvFilter;

use crate::lease::Elector;
use crate::metrics::Metrics;

/// Runs Paddock ensembles on Kubernetes.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Look after Ensembles
    Run(Options),
    /// Print the Ensemble's CustomResourceDefinition
    Crd,
    /// Print the reference of the Ensemble's fields, in Markdown
    Reference,
}

#[derive(Args)]
struct Options {
    /// The image of members whose Ensemble names none
    #[arg(long, env = "PADDOCK_DEFAULT_IMAGE")]
    default_image: String,
    /// Look after this namespace alone [default: every namespace]
    #[arg(long, env = "PADDOCK_NAMESPACE", value_parser = NonEmptyStringValueParser::new())]
    namespace: Option<String>,
    /// The Lease, in the operator's own namespace, whose holder is the one replica that acts
    #[arg(long, env = "PADDOCK_LEASE", default_value = "paddock-operator")]
    lease: String,
    /// This replica's name in the Lease, such as its pod's [default: a new one at each start]
    #[arg(long, env = "PADDOCK_IDENTITY", value_parser = NonEmptyStringValueParser::new())]
    identity: Option<String>,
    /// Where to serve /healthz, /readyz and /metrics: the first of these that can be bound
    #[arg(long, env = "PADDOCK_HTTP_ADDRESS", value_delimiter = ',')]
    #[arg(default_value = "[::]:8080,0.0.0.0:8080")]
    http_address: Vec<SocketAddr>,
    /// How to write the log; RUST_LOG sets its level
    #[arg(long, env = "PADDOCK_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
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
        Command::Reference => print!("{}", api::reference_markdown()),
        Command::Run(options) => run(options).await?,
    }
    Ok(())
}

/// Runs until SIGTERM or SIGINT.
async fn run(options: Options) -> anyhow::Result<()> {
    let Options { default_image, namespace, lease, identity, http_address, log_format } = options;
    start_logging(log_format);
    info!(version = env!("CARGO_PKG_VERSION"), default_image, "starting");
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;

    let metrics = Arc::new(Metrics::default());
    let listener = TcpListener::bind(&http_address[..]).await;
    let listener = listener.with_context(|| format!("cannot listen on {http_address:?}"))?;
    tokio::spawn(http::serve(listener, metrics.clone()));

    let cluster = kube::Config::infer().await.context("cannot find a cluster")?;
    let identity = identity
        .unwrap_or_else(|| format!("process {} of {}", std::process::id(), Timestamp::now()));
    // With a client of its own, a renewal never queues behind passes.
    let mut elector = Elector::new(cluster.clone().try_into()?, lease, identity, metrics.clone());
    let context = Arc::new(controller::Context::new(cluster, namespace, default_image, metrics)?);

    tokio::select! {
        _ = elector.lead(async || controller::run(context.clone()).await) => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    elector.release().await;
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
