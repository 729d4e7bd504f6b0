//! A disk that keeps only its promises. When the power fails, each unsynced sector and each
//! unsynced change to a directory is kept or lost by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures::future::BoxFuture;
use paddock_server::host::{self, File};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

const SECTOR: usize = 512;
const ZEROS: [u8; SECTOR] = [0; SECTOR];

pub struct Disk(Arc<Mutex<Platter>>);

struct Platter {
    rng: Rng,
    /// Raised when a process dies, so that its destructors can change nothing.
    mount: u64,
    sync_ms_max: u64,
    trouble: Option<Trouble>,
    files: Vec<Inode>,
    names: Names,
    durable_names: Names,
    /// Each is atomic, and within one directory.
    unsynced_renames: Vec<Vec<(PathBuf, Option<usize>)>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Trouble {
    /// It refuses every change.
    Failing,
    /// No file can grow. A write that would make one is cut short.
    Full,
    /// Only a sync finds out, as on a thin volume.
    FullAtSync,
}

type Names = BTreeMap<PathBuf, usize>;

#[derive(Clone, Default)]
struct Inode {
    cached: Content,
    durable: Content,
    dirty: BTreeSet<usize>,
}

#[derive(Clone, Default)]
struct Content {
    size: usize,
    /// Those that are absent hold zeros.
    sectors: BTreeMap<usize, Arc<[u8; SECTOR]>>,
}

impl Disk {
    pub fn new(rng: Rng, sync_ms_max: u64) -> Self {
        let (files, names, durable_names, unsynced_renames) = Default::default();
        let platter = Platter {
            rng,
            mount: 0,
            sync_ms_max,
            trouble: None,
            files,
            names,
            durable_names,
            unsynced_renames,
        };
        Self(Arc::new(Mutex::new(platter)))
    }

    /// What a process sees of the disk, until [`Self::unmount`].
    pub fn mount(&self) -> Arc<dyn host::Disk> {
        Arc::new(Mount { platter: self.0.clone(), mount: self.0.lock().mount })
    }

    pub fn unmount(&self) {
        self.0.lock().mount += 1;
    }

    pub fn set_sync_ms_max(&self, ms: u64) {
        self.0.lock().sync_ms_max = ms;
    }

    pub fn set_trouble(&self, trouble: Option<Trouble>) {
        self.0.lock().trouble = trouble;
    }

    pub fn lose_power(&self) {
        let Platter { rng, files, names, durable_names, unsynced_renames, .. } =
            &mut *self.0.lock();
        let kept_share = [0.0, 0.5, 0.9][rng.usize(..3)];
        let mut is_kept = || rng.f64() < kept_share;
        for inode in files {
            inode.persist(is_kept(), &mut is_kept);
            inode.cached = inode.durable.clone();
        }
        unsynced_renames
            .drain(..)
            .filter(|_| is_kept())
            .for_each(|change| rename(durable_names, &change));
        names.clone_from(durable_names);
    }

    /// Flips a bit of a snapshot, or of a log segment short of its last frames: rot in the very
    /// last one cannot be told from a torn write.
    pub fn flip_a_bit(&self) {
        const SECTORS_SPARED: usize = 2048;
        let Platter { rng, files, names, .. } = &mut *self.0.lock();
        let targets = names.iter().filter_map(|(path, &inode)| {
            let (name, used) = (path.file_name()?.to_str()?, files[inode].durable.sectors.len());
            let spared = if name.starts_with("log-") { SECTORS_SPARED } else { 0 };
            let is_target = name.starts_with("log-") || name.starts_with("snapshot-");
            (is_target && used > spared).then(|| (inode, used - spared))
        });
        let Some((inode, candidates)) = rng.choice(targets.collect::<Vec<_>>()) else {
            return;
        };
        let Inode { cached, durable, .. } = &mut files[inode];
        let (&index, sector) =
            durable.sectors.iter_mut().nth(rng.usize(..candidates)).expect("it was counted");
        Arc::make_mut(sector)[rng.usize(..64)] ^= 1 << rng.u8(..8);
        cached.sectors.insert(index, sector.clone());
    }
}

impl Inode {
    fn persist(&mut self, with_size: bool, mut with_sector: impl FnMut() -> bool) {
        if with_size {
            self.durable.size = self.cached.size;
        }
        for index in std::mem::take(&mut self.dirty).into_iter().filter(|_| with_sector()) {
            match self.cached.sectors.get(&index).filter(|_| index * SECTOR < self.durable.size) {
                Some(sector) => self.durable.sectors.insert(index, sector.clone()),
                None => self.durable.sectors.remove(&index),
            };
        }
    }
}

fn rename(names: &mut Names, change: &[(PathBuf, Option<usize>)]) {
    for (path, inode) in change {
        match *inode {
            Some(inode) => names.insert(path.clone(), inode),
            None => names.remove(path),
        };
    }
}

#[derive(Clone)]
struct Mount {
    platter: Arc<Mutex<Platter>>,
    mount: u64,
}

impl Mount {
    fn lock(&self, to_write: bool) -> io::Result<MutexGuard<'_, Platter>> {
        let platter = self.platter.lock();
        let works =
            platter.mount == self.mount && !(to_write && platter.trouble == Some(Trouble::Failing));
        works.then_some(platter).ok_or_else(|| io::Error::other("the simulated disk has failed"))
    }

    fn inode(&self, path: &Path) -> io::Result<usize> {
        self.lock(false)?
            .names
            .get(path)
            .copied()
            .ok_or_else(|| io::Error::new(ErrorKind::NotFound, format!("{path:?}")))
    }

    fn change_names(&self, change: Vec<(PathBuf, Option<usize>)>) -> io::Result<()> {
        let mut platter = self.lock(true)?;
        rename(&mut platter.names, &change);
        platter.unsynced_renames.push(change);
        Ok(())
    }

    async fn take_a_syncs_time(&self) -> io::Result<()> {
        let ms = {
            let Platter { rng, sync_ms_max, .. } = &mut *self.lock(true)?;
            rng.u64(..=*sync_ms_max)
        };
        tokio::time::sleep(Duration::from_millis(ms)).await;
        Ok(())
    }
}

impl host::Disk for Mount {
    fn create_directory(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<String>> {
        let platter = self.lock(false)?;
        let inside = platter.names.keys().filter(|path| path.parent() == Some(directory));
        Ok(inside.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect())
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(Handle { mount: self.clone(), inode: self.inode(path)? }))
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        let inode = {
            let files = &mut self.lock(true)?.files;
            files.push(Inode::default());
            files.len() - 1
        };
        self.change_names(vec![(path.into(), Some(inode))])?;
        self.open(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.change_names(vec![(to.into(), Some(self.inode(from)?)), (from.into(), None)])
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.inode(path)?;
        self.change_names(vec![(path.into(), None)])
    }

    fn sync_directory<'a>(&'a self, directory: &'a Path) -> BoxFuture<'a, io::Result<()>> {
        Box::pin(async move {
            self.take_a_syncs_time().await?;
            let Platter { durable_names, unsynced_renames, .. } = &mut *self.lock(true)?;
            let synced = unsynced_renames.extract_if(.., |change| {
                change.iter().any(|(path, _)| path.parent() == Some(directory))
            });
            synced.for_each(|change| rename(durable_names, &change));
            Ok(())
        })
    }
}

struct Handle {
    mount: Mount,
    inode: usize,
}

impl Handle {
    fn trouble(&self) -> io::Result<Option<Trouble>> {
        Ok(self.mount.lock(false)?.trouble)
    }

    fn lock(&self, to_write: bool) -> io::Result<MappedMutexGuard<'_, Inode>> {
        Ok(MutexGuard::map(self.mount.lock(to_write)?, |platter| &mut platter.files[self.inode]))
    }
}

/// Splits a range of a file into the sector's index, the range in that sector, and where that is in
/// the buffer.
fn pieces(
    offset: usize,
    length: usize,
) -> impl Iterator<Item = (usize, std::ops::Range<usize>, usize)> {
    (offset / SECTOR..(offset + length).div_ceil(SECTOR)).map(move |index| {
        let (start, end) =
            (offset.max(index * SECTOR), (offset + length).min((index + 1) * SECTOR));
        (index, start - index * SECTOR..end - index * SECTOR, start - offset)
    })
}

impl File for Handle {
    fn size(&self) -> io::Result<u64> {
        Ok(self.lock(false)?.cached.size as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let content = &self.lock(false)?.cached;
        if offset as usize + buffer.len() > content.size {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        buffer.fill(0);
        let stored_end = content.sectors.keys().last().map_or(0, |last| (last + 1) * SECTOR);
        let stored = buffer.len().min(stored_end.saturating_sub(offset as usize));
        for (index, range, at) in pieces(offset as usize, stored) {
            let sector = content.sectors.get(&index).map_or(&ZEROS, |sector| sector);
            buffer[at..at + range.len()].copy_from_slice(&sector[range]);
        }
        Ok(())
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let is_full = self.trouble()? == Some(Trouble::Full);
        let Inode { cached, dirty, .. } = &mut *self.lock(true)?;
        let room = if is_full { cached.size.saturating_sub(offset as usize) } else { usize::MAX };
        let (bytes, refused) = bytes.split_at(room.min(bytes.len()));
        if offset as usize >= cached.size
            && bytes.chunks(SECTOR).all(|piece| ZEROS.starts_with(piece))
            && !is_full
        {
            cached.size = offset as usize + bytes.len();
            return Ok(());
        }
        for (index, range, at) in pieces(offset as usize, bytes.len()) {
            let sector = cached.sectors.entry(index).or_insert_with(|| Arc::new(ZEROS));
            Arc::make_mut(sector)[range.clone()].copy_from_slice(&bytes[at..at + range.len()]);
            dirty.insert(index);
        }
        if !refused.is_empty() {
            return Err(ErrorKind::StorageFull.into());
        }
        cached.size = cached.size.max(offset as usize + bytes.len());
        Ok(())
    }

    fn sync(&self) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async {
            self.mount.take_a_syncs_time().await?;
            // As on Linux, what a sync has failed to write is left in the cache, and marked clean.
            let trouble = self.trouble()?.filter(|&trouble| trouble != Trouble::Full);
            self.lock(false)?.persist(trouble.is_none(), || trouble.is_none());
            drop(self.lock(true)?);
            trouble.map_or(Ok(()), |_| Err(ErrorKind::StorageFull.into()))
        })
    }

    fn try_lock(&self) -> io::Result<bool> {
        Ok(true)
    }
}
