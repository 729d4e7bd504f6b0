//! TCP as its users see it. Bytes arrive in order or not at all: a partition holds them back, and
//! they flow again when it heals.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use fastrand::Rng;
use futures::future::BoxFuture;
use paddock_server::host::{Incoming, Listener, Socket};
use paddock_sim::clients::Access;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::mpsc;

const WINDOW_BYTES: usize = 256 << 10;
const SYN_RETRY: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Network(Arc<Mutex<Wires>>);

struct Wires {
    rng: Rng,
    now_ms: u64,
    delay_ms_max: u64,
    /// From, to.
    cuts: BTreeSet<(IpAddr, IpAddr)>,
    powered_off: BTreeSet<IpAddr>,
    listeners: BTreeMap<SocketAddr, mpsc::UnboundedSender<Incoming>>,
    /// Each end of a connection, by a number whose lowest bit tells the two apart.
    ends: BTreeMap<u64, End>,
    /// The ends that have something on its way to them.
    busy: BTreeSet<u64>,
    connections: u64,
}

struct End {
    local: IpAddr,
    remote: IpAddr,
    /// With the time of arrival.
    inbound: VecDeque<(u64, Segment)>,
    readable: VecDeque<u8>,
    /// Sent to this end and not yet read.
    window_used: usize,
    at_end: bool,
    is_reset: bool,
    is_dropped: bool,
    reader: Option<Waker>,
    /// The other end's writer, which waits for room in the window.
    blocked_sender: Option<Waker>,
}

enum Segment {
    Data(Vec<u8>),
    Fin,
    Reset,
}

impl Network {
    pub fn new(rng: Rng, delay_ms_max: u64) -> Self {
        let (cuts, powered_off, listeners, ends, busy) = Default::default();
        let wires = Wires {
            rng,
            now_ms: 0,
            delay_ms_max,
            cuts,
            powered_off,
            listeners,
            ends,
            busy,
            connections: 0,
        };
        Self(Arc::new(Mutex::new(wires)))
    }

    pub fn now_ms(&self) -> u64 {
        self.0.lock().now_ms
    }

    /// Moves the world's clock on by a millisecond, and delivers what is due.
    pub fn tick(&self) -> u64 {
        let mut wires = self.0.lock();
        wires.now_ms += 1;
        for id in std::mem::take(&mut wires.busy) {
            wires.deliver(id);
        }
        wires.now_ms
    }

    pub fn set_cut(&self, from: IpAddr, to: IpAddr, is_cut: bool) {
        let cuts = &mut self.0.lock().cuts;
        let _ = if is_cut { cuts.insert((from, to)) } else { cuts.remove(&(from, to)) };
    }

    /// A machine without power says nothing, not even goodbye.
    pub fn set_powered(&self, machine: IpAddr, is_powered: bool) {
        let off = &mut self.0.lock().powered_off;
        let _ = if is_powered { off.remove(&machine) } else { off.insert(machine) };
    }

    /// Closes a dying process's sockets. Left to their destructors, they would go in an order that
    /// no seed controls.
    pub fn close_connections(&self, machine: IpAddr) {
        let ids = self.0.lock().ends_on(machine);
        ids.into_iter().for_each(|id| drop(Stream { network: self.clone(), id }));
    }

    /// Resets about half of a machine's connections, as a firewall might.
    pub fn reset_connections(&self, machine: IpAddr) {
        let mut wires = self.0.lock();
        for id in wires.ends_on(machine) {
            if wires.rng.bool() {
                wires.reset(id);
                wires.reset(id ^ 1);
            }
        }
    }
}

impl Wires {
    fn reaches(&self, from: IpAddr, to: IpAddr) -> bool {
        !self.cuts.contains(&(from, to)) && !self.powered_off.contains(&to)
    }

    fn send(&mut self, to: u64, segment: Segment) {
        let due_ms = self.now_ms + self.rng.u64(1..=self.delay_ms_max);
        if let Some(end) = self.ends.get_mut(&to) {
            end.inbound.push_back((due_ms, segment));
            self.busy.insert(to);
        }
    }

    fn deliver(&mut self, id: u64) {
        let Some(End { local, remote, .. }) = self.ends.get(&id) else { return };
        let (now_ms, reaches) = (self.now_ms, self.reaches(*remote, *local));
        while let Some(end) = self.ends.get_mut(&id)
            && let Some((_, segment)) =
                end.inbound.pop_front_if(|(due_ms, _)| reaches && *due_ms <= now_ms)
        {
            end.reader.take().into_iter().for_each(Waker::wake);
            match segment {
                Segment::Data(_) if end.is_dropped => self.send(id ^ 1, Segment::Reset),
                Segment::Data(bytes) => end.readable.extend(bytes),
                Segment::Fin => end.at_end = true,
                Segment::Reset => self.reset(id),
            }
        }
        if !self.ends[&id].inbound.is_empty() {
            self.busy.insert(id);
        }
    }

    fn reset(&mut self, id: u64) {
        let end = self.end(id);
        end.is_reset = true;
        end.reader.take().into_iter().for_each(Waker::wake);
        self.end(id ^ 1).blocked_sender.take().into_iter().for_each(Waker::wake);
    }

    /// Returns the ends of a connection that both sides have left. They must be dropped outside
    /// the lock: a waker may hold the last reference to a task, and that task a stream.
    fn close(&mut self, id: u64) -> Option<[Option<End>; 2]> {
        let end = self.ends.get_mut(&id).filter(|end| !end.is_dropped)?;
        end.is_dropped = true;
        let (machine, has_unread) = (end.local, !end.readable.is_empty());
        if self.end(id ^ 1).is_dropped {
            return Some([id, id ^ 1].map(|id| self.ends.remove(&id)));
        }
        if !self.powered_off.contains(&machine) {
            self.send(id ^ 1, if has_unread { Segment::Reset } else { Segment::Fin });
        }
        None
    }

    fn ends_on(&self, machine: IpAddr) -> Vec<u64> {
        self.ends.iter().filter(|(_, end)| end.local == machine).map(|(&id, _)| id).collect()
    }

    fn end(&mut self, id: u64) -> &mut End {
        self.ends.get_mut(&id).expect("the ends of a connection go together")
    }
}

/// One machine's place on the network.
#[derive(Clone)]
pub struct Endpoint {
    pub network: Network,
    pub ip: IpAddr,
}

impl Endpoint {
    pub fn listen(&self, port: u16) -> Box<dyn Listener> {
        let (sender, backlog) = mpsc::unbounded_channel();
        let replaced = self.network.0.lock().listeners.insert((self.ip, port).into(), sender);
        assert!(replaced.is_none_or(|old| old.is_closed()), "port {port} is still in use");
        Box::new(Backlog(backlog))
    }

    pub async fn dial(self, to: SocketAddr) -> io::Result<Socket> {
        let round_trip = Duration::from_millis(self.network.0.lock().delay_ms_max + 1);
        tokio::time::sleep(round_trip).await;
        while !self.can_talk_to(to.ip()) {
            tokio::time::sleep(SYN_RETRY).await;
        }
        let (listener, id) = {
            let mut wires = self.network.0.lock();
            let listener = wires.listeners.get(&to).cloned().ok_or(ErrorKind::ConnectionRefused)?;
            wires.connections += 1;
            let id = 2 * wires.connections;
            wires
                .ends
                .extend([(id, End::new(self.ip, to.ip())), (id ^ 1, End::new(to.ip(), self.ip))]);
            (listener, id)
        };
        let [ours, theirs] =
            [id, id ^ 1].map(|id| Box::new(Stream { network: self.network.clone(), id }) as Socket);
        let incoming =
            Incoming { peer: (self.ip, id as u16).into(), adopt: Box::new(move || Ok(theirs)) };
        listener.send(incoming).map_err(|_| ErrorKind::ConnectionRefused)?;
        Ok(ours)
    }

    fn can_talk_to(&self, other: IpAddr) -> bool {
        let wires = self.network.0.lock();
        wires.reaches(self.ip, other) && wires.reaches(other, self.ip)
    }
}

impl Access for Endpoint {
    fn now_ms(&self) -> u64 {
        self.network.now_ms()
    }

    fn connect(&self, to: SocketAddr) -> BoxFuture<'_, io::Result<Socket>> {
        Box::pin(self.clone().dial(to))
    }
}

impl End {
    fn new(local: IpAddr, remote: IpAddr) -> Self {
        Self {
            local,
            remote,
            inbound: VecDeque::new(),
            readable: VecDeque::new(),
            window_used: 0,
            at_end: false,
            is_reset: false,
            is_dropped: false,
            reader: None,
            blocked_sender: None,
        }
    }
}

struct Backlog(mpsc::UnboundedReceiver<Incoming>);

impl Listener for Backlog {
    fn accept(&mut self) -> BoxFuture<'_, Incoming> {
        Box::pin(async { self.0.recv().await.expect("the network holds a sender") })
    }
}

struct Stream {
    network: Network,
    id: u64,
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let mut wires = self.network.0.lock();
        let end = wires.end(self.id);
        if end.is_reset {
            return Poll::Ready(Err(ErrorKind::ConnectionReset.into()));
        }
        if end.readable.is_empty() && !end.at_end {
            end.reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        let count = end.readable.as_slices().0.len().min(buffer.remaining());
        buffer.put_slice(&end.readable.as_slices().0[..count]);
        end.readable.drain(..count);
        end.window_used -= count;
        end.blocked_sender.take().into_iter().for_each(Waker::wake);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut wires = self.network.0.lock();
        if wires.end(self.id).is_reset {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        let receiver = wires.end(self.id ^ 1);
        let count = bytes.len().min(WINDOW_BYTES - receiver.window_used);
        if count == 0 {
            receiver.blocked_sender = Some(cx.waker().clone());
            return Poll::Pending;
        }
        receiver.window_used += count;
        wires.send(self.id ^ 1, Segment::Data(bytes[..count].to_vec()));
        Poll::Ready(Ok(count))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        self.network.0.lock().send(self.id ^ 1, Segment::Fin);
        Poll::Ready(Ok(()))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let gone = self.network.0.lock().close(self.id);
        drop(gone);
    }
}
