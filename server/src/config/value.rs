//! Parsers for the kinds of value that zoo.cfg holds.

use std::fmt::Display;
use std::net::Ipv6Addr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use super::error::Invalid;

/// Times travel to clients as a Java `int`.
pub const MILLIS_MAX: u64 = i32::MAX as u64;

pub fn boolean(text: &str) -> Result<bool, Invalid> {
    text.to_ascii_lowercase().parse().map_err(|_| Invalid::new("expected true or false"))
}

/// A whole number within `range`, in decimal or in hex after `0x`.
pub fn number<T>(range: RangeInclusive<T>) -> impl Fn(&str) -> Result<T, Invalid>
where
    T: TryFrom<i128> + PartialOrd + Display,
{
    move |text| {
        let number = integer(text).and_then(|number| T::try_from(number).ok());
        number.filter(|number| range.contains(number)).ok_or_else(|| {
            let (min, max) = (range.start(), range.end());
            Invalid::new(format!("expected a whole number from {min} to {max}"))
        })
    }
}

/// A limit that zero or a negative number turns off.
pub fn limit<T: TryFrom<i128>>(text: &str) -> Result<Option<T>, Invalid> {
    match integer(text) {
        Some(..=0) => Ok(None),
        Some(number) => T::try_from(number).map(Some).map_err(|_| Invalid::new("too large")),
        None => Err(Invalid::new("expected a whole number, or 0 for no limit")),
    }
}

pub fn millis(range: RangeInclusive<u64>) -> impl Fn(&str) -> Result<Duration, Invalid> {
    let number = number(range);
    move |text| {
        let millis = number(text).map_err(|error| Invalid::new(format!("{error} (milliseconds)")));
        millis.map(Duration::from_millis)
    }
}

/// Returns bytes.
pub fn mebibytes(text: &str) -> Result<u64, Invalid> {
    let count = number(1..=u64::from(u32::MAX))(text);
    count.map(|count| count << 20).map_err(|error| Invalid::new(format!("{error} (MiB)")))
}

/// A port to listen on, where 0 lets the system choose.
pub fn listen_port(text: &str) -> Result<u16, Invalid> {
    number(0..=u16::MAX)(text)
}

/// A host name or an IP address, returned without brackets.
pub fn host(text: &str) -> Result<String, Invalid> {
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let (address, zone) = bare.split_once('%').unwrap_or((bare, ""));
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    let is_ipv6 = address.parse::<Ipv6Addr>().is_ok() && zone.chars().all(is_name);
    if is_ipv6 || (!bare.is_empty() && bare.chars().all(is_name)) {
        Ok(bare.to_owned())
    } else {
        Err(Invalid::new(format!("{text:?} is not a host name or an IP address")))
    }
}

pub fn path(text: &str) -> Result<PathBuf, Invalid> {
    if text.is_empty() {
        return Err(Invalid::new("expected a path"));
    }
    // Carrying on would open an empty directory beside the one that holds the data.
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(Invalid::new("this path is not UTF-8; save the file as UTF-8"));
    }
    Ok(text.into())
}

pub fn cluster_id(text: &str) -> Result<u64, Invalid> {
    u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16)
        .map_err(|_| Invalid::new("expected up to 16 hex digits"))
}

pub fn cluster_ids(text: &str) -> Result<Vec<u64>, Invalid> {
    text.split(',').map(str::trim).filter(|id| !id.is_empty()).map(cluster_id).collect()
}

/// Whether a role is that of an observer.
pub fn is_observer(role: &str) -> Result<bool, Invalid> {
    match role.to_ascii_lowercase().as_str() {
        "observer" => Ok(true),
        "participant" => Ok(false),
        _ => Err(Invalid::new(format!("{role:?} is not a role; write participant or observer"))),
    }
}

fn integer(text: &str) -> Option<i128> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
