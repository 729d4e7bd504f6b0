//! Ports that stay a test's own even while its servers are down.
//!
//! Whoever listens on the first port of a block owns the block, which also keeps two runs of the
//! suite apart. All blocks lie below the range that systems use for outgoing connections.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Range;

use tokio::net::TcpSocket;

const ALL_BLOCKS: Range<u16> = 24_000..30_400;
const BLOCK_SIZE: u16 = 32;

pub struct Ports {
    unused: Range<u16>,
    _claim: TcpListener,
}

impl Ports {
    pub fn claim() -> Self {
        let claim = |first| {
            let claim = TcpListener::bind(loopback(first)).ok()?;
            let unused = first + 1..first + BLOCK_SIZE;
            unused.clone().all(is_free).then_some(Self { unused, _claim: claim })
        };
        ALL_BLOCKS.step_by(BLOCK_SIZE.into()).find_map(claim).expect("a block of ports is free")
    }

    pub fn take(&mut self) -> SocketAddr {
        loopback(self.unused.next().expect("the block is large enough"))
    }
}

/// It does not listen: a child that another thread is spawning could hold on to that socket.
fn is_free(port: u16) -> bool {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(loopback(port)).is_ok()
}

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}
