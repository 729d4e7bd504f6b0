use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::kerberos::Replays;
use crate::login::Login;
use crate::{FileError, Krb5Conf, Naming, ReadFile};

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub jaas_file: PathBuf,
    pub section: String,
    pub krb5: Krb5Conf,
    pub naming: Naming,
}

/// What all of a server's exchanges share.
pub struct Authenticator {
    pub(crate) settings: Settings,
    login: Mutex<Arc<Login>>,
    pub(crate) replays: Mutex<Replays>,
}

impl Authenticator {
    /// `None` if the JAAS file has no such section, which means no SASL.
    pub fn load(settings: Settings, read: ReadFile) -> Result<Option<Self>, FileError> {
        let login = Login::load(&settings, read)?.map(|login| Mutex::new(Arc::new(login)));
        Ok(login.map(|login| Self { settings, login, replays: Mutex::default() }))
    }

    /// Reads the JAAS file and the keytab again, and says whether they mean something new. After
    /// an error the old ones stay in force.
    pub fn reload(&self, read: ReadFile) -> Result<bool, FileError> {
        let Settings { jaas_file, section, .. } = &self.settings;
        // A file that is being written is empty for a moment.
        let login = Login::load(&self.settings, read)?
            .ok_or_else(|| FileError::new(jaas_file, format_args!("section {section} is gone")))?;
        let is_new = login != *self.login();
        if is_new {
            *self.login.lock() = Arc::new(login);
        }
        Ok(is_new)
    }

    pub(crate) fn login(&self) -> Arc<Login> {
        self.login.lock().clone()
    }
}

/// Leaves out the passwords and keys.
impl fmt::Debug for Authenticator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authenticator").field("settings", &self.settings).finish_non_exhaustive()
    }
}

impl PartialEq for Authenticator {
    fn eq(&self, other: &Self) -> bool {
        self.settings == other.settings && self.login() == other.login()
    }
}
