//! Reads the given bytes as what peers say, and as what consensus stores. All that is accepted must
//! come back the same from our own encoding of it.

use std::collections::BTreeMap;

use bytes::Bytes;
use openraft::raft::{AppendEntriesRequest, AppendResult, VoteRequest};
use openraft::{EntryPayload, StoredMembership};
use prost::Message;

use super::formats::{decode, decode_label, encode_label};
use super::peers::messages::{Append, Appended, Candidacy, Enveloped, Request, Response};
use super::raft::{Entry, Membership, NodeId, Proposal, SnapshotMeta, Types, Vote, log_id};
use crate::config::MemberSpec;
use crate::fuzzing::Target;

pub const TARGET: Target = Target { run, examples };

fn run(bytes: &[u8]) {
    let bytes = Bytes::copy_from_slice(bytes);
    match decode(bytes.clone()).ok().and_then(Request::unseal) {
        Some(Request::Append(append)) => {
            let through =
                |append| AppendEntriesRequest::<Types>::try_from(append).map(Append::from);
            if let Ok(ours) = through(append) {
                assert!(through(ours.clone()) == Ok(ours));
            }
        }
        Some(Request::Vote(theirs)) => {
            assert!(Candidacy::from(VoteRequest::<Types>::from(theirs.clone())) == theirs);
        }
        _ => {}
    }
    if let Some(Response::Appended(appended)) =
        decode(bytes.clone()).ok().and_then(Response::unseal)
    {
        let through = |appended| Appended::from(AppendResult::<Types>::from(appended));
        let ours = through(appended);
        assert!(through(ours.clone()) == ours);
    }
    if let Ok(label) = decode_label(bytes) {
        assert_eq!(decode_label(encode_label(&label)), Ok(label));
    }
}

fn examples() -> Vec<Vec<u8>> {
    let node = NodeId { member: 1, incarnation: 7 };
    let spec: MemberSpec = "host:2888:3888;2181".parse().unwrap();
    let (membership, vote) = (Membership::from(BTreeMap::from([(node, spec)])), Vote::new(2, node));
    let payloads = [
        EntryPayload::Blank,
        EntryPayload::Normal(Proposal("batch".into())),
        EntryPayload::Membership(membership.clone()),
    ];
    let entry = |(index, payload)| Entry { log_id: log_id(2, index), payload };
    let (last, entries) = (Some(log_id(1, 4)), (5..).zip(payloads).map(entry).collect());
    let append = AppendEntriesRequest { vote, prev_log_id: last, leader_commit: last, entries };
    let last_membership = StoredMembership::new(last, membership);
    vec![
        Request::Append(append.into()).seal().encode_to_vec(),
        Request::Vote(VoteRequest::new(vote, last).into()).seal().encode_to_vec(),
        Response::Appended(Ok(last).into()).seal().encode_to_vec(),
        encode_label(&SnapshotMeta { last_log_id: last, last_membership }).into(),
    ]
}
