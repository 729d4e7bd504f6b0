use std::sync::Arc;

use bytes::Bytes;

use super::frame::{Frame, HEADER_BYTES, Record, SECTOR_BYTES, seal};
use super::recovery::Recovered;
use super::segment::Segment;
use super::writer::Written;
use super::{Entry, Markers, Position};
use crate::host::File;
use crate::wire::{Reader, Writer};

const SALT: u32 = 1;

/// Replays `bytes` as a segment's frames, and again as a list of their bodies.
pub fn run(bytes: &[u8], file: Arc<dyn File>) {
    let (mut bodies, mut sealed) = (Reader::new(bytes), Vec::new());
    for (sequence, body) in (1..).zip(std::iter::from_fn(|| bodies.buffer().ok())) {
        let mut frame = [&[0; HEADER_BYTES], body].concat();
        seal(&mut frame, sequence, SALT);
        sealed.extend(frame);
    }
    let segment =
        Arc::new(Segment { number: 1, path: "log".into(), file, salt: SALT, capacity: 0 });
    for frames in [bytes, &sealed] {
        let mut recovered = Recovered::default();
        recovered.segments.push(Written { number: 1, highest_index: None });
        if recovered.replay(&segment, &[&[0; SECTOR_BYTES], frames].concat()).is_ok() {
            let mut entries = recovered.index.handles(0, u64::MAX);
            assert!(entries.all(|entry| entry.body_bytes() < frames.len()));
        }
    }
}

pub fn examples() -> Vec<Vec<u8>> {
    let at = |index| Position { term: 1, index };
    let entry = |index| Record::Entry(Entry { position: at(index), kind: 1, body: "body".into() });
    let markers =
        Markers { vote: Bytes::from("vote"), purged: Some(at(0)), committed: Some(at(1)) };
    let (mut frames, mut bodies, mut out) = (Vec::new(), Vec::new(), Vec::new());
    for (sequence, records) in (1..).zip([[entry(1), entry(2)], [Record::Truncate(2), entry(2)]]) {
        Frame { sequence, markers: markers.clone(), records: records.into() }
            .encode(SALT, 0, &mut out);
        frames.extend(&out);
        let end = out.iter().rposition(|&byte| byte != 0).unwrap();
        bodies.put_buffer(&out[HEADER_BYTES..=end]);
    }
    vec![frames, bodies]
}
