//! The client threads. Waking a task from another thread costs a system call, so a thread is sent
//! all its wakers at once and wakes them itself.

use std::task::Waker;

use futures::future::{BoxFuture, RemoteHandle};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::host::{Host, Thread};

enum Job {
    Run(BoxFuture<'static, ()>),
    Wake(Vec<Waker>),
}

#[derive(Clone)]
pub struct Worker(mpsc::UnboundedSender<Job>);

impl Worker {
    /// The worker and its tasks end when the handle is dropped.
    pub fn start(host: &(dyn Host + 'static)) -> (Self, RemoteHandle<()>) {
        let (worker, mut jobs) = mpsc::unbounded_channel();
        let work = async move {
            let mut tasks = JoinSet::new();
            while let Some(job) = jobs.recv().await {
                match job {
                    Job::Run(task) => {
                        while tasks.try_join_next().is_some() {}
                        tasks.spawn(task);
                    }
                    Job::Wake(wakers) => wakers.into_iter().for_each(Waker::wake),
                }
            }
        };
        (Self(worker), host.run(Thread::Clients, work))
    }

    /// For a connection whose task is polled without being woken.
    #[cfg(any(test, fuzzing))]
    pub fn absent() -> Self {
        Self(mpsc::unbounded_channel().0)
    }

    pub fn run(&self, task: impl Future<Output = ()> + Send + 'static) {
        let _ = self.0.send(Job::Run(Box::pin(task)));
    }
}

/// Tasks to wake. They are woken when this is dropped.
#[derive(Default)]
pub struct Wakeups(Vec<(Worker, Vec<Waker>)>);

impl Wakeups {
    pub fn push(&mut self, worker: &Worker, waker: Waker) {
        match self.0.iter_mut().find(|(known, _)| known.0.same_channel(&worker.0)) {
            Some((_, wakers)) => wakers.push(waker),
            None => self.0.push((worker.clone(), vec![waker])),
        }
    }
}

impl Drop for Wakeups {
    fn drop(&mut self) {
        for (worker, wakers) in self.0.drain(..) {
            let _ = worker.0.send(Job::Wake(wakers));
        }
    }
}
