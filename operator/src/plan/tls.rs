//! Getting new certificates written, and then loaded.

use super::{Planner, Reason, Step, Task, take, wait};
use crate::certificates::{Certificates, Need, Renewal};
use crate::observation::Pod;
use crate::resources::{MOUNTS_ANNOTATION, digest};

/// Left to itself a kubelet takes a minute or more. It may be asked before it has seen the Secret.
const REFRESH_INTERVAL_SECONDS: i64 = 5;

impl Planner<'_> {
    pub(super) fn certificates(&self) -> Option<Task> {
        match Certificates(self.observation).need() {
            Some(Need::Write(renewal)) => {
                take(Step::Renew(renewal), Reason::RenewingCertificates, describe(renewal))
            }
            Some(Need::Invalid(problem)) => {
                let name = self.observation.ensemble.spec.internal_tls.secret_name.as_ref()?;
                let message = format!(
                    "Secret {name} is not used, because {problem}. It needs tls.key, ca.crt, and a \
                     tls.crt that is valid for {} as both a server and a client.",
                    self.names.peer_wildcard()
                );
                wait(Reason::CertificateInvalid, message)
            }
            Some(Need::Await(ids)) => self.stale_mounts().or_else(|| {
                let pods = self.pod_names(ids);
                wait(
                    Reason::RenewingCertificates,
                    format!("Waiting for {pods} to load new certificates."),
                )
            }),
            None => self.stale_mounts(),
        }
    }

    fn stale_mounts(&self) -> Option<Task> {
        let wanted = self.observation.secrets.mounted.as_ref()?.as_status();
        let version = digest(&wanted);
        let mark =
            format!("{version}-{}", self.observation.now.as_second() / REFRESH_INTERVAL_SECONDS);
        let is_stale = |pod: &Pod| match (&pod.status, pod.annotation(MOUNTS_ANNOTATION)) {
            (Ok(status), marked) => status.tls.as_ref() != Some(&wanted) && marked != Some(&mark),
            // Old certificates may be why it does not answer. It may as well be dead, so ask once.
            (Err(_), marked) => {
                pod.is_running() && !marked.is_some_and(|it| it.starts_with(&version))
            }
        };
        let pods = self.observation.pods.iter();
        let ids = Vec::from_iter(pods.filter(|(_, pod)| is_stale(pod)).map(|(id, _)| *id));
        if ids.is_empty() {
            return None;
        }
        let message = format!("Bringing certificates to {}.", self.pod_names(ids.clone()));
        take(Step::RefreshMounts(ids, mark), Reason::RenewingCertificates, message)
    }
}

fn describe(renewal: Renewal) -> &'static str {
    match renewal {
        Renewal::NewAuthority => "Making a certificate authority.",
        Renewal::Trust => "Adding the new authority to those that members trust.",
        Renewal::Replace => "Giving members a new certificate.",
        Renewal::Distrust => "Taking the former authority from those that members trust.",
    }
}
