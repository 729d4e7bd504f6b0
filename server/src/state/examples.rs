//! Requests for tests and the fuzzer to start from.

use bytes::BufMut;

use crate::wire::{AclEntry, AclList, MultiHeader, OpCode, Writer};

/// An opcode and a body.
pub type Sent = (OpCode, Vec<u8>);

pub fn request(opcode: OpCode, path: &str, rest: impl FnOnce(&mut Vec<u8>)) -> Sent {
    let mut body = Vec::new();
    body.put_buffer(path);
    rest(&mut body);
    (opcode, body)
}

/// TTL nodes live for a second.
pub fn create(path: &str, flags: i32, data: &[u8]) -> Sent {
    let opcode = match flags {
        4 => OpCode::CreateContainer,
        5 | 6 => OpCode::CreateTtl,
        _ => OpCode::Create,
    };
    request(opcode, path, |body| {
        body.put_buffer(data);
        body.put_slice(AclList::OPEN.bytes());
        body.put_i32(flags);
        if opcode == OpCode::CreateTtl {
            body.put_i64(1000);
        }
    })
}

pub fn set(path: &str, data: &[u8]) -> Sent {
    request(OpCode::SetData, path, |body| {
        body.put_buffer(data);
        body.put_i32(-1);
    })
}

pub fn delete(path: &str) -> Sent {
    request(OpCode::Delete, path, |body| body.put_i32(-1))
}

pub fn multi(items: impl IntoIterator<Item = Sent>) -> Sent {
    let mut body = Vec::new();
    for (opcode, item) in items {
        MultiHeader::success(opcode, &mut body);
        body.extend(item);
    }
    MultiHeader::end(&mut body);
    (OpCode::Multi, body)
}

/// A state with one session.
/// Writes that leave a node of every kind, a quota and a guarded node.
pub fn writes() -> Vec<Sent> {
    let entry = |scheme, id| AclEntry { permissions: 31, scheme, id: Some(id) };
    let acl = [entry(b"ip", b"127.0.0.0/8"), entry(b"digest", b"u:x"), entry(b"world", b"anyone")];
    let guard = request(OpCode::SetAcl, "/a", |body| {
        body.put_list(acl, |body, entry| entry.encode(body));
        body.put_i32(-1);
    });
    vec![
        create("/a", 0, b"data"),
        create("/zookeeper/quota/a", 0, b""),
        create("/zookeeper/quota/a/zookeeper_limits", 0, b"count=2,bytes=-1=;byteHardLimit=9"),
        create("/zookeeper/quota/a/zookeeper_stats", 0, b""),
        multi((1..7).map(|flags| create(&format!("/a/{flags}"), flags, b""))),
        multi([set("/a", b"new"), delete("/a/1"), create("/a/4/b", 0, b"")]),
        multi([delete("/a/4/b"), delete("/a")]),
        guard,
    ]
}
