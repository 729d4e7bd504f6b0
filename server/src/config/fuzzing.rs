//! Reads the given bytes as zoo.cfg, and what follows a zero byte as any file that it names.

use std::path::Path;

use super::{Config, VOTERS_MAX};
use crate::fuzzing::Target;

pub const TARGET: Target = Target { run, examples };

fn run(bytes: &[u8]) {
    let file = |number| bytes.split(|&byte| byte == 0).nth(number).unwrap_or(b"1").to_vec();
    let zoo_cfg = Path::new("zoo.cfg");
    match Config::parse(zoo_cfg, None, |path| {
        Ok(file(usize::from(path != zoo_cfg) + usize::from(path.ends_with("myid"))))
    }) {
        Ok(loaded) => {
            let ensemble = loaded.config.ensemble;
            assert!(ensemble.voters().count() <= VOTERS_MAX);
            for spec in ensemble.members.values() {
                assert_eq!(spec.to_string().parse().ok().as_ref(), Some(spec));
            }
        }
        Err(error) => assert!(error.to_string().contains(": "), "{error}"),
    }
}

fn examples() -> Vec<Vec<u8>> {
    let servers =
        "server.1=a:1:2;3\nserver.2=[::1]:1:2:participant;0.0.0.0:3\nserver.3=c:1:2:observer\n";
    let settings = "\u{feff}# note\r\ndataDir = d\nclientPort: 3\ntickTime=2000\nmaxClientCnxns=0\n\
        zookeeper.jute.maxbuffer=0x100\n4lw.commands.whitelist=ruok, \\\n  mntr\nskipACL=yes\n\
        snapSizeLimitInKb=9\npaddock.clusterId=ff\npaddock.maxDataMb=9\nadmin.serverAddress=\\u0061\n";
    [
        settings.into(),
        format!("{settings}{servers}"),
        format!("{settings}dynamicConfigFile=x\0{servers}\x002"),
    ]
    .map(String::into_bytes)
    .into()
}
