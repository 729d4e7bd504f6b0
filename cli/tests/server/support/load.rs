//! Clients that always have writes in flight, and can tell afterwards what became of them.
//!
//! Each write creates a sequential node whose name starts with the write's own number. The two
//! numbers agree only as long as every write is applied once, and in order.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use paddock_server::wire::CreateMode;
use tokio::task::JoinHandle;

use super::ensemble::Ensemble;
use super::member::Member;
use super::raw::{Connection, Request};
use super::wait::until;

const IN_FLIGHT: usize = 32;

pub struct Load(Vec<Writer>);

struct Writer {
    progress: Arc<Progress>,
    task: JoinHandle<Outcome>,
}

#[derive(Default)]
struct Progress {
    acknowledged: AtomicUsize,
    should_stop: AtomicBool,
}

/// What one client saw.
#[derive(Debug)]
pub struct Outcome {
    /// The one that the client was connected to.
    pub member: u64,
    pub acknowledged: usize,
    pub was_disconnected: bool,
    sent: usize,
}

impl Load {
    /// Connects to each started member, and returns once writes flow through all.
    pub async fn start(ensemble: &Ensemble) -> Self {
        let mut load = Self(Vec::new());
        for member in ensemble.started() {
            load.join(member).await;
        }
        load
    }

    /// The same for one more member.
    pub async fn join(&mut self, member: &Member) {
        let mut connection = member.connection().await;
        connection.call(Request::create(&parent(member.id), CreateMode::Persistent)).await;
        let progress = Arc::<Progress>::default();
        let task = tokio::spawn(write(connection, member.id, progress.clone()));
        self.0.push(Writer { progress, task });
        self.advance().await;
    }

    /// Writes on for a little where it still can, and then awaits what is in flight.
    pub async fn finish(self) -> Vec<Outcome> {
        self.advance().await;
        self.0.iter().for_each(|writer| writer.progress.should_stop.store(true, SeqCst));
        let mut outcomes = Vec::new();
        for writer in self.0 {
            outcomes.push(writer.task.await.unwrap());
        }
        outcomes
    }

    /// Waits for more answers than can have been under way.
    async fn advance(&self) {
        for Writer { progress, task } in &self.0 {
            let acknowledged = || progress.acknowledged.load(SeqCst);
            let goal = acknowledged() + 4 * IN_FLIGHT;
            until("more writes", async || acknowledged() >= goal || task.is_finished()).await;
        }
    }
}

impl Outcome {
    /// Checks that `witness` holds the first so many writes, among them all that were
    /// acknowledged, and returns how many.
    pub async fn verify(&self, witness: &Member) -> usize {
        let (client, parent) = (witness.client().await, parent(self.member));
        client.sync(&parent).await.unwrap();
        let mut names = client.list_children(&parent).await.unwrap();
        names.sort();
        for (number, name) in names.iter().enumerate() {
            assert_eq!(*name, node_name(number), "on member {}: {self:?}", witness.id);
        }
        let applied = names.len();
        assert!(
            (self.acknowledged..=self.sent).contains(&applied),
            "member {} holds {applied} writes of {self:?}",
            witness.id
        );
        applied
    }
}

async fn write(mut connection: Connection, member: u64, progress: Arc<Progress>) -> Outcome {
    let parent = parent(member);
    let create = |number| {
        Request::create(&format!("{parent}/{number:010}-"), CreateMode::PersistentSequential)
    };
    let (mut sent, mut acknowledged) = (0, 0);
    loop {
        if !progress.should_stop.load(SeqCst) {
            connection.send((sent..acknowledged + IN_FLIGHT).map(create)).await;
            sent = acknowledged + IN_FLIGHT;
        }
        if acknowledged == sent {
            break;
        }
        let Some(reply) = connection.receive().await else { break };
        assert_eq!(reply.text(), format!("{parent}/{}", node_name(acknowledged)));
        acknowledged += 1;
        progress.acknowledged.store(acknowledged, SeqCst);
    }
    Outcome { member, acknowledged, was_disconnected: acknowledged < sent, sent }
}

fn parent(member: u64) -> String {
    format!("/load-{member}")
}

fn node_name(number: usize) -> String {
    format!("{number:010}-{number:010}")
}
