//! The seams: every clock, random number, socket, file and thread comes from a [`Host`], so that a
//! simulation can stand in for the machine.
//!
//! Monotonic time is the exception. It is `tokio::time`, which a simulated runtime controls.

mod os;
mod os_disk;
mod os_memory;

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, RemoteHandle};
use tokio::io::{AsyncRead, AsyncWrite};

pub use self::os::Os;
pub use self::os_disk::OsDisk;
use crate::config::Address;

pub trait Host: Send + Sync {
    /// The wall clock, which may jump.
    fn time_ms(&self) -> i64;
    /// Fit for passwords.
    fn random(&self) -> u64;
    fn cpus(&self) -> usize;
    fn memory_bytes_max(&self) -> u64;
    /// Files and sockets together.
    fn open_files_max(&self) -> usize;
    fn disk(&self) -> Arc<dyn Disk>;
    fn resolve(&self, address: &Address) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>>;
    fn connect(&self, address: SocketAddr) -> BoxFuture<'static, io::Result<Socket>>;
    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn Listener>>;
    /// Runs `task` beside the caller: on a real machine, on a thread and runtime of its own.
    fn start(&self, thread: Thread, task: BoxFuture<'static, ()>);
}

impl dyn Host {
    /// Like [`Host::start`], but the handle yields the result, and dropping it cancels the task.
    pub fn run<T: Send + 'static>(
        &self,
        thread: Thread,
        task: impl Future<Output = T> + Send + 'static,
    ) -> RemoteHandle<T> {
        let (task, handle) = task.remote_handle();
        self.start(thread, task.boxed());
        handle
    }
}

/// What a thread is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Thread {
    Clients,
    Admin,
    /// Writes and syncs the log.
    Log,
    /// Disk work that no reply waits for.
    Background,
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

pub type Socket = Box<dyn Stream>;

/// It belongs to the thread that first accepts on it.
pub trait Listener: Send {
    /// Waits out failures, such as having no descriptor left.
    fn accept(&mut self) -> BoxFuture<'_, Incoming>;
}

/// A connection that belongs to no thread yet.
pub struct Incoming {
    pub peer: SocketAddr,
    /// Called on the thread that will serve it.
    pub adopt: Box<dyn FnOnce() -> io::Result<Socket> + Send>,
}

/// Errors name the path. Nothing is durable until it has been synced.
pub trait Disk: Send + Sync {
    /// Makes the directory and any missing parent, durably.
    fn create_directory(&self, path: &Path) -> io::Result<()>;
    /// The names in a directory, sorted. A missing directory has none.
    fn list(&self, directory: &Path) -> io::Result<Vec<String>>;
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    /// Empties the file if it exists.
    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn sync_directory<'a>(&'a self, path: &'a Path) -> BoxFuture<'a, io::Result<()>>;
}

pub trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    /// Fills all of `buffer`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// On a real machine this blocks the thread. It is a future so that a simulated disk can be slow.
    fn sync(&self) -> BoxFuture<'_, io::Result<()>>;
    /// Whether the lock was free. It is held until the file is dropped.
    fn try_lock(&self) -> io::Result<bool>;
}
