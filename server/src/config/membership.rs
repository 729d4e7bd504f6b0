//! Who is in the ensemble, and which of them this member is.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::IpAddr;
use std::path::Path;

use super::error::{ConfigError, Place};
use super::properties::{self, Entry, Properties, ReadFile};
use super::{Address, MemberSpec, VOTERS_MAX, leftovers, value};

pub struct Membership {
    pub my_id: u64,
    /// Empty on a standalone server.
    pub members: BTreeMap<u64, MemberSpec>,
    /// The line that describes this member. A standalone server may have one too.
    pub own_line: Option<ServerLine>,
    /// `standaloneEnabled`.
    pub may_stand_alone: bool,
}

#[derive(Clone)]
pub struct ServerLine {
    pub id: u64,
    pub spec: MemberSpec,
    pub entry: Entry,
}

impl Membership {
    pub fn take(
        file: &mut Properties,
        data_dir: &Path,
        given_id: Option<u64>,
        read: ReadFile,
    ) -> Result<Self, ConfigError> {
        let may_stand_alone = file.get("standaloneEnabled", value::boolean)?.unwrap_or(true);
        let peer_type = file.take("peerType");
        let lines = take_server_lines(file, read)?;
        check_distinct(&lines)?;
        check_voters(file, &lines, may_stand_alone)?;

        if may_stand_alone && lines.len() <= 1 {
            let own_line = lines.into_iter().next();
            return Ok(Self { my_id: 0, members: BTreeMap::new(), own_line, may_stand_alone });
        }

        let my_id = my_id(&data_dir.join("myid"), given_id, read)?;
        let own_line = lines.iter().find(|line| line.id == my_id).cloned().ok_or_else(|| {
            file.error(format_args!(
                "this member's id is {my_id}, but there is no server.{my_id} line; \
                 add one, or correct the id"
            ))
        })?;
        if let Some(entry) = peer_type
            && entry.parse(value::is_observer)? != own_line.spec.observer
        {
            file.warn(&entry, format_args!("ignored, since server.{my_id} gives another role"));
        }
        let members = lines.into_iter().map(|line| (line.id, line.spec)).collect();
        Ok(Self { my_id, members, own_line: Some(own_line), may_stand_alone })
    }
}

fn take_server_lines(
    file: &mut Properties,
    read: ReadFile,
) -> Result<Vec<ServerLine>, ConfigError> {
    let mut entries = file.take_prefixed("server.");
    if let Some(path) = file.get("dynamicConfigFile", value::path)? {
        if let Some(entry) = entries.first() {
            return Err(entry.error("dynamicConfigFile is set, so this line belongs in that file"));
        }
        let mut dynamic = Properties::read(&path, read)?;
        leftovers::refuse_unsupported(&mut dynamic)?;
        entries = dynamic.take_prefixed("server.");
        if let Some(entry) = dynamic.take_rest().first() {
            return Err(entry.error("this file may hold only server.N lines; remove this one"));
        }
    }

    let parse = |entry: Entry| {
        let id = parse_id(&entry.key["server.".len()..])
            .ok_or_else(|| entry.error("expected a member's id after the dot, as in server.1"))?;
        Ok(ServerLine { id, spec: entry.parse(str::parse)?, entry })
    };
    entries.into_iter().map(parse).collect()
}

fn check_voters(
    file: &Properties,
    lines: &[ServerLine],
    may_stand_alone: bool,
) -> Result<(), ConfigError> {
    let (observers, voters): (Vec<_>, Vec<_>) = lines.iter().partition(|line| line.spec.observer);
    match (voters.len(), observers.first()) {
        (0, Some(observer)) => Err(observer.entry.error("an observer needs a participant too")),
        (0, None) if !may_stand_alone => {
            Err(file.error("standaloneEnabled=false needs at least one server.N line"))
        }
        (1, Some(observer)) if may_stand_alone => Err(observer
            .entry
            .error("a standalone server has no observers; set standaloneEnabled=false")),
        (count, _) if count > VOTERS_MAX => Err(voters[VOTERS_MAX].entry.error(format_args!(
            "an ensemble has at most {VOTERS_MAX} voters; add :observer to the others"
        ))),
        _ => Ok(()),
    }
}

fn check_distinct(lines: &[ServerLine]) -> Result<(), ConfigError> {
    for (index, line) in lines.iter().enumerate() {
        for earlier in &lines[..index] {
            let other = &earlier.entry.key;
            if earlier.id == line.id {
                return Err(line.entry.error(format_args!("{other} has the same id")));
            }
            let taken = exclusive_addresses(&earlier.spec);
            if let Some(address) =
                exclusive_addresses(&line.spec).iter().find(|a| taken.contains(a))
            {
                return Err(line.entry.error(format_args!(
                    "{other} uses {address} too; give each member its own host or ports"
                )));
            }
        }
    }
    Ok(())
}

/// The addresses that no other member can have. Each may listen on every address of its own
/// host, or serve clients on its own loopback.
fn exclusive_addresses(spec: &MemberSpec) -> Vec<Address> {
    let is_loopback =
        |host: &str| host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let election = Address::new(&spec.peer.host, spec.election_port);
    let client = spec.client.clone().filter(|client| !is_loopback(&client.host));
    let addresses = [spec.peer.clone(), election].into_iter().chain(client);
    addresses
        .filter(|address| !address.is_wildcard())
        .map(|address| Address::new(address.host.to_ascii_lowercase(), address.port))
        .collect()
}

fn my_id(path: &Path, given: Option<u64>, read: ReadFile) -> Result<u64, ConfigError> {
    let error = |problem: String| ConfigError::new(Place::file(path), problem);
    let bytes = match read(path) {
        Ok(bytes) => bytes,
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            let fix = "not found; write this member's id into it, or pass --myid";
            return given.ok_or_else(|| error(fix.into()));
        }
        Err(cause) => return Err(error(format!("cannot read this file: {cause}"))),
    };

    let text = properties::decode(&bytes);
    let line = text.trim_start().split(['\r', '\n']).next().unwrap_or_default().trim();
    match (parse_id(line), given) {
        (None, _) => Err(error(format!("{line:?} is not an id; write the N of server.N alone"))),
        (Some(stored), Some(given)) if stored != given => Err(error(format!(
            "holds {stored}, but --myid is {given}; is this another member's data directory?"
        ))),
        (Some(stored), _) => Ok(stored),
    }
}

/// An id is a Java `long` that is not negative.
fn parse_id(text: &str) -> Option<u64> {
    text.parse::<i64>().ok()?.try_into().ok()
}
