use std::io;
use std::path::Path;
use std::time::Duration;

use paddock_tls::{ClientAuth, Options, Suite, Version};

use super::*;

const STANDALONE: &str = "dataDir=/data\nclientPort=2181\n";
const THREE: &str = "dataDir=/data\nclientPort=2181
server.1=a:2888:3888\nserver.2=b:2888:3888\nserver.3=c:2888:3888\n";
const TLS: &str = "admin.portUnification=true
ssl.quorum.keyStore.location=/keys\nssl.quorum.trustStore.location=/trust\n";
const CLIENT_TLS: &str = "secureClientPort=2281
ssl.keyStore.location=/keys\nssl.trustStore.location=/trust\n";

/// Parses `zoo.cfg` on a disk that holds only `files`.
fn parse_files(files: &[(&str, &[u8])], my_id: Option<u64>) -> Result<Loaded, String> {
    let read = |path: &Path| {
        let file = files.iter().find(|(name, _)| Path::new(name) == path);
        file.map(|(_, bytes)| bytes.to_vec()).ok_or(io::ErrorKind::NotFound.into())
    };
    Config::parse(Path::new("zoo.cfg"), my_id, read).map_err(|error| error.to_string())
}

/// Parses as member 1.
fn parse(text: impl AsRef<[u8]>) -> Result<Loaded, String> {
    parse_files(&[("zoo.cfg", text.as_ref()), ("/data/myid", b"1\n")], None)
}

fn quiet(text: &str) -> Config {
    let Loaded { config, warnings } = parse(text).unwrap();
    assert_eq!(warnings, [""; 0], "{text}");
    config
}

#[track_caller]
fn assert_refused(result: Result<Loaded, String>, expected: &str) {
    let message = result.expect_err(expected);
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[test]
fn a_minimal_file_gets_zookeepers_defaults() {
    let expected = Config {
        tls: None,
        my_id: 0,
        data_dir: "/data".into(),
        log_dir: "/data".into(),
        admin_address: Some(Address::new("::", 8080)),
        clients: ClientConfig {
            address: Address::new("::", 2181),
            tls: None,
            session_timeout_min: ms(6000),
            session_timeout_max: ms(60_000),
            connections_per_address_max: Some(60),
            connections_max: None,
            frame_bytes_max: 1_048_575,
            whitelist: Whitelist::Only([].into()),
            auth: AuthConfig::default(),
            monitoring: MonitoringConfig::default(),
            read_only_after: None,
            local_sessions: LocalSessions::Off,
            takes_reconfig: false,
            threads: None,
            data_bytes_max: None,
            buffer_bytes_max: None,
            watches_max: None,
        },
        ensemble: EnsembleConfig {
            former_cluster_ids: Vec::new(),
            members: [].into(),
            listen_on_all_addresses: false,
            cluster_id: None,
            voters_min: 2,
            found_with_majority: false,
            check_peer_addresses: true,
        },
        storage: StorageConfig {
            snapshot_after_writes: None,
            snapshot_after_bytes: None,
            snapshots_kept: 3,
        },
        reaper: ReaperConfig {
            interval: ms(60_000),
            deletes_per_minute_max: 10_000,
            never_used_after: None,
        },
        policy: Policy::default(),
        tick: ms(3000),
        shutdown_delay: ms(0),
    };
    assert_eq!(quiet(STANDALONE), expected);
}

#[test]
fn with_no_file_only_loopback_is_served() {
    let Config { data_dir, admin_address, clients, ensemble, .. } = Config::default();
    assert_eq!(data_dir, Path::new("./data"));
    assert_eq!(clients.address, Address::new("127.0.0.1", 2181));
    assert_eq!(admin_address, Some(Address::new("127.0.0.1", 8080)));
    assert_eq!((clients.session_timeout_min, clients.session_timeout_max), (ms(4000), ms(40_000)));
    assert_eq!((clients.whitelist, clients.connections_per_address_max), (Whitelist::All, None));
    assert!(ensemble.members.is_empty());
}

#[test]
fn each_key_changes_its_setting_and_no_other() {
    type Change = fn(&mut Config);
    let cases: &[(&str, Change)] = &[
        ("dataLogDir=/log", |c| c.log_dir = "/log".into()),
        ("dataLogDir=/журнал", |c| c.log_dir = "/журнал".into()),
        ("clientPort=2182", |c| c.clients.address.port = 2182),
        ("clientPortAddress=[::1]", |c| c.clients.address.host = "::1".into()),
        ("clientPortAddress=0.0.0.0", |_| ()),
        ("admin.enableServer=FALSE", |c| c.admin_address = None),
        ("admin.serverPort=0", |c| c.admin_address = Some(Address::new("::", 0))),
        ("admin.serverAddress=zk", |c| c.admin_address = Some(Address::new("zk", 8080))),
        ("minSessionTimeout=10", |c| c.clients.session_timeout_min = ms(10)),
        ("maxSessionTimeout=9000", |c| c.clients.session_timeout_max = ms(9000)),
        ("maxSessionTimeout=-1", |_| ()),
        ("maxClientCnxns=0", |c| c.clients.connections_per_address_max = None),
        ("maxCnxns=5", |c| c.clients.connections_max = Some(5)),
        ("jute.maxbuffer=0x400000", |c| c.clients.frame_bytes_max = 4 << 20),
        ("4lw.commands.whitelist=ruok, *", |c| c.clients.whitelist = Whitelist::All),
        ("4lw.commands.whitelist=ruok , mntr,", |c| {
            c.clients.whitelist = Whitelist::Only(["mntr".into(), "ruok".into()].into());
        }),
        ("zookeeper.DigestAuthenticationProvider.superDigest=su:x=", |c| {
            c.clients.auth.super_digest = Some("su:x=".into());
        }),
        ("snapCount=100", |c| c.storage.snapshot_after_writes = Some(100)),
        ("snapSizeLimitInKb=2", |c| c.storage.snapshot_after_bytes = Some(2048)),
        ("snapSizeLimitInKb=-1", |_| ()),
        ("autopurge.snapRetainCount=7", |c| c.storage.snapshots_kept = 7),
        ("znode.container.checkIntervalMs=50", |c| c.reaper.interval = ms(50)),
        ("znode.container.maxPerMinute=9", |c| c.reaper.deletes_per_minute_max = 9),
        ("znode.container.maxNeverUsedIntervalMs=8", |c| c.reaper.never_used_after = Some(ms(8))),
        ("skipACL=yes", |c| c.policy.skip_acl = true),
        ("enforceQuota=true", |c| c.policy.enforce_quota = true),
        ("zookeeper.extendedTypesEnabled=true", |c| c.policy.ttl_nodes = true),
        ("quorumListenOnAllIPs=true", |c| c.ensemble.listen_on_all_addresses = true),
        ("paddock.clusterId=00ff", |c| c.ensemble.cluster_id = Some(255)),
        ("paddock.clusterId=3\npaddock.formerClusterIds=1, 0a,", |c| {
            (c.ensemble.cluster_id, c.ensemble.former_cluster_ids) = (Some(3), vec![1, 10]);
        }),
        ("paddock.foundWithMajority=true", |c| c.ensemble.found_with_majority = true),
        ("paddock.checkPeerAddresses=false", |c| c.ensemble.check_peer_addresses = false),
        ("paddock.clientThreads=4", |c| c.clients.threads = Some(4)),
        ("paddock.shutdownDelayMs=2000", |c| c.shutdown_delay = ms(2000)),
    ];
    for (line, change) in cases {
        let mut expected = quiet(THREE);
        change(&mut expected);
        assert_eq!(quiet(&format!("{THREE}{line}")), expected, "{line}");
    }
}

#[test]
fn each_tls_key_changes_its_setting_and_no_other() {
    type Change = fn(&mut TlsConfig);
    let cases: &[(&str, Change)] = &[
        ("", |_| ()),
        ("portUnification=true", |c| c.peers = PeerTls::Accepted),
        ("portUnification=true\nsslQuorum=true", |c| c.peers = PeerTls::Preferred),
        ("sslQuorum=true", |c| c.peers = PeerTls::Required),
        ("admin.forceHttps=true", |c| c.admin_needs_tls = true),
        ("admin.needClientAuth=true", |c| {
            (c.admin_needs_tls, c.admin_needs_certificate) = (true, true)
        }),
        ("ssl.quorum.hostnameVerification=false", |c| c.checks_server_names = false),
        ("ssl.quorum.clientHostnameVerification=false", |c| c.checks_client_names = false),
    ];
    for (line, change) in cases {
        let mut expected = TlsConfig {
            stores: stores(ClientAuth::Want),
            checks_server_names: true,
            checks_client_names: true,
            peers: PeerTls::Off,
            admin_needs_tls: false,
            admin_needs_certificate: false,
        };
        change(&mut expected);
        assert_eq!(quiet(&format!("{THREE}{TLS}{line}")).tls, Some(expected), "{line}");
    }
}

fn stores(client_auth: ClientAuth) -> Stores {
    let store = |file: &str| Store { file: file.into(), password: Password::Text(String::new()) };
    let options = Options { client_auth, ..Options::default() };
    Stores { keys: store("/keys"), trust: Some(store("/trust")), options }
}

#[test]
fn each_client_tls_key_changes_its_setting_and_no_other() {
    type Change = fn(&mut ClientTlsConfig);
    let cases: &[(&str, Change)] = &[
        ("client.certReload=true\nssl.authProvider=x509", |_| ()),
        ("secureClientPortAddress=zk", |c| c.secure_address = Some(Address::new("zk", 2281))),
        ("client.portUnification=true", |c| c.plain_port = PlainPort::Unified),
        ("client.portUnification=true\nsecureClientPort=-1", |c| {
            (c.plain_port, c.secure_address) = (PlainPort::Unified, None)
        }),
        ("clientPort=0", |c| c.plain_port = PlainPort::Absent),
        ("ssl.clientAuth=WANT", |c| c.stores = stores(ClientAuth::Want)),
        ("ssl.clientAuth=none\nssl.trustStore.location=", |c| {
            c.stores = Stores { trust: None, ..stores(ClientAuth::None) }
        }),
        ("ssl.clientHostnameVerification=true", |c| c.checks_client_names = true),
        ("ssl.clientHostnameVerification=true\nssl.hostnameVerification=false", |_| ()),
    ];
    for (line, change) in cases {
        let mut expected = ClientTlsConfig {
            stores: stores(ClientAuth::Need),
            secure_address: Some(Address::new("::", 2281)),
            plain_port: PlainPort::Plain,
            checks_client_names: false,
        };
        change(&mut expected);
        let config = quiet(&format!("{THREE}{CLIENT_TLS}{line}"));
        assert_eq!(config.clients.tls, Some(expected), "{line}");
        assert!(config.policy.x509_acls);
    }
    let alone = quiet(&format!("dataDir=/data\n{CLIENT_TLS}")).clients;
    assert_eq!((alone.plain_address(), alone.address.port), (None, 2281));
}

#[test]
fn both_prefixes_take_the_same_keys_for_stores_versions_and_suites() {
    type Change = fn(&mut Stores);
    let cases: &[(&str, Change)] = &[
        ("keyStore.type=pem", |_| ()),
        ("trustStore.type=JKS", |_| ()),
        ("keyStore.password=pw", |s| s.keys.password = Password::Text("pw".into())),
        ("trustStore.passwordPath=/data/myid", |s| {
            s.trust.as_mut().unwrap().password = Password::File("/data/myid".into())
        }),
        ("enabledProtocols=TLSv1.3, TLSv1.2", |_| ()),
        ("enabledProtocols=TLSv1.3", |s| s.options.only_version = Some(Version::Tls13)),
        ("protocol=TLSv1.2", |s| s.options.only_version = Some(Version::Tls12)),
        ("protocol=TLS", |_| ()),
        ("ciphersuites=TLS_AES_256_GCM_SHA384", |s| {
            s.options.suites = vec![Suite::named("TLS_AES_256_GCM_SHA384").unwrap()]
        }),
    ];
    for (line, change) in cases {
        let config = quiet(&format!("{THREE}{TLS}{CLIENT_TLS}ssl.{line}\nssl.quorum.{line}"));
        let mut expected = [ClientAuth::Want, ClientAuth::Need].map(stores);
        expected.iter_mut().for_each(change);
        let found = [config.tls.unwrap().stores, config.clients.tls.unwrap().stores];
        assert_eq!(found, expected, "{line}");
    }
    let warnings = parse(format!("{THREE}{CLIENT_TLS}ssl.enabledProtocols=TLSv1.1,TLSv1.2"));
    assert!(warnings.unwrap().warnings[0].contains("\"TLSv1.1\" is left out"));
}

#[test]
fn tls_that_cannot_be_given_as_asked_stops_the_start() {
    let cases = [
        ("keyStore.type=BCFKS", "reads PEM, PKCS12 and JKS"),
        ("trustStore.location=/trust.bcfks", "reads PEM, PKCS12 and JKS"),
        ("keyStore.passwordPath=/gone", "not found"),
        ("crl=true", "revocation checks"),
        ("ocsp=true", "revocation checks"),
        ("context.supplier.class=a.B", "Java classes"),
        ("ciphersuites=TLS_RSA_WITH_NULL_SHA256,AES256-SHA", "none of these"),
        ("enabledProtocols=TLSv1.1", "none of these"),
    ];
    for (prefix, on) in [("ssl", CLIENT_TLS), ("ssl.quorum", TLS)] {
        for (line, expected) in cases {
            let result = parse(format!("{THREE}{on}{prefix}.{line}"));
            assert_refused(result.clone(), &format!("zoo.cfg:9: {prefix}.{line}"));
            assert_refused(result, expected);
            assert_eq!(quiet(&format!("{THREE}{prefix}.{line}")), quiet(THREE), "TLS off: {line}");
        }
    }
    for (line, expected) in [
        ("ssl.clientAuth=true", "expected need, want or none"),
        ("ssl.authProvider=mine", "Java classes"),
        ("ssl.trustStore.location=", "ssl.trustStore.location is not set"),
        ("ssl.protocol=TLSv1.2\nssl.ciphersuites=TLS_AES_128_GCM_SHA256", "another version"),
        ("secureClientPort=2181", "the client port and secureClientPort are both 2181"),
    ] {
        assert_refused(parse(format!("{THREE}{CLIENT_TLS}{line}")), expected);
    }
}

#[test]
fn tuning_and_features_that_are_off_pass_quietly() {
    let lines = "initLimit=10 syncLimit=5 autopurge.purgeInterval=1 forceSync=yes \
        nio.numWorkerThreads=4 zookeeper.serverCnxnFactory=Netty java.awt.headless=true \
        log4j.configuration=x localSessionsEnabled=false reconfigEnabled=false sslQuorum=False \
        secureClientPort= ssl.keyStore.location=/k authProvider.1= audit.enable=false \
        DigestAuthenticationProvider.digestAlg=SHA1 DigestAuthenticationProvider.enabled=true \
        metricsProvider.httpPort=7000 peerType=participant";
    for line in lines.split_whitespace() {
        assert_eq!(quiet(&format!("{THREE}{line}")), quiet(THREE), "{line}");
    }
}

#[test]
fn what_has_no_effect_earns_a_warning() {
    let cases = [
        ("tiktime=5", "tiktime: unknown key, ignored; the nearest known key is tickTime"),
        ("initlimit=5", "nearest known key is initLimit"),
        ("sslQuorom=true", "nearest known key is sslQuorum"),
        ("sever.4=d:1:2", "nearest known key is server.N"),
        ("forceSync=no", "every write is synced"),
        ("skipACL=true", "ACLs are still checked"),
        ("peerType=observer", "server.1 gives another role"),
        ("autopurge.snapRetainCount=1", "raised to the minimum, 3"),
    ];
    for (line, expected) in cases {
        let Loaded { config, warnings } = parse(format!("{THREE}{line}")).unwrap();
        assert_eq!(config, quiet(THREE), "{line}");
        let [warning] = &warnings[..] else { panic!("{line} gave {warnings:?}") };
        assert!(warning.starts_with("zoo.cfg:6: ") && warning.contains(expected), "{warning}");
    }
}

#[test]
fn quotes_or_a_comment_in_a_path_are_kept_with_a_warning() {
    for path in ["\"/log\"", "/log # the fast disk"] {
        let Loaded { config, warnings } = parse(format!("{THREE}dataLogDir={path}")).unwrap();
        assert_eq!((config.log_dir.as_path(), warnings.len()), (Path::new(path), 1));
    }
}

#[test]
fn a_promise_that_cannot_be_kept_stops_the_start() {
    let lines = "group.1=1:2 weight.1=2 oraclePath=/o \
        emulate353TTLNodes=true db.autocreate=false";
    for line in lines.split_whitespace() {
        let expected = format!("zoo.cfg:6: {line}: Paddock does not support");
        assert_refused(parse(format!("{THREE}{line}")), &expected);
        assert_refused(parse(format!("{THREE}zookeeper.{line}")), &expected);
    }
}

#[test]
fn a_bad_line_is_named_with_its_fix() {
    let cases = [
        ("tickTime=2s", "zoo.cfg:6: tickTime=2s: expected a whole number from 1 to"),
        ("tickTime=0", "(milliseconds)"),
        ("tickTime=2000 # ms", "a comment needs a line of its own"),
        ("clientPort=65536", "from 0 to 65535"),
        ("clientPortAddress=zk:2181", "not a host name"),
        ("jute.maxbuffer=0x10000001", "to 268435456"),
        ("enforceQuota=yes", "expected true or false"),
        ("sslQuorum=on", "expected true or false"),
        ("dataLogDir=", "expected a path"),
        (r"dataLogDir=C:\users\zk", r"zoo.cfg:6: \u needs four hex digits"),
        ("maxSessionTimeout=5000", "(6000 ms) is above maxSessionTimeout (5000 ms)"),
        ("paddock.clusterId=xyz", "hex digits"),
        ("paddock.formerClusterIds=1,xyz", "hex digits"),
        ("paddock.formerClusterIds=1", "needs their successor as paddock.clusterId"),
        ("paddock.formerClusterIds=1\npaddock.clusterId=1", "needs their successor"),
        ("sslQuorum=true", "ssl.quorum.keyStore.location is not set"),
        ("admin.forceHttps=true\nssl.quorum.keyStore.location=/k", "trustStore.location is not"),
        ("admin.serverPort=2181", "the client port and admin.serverPort are both 2181"),
        ("clientPort=2888", "the client port and the peer port are both 2888"),
        ("server.x=d:1:2", "expected a member's id"),
        ("server.-1=d:1:2", "expected a member's id"),
        ("server.01=d:1:2", "server.1 has the same id"),
        ("server.4=d:2888", "expected HOST:PORT:PORT"),
        ("server.4=fe80::1:2888:3888", "in brackets"),
        ("server.4=d:2888:2888", "must differ"),
        ("server.4=d:0:1", "\"0\" is not a port"),
        ("server.4=d:1:2:voter", "write participant or observer"),
        ("server.4=d:1:2|e:1:2", "one peer address"),
        ("server.4=B:2888:3889", "server.2 uses b:2888 too"),
        ("server.1=a:2888:3888;2182", "make them agree"),
        ("dynamicConfigFile=/dynamic", "zoo.cfg:3: server.1=a:2888:3888: dynamicConfigFile is set"),
    ];
    for (line, expected) in cases {
        assert_refused(parse(format!("{THREE}{line}")), expected);
    }
}

#[test]
fn an_incomplete_file_is_refused() {
    let ten_voters: String = (1..=10).map(|id| format!("server.{id}=h{id}:1:2\n")).collect();
    let cases = [
        ("clientPort=2181".to_owned(), "zoo.cfg: dataDir is not set; add a line"),
        ("datadir=/data".to_owned(), "zoo.cfg:1: datadir=/data: dataDir is not set"),
        ("dataDir=/data".to_owned(), "clientPort is not set"),
        (format!("{STANDALONE}standaloneEnabled=false"), "needs at least one server.N line"),
        (format!("{STANDALONE}server.1=a:1:2:observer"), "needs a participant"),
        (format!("{STANDALONE}server.1=a:1:2\nserver.2=b:1:2:observer"), "has no observers"),
        (format!("{STANDALONE}server.2=a:1:2\nserver.3=b:1:2"), "there is no server.1 line"),
        (format!("{STANDALONE}{ten_voters}"), "server.10=h10:1:2: an ensemble has at most 9"),
        (format!("{STANDALONE}dynamicConfigFile=/gone"), "/gone: cannot read this file"),
    ];
    for (text, expected) in cases {
        assert_refused(parse(text), expected);
    }
    assert_refused(parse(b"dataDir=/donn\xe9es"), "save the file as UTF-8");
}

#[test]
fn no_message_shows_a_secret() {
    let error = parse(format!("{THREE}DigestAuthenticationProvider.superDigest=hunter2"));
    let warnings = parse(format!("{THREE}keyStorePassword=hunter2")).unwrap().warnings;
    let stores = "ssl.keyStore.password=hunter2\nssl.quorum.trustStore.password=hunter2";
    let config = format!("{:?}", quiet(&format!("{THREE}{TLS}{CLIENT_TLS}{stores}")));
    for message in [&error.unwrap_err(), &warnings[0], &config] {
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_file_as_people_save_it_gives_the_same_settings() {
    let utf16 = format!("\u{feff}{THREE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&str, Vec<u8>); 10] = [
        ("CRLF", THREE.replace('\n', "\r\n").into()),
        ("a byte order mark", format!("\u{feff}{THREE}").into()),
        ("UTF-16", utf16),
        ("colons", THREE.replace('=', ": ").into()),
        ("blanks", THREE.replace('=', " = ").replace('\n', " \t\n  ").into()),
        ("no last newline", THREE.trim_end().into()),
        ("a continued line", THREE.replace("a:2888", "a:\\\n    2888").into()),
        ("comments", format!("# 配置\n! réglages\n{THREE}").into()),
        ("a Windows path in a comment", format!("# C:\\users\\zk\n{THREE}").into()),
        ("a Latin-1 comment", [THREE.as_bytes(), b"# caf\xe9"].concat()),
    ];
    for (form, bytes) in cases {
        assert_eq!(parse(bytes), parse(THREE), "{form}");
    }
}

#[test]
fn the_id_comes_from_the_file_or_the_flag() {
    let zero_based = THREE.replace("server.3", "server.0");
    let my_id = |file: Option<&str>, flag| {
        let mut files = vec![("zoo.cfg", zero_based.as_bytes())];
        files.extend(file.map(|text| ("/data/myid", text.as_bytes())));
        parse_files(&files, flag)
    };
    for (file, flag, expected) in [
        (Some("2"), None, 2),
        (Some("\u{feff} 2 \r\n"), None, 2),
        (Some("2\n"), Some(2), 2),
        (None, Some(0), 0),
    ] {
        let config = my_id(file, flag).unwrap().config;
        assert_eq!((config.my_id, config.ensemble.members.len()), (expected, 3), "{file:?}");
    }
    assert_refused(my_id(None, None), "/data/myid: not found");
    assert_refused(my_id(Some(""), None), "/data/myid: \"\" is not an id");
    assert_refused(my_id(Some("2"), Some(1)), "/data/myid: holds 2, but --myid is 1");
}

#[test]
fn a_lone_voter_stands_alone_unless_told_not_to() {
    let lone = "dataDir=/data\nserver.1=a:2888:3888;2190\n";
    let summary = |c: Config| (c.my_id, c.ensemble.members.len(), c.clients.address.to_string());
    assert_eq!(summary(quiet(lone)), (0, 0, "[::]:2190".into()));
    let extensible = quiet(&format!("{lone}standaloneEnabled=false"));
    assert_eq!(summary(extensible), (1, 1, "[::]:2190".into()));
}

#[test]
fn members_may_come_from_a_dynamic_file() {
    let with_dynamic = |text: &str| {
        let zoo_cfg = b"dataDir=/data\ndynamicConfigFile=/zoo.cfg.dynamic.100000000";
        let files = [("zoo.cfg", &zoo_cfg[..]), ("/zoo.cfg.dynamic.100000000", text.as_bytes())];
        parse_files(&files, Some(2))
    };
    let members = "server.1=a:1:2;127.0.0.1:2181\nserver.2=b:1:2:participant;127.0.0.1:2181\n";
    let config = with_dynamic(members).unwrap().config;
    assert_eq!(config.ensemble.members.keys().collect::<Vec<_>>(), [&1, &2]);
    assert_eq!(config.clients.address, Address::new("127.0.0.1", 2181));
    assert_refused(with_dynamic(&format!("{members}version=1")), "100000000:3: version=1");
    assert_refused(with_dynamic(&format!("{members}group.1=1:2")), "hierarchical quorums");
}

#[test]
fn a_member_is_shown_as_zookeeper_shows_it_and_read_back() {
    let cases = [
        ("a:2888:3888", "a:2888:3888:participant"),
        ("a:2888:3888:OBSERVER;2181", "a:2888:3888:observer;0.0.0.0:2181"),
        ("10.0.0.1:1:2 ; zk-0.zk:3", "10.0.0.1:1:2:participant;zk-0.zk:3"),
        ("[2001:db8::1]:1:2;[::]:3", "[2001:db8::1]:1:2:participant;[::]:3"),
    ];
    for (text, shown) in cases {
        let spec: MemberSpec = text.parse().unwrap();
        assert_eq!(spec.to_string(), shown);
        assert_eq!(shown.parse(), Ok(spec));
    }
}

#[test]
fn load_reads_the_disk() {
    let directory = tempfile::tempdir().unwrap();
    let zoo_cfg = directory.path().join("zoo.cfg");
    std::fs::write(&zoo_cfg, THREE.replace("/data", directory.path().to_str().unwrap())).unwrap();
    std::fs::write(directory.path().join("myid"), "3\n").unwrap();
    assert_eq!(Config::load(&zoo_cfg, None).unwrap().config.my_id, 3);
}
