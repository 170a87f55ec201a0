//! Keeps the cache of environments and downloads small: equal files are stored once, and the least
//! recently used folders go when it is over its limit.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use crate::{Error, Result, Sandbox, copy, os};

/// A folder that nobody has asked for in this long is removed.
const SHELF_LIFE: Duration = Duration::from_hours(30 * 24);
/// The time of modification of every shared file, since the epoch. Build tools take files of equal
/// age for fresh, and any checkout's sources for newer.
const SHARED_TIME: Duration = Duration::from_secs(1_000_000_000);
/// A folder is complete only while it has this file, if it has one at all.
pub(crate) const MANIFEST: &str = "manifest.json";

/// A folder of the cache, which no process removes while this value lives.
#[derive(Debug)]
pub(crate) struct Lease {
    dir: PathBuf,
    _lock: File,
}

impl Lease {
    /// Makes `dir` if it is missing. The time of its lock file records this use.
    pub(crate) fn take(dir: PathBuf) -> Result<Self> {
        let take = || {
            fs::create_dir_all(dir.parent().unwrap_or(&dir))?;
            let lock = File::create(dir.with_extension("lock"))?;
            lock.lock_shared()?;
            fs::create_dir_all(&dir).map(|()| lock)
        };
        let lock = take().map_err(|cause: io::Error| {
            let problem = format!("cannot keep environments here: {cause}");
            let hint = "set CTXLAB_CACHE to a folder that you can write to";
            ctxlab_io::Error::invalid(dir.display(), None, problem, hint)
        })?;
        Ok(Self { dir, _lock: lock })
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }
}

/// The right to make what is at a path. Other threads and processes wait for it.
pub(crate) struct Turn {
    _lock: File,
}

impl Turn {
    pub(crate) fn wait(path: &Path) -> Result<Self> {
        let path = path.with_extension("turn");
        let lock = File::create(&path).and_then(|file| file.lock().map(|()| file));
        Ok(Self { _lock: lock.map_err(Error::file("lock", &path))? })
    }
}

/// Removes a folder. The manifest goes first, so that a part of one is never used.
pub(crate) fn discard(dir: &Path) -> io::Result<()> {
    copy::remove(&dir.join(MANIFEST)).and_then(|()| copy::remove(dir))
}

/// Makes the file at `path`, which holds `bytes`, a hard link to the one copy in `shared`. Nothing
/// writes to an environment in the cache, so no program can tell.
pub(crate) fn share(
    shared: &Path,
    path: &Path,
    metadata: &Metadata,
    bytes: &[u8],
) -> io::Result<()> {
    let name = format!("{}-{:o}", blake3::hash(bytes), os::permissions(metadata));
    let (one, aside) = (shared.join(name), path.with_file_name(".ctxlab-link"));
    if fs::hard_link(&one, &aside).is_ok() {
        // A rename does nothing if both names already lead to one file.
        let renamed = fs::rename(&aside, path);
        return copy::remove(&aside).and(renamed);
    }
    File::open(path)?.set_modified(SystemTime::UNIX_EPOCH + SHARED_TIME)?;
    fs::hard_link(path, one)
}

/// Removes the folders that are too old, and then the least recently used while the cache is over
/// its limit. Those in use stay.
pub(crate) fn trim(sandbox: &Sandbox) {
    let [environments, downloads, shared] =
        ["environments", "downloads", "shared"].map(|kind| sandbox.cache_for(kind));
    let listed = |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten();
    let locks = listed(&environments).chain(listed(&downloads)).map(|found| found.path());
    let locks = locks.filter(|path| path.extension().is_some_and(|it| it == "lock"));
    let mut locks: Vec<_> = locks
        .filter(|lock| lock.with_extension("").exists())
        .filter_map(|lock| Some((lock.metadata().ok()?.modified().ok()?, lock)))
        .collect();
    locks.sort();
    let remove_unshared = || {
        let unshared =
            listed(&shared).filter(|it| it.metadata().is_ok_and(|it| os::links(&it) == 1));
        unshared.for_each(|file| drop(fs::remove_file(file.path())));
    };
    let size = || size(&environments) + size(&downloads) + size(&shared);
    let mut bytes = size();
    for (used, lock) in locks {
        let is_due =
            bytes > sandbox.cache_limit || used.elapsed().is_ok_and(|age| age > SHELF_LIFE);
        if is_due
            && let Ok(file) = File::open(&lock)
            && file.try_lock().is_ok()
        {
            let _ = discard(&lock.with_extension(""));
            remove_unshared();
            bytes = size();
        }
    }
}

/// The space that `dir` takes. Each name of a file counts for an equal share of it.
fn size(dir: &Path) -> u64 {
    within(dir)
        .map(|it| {
            it.len().next_multiple_of(4096) / if it.is_dir() { 1 } else { os::links(&it).max(1) }
        })
        .sum()
}

/// The space that a copy of `dir` would take.
pub(crate) fn bytes(dir: &Path) -> u64 {
    within(dir).map(|it| it.len()).sum()
}

fn within(dir: &Path) -> impl Iterator<Item = Metadata> {
    WalkDir::new(dir).into_iter().flatten().filter_map(|found| found.metadata().ok())
}
