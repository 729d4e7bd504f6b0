//! Runs the production server, and clients of it, on a simulated clock, network and disk, while
//! things go wrong. A seed replays its run exactly.

mod scenario;
mod world;

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;

use clap::Parser;
use paddock_sim::trial::Tally;
use parking_lot::Mutex;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// One seed in so many is run twice, to catch anything that escapes the simulation's control.
const REPLAY_EVERY: u64 = 20;

thread_local! {
    static SEED: Cell<u64> = const { Cell::new(0) };
}

#[derive(Parser)]
#[command(name = "cargo sim", about = None)]
struct Args {
    /// One seed, or FIRST..LAST
    #[arg(default_value = "1..100", value_parser = parse_seeds)]
    seeds: RangeInclusive<u64>,
    /// What to log of the members and clients, such as `info,openraft=off`
    #[arg(long, value_name = "FILTER")]
    log: Option<String>,
}

fn main() {
    let args = Args::parse();
    if let Some(filter) = args.log {
        tracing_subscriber::fmt()
            .with_env_filter(filter)
            .without_time()
            .with_target(false)
            .with_ansi(false)
            .init();
    }
    std::panic::set_hook(Box::new(|panic| {
        eprintln!(
            "seed {0} {panic}\nreplay it with: cargo sim {0} --log info,openraft=off",
            SEED.get()
        );
        std::process::exit(1);
    }));

    let count = args.seeds.clone().count();
    let (seeds, total) = (Mutex::new(args.seeds), Mutex::new(Tally::default()));
    let next_seed = || seeds.lock().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, NonZeroUsize::get) {
            scope.spawn(|| {
                while let Some(seed) = next_seed() {
                    SEED.set(seed);
                    let tally = scenario::run(seed);
                    assert!(
                        seed % REPLAY_EVERY != 0 || scenario::run(seed) == tally,
                        "it does not replay"
                    );
                    total.lock().add(tally);
                }
            });
        }
    });
    println!("{}\n{count} seeds passed", total.into_inner());
}

fn parse_seeds(text: &str) -> Result<RangeInclusive<u64>, String> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let seeds = first.parse().ok().zip(last.parse().ok()).map(|(first, last)| first..=last);
    seeds
        .filter(|seeds| !seeds.is_empty())
        .ok_or_else(|| "expected a number, or FIRST..LAST".into())
}
