//! `paddock serve`.

use std::io::IsTerminal;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::Context;
use futures::FutureExt;
use paddock_server::ServeError;
use paddock_server::config::{Config, Loaded};
use paddock_server::host::Os;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

/// openraft logs each retry as an error. What matters of its work, the server reports itself.
/// The audit log is named so that a quieter level does not turn it off.
const DEFAULT_LOG_FILTER: &str = "info,openraft=off,audit=info";
/// Set for a process that has replaced itself.
const RESTARTED: &str = "PADDOCK_RESTARTED";

#[derive(clap::Parser)]
pub struct Args {
    /// ZooKeeper's zoo.cfg. With none: one member on 127.0.0.1:2181, with its data in ./data
    #[arg(value_name = "ZOO_CFG")]
    config: Option<PathBuf>,
    /// This member's id, in place of the myid file
    #[arg(long, env = "PADDOCK_MYID", value_name = "N")]
    myid: Option<u64>,
    #[arg(long, env = "PADDOCK_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// What to log: a level such as `debug`, or `tracing` directives
    #[arg(long, env = "PADDOCK_LOG", value_name = "FILTER", default_value = "info")]
    log: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    start_logging(&args)?;
    stop_on_panic();
    let config = match &args.config {
        Some(path) => {
            let Loaded { config, warnings } = Config::load(path, args.myid)?;
            warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            config
        }
        None => Config::default(),
    };
    raise_open_file_limit();
    // Huge pages more than double a small member's resident size, and gain it no speed.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (served, was_told_to_stop) = runtime.block_on(async {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let stop = async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        let stop = stop.shared();
        let served = paddock_server::serve(Arc::new(Os), config, stop.clone()).await;
        anyhow::Ok((served, stop.now_or_never().is_some()))
    })?;
    // A name look-up may be stuck, and is not worth waiting for.
    runtime.shutdown_background();
    // Only once, since each start sets a copy of the data aside.
    let may_refill = !was_told_to_stop && std::env::var_os(RESTARTED).is_none();
    match served {
        Err(error) if error.is_recovery() => {
            tracing::warn!("{error}");
            if was_told_to_stop { Ok(()) } else { restart(&error, &mut own_command()?) }
        }
        Err(error) if error.is_cured_by_restart() && may_refill => {
            tracing::error!(cause = %error, "starting again, to be refilled");
            restart(&error, own_command()?.env(RESTARTED, "1"))
        }
        served => Ok(served?),
    }
}

fn own_command() -> std::io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1));
    Ok(command)
}

/// Replaces the process, so that a member goes on even with no supervisor.
fn restart(cause: &ServeError, command: &mut Command) -> anyhow::Result<()> {
    Err(command.exec()).with_context(|| format!("{cause}; and it cannot start itself again"))
}

fn start_logging(args: &Args) -> anyhow::Result<()> {
    let filter = EnvFilter::try_new(format!("{DEFAULT_LOG_FILTER},{}", args.log))
        .with_context(|| format!("--log {:?} is not a filter", args.log))?;
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(std::io::stderr);
    match args.log_format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    Ok(())
}

/// A replica in doubt must stop, and tokio would carry on without the task that panicked.
fn stop_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
}

/// The JVM does this for ZooKeeper, so its users have never had to think of the soft limit.
fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}
