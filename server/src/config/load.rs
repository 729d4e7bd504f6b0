//! The keys that Paddock honours, and their defaults.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::error::ConfigError;
use super::membership::{Membership, ServerLine};
use super::properties::{Properties, ReadFile};
use super::value::{self, MILLIS_MAX};
use super::{
    Address, ClientConfig, Config, EnsembleConfig, Policy, ReaperConfig, StorageConfig, Whitelist,
    auth, leftovers, monitoring, tls,
};

/// What a server runs with when it is given no file.
const BUILT_IN: &str = "
    dataDir=./data
    clientPort=2181
    clientPortAddress=127.0.0.1
    admin.serverAddress=127.0.0.1
    tickTime=2000
    maxClientCnxns=0
    4lw.commands.whitelist=*
";

const ALL_ADDRESSES: &str = "::";
const SESSION_TICKS_MIN: u32 = 2;
const SESSION_TICKS_MAX: u32 = 20;
const READ_ONLY_DELAY_MIN: Duration = Duration::from_secs(2);
const SNAPSHOTS_KEPT_MIN: usize = 3;
/// A handshake has to fit.
const FRAME_BYTES_MIN: usize = 64;
const FRAME_BYTES_MAX: usize = 256 << 20;

/// A configuration, and what its author should be told about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Loaded {
    pub config: Config,
    pub warnings: Vec<String>,
}

impl Config {
    /// Reads a zoo.cfg and the files that it names. `my_id` stands in for the `myid` file.
    pub fn load(path: &Path, my_id: Option<u64>) -> Result<Loaded, ConfigError> {
        Self::parse(path, my_id, |path| fs::read(path))
    }

    /// As [`Config::load`], but every file comes from `read`, and no name is resolved.
    pub fn parse(
        path: &Path,
        my_id: Option<u64>,
        read: impl Fn(&Path) -> io::Result<Vec<u8>>,
    ) -> Result<Loaded, ConfigError> {
        let mut file = Properties::read(path, &read)?;
        leftovers::refuse_unsupported(&mut file)?;

        let data_dir = directory(&mut file, "dataDir")?;
        let data_dir = data_dir.ok_or_else(|| file.missing("dataDir", "/var/lib/paddock"))?;
        let Membership { my_id, members, own_line, may_stand_alone } =
            Membership::take(&mut file, &data_dir, my_id, &read)?;
        let tick = file
            .get("tickTime", value::millis(1..=MILLIS_MAX / u64::from(SESSION_TICKS_MAX)))?
            .unwrap_or(Duration::from_secs(3));

        let clients = clients(&mut file, tick, own_line.as_ref(), &read)?;
        let config = Self {
            my_id,
            log_dir: directory(&mut file, "dataLogDir")?.unwrap_or_else(|| data_dir.clone()),
            data_dir,
            admin_address: admin_address(&mut file)?,
            ensemble: EnsembleConfig {
                members,
                listen_on_all_addresses: flag(&mut file, "quorumListenOnAllIPs", false)?,
                cluster_id: file.get("paddock.clusterId", value::cluster_id)?,
                former_cluster_ids: file
                    .get("paddock.formerClusterIds", value::cluster_ids)?
                    .unwrap_or_default(),
                voters_min: if may_stand_alone { 2 } else { 1 },
                found_with_majority: flag(&mut file, "paddock.foundWithMajority", false)?,
                check_peer_addresses: flag(&mut file, "paddock.checkPeerAddresses", true)?,
            },
            tls: tls::take_for_members(&mut file, &read)?,
            storage: storage(&mut file)?,
            reaper: reaper(&mut file)?,
            policy: Policy {
                skip_acl: skip_acl(&mut file),
                enforce_quota: flag(&mut file, "enforceQuota", false)?,
                ttl_nodes: flag(&mut file, "extendedTypesEnabled", false)?,
                sasl_acls: clients.auth.has_sasl_scheme,
                x509_acls: clients.auth.has_x509_scheme || clients.tls.is_some(),
                reconfig: clients.takes_reconfig,
            },
            clients,
            tick,
            shutdown_delay: file
                .get("paddock.shutdownDelayMs", value::millis(0..=MILLIS_MAX))?
                .unwrap_or_default(),
        };
        check_listeners(&file, &config)?;
        check_cluster_ids(&file, &config.ensemble)?;
        leftovers::warn_of_rest(&mut file);
        Ok(Loaded { config, warnings: file.into_warnings() })
    }
}

impl Default for Config {
    fn default() -> Self {
        let loaded = Self::parse(Path::new("built-in"), None, |_| Ok(BUILT_IN.into()));
        loaded.expect("the built-in settings are valid").config
    }
}

pub(super) fn flag(
    file: &mut Properties,
    key: &'static str,
    default: bool,
) -> Result<bool, ConfigError> {
    Ok(file.get(key, value::boolean)?.unwrap_or(default))
}

fn directory(file: &mut Properties, key: &'static str) -> Result<Option<PathBuf>, ConfigError> {
    let Some(entry) = file.take(key) else { return Ok(None) };
    // Likely a slip, but ZooKeeper reads it so too, and the data may be there by now.
    if entry.value.starts_with(['"', '\'']) || entry.value.contains(" #") {
        file.warn(&entry, "quotes and what follows # are taken as part of the path");
    }
    entry.parse(value::path).map(Some)
}

fn admin_address(file: &mut Properties) -> Result<Option<Address>, ConfigError> {
    let host = file.get("admin.serverAddress", value::host)?;
    let port = file.get("admin.serverPort", value::listen_port)?.unwrap_or(8080);
    Ok(flag(file, "admin.enableServer", true)?.then(|| listen_address(host, port)))
}

/// Java serves IPv6 clients on `0.0.0.0` too, so every wildcard means both families.
pub(super) fn listen_address(host: Option<String>, port: u16) -> Address {
    let address = host.map(|host| Address::new(host, port));
    address.filter(|address| !address.is_wildcard()).unwrap_or(Address::new(ALL_ADDRESSES, port))
}

fn clients(
    file: &mut Properties,
    tick: Duration,
    own_line: Option<&ServerLine>,
    read: ReadFile,
) -> Result<ClientConfig, ConfigError> {
    let timeout_min = session_timeout(file, "minSessionTimeout", tick * SESSION_TICKS_MIN)?;
    let timeout_max = session_timeout(file, "maxSessionTimeout", tick * SESSION_TICKS_MAX)?;
    if timeout_min > timeout_max {
        return Err(file.error(format_args!(
            "minSessionTimeout ({} ms) is above maxSessionTimeout ({} ms); unless they are set, \
             they are {SESSION_TICKS_MIN} and {SESSION_TICKS_MAX} times tickTime",
            timeout_min.as_millis(),
            timeout_max.as_millis(),
        )));
    }

    let (plain, secure) = (client_address(file, own_line)?, secure_address(file)?);
    // Port 0 is how a ZooKeeper user turns the plain port off.
    let plain = plain.filter(|plain| plain.port != 0 || secure.is_none());
    let address = plain.clone().or(secure.clone());
    Ok(ClientConfig {
        address: address.ok_or_else(|| file.missing("clientPort", "2181"))?,
        tls: tls::take_for_clients(file, plain.is_some(), secure, read)?,
        session_timeout_min: timeout_min,
        session_timeout_max: timeout_max,
        connections_per_address_max: file.get("maxClientCnxns", value::limit)?.unwrap_or(Some(60)),
        connections_max: file.get("maxCnxns", value::limit)?.flatten(),
        frame_bytes_max: file
            .get("jute.maxbuffer", value::number(FRAME_BYTES_MIN..=FRAME_BYTES_MAX))?
            .unwrap_or(0xfffff),
        whitelist: whitelist(file),
        auth: auth::take(file, read)?,
        monitoring: monitoring::take(file)?,
        takes_reconfig: flag(file, "reconfigEnabled", false)?,
        local_sessions: super::sessions::take(file)?,
        read_only_after: flag(file, "readonlymode.enabled", false)?
            .then_some(tick.max(READ_ONLY_DELAY_MIN)),
        threads: file.get("paddock.clientThreads", value::number(1..=256))?,
        data_bytes_max: file.get("paddock.maxDataMb", value::mebibytes)?,
        buffer_bytes_max: file.get("paddock.maxBufferMb", value::mebibytes)?,
        watches_max: file.get("paddock.maxWatches", value::number(2..=u32::MAX as usize))?,
    })
}

fn session_timeout(
    file: &mut Properties,
    key: &'static str,
    default: Duration,
) -> Result<Duration, ConfigError> {
    let entry = file.take(key).filter(|entry| entry.value != "-1");
    entry.map_or(Ok(default), |entry| entry.parse(value::millis(1..=MILLIS_MAX)))
}

fn client_address(
    file: &mut Properties,
    own_line: Option<&ServerLine>,
) -> Result<Option<Address>, ConfigError> {
    let host = file.get("clientPortAddress", value::host)?;
    let port = file.get("clientPort", value::listen_port)?;
    let Some((line, listed)) = own_line.and_then(|line| Some((line, line.spec.client.clone()?)))
    else {
        return Ok(port.map(|port| listen_address(host, port)));
    };

    let stated = listen_address(host, port.filter(|&port| port != 0).unwrap_or(listed.port));
    if stated.port != listed.port || !(stated.is_wildcard() || stated.host == listed.host) {
        return Err(line.entry.error(format_args!(
            "clientPort and clientPortAddress say {stated}; make them agree, or keep only one"
        )));
    }
    Ok(Some(listen_address(Some(listed.host), listed.port)))
}

fn secure_address(file: &mut Properties) -> Result<Option<Address>, ConfigError> {
    let (host, port) = (file.take("secureClientPortAddress"), file.take("secureClientPort"));
    let Some(port) = port.filter(|entry| !matches!(&*entry.value, "" | "0" | "-1")) else {
        return Ok(None);
    };
    let host = host.map(|entry| entry.parse(value::host)).transpose()?;
    Ok(Some(listen_address(host, port.parse(value::listen_port)?)))
}

fn whitelist(file: &mut Properties) -> Whitelist {
    let Some(entry) = file.take("4lw.commands.whitelist") else {
        return Whitelist::Only(BTreeSet::new());
    };
    let words = entry.value.split(',').map(str::trim).filter(|word| !word.is_empty());
    let words: BTreeSet<String> = words.map(str::to_owned).collect();
    if words.contains("*") {
        return Whitelist::All;
    }
    for word in words.iter().filter(|word| word.len() != 4) {
        file.warn(&entry, format_args!("{word:?} is no four-letter word; separate them by commas"));
    }
    Whitelist::Only(words)
}

fn storage(file: &mut Properties) -> Result<StorageConfig, ConfigError> {
    let mut snapshots_kept = SNAPSHOTS_KEPT_MIN;
    if let Some(entry) = file.take("autopurge.snapRetainCount") {
        match entry.parse(value::number(0..=i32::MAX as usize))? {
            count @ SNAPSHOTS_KEPT_MIN.. => snapshots_kept = count,
            _ => file.warn(&entry, format_args!("raised to the minimum, {SNAPSHOTS_KEPT_MIN}")),
        }
    }
    let kibibytes: Option<u64> = file.get("snapSizeLimitInKb", value::limit)?.flatten();
    Ok(StorageConfig {
        snapshot_after_writes: file.get("snapCount", value::number(1..=i64::MAX as u64))?,
        snapshot_after_bytes: kibibytes.map(|kibibytes| kibibytes.saturating_mul(1024)),
        snapshots_kept,
    })
}

fn reaper(file: &mut Properties) -> Result<ReaperConfig, ConfigError> {
    let interval = file.get("znode.container.checkIntervalMs", value::millis(1..=MILLIS_MAX))?;
    let per_minute =
        file.get("znode.container.maxPerMinute", value::number(1..=i32::MAX as u64))?;
    let never_used = file.get("znode.container.maxNeverUsedIntervalMs", value::limit)?;
    Ok(ReaperConfig {
        interval: interval.unwrap_or(Duration::from_secs(60)),
        deletes_per_minute_max: per_minute.unwrap_or(10_000),
        never_used_after: never_used.flatten().map(Duration::from_millis),
    })
}

/// Only `yes` turns the checks off in ZooKeeper. Taking `true` as well would open up a tree
/// that has been guarded all along.
fn skip_acl(file: &mut Properties) -> bool {
    let Some(entry) = file.take("skipACL") else { return false };
    if !matches!(entry.value.as_str(), "yes" | "no" | "false") {
        file.warn(&entry, "ACLs are still checked; as in ZooKeeper, only \"yes\" turns that off");
    }
    entry.value == "yes"
}

/// A member that has set its data aside must have somewhere to be refilled from.
fn check_cluster_ids(file: &Properties, ensemble: &EnsembleConfig) -> Result<(), ConfigError> {
    let former = &ensemble.former_cluster_ids;
    if !former.is_empty() && ensemble.cluster_id.is_none_or(|id| former.contains(&id)) {
        return Err(
            file.error("paddock.formerClusterIds needs their successor as paddock.clusterId")
        );
    }
    Ok(())
}

/// Finds two of this member's own listeners that could not both be opened.
fn check_listeners(file: &Properties, config: &Config) -> Result<(), ConfigError> {
    let peer = config.ensemble.members.get(&config.my_id).map(|member| &member.peer);
    let (client, secure) = (config.clients.plain_address(), config.clients.secure_address());
    let admin = config.admin_address.as_ref();
    let pairs = [
        ("the client port and admin.serverPort", client.zip(admin)),
        ("the client port and the peer port", client.zip(peer)),
        ("the peer port and admin.serverPort", peer.zip(admin)),
        ("the client port and secureClientPort", client.zip(secure)),
        ("secureClientPort and admin.serverPort", secure.zip(admin)),
        ("secureClientPort and the peer port", secure.zip(peer)),
    ];
    for (names, pair) in pairs {
        if let Some((one, other)) = pair
            && one.port == other.port
            && one.port != 0
            && (one.host == other.host || one.is_wildcard() || other.is_wildcard())
        {
            return Err(file.error(format_args!("{names} are both {}; change one", one.port)));
        }
    }
    Ok(())
}
