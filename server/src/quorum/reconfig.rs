//! A client's reconfig, as a series of the calls that the admin API makes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use paddock_admin_api::{Change, Status};

use super::calls::Call;
use super::reporter::LEASE;
use super::{CallError, Fatal, Quorum};
use crate::clients::Reconfiguration;
use crate::config::{MemberSpec, VOTERS_MAX};
use crate::state::Zxid;
use crate::wire::{ErrorCode, Reconfig};

const CATCH_UP_TIME_MAX: Duration = LEASE.saturating_mul(2);

type Members = BTreeMap<u64, MemberSpec>;

impl Quorum {
    pub(super) async fn take_reconfigurations(&self) -> Result<Infallible, Fatal> {
        loop {
            let Reconfiguration { request, is_permitted, done } =
                self.local.hub.contact.next_reconfiguration().await;
            let outcome = self.reconfigure(&request, is_permitted).await;
            let _ = done.send(outcome);
            let me = self.local.seat.id.member;
            let (members, _) = parse_config(self.local.hub.state().config_text());
            // Only now, since a member's clients have to go first, and one was waiting for this.
            if outcome.is_ok() && !members.contains_key(&me) {
                let _ = self.see_through(&Call::Change(Change::Remove { ids: [me].into() })).await;
            }
        }
    }

    async fn reconfigure(&self, request: &Reconfig, is_permitted: bool) -> Result<(), ErrorCode> {
        if self.local.config.ensemble.is_standalone() {
            return Err(ErrorCode::Unimplemented);
        }
        // ZooKeeper's clients expect to hear of a faulty request first. The leader is not troubled.
        if !is_permitted {
            return self.members_before_and_after(request).and(Err(ErrorCode::NoAuth));
        }
        let token = self.local.host.random();
        self.call_and_catch_up(Call::Hold { token }, ErrorCode::ReconfigInProgress).await?;
        let outcome = self.change_members(request).await;
        let release = Call::Release { token, is_new_version: outcome.is_ok() };
        outcome.and(self.call_and_catch_up(release, ErrorCode::ConnectionLoss).await)
    }

    fn members_before_and_after(
        &self,
        request: &Reconfig,
    ) -> Result<(Members, Members), ErrorCode> {
        let (current, version) = parse_config(self.local.hub.state().config_text());
        if request.version != -1 && request.version != version {
            return Err(ErrorCode::BadVersion);
        }
        let wanted = target(&current, request, self.local.config.ensemble.voters_min)?;
        Ok((current, wanted))
    }

    async fn change_members(&self, request: &Reconfig) -> Result<(), ErrorCode> {
        let (current, wanted) = self.members_before_and_after(request)?;
        let elected = self.elect(&current, &wanted).await;
        // The client takes this refusal to mean that nothing has changed.
        if elected == Err(ErrorCode::NewConfigNoQuorum) {
            self.restore(&current, &wanted).await?;
        }
        elected?;
        self.settle_others(&current, &wanted).await
    }

    async fn elect(&self, current: &Members, wanted: &Members) -> Result<(), ErrorCode> {
        let definitions = changed(current, wanted).filter(|(_, spec)| !spec.observer).map(define);
        let calls = definitions.chain([set_voters(wanted)]);
        self.call_each(calls.collect(), ErrorCode::NewConfigNoQuorum).await
    }

    /// An election may have got as far as a set of both old and new voters.
    async fn restore(&self, before: &Members, wanted: &Members) -> Result<(), ErrorCode> {
        let redefined = changed(wanted, before).filter(|(id, _)| wanted.contains_key(id));
        let (observers, voters): (Vec<_>, Vec<_>) = redefined.partition(|(_, it)| it.observer);
        let calls = (voters.into_iter().map(define).chain([set_voters(before)]))
            .chain(observers.into_iter().map(define).chain([remove(wanted, before)]));
        self.call_each(calls.collect(), ErrorCode::ConnectionLoss).await
    }

    /// If this member is to leave, it stays as a learner until it has answered.
    async fn settle_others(&self, current: &Members, wanted: &Members) -> Result<(), ErrorCode> {
        let observers = changed(current, wanted).filter(|(_, spec)| spec.observer);
        let mut calls = Vec::from_iter(observers.map(define));
        let (me, mut kept) = (self.local.seat.id.member, wanted.clone());
        if let Some(own) = current.get(&me).filter(|_| !wanted.contains_key(&me)) {
            let learner = MemberSpec { observer: false, ..own.clone() };
            calls.push(define((&me, &learner)));
            kept.insert(me, learner);
        }
        calls.push(remove(current, &kept));
        self.call_each(calls, ErrorCode::ConnectionLoss).await
    }

    async fn call_each(&self, calls: Vec<Call>, refusal: ErrorCode) -> Result<(), ErrorCode> {
        for call in calls {
            self.call_and_catch_up(call, refusal).await?;
        }
        Ok(())
    }

    /// Returns once this member has all that the leader had.
    async fn call_and_catch_up(&self, call: Call, refusal: ErrorCode) -> Result<(), ErrorCode> {
        let Status { zxid, .. } = self.see_through(&call).await.map_err(|error| {
            tracing::warn!(?error, "a reconfig has failed");
            match error {
                CallError::Refused(_) => refusal,
                CallError::Unavailable(_) => ErrorCode::ConnectionLoss,
            }
        })?;
        let mut applied = self.local.applied_entries.subscribe();
        let caught_up = async {
            while self.local.hub.state().zxid() < Zxid(zxid) {
                let _ = applied.changed().await;
            }
        };
        tokio::time::timeout(CATCH_UP_TIME_MAX, caught_up)
            .await
            .map_err(|_| ErrorCode::ConnectionLoss)
    }
}

fn changed<'a>(from: &Members, to: &'a Members) -> impl Iterator<Item = (&'a u64, &'a MemberSpec)> {
    to.iter().filter(|(id, spec)| from.get(id) != Some(spec))
}

fn define((&id, spec): (&u64, &MemberSpec)) -> Call {
    Call::Define { id, address: spec.to_string() }
}

fn set_voters(members: &Members) -> Call {
    Call::SetVoters(members.iter().filter(|(_, spec)| !spec.observer).map(|(&id, _)| id).collect())
}

fn remove(from: &Members, keeping: &Members) -> Call {
    let ids = from.keys().filter(|id| !keeping.contains_key(id)).copied().collect();
    Call::Change(Change::Remove { ids })
}

/// The members and the version in the text of `/zookeeper/config`.
fn parse_config(text: &[u8]) -> (Members, i64) {
    let text = String::from_utf8_lossy(text);
    let version =
        text.rsplit_once("version=").and_then(|(_, hex)| i64::from_str_radix(hex, 16).ok());
    (text.lines().filter_map(server_line).collect(), version.unwrap_or(0))
}

fn server_line(line: &str) -> Option<(u64, MemberSpec)> {
    let (id, spec) = line.trim().strip_prefix("server.")?.split_once('=')?;
    Some((id.trim().parse::<i64>().ok()?.try_into().ok()?, spec.trim().parse().ok()?))
}

/// The members that `request` asks for.
fn target(current: &Members, request: &Reconfig, voters_min: usize) -> Result<Members, ErrorCode> {
    let items = |list: &Option<String>| {
        let items = list.iter().flat_map(|list| list.split(',')).map(str::trim);
        Vec::from_iter(items.filter(|item| !item.is_empty()).map(String::from))
    };
    let servers = |list| -> Result<Members, _> {
        let server = |line: &String| server_line(line).filter(|(_, spec)| spec.client.is_some());
        items(list).iter().map(|line| server(line).ok_or(ErrorCode::BadArguments)).collect()
    };
    let wanted = if request.members.is_some() {
        servers(&request.members)?
    } else {
        let mut wanted = current.clone();
        for id in items(&request.leaving) {
            wanted.remove(&id.parse().map_err(|_| ErrorCode::Marshalling)?);
        }
        wanted.extend(servers(&request.joining)?);
        wanted
    };

    let voters = wanted.values().filter(|spec| !spec.observer).count();
    let dialled = Vec::from_iter(wanted.values().map(|it| &it.peer).filter(|it| !it.is_wildcard()));
    let is_distinct = dialled.iter().enumerate().all(|(index, it)| !dialled[..index].contains(it));
    let is_sound = (voters_min..=VOTERS_MAX).contains(&voters) && is_distinct;
    is_sound.then_some(wanted).ok_or(ErrorCode::BadArguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CURRENT: &[u8] = b"server.1=a:1:2:participant\nserver.2=b:1:2:participant\nversion=10a";

    #[test]
    fn a_request_names_its_members_or_is_refused_as_zookeeper_would() {
        use ErrorCode::{BadArguments, Marshalling};
        let cases = [
            (Some("server.3=c:1:2;3, server.4=d:1:2:observer;3"), None, None, Ok(vec![1, 2, 3, 4])),
            (Some("server.3=c:1:2;3"), Some("1, 9"), None, Ok(vec![2, 3])),
            (Some("ignored"), None, Some("server.5=a:1:2;3,server.6=b:1:2;3"), Ok(vec![5, 6])),
            (Some(""), Some(""), None, Ok(vec![1, 2])),
            (Some("some thing"), None, None, Err(BadArguments)),
            (Some("server.3=c:1:2"), None, None, Err(BadArguments)),
            (Some("server.3=a:1:5;3"), None, None, Err(BadArguments)),
            (Some("server.3=[::1%a\nb]:1:2;3"), None, None, Err(BadArguments)),
            (None, Some("2"), None, Err(BadArguments)),
            (None, None, Some(""), Err(BadArguments)),
            (None, Some("two"), None, Err(Marshalling)),
        ];
        let (current, version) = parse_config(CURRENT);
        assert_eq!(version, 0x10a);
        for (joining, leaving, members, expected) in cases {
            let [joining, leaving, members] =
                [joining, leaving, members].map(|it| it.map(Into::into));
            let request = Reconfig { joining, leaving, members, version };
            let ids =
                target(&current, &request, 2).map(|wanted| Vec::from_iter(wanted.into_keys()));
            assert_eq!(ids, expected, "{request:?}");
        }
    }
}
