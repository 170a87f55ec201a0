//! Reading and writing in a folder that a foreign program may have filled with links.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write as _};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use crate::entry::Mode;
use crate::{Error, Result, copy, name, os};

const MOST_BYTES: u64 = 1 << 30;

/// One of a [`Checkout`](crate::Checkout)'s folders. Its methods take relative paths, and never
/// follow a link. They are for use between commands, not while one runs. They may not see the
/// files of a large folder that the environment brought, such as `node_modules`.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    inside: PathBuf,
    /// Whether a program has run here, and so may have cached what it made of the files.
    is_used: AtomicBool,
}

/// What is at a path.
pub(crate) enum Found {
    /// A file with its bytes, or a link with its target.
    File(Mode, Vec<u8>),
    Folder,
    Nothing,
}

impl Folder {
    pub(crate) fn new(path: PathBuf, inside: PathBuf) -> Self {
        Self { path, inside, is_used: AtomicBool::new(false) }
    }

    pub(crate) fn at(path: &Path) -> Self {
        Self::new(path.to_owned(), path.to_owned())
    }

    /// Where it is on this machine.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where a program in the sandbox finds it.
    pub fn inside(&self) -> &Path {
        &self.inside
    }

    /// The bytes of a regular file of at most 1 GiB. A link, a pipe or a folder gives `None`.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Option<Vec<u8>>> {
        Ok(match self.find(&name::of(path)?)? {
            Found::File(Mode::File | Mode::Executable, bytes) => Some(bytes),
            _ => None,
        })
    }

    /// Writes a file, in place of whatever is in its way. A file that was executable stays so.
    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
        let name = name::of(path)?;
        let old = self.metadata(&name)?.as_ref().and_then(mode_of);
        self.put(&name, old.filter(|old| *old != Mode::Link).unwrap_or(Mode::File), bytes.as_ref())
    }

    /// Removes a file, a link or a whole folder, if it is there.
    pub fn remove(&self, path: impl AsRef<Path>) -> Result<()> {
        let name = name::of(path)?;
        if self.metadata(&name)?.is_some() {
            let path = self.join(&name);
            copy::remove(&path).map_err(Error::file("remove", &path))?;
        }
        Ok(())
    }

    pub(crate) fn mark_used(&self) {
        self.is_used.store(true, Ordering::Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        if is_folder(&self.path) { Ok(()) } else { Err(Error::Removed) }
    }

    pub(crate) fn join(&self, name: &[u8]) -> PathBuf {
        self.path.join(os::path_of(name))
    }

    /// The metadata of `name`, or `None` if it is absent or its path goes through a link.
    pub(crate) fn metadata(&self, name: &[u8]) -> Result<Option<Metadata>> {
        self.check()?;
        if !name::parents(name).all(|parent| is_folder(&self.join(parent))) {
            return Ok(None);
        }
        let path = self.join(name);
        match path.symlink_metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(Some).map_err(Error::file("read", &path)),
        }
    }

    pub(crate) fn find(&self, name: &[u8]) -> Result<Found> {
        let Some(metadata) = self.metadata(name)? else { return Ok(Found::Nothing) };
        let Some(mode) = mode_of(&metadata) else {
            return Ok(if metadata.is_dir() { Found::Folder } else { Found::Nothing });
        };
        let path = self.join(name);
        let bytes = match mode {
            Mode::Link => fs::read_link(&path).map(|target| os::bytes_of(&target)),
            _ if metadata.len() > MOST_BYTES => Err(ErrorKind::FileTooLarge.into()),
            _ => fs::read(&path),
        };
        Ok(Found::File(mode, bytes.map_err(Error::file("read", &path))?))
    }

    pub(crate) fn put(&self, name: &[u8], mode: Mode, bytes: &[u8]) -> Result<()> {
        self.check()?;
        for parent in name::parents(name).map(|parent| self.join(parent)) {
            if !is_folder(&parent) {
                let made = copy::remove(&parent).and_then(|()| fs::create_dir(&parent));
                made.map_err(Error::file("create", &parent))?;
            }
        }
        let path = self.join(name);
        self.replace(&path, mode, bytes).map_err(Error::file("write", &path))
    }

    fn replace(&self, path: &Path, mode: Mode, bytes: &[u8]) -> io::Result<()> {
        let old_time = path.symlink_metadata().and_then(|old| old.modified());
        copy::remove(path)?;
        if mode == Mode::Link {
            return os::symlink(os::path_of(bytes), path);
        }
        let mut file = File::create_new(path)?;
        file.write_all(bytes)?;
        // Python reuses its bytecode if a file has the same size and was modified in the same
        // second.
        if let Ok(old_time) = old_time
            && let Some(later) = old_time.checked_add(Duration::from_secs(1))
            && self.is_used.load(Ordering::Relaxed)
        {
            file.set_modified(later.max(SystemTime::now()))?;
        }
        os::set_permissions(path, if mode == Mode::Executable { 0o755 } else { 0o644 })
    }
}

pub(crate) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

/// The mode that git would record. Folders, pipes and sockets have none.
pub(crate) fn mode_of(metadata: &Metadata) -> Option<Mode> {
    if metadata.is_symlink() {
        return Some(Mode::Link);
    }
    let is_executable = os::permissions(metadata) & 0o100 != 0;
    metadata.is_file().then_some(if is_executable { Mode::Executable } else { Mode::File })
}
