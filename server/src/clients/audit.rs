//! The audit log: who changed what, in ZooKeeper's fields. It shows no data and no password's hash.

use std::net::IpAddr;

use super::Hub;
use super::connection::Line;
use crate::state::{CONFIG, Caller, Changes, Identity, Operation, Outcome, SessionId, user_of};
use crate::wire::{AclEntry, CreateMode, EventKind, OpCode, Step, Write, Written};

/// Heartbeats share the thread, and one multi can have thousands of steps.
const LINES_PER_TURN: usize = 64;
/// Neither needs any permission, and the user is repeated in every line.
const USER_BYTES_MAX: usize = 256;
const FAILED_STEPS_MAX: usize = 64;

/// One request of a client. It is noted while the state is locked, and written afterwards.
pub struct Record {
    session: SessionId,
    user: String,
    ip: IpAddr,
    result: &'static str,
    actions: Vec<Action>,
}

#[derive(Default)]
struct Action {
    operation: &'static str,
    znode: Option<String>,
    znode_type: Option<&'static str>,
    acl: Option<String>,
}

impl Record {
    /// `None` unless it is a write that could be read.
    pub fn of(
        operation: Operation,
        outcome: &Outcome,
        changes: &Changes,
        ip: IpAddr,
    ) -> Option<Self> {
        let Operation::Write { session, caller, opcode, body } = operation else { return None };
        let written = match outcome {
            Outcome::Written(Ok(Written::RolledBack { .. })) => None,
            Outcome::Written(result) => result.as_ref().ok(),
            _ => None,
        };
        let actions = match (Write::decode(opcode, body).ok()?, written) {
            (Write::Single(step), _) => Action::of(step, written).into_iter().collect(),
            (Write::Multi(steps), Some(Written::Multi(results))) => {
                let steps = steps.into_iter().zip(results);
                steps.filter_map(|(step, result)| Action::of(step, Some(result))).collect()
            }
            (Write::Multi(steps), _) => {
                let whole = Action { operation: "multiOperation", ..Action::default() };
                let failed = steps.into_iter().filter_map(|step| Action::of(step, None));
                failed.take(FAILED_STEPS_MAX).chain([whole]).collect()
            }
            _ if opcode == OpCode::Reconfig => vec![Action::on("reconfig", CONFIG)],
            _ => (changes.iter().filter(|change| change.kind == EventKind::Deleted))
                .map(|it| Action::on("ephemeralZNodeDeletionOnSessionCloseOrExpire", it.path))
                .collect(),
        };
        let succeeded = written.is_some() || matches!(outcome, Outcome::Ended(_));
        let result = if succeeded { "success" } else { "failure" };
        Some(Self { session: session.id, user: users(caller), ip, result, actions })
    }

    pub async fn write(self) {
        for (number, action) in (1..).zip(&self.actions) {
            self.write_line(action);
            if number % LINES_PER_TURN == 0 {
                tokio::task::yield_now().await;
            }
        }
    }

    fn write_line(&self, action: &Action) {
        // Clients' text goes as strings, which every format of the log quotes and escapes.
        tracing::info!(
            target: "audit",
            session = %self.session,
            user = self.user,
            ip = %self.ip,
            operation = %action.operation,
            znode = action.znode,
            znode_type = action.znode_type.map(tracing::field::display),
            acl = action.acl,
            result = %self.result,
            "audit"
        );
    }
}

impl Hub {
    /// A reconfig is no batch's. It is also noted as `invoked`, since it goes on without its client.
    pub(super) fn audit_reconfig(&self, line: &Line, result: &'static str) {
        let caller = line.credentials.caller();
        if self.config.monitoring.audits
            && let (Some(session), Some(Identity::Ip(ip))) =
                (line.session, caller.identities().next())
        {
            let (session, user) = (session.key.id, users(caller));
            let record = Record { session, user, ip, result, actions: Vec::new() };
            record.write_line(&Action::on("reconfig", CONFIG));
        }
    }
}

impl Action {
    fn on(operation: &'static str, path: &[u8]) -> Self {
        Self { operation, znode: Some(text(path)), ..Self::default() }
    }

    fn of(step: Step, written: Option<&Written>) -> Option<Self> {
        Some(match step {
            Step::Create(create) => {
                let path = match written {
                    Some(Written::Created { path, .. }) => &path[..],
                    _ => create.path,
                };
                Self { znode_type: create.mode.map(mode_name), ..Self::on("create", path) }
            }
            Step::Delete { path, .. } => Self::on("delete", path),
            Step::SetData { path, .. } => Self::on("setData", path),
            Step::SetAcl { path, acl, .. } => {
                let entries: Vec<_> = acl.entries().map(acl_entry).collect();
                Self { acl: Some(entries.join(",")), ..Self::on("setAcl", path) }
            }
            Step::Check { .. } => return None,
        })
    }
}

fn users(caller: Caller) -> String {
    let names = caller.identities().map(|identity| text(&identity.user()));
    let mut users = names.filter(|name| !name.is_empty()).collect::<Vec<_>>().join(",");
    users.truncate(users.floor_char_boundary(USER_BYTES_MAX));
    users
}

fn acl_entry(AclEntry { permissions, scheme, id }: AclEntry) -> String {
    let id = match (scheme, id.unwrap_or_default()) {
        (b"world" | b"ip" | b"sasl" | b"x509", id) => id,
        (b"digest", id) if id.contains(&b':') => user_of(id),
        // People write `auth:user:password`, and a hash alone by mistake.
        _ => b"",
    };
    let letters = [('c', 4), ('d', 8), ('r', 1), ('w', 2), ('a', 16)].into_iter();
    let granted: String =
        letters.filter(|(_, bit)| permissions & bit != 0).map(|it| it.0).collect();
    format!("{}:{}:{granted}", text(scheme), text(id))
}

fn mode_name(mode: CreateMode) -> &'static str {
    match mode {
        CreateMode::Persistent => "persistent",
        CreateMode::Ephemeral => "ephemeral",
        CreateMode::PersistentSequential => "persistent_sequential",
        CreateMode::EphemeralSequential => "ephemeral_sequential",
        CreateMode::Container => "container",
        CreateMode::Ttl => "persistent_with_ttl",
        CreateMode::TtlSequential => "persistent_sequential_with_ttl",
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
