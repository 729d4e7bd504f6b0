//! Consensus. No other module knows of openraft.
//!
//! All of it runs on one thread, the core, as a handful of tasks around one [`Quorum`].

mod calls;
mod departure;
mod formation;
mod formats;
mod forwarder;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod leader;
mod pacer;
mod peers;
mod raft;
mod reconfig;
mod recovery;
mod reporter;
mod seat;
mod status;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use openraft::async_runtime::WatchReceiver;
use paddock_admin_api::Recovery;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

pub use self::calls::CallError;
use self::forwarder::InFlight;
use self::leader::{Checkpoint, Deadlines, Roll};
use self::pacer::Voting;
use self::peers::Peers;
use self::raft::{LogStore, Machine, Membership, Network, NodeId, Raft, Shelf, Types};
use self::reporter::REPORT_INTERVAL;
use self::seat::Seat;
use crate::clients::{Closed, Hub};
use crate::config::Config;
use crate::host::{Host, Listener};
use crate::metrics::Metrics;
use crate::storage::{Loaded, Log, Room, Storage};
use crate::tls::Tls;

/// Why a member cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Fatal {
    #[error(transparent)]
    Disk(#[from] io::Error),
    #[error("consensus has stopped: {0}")]
    Consensus(String),
    #[error("this member's data cannot be trusted: {reason}")]
    Untrusted {
        reason: String,
        /// Whether its next start sets the data aside, for the leader to refill it.
        is_refillable: bool,
    },
    #[error("{0}")]
    Recovered(Recovery),
}

impl From<openraft::errors::Fatal<Types>> for Fatal {
    fn from(error: openraft::errors::Fatal<Types>) -> Self {
        Self::Consensus(error.to_string())
    }
}

/// The tasks of a running member. None ends unless the member must, and dropping them stops it.
pub type Tasks = JoinSet<Result<Infallible, Fatal>>;

pub struct Quorum {
    local: Arc<Local>,
    raft: Raft,
    log: Log,
    core: tokio::runtime::Handle,
    leader: watch::Sender<Option<Leader>>,
    stopping: AtomicBool,
    /// Whether the leader last said that it has no member of this id.
    stranger: AtomicBool,
    /// Why the member is in no ensemble, if it is in none.
    waiting_for: Mutex<Option<String>>,
    /// When the last report that the leader confirmed was sent.
    confirmed: watch::Sender<Instant>,
    /// When it last showed itself to be up to date, whether or not it could then serve.
    last_caught_up: Mutex<Option<Instant>>,
    roll: Roll,
    /// On the leader: the token of the reconfig that is under way, and when it began.
    hold: Mutex<Option<(u64, Instant)>>,
    /// When a quorum last confirmed that this member leads.
    leadership_confirmed: Mutex<Option<Instant>>,
}

/// What exists before openraft does, and is shared with the state machine.
struct Local {
    host: Arc<dyn Host>,
    config: Config,
    hub: Arc<Hub>,
    metrics: Metrics,
    seat: Arc<Seat>,
    peers: Arc<Peers>,
    room: Room,
    shelf: Arc<Shelf>,
    in_flight: InFlight,
    deadlines: Deadlines,
    applied_entries: watch::Sender<u64>,
    checkpoint: Mutex<Option<Checkpoint>>,
    votes: watch::Sender<Voting>,
    /// Why its data cannot be trusted.
    condemnation: watch::Sender<Option<String>>,
    /// Whether the other voters make a quorum without it, and so could refill it.
    can_be_spared: AtomicBool,
    fatal: mpsc::UnboundedSender<Fatal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Leader {
    id: NodeId,
    term: u64,
}

impl Quorum {
    /// Replays the log into `hub`, and starts to take part.
    pub async fn start(
        host: Arc<dyn Host>,
        config: Config,
        hub: Arc<Hub>,
        metrics: Metrics,
        storage: Storage,
        peer_port: Option<Box<dyn Listener>>,
        tls: Option<Arc<Tls>>,
    ) -> Result<(Arc<Self>, Tasks), Fatal> {
        let Storage { identity, directory, log, log_task, snapshots, newest_snapshot } = storage;
        let (fatal, mut fatals) = mpsc::unbounded_channel();
        let mut tasks = Tasks::new();
        tasks.spawn(async move { Err(log_task.await.into()) });
        tasks.spawn(async move { Err(fatals.recv().await.expect("the member holds a sender")) });

        let (room, shelf) =
            (directory.room.clone(), Arc::new(Shelf::new(snapshots, config.storage.clone())));
        if let Some(Loaded { snapshot, state }) = newest_snapshot {
            shelf.shelve(
                formats::decode_label(snapshot.label.clone()).map_err(io::Error::from)?,
                snapshot,
            )?;
            hub.replace_state(state);
        }
        let in_flight = InFlight::new(identity.incarnation, identity.boot);
        let seat = Arc::new(Seat::new(identity, directory, config.ensemble.cluster_id));
        let peers = Arc::new(Peers::new(host.clone(), seat.clone(), tls));
        config
            .ensemble
            .members
            .iter()
            .for_each(|(&id, spec)| peers.addresses.learn(id, &spec.peer));
        let (deadlines, applied_entries, checkpoint, votes, condemnation) = Default::default();
        let local = Arc::new(Local {
            can_be_spared: config.ensemble.can_spare(seat.id.member).into(),
            host,
            config,
            hub,
            metrics,
            seat,
            peers,
            room,
            shelf,
            in_flight,
            deadlines,
            applied_entries,
            checkpoint,
            votes,
            condemnation,
            fatal,
        });
        local.finish_recovery(&log).await?;

        let (network, machine) =
            (Network::new(local.peers.clone(), local.shelf.clone()), Machine::new(local.clone()));
        let store = LogStore { log: log.clone(), local: local.clone() };
        let raft = Raft::new(local.seat.id, raft::config(), network, store, machine);
        let raft = raft::Runtime::scope(local.host.random(), raft).await;
        let quorum = Arc::new(Self {
            local,
            raft: raft.map_err(|error| Fatal::Consensus(error.to_string()))?,
            log,
            core: tokio::runtime::Handle::current(),
            leader: watch::Sender::new(None),
            stopping: AtomicBool::new(false),
            stranger: AtomicBool::new(false),
            waiting_for: Mutex::new(None),
            confirmed: watch::Sender::new(Instant::now()),
            last_caught_up: Mutex::new(None),
            roll: Roll::default(),
            hold: Mutex::new(None),
            leadership_confirmed: Mutex::new(None),
        });

        macro_rules! spawn {
            ($($duty:ident),*) => {$(
                let member = quorum.clone();
                tasks.spawn(async move { member.$duty().await });
            )*};
        }
        spawn!(
            follow_consensus,
            pace_elections,
            seek_ensemble,
            forward_writes,
            keep_contact,
            lead,
            keep_snapshots,
            mind_the_room,
            see_clients_off_when_demoted,
            offer_reads_when_cut_off,
            take_reconfigurations,
            stop_if_condemned,
            restart_when_succeeded
        );
        if let Some(listener) = peer_port {
            tasks.spawn(peers::serve(quorum.clone(), listener));
        }
        Ok((quorum, tasks))
    }

    /// `Some` while this member leads.
    fn own_term(&self) -> Option<u64> {
        self.leader
            .borrow()
            .filter(|leader| leader.id == self.local.seat.id)
            .map(|leader| leader.term)
    }

    /// Runs `duty` whenever a leader is known, and cancels it when that changes.
    async fn under_each_leader<F>(
        &self,
        mut duty: impl FnMut(Leader) -> F,
    ) -> Result<Infallible, Fatal>
    where
        F: Future<Output = Result<Infallible, Fatal>>,
    {
        let mut leaders = self.leader.subscribe();
        loop {
            let leader = *leaders.borrow_and_update();
            tokio::select! {
                biased;
                _ = leaders.changed() => {}
                Some(ended) = futures::future::OptionFuture::from(leader.map(&mut duty)) => return ended,
            }
        }
    }

    /// Boils openraft's metrics down to who leads.
    async fn follow_consensus(&self) -> Result<Infallible, Fatal> {
        let (mut changes, mut membership) = (self.raft.server_metrics(), Membership::default());
        let elections = &self.local.metrics.elections;
        elections.lock().note_no_leader();
        loop {
            let metrics = changes.borrow_and_update().clone();
            let latest = metrics.membership_config.membership();
            if *latest != membership {
                self.local.follow_membership(&membership, latest);
                membership.clone_from(latest);
            }
            let leader =
                metrics.current_leader.map(|id| Leader { id, term: metrics.vote.leader_id.term });
            if self.leader.send_if_modified(|known| std::mem::replace(known, leader) != leader) {
                match leader {
                    Some(Leader { id, term }) => {
                        self.local.metrics.leader_changes.inc();
                        elections.lock().note_leader();
                        tracing::info!(leader = id.member, term, "a leader is known");
                    }
                    None => {
                        elections.lock().note_no_leader();
                        tracing::info!("no leader is known");
                    }
                }
            }
            if changes.changed().await.is_err() {
                let state = self.read_metrics(|metrics| metrics.running_state.clone());
                return Err(state.err().unwrap_or(openraft::errors::Fatal::Stopped).into());
            }
        }
    }

    async fn keep_snapshots(&self) -> Result<Infallible, Fatal> {
        self.local.shelf.keep(&*self.local.host, &self.raft, &self.log).await
    }

    async fn mind_the_room(&self) -> Result<Infallible, Fatal> {
        let (room, mut changes) = (&self.local.room, self.local.room.changes());
        loop {
            self.local.hub.set_log_stalled(room.is_log_stalled());
            if room.is_short() {
                self.hand_off().await;
                let _ = timeout(REPORT_INTERVAL, changes.changed()).await;
            } else {
                let _ = changes.changed().await;
            }
        }
    }

    /// What needs the log is refused while that waits for room, or it would pile up in memory.
    fn require_room(&self) -> io::Result<()> {
        match self.local.room.is_log_stalled() {
            true => Err(io::Error::new(io::ErrorKind::StorageFull, "its disk is full")),
            false => Ok(()),
        }
    }

    async fn stop_if_condemned(&self) -> Result<Infallible, Fatal> {
        let mut condemnation = self.local.condemnation.subscribe();
        let reason = condemnation.wait_for(Option::is_some).await.ok().and_then(|why| why.clone());
        let is_refillable = self.local.can_be_spared() && self.local.seat.condemn().await.is_ok();
        Err(Fatal::Untrusted { reason: reason.expect("the member holds a sender"), is_refillable })
    }
}

impl Local {
    /// Closes the member's clients at once, and soon stops it.
    fn condemn(&self, reason: String) {
        self.condemnation.send_replace(Some(reason));
        self.hub.stop_serving(Closed::NotServing);
    }

    fn is_condemned(&self) -> bool {
        self.condemnation.borrow().is_some()
    }

    fn can_be_spared(&self) -> bool {
        self.can_be_spared.load(Ordering::SeqCst)
    }

    fn follow_membership(&self, old: &Membership, new: &Membership) {
        self.peers.follow_membership(old, new, self.config.policy.reconfig);
        let is_other = |id: &&NodeId| **id != self.seat.id;
        let mut sets = new.get_joint_config().iter();
        let can_be_spared = sets.all(|set| 2 * set.iter().filter(is_other).count() > set.len());
        self.can_be_spared.store(can_be_spared, Ordering::SeqCst);
    }
}
