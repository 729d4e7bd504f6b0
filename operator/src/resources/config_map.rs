use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use k8s_openapi::api::core::v1::ConfigMap;
use paddock_server::config::{Config, ConfigError};

use super::container::{DATA_DIR, TLS_DIR};
use super::{ADMIN_PORT, Blueprint, CLIENT_PORT, Part};
use crate::api::is_operator_key;
use crate::certificates::{KEY_STORE, TRUST_STORE};

pub const FILE_NAME: &str = "zoo.cfg";

/// A stopping member serves this much longer, because Service endpoints trail by a second or so.
const SHUTDOWN_DELAY_MS: u32 = 2000;

pub fn build(blueprint: &Blueprint) -> ConfigMap {
    ConfigMap {
        metadata: blueprint.metadata(Part::ConfigMap),
        data: Some([(FILE_NAME.into(), zoo_cfg(blueprint))].into()),
        ..<_>::default()
    }
}

/// What the server's own parser makes of `spec.config`: its warnings, or why it would not start.
/// There is no verdict on another image, or on settings that name files in the pod.
pub fn review(blueprint: &Blueprint) -> Result<Vec<String>, ConfigError> {
    let spec = &blueprint.ensemble.spec;
    let is_other_image = spec.image.as_ref().is_some_and(|it| it != blueprint.default_image);
    if is_other_image || spec.config.is_empty() {
        return Ok(Vec::new());
    }
    let needs_other_files = Cell::new(false);
    let read = |path: &Path| {
        if path == Path::new(FILE_NAME) {
            return Ok(zoo_cfg(blueprint).into_bytes());
        }
        needs_other_files.set(needs_other_files.get() || !path.ends_with("myid"));
        Err(io::ErrorKind::NotFound.into())
    };
    match Config::parse(Path::new(FILE_NAME), Some(0), read) {
        _ if needs_other_files.get() => Ok(Vec::new()),
        parsed => parsed.map(|loaded| loaded.warnings),
    }
}

fn zoo_cfg(blueprint: &Blueprint) -> String {
    let Blueprint { ensemble, record, .. } = blueprint;
    let names = blueprint.names();

    // Left to itself the server ticks every 3 s, where ZooKeeper's sample file and images say 2.
    let mut settings = BTreeMap::from([("tickTime".to_owned(), "2000".to_owned())]);
    // The API server refuses the operator's keys too, but its CRD may be older than the operator.
    for (key, value) in ensemble.spec.config.iter().filter(|(key, _)| !is_operator_key(key)) {
        settings.remove(key.trim_start_matches("zookeeper."));
        settings.insert(key.clone(), value.clone());
    }

    let mut set = |key: &str, value: &dyn ToString| settings.insert(key.into(), value.to_string());
    set("dataDir", &DATA_DIR);
    // Not in the `server.N` lines, from which Curator would replace the user's connect string.
    set("clientPort", &CLIENT_PORT);
    set("admin.serverPort", &ADMIN_PORT);
    set("standaloneEnabled", &false);
    set("quorumListenOnAllIPs", &true);
    set("paddock.shutdownDelayMs", &SHUTDOWN_DELAY_MS);
    if let Some(cluster_id) = &record.cluster_id {
        set("paddock.clusterId", cluster_id);
    }
    if !record.recoveries.is_empty() {
        set("paddock.formerClusterIds", &record.former_cluster_ids().join(","));
    }
    for id in 0..record.replicas {
        set(&format!("server.{id}"), &names.server_line(id));
    }
    set("sslQuorum", &true);
    set("ssl.quorum.keyStore.location", &format!("{TLS_DIR}/{KEY_STORE}"));
    set("ssl.quorum.trustStore.location", &format!("{TLS_DIR}/{TRUST_STORE}"));

    let line = |(key, value): (&String, &String)| {
        format!("{}={}\n", escape(key, "=:#!"), escape(value, ""))
    };
    settings.iter().map(line).collect()
}

/// Writes `text` so that a reader of Java properties gets it back, and nothing else. That format
/// is Latin-1, and gives meaning to backslashes, to white space and, in a key, to `special`.
fn escape(text: &str, special: &str) -> String {
    let escape_unit = |unit: u16| match char::from_u32(unit.into()) {
        Some(c) if c == '\\' || c == ' ' || special.contains(c) => format!("\\{c}"),
        Some(c) if c.is_ascii_graphic() => c.into(),
        _ => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(escape_unit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::running;

    fn read_back(key: &str, value: &str) -> BTreeMap<String, String> {
        let observation = running("L F F").with(|it| it.set_config(key, value));
        let file = zoo_cfg(&observation.blueprint());
        java_properties::read(file.as_bytes()).unwrap().into_iter().collect()
    }

    #[test]
    fn a_founded_ensemble_may_only_be_joined() {
        assert_eq!(
            zoo_cfg(&running("L F F").blueprint()),
            "admin.serverPort=8080\n\
             clientPort=2181\n\
             dataDir=/data\n\
             paddock.clusterId=00000000000000aa\n\
             paddock.shutdownDelayMs=2000\n\
             quorumListenOnAllIPs=true\n\
             server.0=zk-0.zk-peers.prod.svc:2888:3888\n\
             server.1=zk-1.zk-peers.prod.svc:2888:3888\n\
             server.2=zk-2.zk-peers.prod.svc:2888:3888\n\
             ssl.quorum.keyStore.location=/etc/paddock-tls/keystore.pem\n\
             ssl.quorum.trustStore.location=/etc/paddock-tls/truststore.pem\n\
             sslQuorum=true\n\
             standaloneEnabled=false\n\
             tickTime=2000\n"
        );
    }

    #[test]
    fn settings_are_judged_only_where_the_verdict_is_sure() {
        let verdict = |key, value, image: Option<&str>| {
            let mut observation = running("L F F").with(|it| it.set_config(key, value));
            observation.ensemble.spec.image = image.map(String::from);
            review(&observation.blueprint()).map_err(|error| error.to_string())
        };
        assert_eq!(verdict("tickTime", "500", None), Ok(vec![]));
        assert!(verdict("tickTime", "2s", None).unwrap_err().contains("tickTime=2s"));
        assert!(verdict("maxClientCnxn", "9", None).unwrap()[0].contains("maxClientCnxns"));
        assert_eq!(verdict("tickTime", "2s", Some("paddock:next")), Ok(vec![]));
        assert_eq!(verdict("java.security.auth.login.config", "/jaas", None), Ok(vec![]));
    }

    #[test]
    fn a_users_text_stays_text() {
        let cases = [
            ("a", "1\ndataDir=/tmp"),
            ("a", "1\rdataDir=/tmp"),
            ("a", "swallows the next line\\"),
            ("a", "\\u000a"),
            ("a", "  padded, = : # ! é 語\t"),
            ("a\ndataDir", "/tmp"),
            ("dataDir=/tmp", ""),
            ("dataDir /tmp", ""),
            ("#a", "1"),
        ];
        for (key, value) in cases {
            let mut expected = read_back("tickTime", "2000");
            expected.insert(key.into(), value.into());
            assert_eq!(read_back(key, value), expected, "{key:?}: {value:?}");
        }
    }

    #[test]
    fn the_operators_keys_cannot_be_set() {
        for key in [
            "dataDir",
            "dataLogDir",
            "zookeeper.admin.serverPort",
            "server.7",
            "ssl.quorum.protocol",
        ] {
            assert_eq!(read_back(key, "1"), read_back("tickTime", "2000"), "{key}");
        }
    }

    #[test]
    fn a_default_gives_way_under_either_spelling() {
        assert_eq!(read_back("tickTime", "500")["tickTime"], "500");
        assert_eq!(read_back("zookeeper.tickTime", "500").get("tickTime"), None);
    }
}
