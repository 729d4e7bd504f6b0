use k8s_openapi::jiff::SignedDuration;

use super::*;
use crate::fixtures::running;

const DAY: SignedDuration = SignedDuration::from_hours(24);

fn users_stores(observation: &Observation, host: &str) -> Stores {
    let always = 0..observation.now.as_second() * 2;
    let authority = KeyStore::new_authority("theirs", always.clone()).unwrap();
    let keys = authority.issue("zk", &[host], always).unwrap();
    Stores { keys, authorities: vec![authority.certificate().clone()] }
}

/// Runs renewals to their end. Members load each write one by one, and at every moment each must
/// accept every other and the operator.
fn renewals(observation: &mut Observation) -> Vec<Renewal> {
    let mut loaded = vec![observation.secrets.mounted.clone().unwrap(); observation.pods.len()];
    let mut written = Vec::new();
    while let Some(need) = Certificates(observation).need() {
        match need {
            Need::Write(renewal) => {
                observation.renew(renewal);
                written.push(renewal);
                assert!(written.len() < 9, "{written:?}");
            }
            Need::Await(ids) => {
                let mounted = observation.secrets.mounted.clone().unwrap();
                observation.status_mut(ids[0]).tls = Some(mounted.as_status());
                loaded[usize::from(ids[0])] = mounted;
            }
            Need::Invalid(problem) => panic!("{problem}"),
        }
        let ends = || loaded.iter().chain(&observation.secrets.mounted);
        for (one, other) in ends().flat_map(|one| ends().map(move |other| (one, other))) {
            let verdict = Certificates(observation).fits(&one.keys, &other.authorities);
            assert_eq!(verdict, Ok(()), "after {written:?}");
        }
    }
    written
}

#[test]
fn members_accept_each_other_through_every_change() {
    use Renewal::{Distrust, NewAuthority, Replace, Trust};
    let observation = &mut running("L F F");
    observation.now += DAY * 59;
    assert_eq!(renewals(observation), []);
    observation.now += DAY * 2;
    assert_eq!(renewals(observation), [Replace]);

    observation.ensemble.spec.internal_tls.ca_lifetime = "9000h".to_owned().try_into().unwrap();
    assert_eq!(renewals(observation), [NewAuthority, Trust, Replace, Distrust]);

    for _ in 0..2 {
        observation.secrets.users = Some(Ok(users_stores(observation, "*.zk-peers.prod.svc")));
        assert_eq!(renewals(observation), [Trust, Replace, Distrust]);
    }
    observation.secrets.users = None;
    assert_eq!(renewals(observation), [Trust, Replace, Distrust]);
    assert_eq!(observation.secrets.mounted.as_ref().unwrap().authorities.len(), 1);
}

#[test]
fn a_silent_member_holds_up_a_new_authority_only_while_it_serves() {
    let need = |members, days: i32, is_switching: bool| {
        let mut observation = running(members).with(|it| it.now += DAY * days);
        if is_switching {
            observation.secrets.users = Some(Ok(users_stores(&observation, "*.zk-peers.prod.svc")));
            observation.renew(Renewal::Trust);
        }
        Certificates(&observation).need().unwrap()
    };
    assert_eq!(need("?", 0, true), Need::Await(vec![0]));
    assert_eq!(need("c", 0, true), Need::Write(Renewal::Replace));
    assert_eq!(need("?", 61, false), Need::Write(Renewal::Replace));
    assert_eq!(need("?", 91, true), Need::Write(Renewal::Replace), "the old one has expired");
}

#[test]
fn a_users_secret_that_would_not_work_is_not_used() {
    let observation = running("L");
    let secret = |host, files: &[&str]| {
        let Stores { keys, authorities } = users_stores(&observation, host);
        let pem = |name: &str| match name {
            "ca.crt" => Certificate::all_to_pem(&authorities),
            _ => keys.to_pem(),
        };
        let files = files.iter().map(|name| (name.to_string(), ByteString(pem(name))));
        Some(Secret { data: Some(files.collect()), ..<_>::default() })
    };
    let all = ["tls.key", "tls.crt", "ca.crt"];
    let cases = [
        (None, "it does not exist"),
        (secret("*.zk-peers.prod.svc", &all[..2]), "it has no ca.crt"),
        (secret("*.zk-peers.test.svc", &all), "members would refuse it: hostname mismatch"),
        (secret("zk-0.zk-peers.prod.svc", &all), "members would refuse it: it has no wildcard"),
    ];
    for (secret, problem) in cases {
        let users = Secrets::parse([].into(), Some(secret)).users;
        let observation = observation.clone().with(|it| it.secrets.users = users);
        assert_eq!(Certificates(&observation).need(), Some(Need::Invalid(problem.into())));
    }
}
