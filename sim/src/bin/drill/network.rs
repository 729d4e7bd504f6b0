//! This namespace routes between the members' and holds the clients, so one firewall sees all.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::process::Command;
use std::time::Instant;

use futures::future::BoxFuture;
use paddock_server::host::Socket;
use paddock_sim::clients::Access;
use tokio::net::TcpSocket;

const RULES: &str = "table ip drill {
    set cuts { type ipv4_addr . ipv4_addr; }
    chain arriving { type filter hook input priority 0; ip saddr . ip daddr @cuts drop; }
    chain leaving { type filter hook postrouting priority 0; ip saddr . ip daddr @cuts drop; }
}";

pub struct Firewall {
    wanted: BTreeSet<(IpAddr, IpAddr)>,
    applied: BTreeSet<(IpAddr, IpAddr)>,
}

impl Firewall {
    pub fn new() -> Self {
        nft(RULES);
        Self { wanted: BTreeSet::new(), applied: BTreeSet::new() }
    }

    pub fn set_cut(&mut self, from: IpAddr, to: IpAddr, is_cut: bool) {
        let _ =
            if is_cut { self.wanted.insert((from, to)) } else { self.wanted.remove(&(from, to)) };
    }

    pub fn apply(&mut self) {
        if self.wanted != self.applied {
            let add =
                |(from, to): &(_, _)| format!("; add element ip drill cuts {{ {from} . {to} }}");
            nft(&format!(
                "flush set ip drill cuts{}",
                self.wanted.iter().map(add).collect::<String>()
            ));
            self.applied.clone_from(&self.wanted);
        }
    }
}

fn nft(commands: &str) {
    let exit = Command::new("nft").arg(commands).status().expect("nft can be run");
    assert!(exit.success(), "nft refused: {commands}");
}

pub struct Client {
    pub ip: IpAddr,
    pub started: Instant,
}

impl Access for Client {
    fn now_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    fn connect(&self, to: SocketAddr) -> BoxFuture<'_, io::Result<Socket>> {
        Box::pin(async move {
            let socket = TcpSocket::new_v4()?;
            socket.bind((self.ip, 0).into())?;
            socket.set_nodelay(true)?;
            Ok(Box::new(socket.connect(to).await?) as Socket)
        })
    }
}
