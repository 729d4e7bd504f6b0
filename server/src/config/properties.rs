//! A Java properties file whose entries are taken one by one, so that what is left is known.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};

use super::error::{ConfigError, Invalid, Place};

/// How the bytes of a file are got. Nothing else in this module touches the outside.
pub type ReadFile<'a> = &'a dyn Fn(&Path) -> io::Result<Vec<u8>>;

/// The text of a file, without its byte order mark.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// Without the `zookeeper.` that a system property may have in front.
    pub key: String,
    pub value: String,
    pub place: Place,
}

impl Entry {
    pub fn parse<T>(&self, parse: impl Fn(&str) -> Result<T, Invalid>) -> Result<T, ConfigError> {
        parse(&self.value).map_err(|invalid| {
            if self.value.contains('#') {
                self.error(format_args!("{invalid}; a comment needs a line of its own"))
            } else {
                self.error(invalid)
            }
        })
    }

    pub fn error(&self, problem: impl Display) -> ConfigError {
        let Self { key, value, place } = self;
        ConfigError::new(place.clone(), format_args!("{key}={value}: {problem}"))
    }
}

pub struct Properties {
    file: PathBuf,
    entries: BTreeMap<String, Entry>,
    /// Every key that was asked for, present or not: what a misspelt key may have meant.
    asked_for: Vec<&'static str>,
    warnings: Vec<String>,
}

impl Properties {
    pub fn read(file: &Path, read: ReadFile) -> Result<Self, ConfigError> {
        let bytes = read(file).map_err(|error| {
            ConfigError::new(Place::file(file), format_args!("cannot read this file: {error}"))
        })?;
        // The parser drops a last line that ends in a backslash, unless a line follows it.
        let text = decode(&bytes) + "\n";

        let mut entries = BTreeMap::new();
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
            let line = match line {
                Ok(line) => line,
                // Unlike Java, the parser looks for escapes in comments, such as `# C:\users`.
                Err(error) if is_comment(&text, error.line_number()) => continue,
                Err(error) => {
                    let place = Place { file: file.to_owned(), line: error.line_number() };
                    let problem = r"\u needs four hex digits after it; write a backslash as \\";
                    return Err(ConfigError::new(place, problem));
                }
            };
            if let LineContent::KVPair(key, value) = line.content() {
                let key = key.strip_prefix("zookeeper.").unwrap_or(key).to_owned();
                let place = Place::line(file, line.line_number());
                entries.insert(key.clone(), Entry { key, value: value.trim().to_owned(), place });
            }
        }
        Ok(Self { file: file.to_owned(), entries, asked_for: Vec::new(), warnings: Vec::new() })
    }

    pub fn take(&mut self, key: &'static str) -> Option<Entry> {
        self.asked_for.push(key);
        self.entries.remove(key)
    }

    /// Takes `key` and parses its value.
    pub fn get<T>(
        &mut self,
        key: &'static str,
        parse: impl Fn(&str) -> Result<T, Invalid>,
    ) -> Result<Option<T>, ConfigError> {
        self.take(key).map(|entry| entry.parse(parse)).transpose()
    }

    /// Takes every entry whose key starts with `prefix`, in the order of the file.
    pub fn take_prefixed(&mut self, prefix: &str) -> Vec<Entry> {
        let taken = self.entries.extract_if(.., |key, _| key.starts_with(prefix));
        let mut entries: Vec<Entry> = taken.map(|(_, entry)| entry).collect();
        entries.sort_by_key(|entry| entry.place.line);
        entries
    }

    pub fn take_rest(&mut self) -> Vec<Entry> {
        self.take_prefixed("")
    }

    pub fn asked_for(&self) -> &[&'static str] {
        &self.asked_for
    }

    /// The error for a required key. It points at a misspelling, if there is one.
    pub fn missing(&self, key: &str, example: &str) -> ConfigError {
        let misspelt = self.entries.values().find(|entry| spelling_distance(&entry.key, key) <= 2);
        match misspelt {
            Some(entry) => entry.error(format_args!("{key} is not set; is this key misspelt?")),
            None => self.error(format_args!("{key} is not set; add a line like {key}={example}")),
        }
    }

    /// An error about the file as a whole.
    pub fn error(&self, problem: impl Display) -> ConfigError {
        ConfigError::new(Place::file(&self.file), problem)
    }

    /// A warning goes to the log, so it leaves out the value, which may be a secret.
    pub fn warn(&mut self, entry: &Entry, remark: impl Display) {
        self.warnings.push(format!("{}: {}: {remark}", entry.place, entry.key));
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.warnings
    }
}

/// The number of slips between two keys, where a wrong case is none.
pub fn spelling_distance(one: &str, other: &str) -> usize {
    strsim::osa_distance(&one.to_lowercase(), &other.to_lowercase())
}

fn is_comment(text: &str, line_number: Option<usize>) -> bool {
    let line = line_number.and_then(|number| text.lines().nth(number - 1));
    line.is_some_and(|line| line.trim_start().starts_with(['#', '!']))
}
