//! Reads the value of a `server.N` line.

use std::str::FromStr;

use super::error::Invalid;
use super::{Address, MemberSpec, value};

const SHAPE: &str = "expected HOST:PORT:PORT[:participant|:observer][;[HOST:]PORT], \
    with an IPv6 address in brackets";

impl FromStr for MemberSpec {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.contains('|') {
            return Err(Invalid::new("a member has one peer address in Paddock; keep only one"));
        }
        let (peer, client) = text.split_once(';').unwrap_or((text, ""));

        let (host, peer_port, election_port, observer) = match fields(peer)[..] {
            [host, peer, election] => (host, peer, election, false),
            [host, peer, election, role] => (host, peer, election, value::is_observer(role)?),
            _ => return Err(Invalid::new(SHAPE)),
        };
        let peer = Address::new(value::host(host)?, port(peer_port)?);
        let election_port = port(election_port)?;
        if peer.port == election_port {
            return Err(Invalid::new("the two peer ports must differ"));
        }

        let client = match fields(client)[..] {
            [""] => None,
            [number] => Some(Address::new("0.0.0.0", port(number)?)),
            [host, number] => Some(Address::new(value::host(host)?, port(number)?)),
            _ => return Err(Invalid::new(SHAPE)),
        };
        Ok(Self { peer, election_port, observer, client })
    }
}

/// Splits at each colon that is not inside brackets.
fn fields(text: &str) -> Vec<&str> {
    let mut bracketed = false;
    let is_separator = |c: char| {
        bracketed = c == '[' || (bracketed && c != ']');
        c == ':' && !bracketed
    };
    text.split(is_separator).map(str::trim).collect()
}

fn port(text: &str) -> Result<u16, Invalid> {
    let port = text.parse().ok().filter(|&port| port != 0);
    port.ok_or_else(|| Invalid::new(format!("{text:?} is not a port from 1 to 65535")))
}
