//! Reads the given bytes as each kind of file. As checksums would stop nearly all of them, they
//! are also read as what lies inside the checksums.

use std::io;
use std::path::Path;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::chunk_file::{self, ChunkReader};
use super::log;
use super::preamble::Magic;
use crate::fuzzing::Target;
use crate::host::File;
use crate::state::Loader;
use crate::state::fuzzing::{example_state, reloaded};

pub const TARGET: Target = Target { run, examples };

const MAGIC: Magic = Magic(*b"EXAMPLE!");

fn run(bytes: &[u8]) {
    let file = Arc::new(InMemory(bytes.to_vec().into()));
    if let Ok(mut reader) = ChunkReader::new(file.clone(), Path::new("file"), MAGIC) {
        let chunks = std::iter::from_fn(|| reader.next_chunk().ok()?);
        assert!(chunks.map(|chunk| chunk.len()).sum::<usize>() < bytes.len());
    }
    let mut loader = Loader::default();
    if let Ok(state) = loader.feed(bytes).and_then(|()| loader.finish(0)) {
        assert_eq!(reloaded(&state.image(), 1).digest(), state.digest());
    }
    log::fuzzing::run(bytes, file);
}

fn examples() -> Vec<Vec<u8>> {
    let (image, file) = (example_state().image(), Arc::new(InMemory::default()));
    chunk_file::write(file.clone(), MAGIC, [vec![1], vec![2, 3]].into_iter()).now_or_never();
    image.chunks().chain([file.0.lock().clone()]).chain(log::fuzzing::examples()).collect()
}

#[derive(Default)]
struct InMemory(Mutex<Vec<u8>>);

impl File for InMemory {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.lock().len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        buffer.copy_from_slice(&self.0.lock()[offset as usize..][..buffer.len()]);
        Ok(())
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.lock().splice(offset as usize.., bytes.iter().copied());
        Ok(())
    }

    fn sync(&self) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async { Ok(()) })
    }

    fn try_lock(&self) -> io::Result<bool> {
        Ok(true)
    }
}
