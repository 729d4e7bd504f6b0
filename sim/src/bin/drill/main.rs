//! The simulator's clients, checks and nemesis, on real processes and a real network. It runs inside
//! the namespaces that `e2e/drill` makes.

mod member;
mod network;

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Parser;
use fastrand::Rng;
use paddock_sim::nemesis::{Fault, Nemesis, World};
use paddock_sim::trial::{Allowance, Trial};
use rustix::process::Signal;

use self::member::Member;
use self::network::{Client, Firewall};

const REPERTOIRE: [Fault; 9] = {
    use Fault::*;
    [Kill, KillEverywhere, Terminate, Pause, Isolation, OneWayCut, FlappingLink, ClientCutOff, Wipe]
};
const GAP_MS_MAX: u64 = 4000;
/// With room for a machine that has other work.
const ALLOWANCE: Allowance = Allowance { recovery_ms: 60_000, expiry_delay_ms: 8000 };
const TICK: Duration = Duration::from_millis(10);

#[derive(Parser)]
#[command(name = "e2e/drill", about = None)]
struct Args {
    #[arg(long)]
    paddock: PathBuf,
    /// For the members' data and logs
    #[arg(long)]
    directory: PathBuf,
    #[arg(long)]
    members: usize,
    /// How long the faults go on
    #[arg(long)]
    seconds: u64,
    /// It picks the faults and the requests, but cannot repeat the timing
    #[arg(long, default_value_t = fastrand::u64(..))]
    seed: u64,
}

struct Real {
    members: Vec<Member>,
    firewall: Firewall,
}

fn main() {
    let args = Args::parse();
    let log = std::fs::File::create(args.directory.join("drill.log")).expect("it is writable");
    tracing_subscriber::fmt().with_env_filter("debug").with_ansi(false).with_writer(log).init();
    // tokio would carry on without the client that found the fault.
    std::panic::set_hook(Box::new(move |panic| {
        eprintln!("seed {} {panic}", args.seed);
        std::process::exit(1);
    }));

    let (mut rng, started) = (Rng::with_seed(args.seed), Instant::now());
    let trial = Trial::new(args.members, 1000 * args.seconds, ALLOWANCE);
    let member = |id| Member::new(id, &trial.members, &args.paddock, &args.directory);
    let mut world =
        Real { members: (0..args.members).map(member).collect(), firewall: Firewall::new() };
    let mut nemesis = Nemesis::new(trial.clone(), REPERTOIRE.into(), GAP_MS_MAX, rng.fork());
    let clients = trial.clone().run(move |ip| Arc::new(Client { ip, started }), rng.fork());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let clients = std::thread::spawn(move || runtime.expect("it can be built").block_on(clients));

    let now_ms = || started.elapsed().as_millis() as u64;
    while !clients.is_finished() {
        nemesis.act(now_ms(), &mut world);
        world.firewall.apply();
        std::thread::sleep(TICK);
    }
    println!("{}\n{} members passed", trial.tally(now_ms(), nemesis), args.members);
}

impl World for Real {
    fn is_running(&mut self, member: usize) -> bool {
        self.members[member].is_running()
    }

    fn start(&mut self, member: usize) {
        self.members[member].start();
    }

    fn set_cut(&mut self, from: IpAddr, to: IpAddr, is_cut: bool) {
        self.firewall.set_cut(from, to, is_cut);
    }

    fn inflict(&mut self, fault: Fault, member: usize, _: &mut Rng) {
        let member = &mut self.members[member];
        match fault {
            Fault::Kill => member.kill(),
            Fault::Terminate => member.signal(Signal::TERM),
            Fault::Pause => member.signal(Signal::STOP),
            Fault::Wipe => member.wipe(),
            other => unreachable!("{other:?} is not done to real processes"),
        }
    }

    fn relieve(&mut self, fault: Fault, member: usize) {
        if fault == Fault::Pause {
            self.members[member].signal(Signal::CONT);
        }
    }

    fn admin_token(&self, member: usize) -> Option<String> {
        self.members[member].admin_token()
    }
}
