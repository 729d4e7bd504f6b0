//! What `spec.config` may hold.

use schemars::{Schema, SchemaGenerator, json_schema};

use super::schema::{refuse_keys, refuse_operator_keys};

/// The zoo.cfg keys that pods, Services, probes, TLS or the safety of the data depend on. A star
/// stands for any ending.
pub const OPERATOR_KEYS: [&str; 23] = [
    "admin.enableServer",
    "admin.forceHttps",
    "admin.needClientAuth",
    "admin.portUnification",
    "admin.serverAddress",
    "admin.serverPort",
    "clientPort",
    "clientPortAddress",
    "dataDir",
    "dataLogDir",
    "dynamicConfigFile",
    "paddock.clusterId",
    "paddock.formerClusterIds",
    "paddock.foundWithMajority",
    "paddock.shutdownDelayMs",
    "peerType",
    "portUnification",
    "quorumListenOnAllIPs",
    "reconfigEnabled",
    "server.*",
    "ssl.quorum.*",
    "sslQuorum",
    "standaloneEnabled",
];

/// Whether `spec.config` may not set `key`. The server reads a key with or without `zookeeper.`.
pub fn is_operator_key(key: &str) -> bool {
    let key = key.trim_start_matches("zookeeper.");
    OPERATOR_KEYS.iter().any(|owned| match owned.strip_suffix('*') {
        Some(prefix) => key.starts_with(prefix),
        None => key == *owned,
    })
}

pub fn schema(_: &mut SchemaGenerator) -> Schema {
    let owned = OPERATOR_KEYS.join("|").replace('.', "[.]").replace('*', ".*");
    json_schema!({
        "type": "object",
        "maxProperties": 128,
        "additionalProperties": { "type": "string", "maxLength": 4096 },
        "x-kubernetes-validations": [
            {
                "rule": "self.all(key, key.matches('^[A-Za-z0-9][-A-Za-z0-9._]*$'))",
                "message": "a key may have only letters, digits, dots, dashes and underscores",
            },
            refuse_operator_keys(&format!("(zookeeper[.])*({owned})")),
            refuse_keys(
                "self[key].matches('[[:cntrl:]]')",
                "the value of",
                "may not have a line break or another control character",
            ),
        ],
    })
}
