use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::{AuthConfig, ClientTlsConfig, LocalSessions, MonitoringConfig, PlainPort, TlsConfig};
pub use crate::state::Policy;

/// The most voters that an ensemble may have.
pub const VOTERS_MAX: usize = 9;

/// Everything that a member is told at its start. The default is a lone member on loopback.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// `myid`. It is 0 on a standalone server.
    pub my_id: u64,
    /// Snapshots and the member's identity.
    pub data_dir: PathBuf,
    /// `dataLogDir`: the log.
    pub log_dir: PathBuf,
    /// The HTTP port, unless `admin.enableServer` is false.
    pub admin_address: Option<Address>,
    pub clients: ClientConfig,
    pub ensemble: EnsembleConfig,
    pub tls: Option<TlsConfig>,
    pub storage: StorageConfig,
    pub reaper: ReaperConfig,
    pub policy: Policy,
    /// `tickTime`. It only sets the default session timeouts.
    pub tick: Duration,
    /// `paddock.shutdownDelayMs`: how long a stopping member goes on serving after it has turned
    /// unready, so that load balancers can catch up.
    pub shutdown_delay: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClientConfig {
    /// `clientPort`, or else `secureClientPort`.
    pub address: Address,
    pub tls: Option<ClientTlsConfig>,
    pub session_timeout_min: Duration,
    pub session_timeout_max: Duration,
    /// `maxClientCnxns`.
    pub connections_per_address_max: Option<usize>,
    /// `maxCnxns`.
    pub connections_max: Option<usize>,
    /// `jute.maxbuffer`.
    pub frame_bytes_max: usize,
    /// `4lw.commands.whitelist`.
    pub whitelist: Whitelist,
    pub auth: AuthConfig,
    pub monitoring: MonitoringConfig,
    /// With `readonlymode.enabled`: how long after losing its quorum a member offers reads again.
    pub read_only_after: Option<Duration>,
    pub local_sessions: LocalSessions,
    /// `reconfigEnabled`. Without it a reconfig goes to the log, and fails there.
    pub takes_reconfig: bool,
    /// `paddock.clientThreads`. By default it follows the CPUs that the process may use.
    pub threads: Option<usize>,
    /// `paddock.maxDataMb`. By default this and the next two follow the process's memory.
    pub data_bytes_max: Option<u64>,
    /// `paddock.maxBufferMb`.
    pub buffer_bytes_max: Option<u64>,
    /// `paddock.maxWatches`.
    pub watches_max: Option<usize>,
}

impl ClientConfig {
    pub fn plain_address(&self) -> Option<&Address> {
        let is_open = self.tls.as_ref().is_none_or(|tls| tls.plain_port != PlainPort::Absent);
        is_open.then_some(&self.address)
    }

    pub fn secure_address(&self) -> Option<&Address> {
        self.tls.as_ref()?.secure_address.as_ref()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct EnsembleConfig {
    /// The `server.N` lines. There are none on a standalone server.
    pub members: BTreeMap<u64, MemberSpec>,
    /// `quorumListenOnAllIPs`.
    pub listen_on_all_addresses: bool,
    /// `paddock.clusterId`, in hex: the member may join this ensemble only, and never founds one.
    pub cluster_id: Option<u64>,
    /// `paddock.formerClusterIds`: data of these ensembles, given up in a recovery, is set aside.
    pub former_cluster_ids: Vec<u64>,
    /// The fewest that a reconfig may leave. With `standaloneEnabled`, one would start standalone.
    pub voters_min: usize,
    /// `paddock.foundWithMajority`: found without waiting for every listed voter.
    pub found_with_majority: bool,
    /// `paddock.checkPeerAddresses`: accept peers only from the addresses of members.
    pub check_peer_addresses: bool,
}

impl EnsembleConfig {
    pub fn is_standalone(&self) -> bool {
        self.members.is_empty()
    }

    pub fn voters(&self) -> impl Iterator<Item = u64> {
        self.members.iter().filter(|(_, spec)| !spec.observer).map(|(&id, _)| id)
    }

    /// Whether the other voters make a quorum without `member`, and so could refill it.
    pub fn can_spare(&self, member: u64) -> bool {
        2 * self.voters().filter(|&voter| voter != member).count() > self.voters().count()
    }
}

/// The value of one `server.N` line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberSpec {
    /// The host and the first port, which carries all traffic between members.
    pub peer: Address,
    /// Never opened. Clients that parse `/zookeeper/config` expect to find it.
    pub election_port: u16,
    pub observer: bool,
    /// The part after `;`.
    pub client: Option<Address>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StorageConfig {
    /// `snapCount`: take a snapshot after at most this many writes.
    pub snapshot_after_writes: Option<u64>,
    /// `snapSizeLimitInKb`: take a snapshot after this much log. By default the amount follows
    /// the size of the tree.
    pub snapshot_after_bytes: Option<u64>,
    /// `autopurge.snapRetainCount`.
    pub snapshots_kept: usize,
}

/// When the leader looks for empty containers and expired TTL nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct ReaperConfig {
    /// `znode.container.checkIntervalMs`.
    pub interval: Duration,
    /// `znode.container.maxPerMinute`.
    pub deletes_per_minute_max: u64,
    /// `znode.container.maxNeverUsedIntervalMs`.
    pub never_used_after: Option<Duration>,
}

/// The four-letter words that are answered.
#[derive(Clone, Debug, PartialEq)]
pub enum Whitelist {
    All,
    Only(BTreeSet<String>),
}

impl Whitelist {
    pub fn allows(&self, word: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(words) => word == "srvr" || words.contains(word),
        }
    }
}

/// A host name or IP address, without brackets, and a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        Self { host: host.into(), port }
    }

    /// Whether the host stands for every local address, and so cannot be dialled from elsewhere.
    pub fn is_wildcard(&self) -> bool {
        self.host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_unspecified())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// The form that `/zookeeper/config` shows, and that `FromStr` reads back.
impl fmt::Display for MemberSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = if self.observer { "observer" } else { "participant" };
        write!(f, "{}:{}:{role}", self.peer, self.election_port)?;
        self.client.iter().try_for_each(|client| write!(f, ";{client}"))
    }
}
