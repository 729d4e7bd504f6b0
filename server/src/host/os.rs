//! The real machine.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::BoxFuture;
use socket2::{Domain, Type};
use tokio::net::{TcpListener, TcpStream};

use super::{Disk, Host, Incoming, Listener, OsDisk, Socket, Thread};
use crate::config::Address;

const BACKLOG: i32 = 4096;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub struct Os;

impl Host for Os {
    fn time_ms(&self) -> i64 {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
    }

    fn random(&self) -> u64 {
        getrandom::u64().expect("the system has a source of randomness")
    }

    fn cpus(&self) -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    fn memory_bytes_max(&self) -> u64 {
        super::os_memory::bytes_max()
    }

    fn open_files_max(&self) -> usize {
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        limit.unwrap_or(u64::MAX).min(1 << 28) as usize
    }

    fn disk(&self) -> Arc<dyn Disk> {
        Arc::new(OsDisk)
    }

    fn resolve(&self, address: &Address) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>> {
        let Address { host, port } = address.clone();
        async move { Ok(tokio::net::lookup_host((host.as_str(), port)).await?.collect()) }.boxed()
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<'static, io::Result<Socket>> {
        async move { unbuffered(TcpStream::connect(address).await?) }.boxed()
    }

    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn Listener>> {
        let listener = match bind(address) {
            // "All addresses" is IPv6's wildcard, except on a machine that has no IPv6.
            Err(error)
                if address.ip().is_unspecified() && error.kind() != io::ErrorKind::AddrInUse =>
            {
                bind((Ipv4Addr::UNSPECIFIED, address.port()).into())
            }
            bound => bound,
        }?;
        Ok(Box::new(OsListener { bound: Some(listener), registered: None }))
    }

    fn start(&self, thread: Thread, task: BoxFuture<'static, ()>) {
        let name = format!("{thread:?}").to_lowercase();
        let run = move || {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            runtime.enable_time();
            match thread {
                Thread::Clients | Thread::Admin => drop(runtime.enable_io()),
                Thread::Log => {}
                Thread::Background => yield_to_other_threads(),
            }
            runtime.build().expect("a runtime can be built").block_on(task);
        };
        std::thread::Builder::new().name(name).spawn(run).expect("a thread can be started");
    }
}

/// Only on Linux is the nice value a thread's own.
fn yield_to_other_threads() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(5);
}

fn bind(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let socket = socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    // Inherited by each connection, so that one whose far end lost power does not stay for ever.
    socket.set_keepalive(true)?;
    // Otherwise the kernel takes megabytes for each client that does not read, and hides for as long
    // whether it does.
    #[cfg(target_os = "linux")]
    socket.set_tcp_notsent_lowat(256 << 10)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

fn unbuffered(stream: TcpStream) -> io::Result<Socket> {
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

struct OsListener {
    bound: Option<std::net::TcpListener>,
    registered: Option<TcpListener>,
}

impl OsListener {
    async fn try_accept(&mut self) -> io::Result<Incoming> {
        let listener = self.registered.get_or_insert_with(|| {
            let bound = self.bound.take().expect("it is bound until it is registered");
            TcpListener::from_std(bound).expect("a listener can be registered")
        });
        let (stream, peer) = listener.accept().await?;
        let stream = stream.into_std()?;
        Ok(Incoming {
            peer: SocketAddr::new(peer.ip().to_canonical(), peer.port()),
            adopt: Box::new(move || unbuffered(TcpStream::from_std(stream)?)),
        })
    }
}

impl Listener for OsListener {
    fn accept(&mut self) -> BoxFuture<'_, Incoming> {
        Box::pin(async {
            loop {
                match self.try_accept().await {
                    Ok(incoming) => return incoming,
                    Err(error) => tracing::warn!(%error, "cannot accept a connection"),
                }
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        })
    }
}
