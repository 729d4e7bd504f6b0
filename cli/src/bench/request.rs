//! Requests that are encoded once and sent many times.

use bytes::{BufMut, BytesMut};
use paddock_server::wire::{CreateMode, OpCode, Writer};

const XID_OFFSET: usize = 4;
/// After the frame's length, the xid, the opcode and the path's length.
const PATH_OFFSET: usize = 16;
const KEY_DIGITS: usize = 8;
const ANY_VERSION: i32 = -1;
const ALL_PERMISSIONS: i32 = 31;

/// A whole frame, with room for an xid.
pub struct Request {
    pub op: OpCode,
    frame: Vec<u8>,
    path_end: usize,
}

/// A path under `root` that ends in room for a key.
pub fn keyed_path(root: &str) -> String {
    format!("{root}/{:0KEY_DIGITS$}", 0)
}

impl Request {
    pub fn create(path: &str, value_bytes: u32, mode: CreateMode) -> Self {
        Self::on_path(OpCode::Create, path, |frame| {
            frame.put_buffer(value(value_bytes));
            frame.put_list([("world", "anyone")], |frame, (scheme, id)| {
                frame.put_i32(ALL_PERMISSIONS);
                frame.put_buffer(scheme);
                frame.put_buffer(id);
            });
            frame.put_i32(mode as i32);
        })
    }

    pub fn delete(path: &str) -> Self {
        Self::on_path(OpCode::Delete, path, |frame| frame.put_i32(ANY_VERSION))
    }

    pub fn set_data(path: &str, value_bytes: u32) -> Self {
        Self::on_path(OpCode::SetData, path, |frame| {
            frame.put_buffer(value(value_bytes));
            frame.put_i32(ANY_VERSION);
        })
    }

    pub fn get_data(path: &str) -> Self {
        Self::on_path(OpCode::GetData, path, |frame| frame.put_bool(false))
    }

    pub fn get_children(path: &str) -> Self {
        Self::on_path(OpCode::GetChildren, path, |frame| frame.put_bool(false))
    }

    pub fn sync() -> Self {
        Self::on_path(OpCode::Sync, "/", |_| ())
    }

    pub fn close_session() -> Self {
        Self { op: OpCode::CloseSession, frame: frame(OpCode::CloseSession, |_| ()), path_end: 0 }
    }

    fn on_path(op: OpCode, path: &str, rest: impl FnOnce(&mut Vec<u8>)) -> Self {
        let frame = frame(op, |frame| {
            frame.put_buffer(path);
            rest(frame);
        });
        Self { op, frame, path_end: PATH_OFFSET + path.len() }
    }

    /// Appends a copy to `output`. With a `key`, the path has to come from [`keyed_path`].
    pub fn stamp(&self, xid: i32, key: Option<u32>, output: &mut BytesMut) {
        let start = output.len();
        output.extend_from_slice(&self.frame);
        let copy = &mut output[start..];
        copy[XID_OFFSET..][..4].copy_from_slice(&xid.to_be_bytes());
        if let Some(key) = key {
            copy[self.path_end - KEY_DIGITS..self.path_end].copy_from_slice(&hex(key));
        }
    }
}

fn frame(op: OpCode, body: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut frame = Vec::new();
    frame.put_frame(|frame| {
        frame.put_i32(0);
        frame.put_i32(op as i32);
        body(frame);
    });
    frame
}

/// Random, so that a server that compresses gains nothing by it.
fn value(bytes: u32) -> Vec<u8> {
    let mut value = vec![0; bytes as usize];
    fastrand::Rng::with_seed(0).fill(&mut value);
    value
}

fn hex(key: u32) -> [u8; KEY_DIGITS] {
    std::array::from_fn(|place| b"0123456789abcdef"[(key >> (28 - 4 * place)) as usize & 0xf])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_gets_its_xid_and_key_and_leaves_earlier_output_alone() {
        let mut output = BytesMut::from("earlier");
        Request::get_data(&keyed_path("/r")).stamp(7, Some(0x0123_abcf), &mut output);
        assert_eq!(output, &b"earlier\0\0\0\x18\0\0\0\x07\0\0\0\x04\0\0\0\x0b/r/0123abcf\0"[..]);
    }
}
