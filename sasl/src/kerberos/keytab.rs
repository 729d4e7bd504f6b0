//! The service's long-term keys, from a keytab in MIT's format, which every tool writes.

use std::cmp::Reverse;

use super::crypto::{Key, Kind};
use super::messages::{Encrypted, TICKET_USAGE};
use crate::Refusal;

const VERSION: [u8; 2] = [5, 2];
/// Active Directory's tools often write a wrong version, so the newest keys are tried as well.
const KEYS_TRIED_MAX: usize = 4;

/// It has at least one key.
#[derive(PartialEq)]
pub struct Service(Vec<Entry>);

#[derive(PartialEq)]
struct Entry {
    name: String,
    realm: String,
    version: u32,
    key: Key,
}

impl Service {
    /// Takes the AES keys of `principal`, or those of every principal for `*`.
    pub fn new(principal: &str, default_realm: Option<&str>, bytes: &[u8]) -> Result<Self, String> {
        let (name, realm) = match principal.split_once('@') {
            Some((name, realm)) => (name, Some(realm)),
            None => (principal, default_realm),
        };
        let is_wanted = |entry: &Entry| {
            entry.name.eq_ignore_ascii_case(name) && realm.is_none_or(|realm| realm == entry.realm)
        };
        let (own, others): (Vec<_>, Vec<_>) = entries(bytes)
            .ok_or("this is not a keytab, or it is cut short")?
            .into_iter()
            .partition(|entry| principal == "*" || is_wanted(entry));
        let Some(Entry { key, .. }) = own.first() else {
            let hint = others.first().map(|other| format!(", but for {:?}", other.principal()));
            return Err(format!("no AES key for {principal:?}{}", hint.unwrap_or_default()));
        };
        // So that the first client neither finds OpenSSL unfit nor waits for it to start.
        key.encrypt(TICKET_USAGE, &[]).map_err(|errors| Refusal::from(errors).to_string())?;
        Ok(Self(own))
    }

    pub fn realm(&self) -> &str {
        &self.0[0].realm
    }

    /// Decrypts a ticket that says it is for `service`.
    pub(super) fn open(&self, service: &str, ticket: &Encrypted) -> Result<Vec<u8>, Refusal> {
        let fits = |entry: &&Entry| {
            entry.key.kind() == ticket.kind && entry.principal().eq_ignore_ascii_case(service)
        };
        let mut entries: Vec<_> = self.0.iter().filter(fits).collect();
        if entries.is_empty() {
            return Err(Refusal::NoKey { service: service.to_owned(), kind: ticket.kind as i64 });
        }
        entries.sort_by_key(|entry| (entry.version != ticket.version, Reverse(entry.version)));
        let open = |entry: &&Entry| entry.key.decrypt(TICKET_USAGE, ticket.bytes).ok();
        entries.iter().take(KEYS_TRIED_MAX).find_map(open).ok_or(Refusal::WrongKey(ticket.version))
    }
}

impl Entry {
    fn principal(&self) -> String {
        format!("{}@{}", self.name, self.realm)
    }
}

fn entries(bytes: &[u8]) -> Option<Vec<Entry>> {
    let (mut file, mut entries) = (Reader(bytes.strip_prefix(&VERSION)?), Vec::new());
    while !file.0.is_empty() {
        let size = i32::from_be_bytes(file.array()?);
        let mut record = Reader(file.0.split_off(..size.unsigned_abs() as usize)?);
        match size {
            0 => break,
            // The hole that a deleted entry left.
            ..0 => continue,
            _ => {}
        }
        let (components, realm) = (record.short()?, record.text()?);
        let name = (0..components).map(|_| record.text()).collect::<Option<Vec<_>>>()?.join("/");
        // The name's type and the time of writing come first.
        let [.., short_version] = record.array::<9>()?;
        let (kind, key) = (record.short()?, record.counted()?);
        let version = record.array().map(u32::from_be_bytes).filter(|&version| version != 0);
        if let Ok(kind) = Kind::new(kind.into()) {
            let version = version.unwrap_or(short_version.into());
            entries.push(Entry { name, realm, version, key: Key::new(kind, key).ok()? });
        }
    }
    Some(entries)
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn short(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    fn counted(&mut self) -> Option<&'a [u8]> {
        let length = self.short()?;
        self.0.split_off(..usize::from(length))
    }

    fn text(&mut self) -> Option<String> {
        Some(String::from_utf8_lossy(self.counted()?).into_owned())
    }
}
