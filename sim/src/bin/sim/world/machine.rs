//! One member's machine: its disk, its clock, and the server process if one is running.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use fastrand::Rng;
use futures::FutureExt;
use futures::future::BoxFuture;
use paddock_admin_api::TOKEN_FILE;
use paddock_server::ServeError;
use paddock_server::config::{Address, Config};
use paddock_server::host::{self, Host, Listener, Socket, Thread};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::{Disk, Endpoint, Process};

const EPOCH_MS: i64 = 1_800_000_000_000;

pub struct Machine {
    pub endpoint: Endpoint,
    pub disk: Disk,
    pub is_paused: bool,
    /// The longest that its disk takes to sync when nothing is wrong.
    pub sync_ms_max: u64,
    config: Config,
    rng: Rng,
    clock_error_ms: Arc<AtomicI64>,
    server: Option<Server>,
}

struct Server {
    process: Process,
    stop: Option<oneshot::Sender<()>>,
    exit: JoinHandle<Result<(), ServeError>>,
}

impl Machine {
    pub fn new(endpoint: Endpoint, config: Config, sync_ms_max: u64, mut rng: Rng) -> Self {
        let disk = Disk::new(rng.fork(), sync_ms_max);
        Self {
            endpoint,
            disk,
            is_paused: false,
            sync_ms_max,
            config,
            rng,
            clock_error_ms: Arc::default(),
            server: None,
        }
    }

    pub fn is_running(&self) -> bool {
        self.server.is_some()
    }

    pub fn start(&mut self) {
        let Endpoint { network, ip } = &self.endpoint;
        network.set_powered(*ip, true);
        let host = Arc::new(SimulatedHost {
            endpoint: self.endpoint.clone(),
            disk: self.disk.mount(),
            rng: self.rng.fork().into(),
            clock_error_ms: self.clock_error_ms.clone(),
        });
        let (process, (stop, stopped)) =
            (Process::new(self.rng.u64(..), network.now_ms()), oneshot::channel());
        let exit =
            process.spawn(paddock_server::serve(host, self.config.clone(), stopped.map(drop)));
        self.server = Some(Server { process, stop: Some(stop), exit });
    }

    /// Returns how the server exited, if it just has.
    pub fn run_until(&mut self, now_ms: u64) -> Option<Result<(), ServeError>> {
        let server = self.server.as_mut().filter(|_| !self.is_paused)?;
        tracing::error_span!("member", id = self.config.my_id, now_ms)
            .in_scope(|| server.process.run_until(now_ms));
        let exit = server.exit.is_finished().then(|| (&mut server.exit).now_or_never())??;
        self.kill();
        Some(exit.expect("a panic ends the whole simulation"))
    }

    /// SIGTERM.
    pub fn terminate(&mut self) {
        self.server.as_mut().map(|server| server.stop.take());
    }

    /// SIGKILL. What was written survives in the page cache.
    pub fn kill(&mut self) {
        self.disk.unmount();
        self.endpoint.network.close_connections(self.endpoint.ip);
        self.server = None;
        self.is_paused = false;
    }

    pub fn lose_power(&mut self) {
        self.endpoint.network.set_powered(self.endpoint.ip, false);
        self.kill();
        self.disk.lose_power();
    }

    pub fn replace_disk(&mut self) {
        self.kill();
        self.disk = Disk::new(self.rng.fork(), self.sync_ms_max);
    }

    pub fn admin_token(&self) -> Option<String> {
        let file = self.disk.mount().open(&self.config.data_dir.join(TOKEN_FILE)).ok()?;
        let mut token = vec![0; file.size().ok()? as usize];
        file.read_at(0, &mut token).ok()?;
        String::from_utf8(token).ok()
    }

    pub fn set_clock_error(&self, ms: i64) {
        self.clock_error_ms.store(ms, Ordering::Relaxed);
    }
}

struct SimulatedHost {
    endpoint: Endpoint,
    disk: Arc<dyn host::Disk>,
    rng: Mutex<Rng>,
    clock_error_ms: Arc<AtomicI64>,
}

impl Host for SimulatedHost {
    fn time_ms(&self) -> i64 {
        EPOCH_MS
            + self.endpoint.network.now_ms() as i64
            + self.clock_error_ms.load(Ordering::Relaxed)
    }

    fn random(&self) -> u64 {
        self.rng.lock().u64(..)
    }

    fn cpus(&self) -> usize {
        3
    }

    fn memory_bytes_max(&self) -> u64 {
        1 << 30
    }

    fn open_files_max(&self) -> usize {
        1024
    }

    fn disk(&self) -> Arc<dyn host::Disk> {
        self.disk.clone()
    }

    fn resolve(&self, address: &Address) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>> {
        let resolved = address.host.parse().map(|ip| vec![SocketAddr::new(ip, address.port)]);
        std::future::ready(resolved.map_err(io::Error::other)).boxed()
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<'static, io::Result<Socket>> {
        self.endpoint.clone().dial(address).boxed()
    }

    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn Listener>> {
        Ok(self.endpoint.listen(address.port()))
    }

    fn start(&self, _: Thread, task: BoxFuture<'static, ()>) {
        tokio::spawn(task);
    }
}
