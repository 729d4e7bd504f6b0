//! The state as a sequence of chunks, for snapshots. This is a stored format.
//!
//! A chunk holds whole records, each after a tag. An ACL comes before the first node that has it.
//! Nodes are numbered by their order, with no gaps, and name their parents by that number.

use std::collections::BTreeMap;

use bytes::BufMut;
use hashbrown::HashMap;

use super::acl::AclTable;
use super::sessions::Sessions;
use super::tree::{Meta, Node, Slot, Slots};
use super::{Acl, Agreement, Origin, Session, SessionId, SessionKey, Stamp, State, Zxid};
use crate::wire::{AclList, Malformed, Reader, Writer};

const CHUNK_BYTES: usize = 256 << 10;

const HEAD: u8 = 1;
const STREAM: u8 = 2;
const SESSION: u8 = 3;
const ACL: u8 = 4;
const NODE: u8 = 5;

/// The state at one moment. Taking one copies no node, and later writes do not show in it.
#[derive(Default)]
pub struct Image {
    pub zxid: Zxid,
    pub(super) term: u64,
    pub(super) agreement: Agreement,
    pub(super) digest: u64,
    pub(super) streams: BTreeMap<u64, Origin>,
    pub(super) sessions: Sessions,
    pub(super) slots: Slots,
}

impl Image {
    pub fn chunks(&self) -> impl Iterator<Item = Vec<u8>> + Send {
        let mut head = Some(self.head());
        let (mut sessions, mut nodes) = (self.sessions.live.values(), self.slots.nodes());
        let (node_numbers, mut acl_numbers) = (self.slots.ranks(), HashMap::new());
        std::iter::from_fn(move || {
            let mut out = head.take().unwrap_or_default();
            while out.len() < CHUNK_BYTES {
                if let Some(session) = sessions.next() {
                    encode_session(session, &mut out);
                } else if let Some((_, node)) = nodes.next() {
                    let (acl, next_number) = (&node.meta().acl, acl_numbers.len() as u32);
                    let acl_number = *acl_numbers.entry(acl.address()).or_insert_with(|| {
                        out.put_u8(ACL);
                        out.put_slice(acl.list().bytes());
                        next_number
                    });
                    encode_node(node, node_numbers[node.parent().0 as usize], acl_number, &mut out);
                } else {
                    break;
                }
            }
            Some(out).filter(|out| !out.is_empty())
        })
    }

    fn head(&self) -> Vec<u8> {
        let mut out = vec![HEAD];
        self.agreement.encode(&mut out);
        for field in [self.zxid.0, self.term, self.digest, self.sessions.last_id] {
            out.put_u64(field);
        }
        for origin in self.streams.values() {
            out.put_u8(STREAM);
            origin.encode(&mut out);
        }
        out
    }
}

fn encode_session(session: &Session, out: &mut Vec<u8>) {
    out.put_u8(SESSION);
    out.put_u64(session.key.id.0);
    out.put_u32(session.key.generation);
    out.put_u32(session.timeout_ms);
    out.put_slice(&session.password);
}

fn encode_node(node: &Node, parent_number: u32, acl_number: u32, out: &mut Vec<u8>) {
    let meta = node.meta();
    out.put_u8(NODE);
    out.put_u32(parent_number);
    out.put_buffer(node.name());
    out.put_nullable(node.data());
    for stamp in [meta.created, meta.modified] {
        out.put_u64(stamp.zxid.0);
        out.put_i64(stamp.time_ms);
    }
    out.put_u64(meta.pzxid.0);
    out.put_u64(meta.children_created);
    out.put_i32(meta.version);
    out.put_i32(meta.aversion);
    out.put_u64(meta.owner);
    out.put_u32(acl_number);
}

/// Builds a state from the chunks of an [`Image`].
#[derive(Default)]
pub struct Loader {
    image: Image,
    table: AclTable,
    acls: Vec<Acl>,
    nodes: u32,
}

impl Loader {
    pub fn feed(&mut self, chunk: &[u8]) -> Result<(), Malformed> {
        let reader = &mut Reader::new(chunk);
        while let Ok([tag]) = reader.array() {
            match tag {
                HEAD => self.head(reader)?,
                STREAM => {
                    let origin = Origin::decode(reader)?;
                    self.image.streams.insert(origin.incarnation, origin);
                }
                SESSION => self.session(reader)?,
                ACL => self.acls.push(self.table.intern(AclList::decode(reader)?)),
                NODE => self.node(reader)?,
                _ => return Err(Malformed),
            }
        }
        Ok(())
    }

    /// The level of the image, which is known from its first chunk on.
    pub fn feature_level(&self) -> u32 {
        self.image.agreement.feature_level
    }

    /// Fails unless the nodes add up to the digest that the image was taken with.
    pub fn finish(self, seed: u64) -> Result<State, Malformed> {
        let digest = self.image.digest;
        let state = State::from_image(self.image, self.table, seed)?;
        (state.totals().digest == digest).then_some(state).ok_or(Malformed)
    }

    fn head(&mut self, reader: &mut Reader) -> Result<(), Malformed> {
        let image = &mut self.image;
        image.agreement = Agreement::decode(reader)?;
        for field in
            [&mut image.zxid.0, &mut image.term, &mut image.digest, &mut image.sessions.last_id]
        {
            *field = reader.unsigned()?;
        }
        Ok(())
    }

    fn session(&mut self, reader: &mut Reader) -> Result<(), Malformed> {
        let key =
            SessionKey { id: SessionId(reader.unsigned()?), generation: reader.unsigned_int()? };
        let session =
            Session { key, timeout_ms: reader.unsigned_int()?, password: reader.array()? };
        self.image.sessions.live.insert(key.id, session);
        Ok(())
    }

    fn node(&mut self, reader: &mut Reader) -> Result<(), Malformed> {
        let stamp = |reader: &mut Reader| {
            Ok(Stamp { zxid: Zxid(reader.unsigned()?), time_ms: reader.long()? })
        };
        let parent = Slot(reader.unsigned_int()?);
        let (name, data) = (reader.buffer()?, reader.nullable()?);
        let meta = Meta {
            created: stamp(reader)?,
            modified: stamp(reader)?,
            pzxid: Zxid(reader.unsigned()?),
            children_created: reader.unsigned()?,
            version: reader.int()?,
            aversion: reader.int()?,
            owner: reader.unsigned()?,
            acl: self.acls.get(reader.unsigned_int()? as usize).ok_or(Malformed)?.clone(),
        };
        *self.image.slots.entry(Slot(self.nodes)) = Some(Node::new(parent, name, data, meta));
        self.nodes += 1;
        Ok(())
    }
}
