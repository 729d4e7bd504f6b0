//! The two settings of krb5.conf that matter to a server that never calls the KDC.

use std::path::Path;

use crate::login::read_bounded;
use crate::{FileError, ReadFile};

const INCLUDES_MAX: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Krb5Conf {
    pub default_realm: Option<String>,
    pub clock_skew_seconds: u32,
}

impl Default for Krb5Conf {
    fn default() -> Self {
        Self { default_realm: None, clock_skew_seconds: 300 }
    }
}

impl Krb5Conf {
    /// The first value of a key counts, as in MIT's library.
    pub fn load(files: &[&Path], read: ReadFile) -> Result<Self, FileError> {
        let mut found = Found::default();
        files.iter().try_for_each(|file| found.scan(file, read))?;
        let clock_skew_seconds = found.skew.unwrap_or(Self::default().clock_skew_seconds);
        Ok(Self { default_realm: found.realm, clock_skew_seconds })
    }
}

#[derive(Default)]
struct Found {
    realm: Option<String>,
    skew: Option<u32>,
    includes: usize,
}

impl Found {
    fn scan(&mut self, file: &Path, read: ReadFile) -> Result<(), FileError> {
        let bytes = read_bounded(file, read)?;
        let text = String::from_utf8_lossy(&bytes);
        let (mut is_in_defaults, mut depth) = (false, 0_usize);
        for (line, number) in text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..) {
            let error = |problem: &str| FileError::at(file, number, problem);
            let pair = line.split_once('=');
            match pair.map(|(key, value)| (key.trim(), value.trim().trim_matches('"'))) {
                _ if line.starts_with(['#', ';']) => {}
                _ if line.starts_with('[') => is_in_defaults = line.starts_with("[libdefaults]"),
                _ if line.starts_with('}') => depth = depth.saturating_sub(1),
                _ if line.ends_with('{') => depth += 1,
                None if line.starts_with("include ") => {
                    self.includes += 1;
                    if self.includes > INCLUDES_MAX {
                        return Err(error(&format!("over {INCLUDES_MAX} files are included")));
                    }
                    self.scan(Path::new(line["include ".len()..].trim()), read)?;
                }
                _ if !is_in_defaults || depth > 0 => {}
                Some(("default_realm", realm)) => _ = self.realm.get_or_insert(realm.to_owned()),
                Some(("clockskew", text)) => {
                    let skew = seconds(text).ok_or_else(|| error("clockskew: expected seconds"))?;
                    self.skew.get_or_insert(skew);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn seconds(text: &str) -> Option<u32> {
    let units = [("s", 1), ("m", 60), ("h", 3600), ("", 1)];
    let (count, unit) = units.iter().find_map(|&(s, unit)| Some((text.strip_suffix(s)?, unit)))?;
    count.parse::<u32>().ok()?.checked_mul(unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str) -> Result<Krb5Conf, String> {
        let read = |path: &Path| match path.to_str() {
            Some("more") => Ok(b"[libdefaults]\ndefault_realm = MORE".to_vec()),
            _ => Ok(text.into()),
        };
        Krb5Conf::load(&[Path::new("conf")], &read).map_err(|error| error.to_string())
    }

    #[test]
    fn the_defaults_are_found_among_the_rest() {
        let cases = [
            ("", None, 300),
            ("[libdefaults]\r\n # default_realm = A\r\n default_realm = B\r\n", Some("B"), 300),
            ("[realms]\ndefault_realm = A\n[libdefaults]\nclockskew = 2m", None, 120),
            ("[libdefaults]\nA = {\nclockskew = 1\n}\nclockskew=7\nclockskew=8", None, 7),
            ("include more\n[libdefaults]\ndefault_realm = A", Some("MORE"), 300),
        ];
        for (text, realm, clock_skew_seconds) in cases {
            let expected = Krb5Conf { default_realm: realm.map(Into::into), clock_skew_seconds };
            assert_eq!(load(text), Ok(expected), "{text}");
        }
        let error = |text| load(text).unwrap_err();
        assert_eq!(error("[libdefaults]\nclockskew = x"), "conf:2: clockskew: expected seconds");
        assert_eq!(error("include conf"), "conf:1: over 64 files are included");
    }
}
