//! The keys that Paddock does not honour: which stop the start, which earn a warning, and which
//! are harmless. A pattern is a key, or a prefix followed by `*`.

use super::error::{ConfigError, Invalid};
use super::properties::{Entry, Properties, spelling_distance};
use super::value;

/// The values of a key that ask for something.
#[derive(Clone, Copy)]
pub enum When {
    True,
    False,
    Set,
    Not(&'static [&'static str]),
}

/// Starting without one of these would break a promise that the file makes to its users.
const UNSUPPORTED: &[(&str, When, &str)] = &[
    ("emulate353TTLNodes", When::True, "the TTL nodes of ZooKeeper 3.5.3"),
    ("group.*", When::Set, "hierarchical quorums"),
    ("weight.*", When::Set, "hierarchical quorums"),
    ("oraclePath", When::Set, "a quorum oracle"),
    ("datadir.autocreate", When::False, "requiring a prepared data directory"),
    ("db.autocreate", When::False, "requiring a prepared data directory"),
];

/// These are safe to ignore, but their author expects an effect.
const OVERRULED: &[(&str, When, &str)] = &[
    ("forceSync", When::Not(&["yes", "true"]), "every write is synced before it is acknowledged"),
    ("leaderServes", When::Not(&["yes", "true"]), "the leader serves clients too"),
    ("requireClientAuthScheme", When::Set, "it requires nothing in ZooKeeper 3.9 either"),
];

/// These tune machinery that Paddock does not have, or a feature that is switched off.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    // ZAB
    "initLimit", "syncLimit", "electionAlg", "cnxTimeout", "quorumCnxnTimeoutMs", "syncEnabled",
    "electionPortBindRetry", "connectToLearnerMasterLimit", "observerMasterPort", "commitLogCount",
    "maxConcurrentSnapSyncs", "maxConcurrentDiffSyncs", "quorum.cnxn.threads.size", "tcpKeepAlive",
    "fastleader.*", "follower.*", "learner.*", "leader.*", "observer.*", "multiAddress.*",
    // ZooKeeper's files
    "autopurge.purgeInterval", "preAllocSize", "txnLogSizeLimitInKb", "snapshotSizeFactor",
    "snapshot.compression.method", "snapshot.trust.empty", "fsync.warningthresholdms", "flushDelay",
    "maxBatchSize", "maxWriteQueuePollTime", "digest.enabled", "closeSessionTxn.enabled",
    "serializeLastProcessedZxid.enabled", "jute.maxbuffer.extrasize",
    // Queues, caches and sockets
    "serverCnxnFactory", "watchManagerName", "globalOutstandingLimit", "enableEagerACLCheck",
    "maxResponseCacheSize", "maxGetChildrenResponseCacheSize", "throttled_op_wait_time",
    "clientPortListenBacklog", "clientTcpKeepAlive", "nio.*", "netty.*", "commitProcessor.*",
    "request_throttle*", "request_stale_*", "connection_throttle_*", "largeRequest*",
    // The JVM and its logging
    "fips-mode", "file.encoding", "root.logger", "jvm.pause.*", "java.*", "sun.*", "com.sun.*",
    "jmx.*", "log.*", "log4j.*", "logback.*", "-X*",
    // Jetty and the metrics provider
    "admin.idleTimeout", "admin.rateLimiterIntervalInMS",
    "admin.snapshot.enabled", "admin.restore.enabled", "metricsProvider.*",
    // Certificates are always reloaded.
    "client.certReload", "sslQuorumReloadCertFiles",
    // Details of what `UNSUPPORTED` has found to be off
    "ssl.*", "sasl.*",
    "kerberos.*", "security.auth_to_local", "jaasLoginRenew", "allowSaslFailedClients",
    "superUser", "superUser.*", "X509AuthenticationProvider.superUser", "ensembleAuthName",
    "enforce.auth.schemes", "quorum.auth.kerberos.servicePrincipal",
    "quorum.auth.learner.saslLoginContext", "quorum.auth.server.saslLoginContext",
];

impl When {
    fn holds(self, text: &str) -> Result<bool, Invalid> {
        match self {
            Self::True => value::boolean(text),
            Self::False => value::boolean(text).map(|on| !on),
            Self::Set => Ok(!text.is_empty()),
            Self::Not(values) => Ok(!values.iter().any(|value| value.eq_ignore_ascii_case(text))),
        }
    }
}

/// Fails on the first key that asks for what Paddock cannot give.
pub fn refuse_unsupported(file: &mut Properties) -> Result<(), ConfigError> {
    refuse(file, UNSUPPORTED)
}

pub fn refuse(
    file: &mut Properties,
    keys: &[(&'static str, When, &str)],
) -> Result<(), ConfigError> {
    for &(pattern, when, feature) in keys {
        for entry in take_matching(file, pattern) {
            if entry.parse(|text| when.holds(text))? {
                return Err(entry.error(format_args!(
                    "Paddock does not support {feature}; remove this line to run without it"
                )));
            }
        }
    }
    Ok(())
}

/// Takes whatever is left once the honoured keys are gone.
pub fn warn_of_rest(file: &mut Properties) {
    for &(key, when, reason) in OVERRULED {
        if let Some(entry) = file.take(key).filter(|entry| when.holds(&entry.value) == Ok(true)) {
            file.warn(&entry, format_args!("ignored: {reason}"));
        }
    }
    for pattern in HARMLESS {
        take_matching(file, pattern);
    }

    for entry in file.take_rest() {
        let nearest = nearest_key(file, &entry.key);
        file.warn(&entry, format_args!("unknown key, ignored; the nearest known key is {nearest}"));
    }
}

fn take_matching(file: &mut Properties, pattern: &'static str) -> Vec<Entry> {
    match pattern.strip_suffix('*') {
        Some(prefix) => file.take_prefixed(prefix),
        None => file.take(pattern).into_iter().collect(),
    }
}

fn nearest_key(file: &Properties, unknown: &str) -> &'static str {
    let numbered = ["server.N", "authProvider.N"];
    let known = file.asked_for().iter().copied().chain(numbered);
    known.min_by_key(|key| spelling_distance(key, unknown)).expect("some keys are known")
}
