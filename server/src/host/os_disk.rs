//! The real file system.

use std::fs::{self, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::BoxFuture;

use super::{Disk, File};

pub struct OsDisk;

impl Disk for OsDisk {
    fn create_directory(&self, path: &Path) -> io::Result<()> {
        let path = std::path::absolute(path).map_err(failed("create", path))?;
        let missing = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
        fs::create_dir_all(&path).map_err(failed("create", &path))?;
        path.ancestors().skip(1).take(missing).try_for_each(sync_directory)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<String>> {
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        let mut names = match fs::read_dir(directory) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries.and_then(|entries| entries.map(|entry| entry.map(name)).collect()),
        }
        .map_err(failed("list", directory))?;
        names.sort();
        Ok(names)
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        open(path, false)
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        open(path, true)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to).map_err(failed("rename", from))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path).map_err(failed("remove", path))
    }

    fn sync_directory<'a>(&'a self, path: &'a Path) -> BoxFuture<'a, io::Result<()>> {
        Box::pin(async { sync_directory(path) })
    }
}

fn sync_directory(path: &Path) -> io::Result<()> {
    fs::File::open(path).and_then(|directory| directory.sync_all()).map_err(failed("sync", path))
}

fn open(path: &Path, create: bool) -> io::Result<Arc<dyn File>> {
    let mut options = fs::OpenOptions::new();
    // The files hold session passwords and data that ACLs guard. The group is let in because
    // Kubernetes shares a volume through it.
    options.read(true).write(true).create(create).truncate(create).mode(0o660);
    let file = options.open(path).map_err(failed("open", path))?;
    Ok(Arc::new(OsFile { file, path: path.to_owned() }))
}

struct OsFile {
    file: fs::File,
    path: PathBuf,
}

impl File for OsFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata().map_err(failed("read", &self.path))?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset).map_err(failed("read", &self.path))
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, offset).map_err(failed("write", &self.path))
    }

    fn sync(&self) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async { self.file.sync_data().map_err(failed("sync", &self.path)) })
    }

    fn try_lock(&self) -> io::Result<bool> {
        match self.file.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(failed("lock", &self.path)(error)),
        }
    }
}

fn failed(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {verb} {}: {error}", path.display()))
}
