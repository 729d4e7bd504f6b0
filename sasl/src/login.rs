//! What a JAAS section means: users with passwords, or a service with Kerberos keys.

use std::io;
use std::path::Path;

use crate::digest_md5::Passwords;
use crate::jaas::{self, Module, Value};
use crate::kerberos::Service;
use crate::{FileError, Settings};

const FILE_BYTES_MAX: usize = 4 << 20;
const DEFAULT_KEYTAB: &str = "/etc/krb5.keytab";

/// How the bytes of a file are got.
pub type ReadFile<'a> = &'a dyn Fn(&Path) -> io::Result<Vec<u8>>;

#[derive(PartialEq)]
pub enum Login {
    Passwords(Passwords),
    Kerberos(Service),
}

impl Login {
    /// `None` if the file has no such section.
    pub fn load(settings: &Settings, read: ReadFile) -> Result<Option<Self>, FileError> {
        let file = settings.jaas_file.as_path();
        let text = String::from_utf8(read_bounded(file, read)?).unwrap_or_else(|error| {
            // A file from before UTF-8. Replacing its odd bytes would weaken a password.
            error.as_bytes().iter().copied().map(char::from).collect()
        });
        let Some(modules) = jaas::section(file, &text, &settings.section)? else { return Ok(None) };
        refuse_properties(file, &modules)?;
        let login = match modules.iter().find(|module| module.class.ends_with(".Krb5LoginModule")) {
            Some(module) => Self::Kerberos(service(settings, module, read)?),
            None => Self::Passwords(passwords(file, &modules)?),
        };
        Ok(Some(login))
    }
}

pub fn read_bounded(file: &Path, read: ReadFile) -> Result<Vec<u8>, FileError> {
    match read(file) {
        Ok(bytes) if bytes.len() <= FILE_BYTES_MAX => Ok(bytes),
        Ok(_) => Err(FileError::new(file, format_args!("over {} MiB", FILE_BYTES_MAX >> 20))),
        Err(error) => Err(FileError::new(file, format_args!("cannot read this file: {error}"))),
    }
}

/// Java would put a system property there. Taken as it stands, it is a password anyone can guess.
fn refuse_properties(file: &Path, modules: &[Module]) -> Result<(), FileError> {
    let has_property =
        |value: &&Value| value.text.split_once("${").is_some_and(|(_, rest)| rest.contains('}'));
    match modules.iter().flat_map(|module| module.options.values()).find(has_property) {
        Some(value) => {
            Err(FileError::at(file, value.line, "${...} is not expanded; write the value itself"))
        }
        None => Ok(()),
    }
}

/// ZooKeeper takes `user_` options from any module, and Kafka's users often name one of Kafka's.
fn passwords(file: &Path, modules: &[Module]) -> Result<Passwords, FileError> {
    let mut passwords = Passwords::new();
    for Module { class, line, options } in modules {
        if !class.ends_with(".DigestLoginModule") && !class.ends_with(".PlainLoginModule") {
            let problem = "this login module is not supported; use DigestLoginModule or \
                           Krb5LoginModule, with its package in front";
            return Err(FileError::at(file, *line, problem));
        }
        for (key, value) in options {
            if let Some(user) = key.strip_prefix("user_") {
                passwords.insert(user.to_owned(), value.text.clone());
            }
        }
    }
    Ok(passwords)
}

fn service(settings: &Settings, module: &Module, read: ReadFile) -> Result<Service, FileError> {
    let option = |key| module.options.get(key).map(|value: &Value| value.text.as_str());
    let lacks = |what| {
        let problem = format_args!("Krb5LoginModule needs {what}");
        FileError::at(&settings.jaas_file, module.line, problem)
    };
    if !option("useKeyTab").is_some_and(|text| text.eq_ignore_ascii_case("true")) {
        return Err(lacks("useKeyTab=true"));
    }
    let principal = option("principal").ok_or_else(|| lacks("principal=\"zookeeper/HOST\""))?;
    let keytab = option("keyTab").unwrap_or(DEFAULT_KEYTAB);
    let keytab = ["file:", "FILE:"].iter().find_map(|s| keytab.strip_prefix(s)).unwrap_or(keytab);
    let keytab = Path::new(keytab);
    Service::new(principal, settings.krb5.default_realm.as_deref(), &read_bounded(keytab, read)?)
        .map_err(|problem| FileError::new(keytab, problem))
}
