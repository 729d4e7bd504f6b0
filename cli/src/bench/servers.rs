use std::str::FromStr;

use anyhow::ensure;
use paddock_tls::Dialer;

/// A ZooKeeper connect string: `HOST[:PORT],...[/CHROOT]`.
#[derive(Debug)]
pub struct Servers {
    /// Each with its port. There is at least one.
    pub addresses: Vec<String>,
    /// Empty, or a path with no slash at its end.
    pub chroot: String,
    pub tls: Option<Dialer>,
}

impl FromStr for Servers {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (hosts, chroot) = text.split_at(text.find('/').unwrap_or(text.len()));
        let with_port = |host: &str| {
            let has_port = host.contains(':') && !host.ends_with(']');
            if has_port { host.to_owned() } else { format!("{host}:2181") }
        };
        let hosts = hosts.split(',').map(str::trim).filter(|host| !host.is_empty());
        let addresses: Vec<String> = hosts.map(with_port).collect();
        ensure!(!addresses.is_empty(), "{text:?} names no server; expected HOST:PORT,...");
        Ok(Self { addresses, chroot: chroot.trim_end_matches('/').to_owned(), tls: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_and_the_chroot_are_optional() {
        let servers: Servers = "a, b:1,[::1],[::1]:2/app/".parse().unwrap();
        assert_eq!(servers.addresses, ["a:2181", "b:1", "[::1]:2181", "[::1]:2"]);
        assert_eq!(servers.chroot, "/app");
        assert!("/app".parse::<Servers>().is_err());
    }
}
