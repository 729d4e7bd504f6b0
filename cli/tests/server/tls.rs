//! TLS between members and on the admin port.

use std::fs;

use futures::future::join_all;
use paddock_admin_api::STATUS_PATH;
use paddock_tls::{Certificate, KeyStore};

use crate::support::certificates::{ALWAYS, authority, leaf_of};
use crate::support::raw::Request;
use crate::support::{Ensemble, Member, Run, assert_contains, paddock, until};

#[tokio::test]
async fn a_member_with_no_certificate_or_a_wrong_one_is_kept_out() {
    let (ours, theirs) = (authority(), authority());
    let mut ensemble = ensemble_with_tls(&ours).await;
    ensemble[3].create("/over-tls").await;
    let cases = [
        (leaf_of(&theirs), true, "unknown ca"),
        (ours.issue("member", &["127.0.0.1"], 0..1).unwrap(), true, "certificate expired"),
        (ours.issue("other", &["other.example"], ALWAYS).unwrap(), true, "names no member's host"),
        (leaf_of(&ours), false, "members must use TLS here"),
    ];
    for (keys, uses_tls, reason) in cases {
        ensemble[3].kill().await;
        ensemble[3].equip(&keys, &[&ours]);
        ensemble[3].set("sslQuorum", uses_tls);
        ensemble[1].client().await.set_data("/over-tls", reason.as_bytes(), None).await.unwrap();
        let zxid = ensemble[1].status().await.zxid;
        ensemble[3].start();
        ensemble[3].unready_because(reason).await;
        assert!(ensemble[3].status().await.zxid < zxid, "it was sent writes: {reason}");
    }
}

#[tokio::test]
async fn a_running_ensemble_goes_over_to_tls_in_three_rolls() {
    let (mut ensemble, ours) = (Ensemble::running(3).await, authority());
    ensemble.started().for_each(|member| member.equip(&leaf_of(&ours), &[&ours]));

    for (key, value) in [("portUnification", true), ("sslQuorum", true), ("portUnification", false)]
    {
        for id in 1..=3 {
            let mut connection = ensemble[id % 3 + 1].connection().await;
            ensemble[id].terminate().await;
            // The two that are left may be a step apart, and both are needed.
            connection.call(Request::set_data("/", key)).await;
            ensemble[id].set(key, value);
            ensemble.start().await;
        }
    }

    ensemble.converge().await;
    ensemble[3].kill().await;
    ensemble[3].set("sslQuorum", false);
    ensemble[3].start();
    ensemble[3].unready_because("members must use TLS here").await;
}

#[tokio::test]
async fn leaves_and_then_the_authority_are_replaced_with_no_restart() {
    let (old, new) = (authority(), authority());
    let mut ensemble = ensemble_with_tls(&old).await;
    let mut connection = ensemble[1].connection().await;

    for (issuer, trusted) in [(&old, &[&old, &new][..]), (&new, &[&old, &new]), (&new, &[&new])] {
        join_all(ensemble.started().map(async |it| it.renew(&leaf_of(issuer), trusted).await))
            .await;
        connection.call(Request::set_data("/", "renewed")).await;
    }

    // Open links outlast their certificates, so it takes new ones to show which are in use.
    ensemble[3].terminate().await;
    ensemble.start().await;
    ensemble[3].create("/under-the-new-authority").await;
    assert_eq!(status_as(&ensemble[1], &leaf_of(&new), &new).await.code, Some(0));
    status_as(&ensemble[1], &leaf_of(&old), &new).await.assert_fails_with("cannot call");
}

#[tokio::test]
async fn a_broken_store_raises_an_alarm_and_the_old_certificate_stays() {
    let ours = authority();
    let ensemble = lone_member_with(&ours, "sslQuorum").await;
    let (member, before) = (&ensemble[1], ensemble[1].status().await.tls);

    fs::write(member.key_store(), "half a file").unwrap();
    until("an alarm", async || !member.status().await.alarms.is_empty()).await;

    let run = status_as(member, &leaf_of(&ours), &ours).await;
    assert_contains(&run.out, &format!("Alarm: cannot use {}", member.key_store().display()));
    assert_eq!(member.status().await.tls, before);

    member.renew(&ours.issue("member", &["127.0.0.1"], 0..7).unwrap(), &[&ours]).await;
    until("the alarm to change", async || {
        member.status().await.alarms == ["its certificate has expired"]
    })
    .await;
    assert_eq!(member.metric("paddock_certificate_expiry_timestamp_seconds").await, 7.0);
}

#[tokio::test]
async fn only_a_members_certificate_opens_the_admin_api() {
    let (ours, theirs) = (authority(), authority());
    let ensemble = lone_member_with(&ours, "admin.portUnification").await;
    let member = &ensemble[1];
    let misnamed = ours.issue("other", &["other.example"], ALWAYS).unwrap();
    let expired = ours.issue("member", &["127.0.0.1"], 0..1).unwrap();

    assert_eq!(status_as(member, &leaf_of(&ours), &ours).await.code, Some(0));
    status_as(member, &misnamed, &ours).await.assert_fails_with("names no member's host");
    for refused in [leaf_of(&theirs), expired] {
        // The alert that names the cause races with the end of the connection.
        let run = status_as(member, &refused, &ours).await;
        run.assert_fails_with("cannot call the member");
        assert_eq!(run.out, "");
    }
    let run = status_as(member, &leaf_of(&ours), &theirs).await;
    run.assert_fails_with("its certificate is refused");
}

#[tokio::test]
async fn with_https_forced_only_probes_and_metrics_stay_plain() {
    for key in ["admin.forceHttps", "admin.needClientAuth"] {
        let (mut ensemble, ours) = (Ensemble::new(1).await, authority());
        let server = &mut ensemble[1];
        server.equip(&leaf_of(&ours), &[&ours]);
        server.set(key, true);
        server.start();
        server.prints(&["serving clients"]).await;
        server.does("status").await;

        until("/readyz", async || server.http_get("/readyz").await.0 == 200).await;
        assert_eq!(server.http_get("/healthz").await.0, 200);
        assert_eq!(server.http_get("/metrics").await.0, 200);
        let (code, reason) = server.http_get(STATUS_PATH).await;
        assert_eq!(code, 403);
        assert_contains(&reason, "only over HTTPS");
    }
}

#[tokio::test]
async fn a_store_that_cannot_be_used_stops_the_start_and_is_named() {
    let (mut ensemble, ours) = (Ensemble::new(1).await, authority());
    let server = &mut ensemble[1];
    server.set("admin.forceHttps", true);
    let certificate = Certificate::all_to_pem(&[ours.certificate().clone()]);
    let mismatched = [certificate.clone(), leaf_of(&ours).to_pem()].concat();
    let cases = [
        (server.key_store(), None, "No such file"),
        (server.key_store(), Some(certificate), "it holds no private key"),
        (server.key_store(), Some(mismatched), "its private key is not that of its first"),
        (server.trust_store(), Some(vec![0xfe, 0xed, 0xfe, 0xed]), "it starts like a JKS store"),
    ];
    for (file, content, cause) in cases {
        server.equip(&leaf_of(&ours), &[&ours]);
        content.map_or_else(|| fs::remove_file(&file), |it| fs::write(&file, it)).unwrap();
        let expected = format!("cannot use {} for TLS: {cause}", file.display());
        assert_contains(&server.refusal().await, &expected);
    }
}

async fn ensemble_with_tls(authority: &KeyStore) -> Ensemble {
    let mut ensemble = Ensemble::new(3).await;
    (1..=3).for_each(|id| ensemble[id].equip(&leaf_of(authority), &[authority]));
    ensemble.set("sslQuorum", "true");
    ensemble.start().await;
    ensemble
}

async fn lone_member_with(authority: &KeyStore, switch: &str) -> Ensemble {
    let mut ensemble = Ensemble::new(1).await;
    ensemble[1].equip(&leaf_of(authority), &[authority]);
    ensemble.set("standaloneEnabled", "false");
    ensemble.set(switch, "true");
    ensemble.start().await;
    ensemble
}

/// `paddock status`, with a certificate and no token.
async fn status_as(member: &Member, keys: &KeyStore, trusted: &KeyStore) -> Run {
    let [cert, key, ca] = ["cert", "key", "ca"].map(|it| member.zoo_cfg().with_file_name(it));
    let pem_of = |keys: &KeyStore| Certificate::all_to_pem(&[keys.certificate().clone()]);
    fs::write(&cert, pem_of(keys)).unwrap();
    fs::write(&key, keys.to_pem().strip_suffix(&pem_of(keys)[..]).unwrap()).unwrap();
    fs::write(&ca, pem_of(trusted)).unwrap();
    let (cert, key, ca) = (cert.display(), key.display(), ca.display());
    paddock(&format!("status --admin {} --cert {cert} --key {key} --ca {ca}", member.admin_address))
        .await
}
