//! Keeps the JAAS file and the keytab fresh, on a thread of its own: a client's token is judged
//! with the state locked, which must not wait for a disk.

use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use paddock_sasl::{Authenticator, FileError};

const INTERVAL: Duration = Duration::from_secs(1);

/// The thread ends when the authenticator is dropped.
pub fn keep_fresh(authenticator: &Arc<Authenticator>) {
    let authenticator = Arc::downgrade(authenticator);
    let watch = move || {
        let mut reported = None;
        while let Some(outcome) = authenticator.upgrade().map(|a| a.reload(&|path| fs::read(path)))
        {
            report(&outcome, reported.as_ref());
            reported = outcome.err();
            thread::sleep(INTERVAL);
        }
    };
    if let Err(error) = thread::Builder::new().name("jaas".into()).spawn(watch) {
        tracing::warn!(%error, "changes to the JAAS file and the keytab will need a restart");
    }
}

fn report(outcome: &Result<bool, FileError>, reported: Option<&FileError>) {
    match outcome {
        Ok(true) => tracing::info!("loaded new SASL users or keys"),
        Err(error) if Some(error) != reported => {
            tracing::warn!(%error, "kept the old SASL users and keys");
        }
        _ => {}
    }
}
