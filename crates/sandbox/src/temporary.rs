//! Private folders that go away with their owner.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Once;

use crate::{Error, Result, copy, os};

const PREFIX: &str = "ctxlab-";
/// A checkout's process keeps this file locked for as long as the checkout is in use.
const LOCK: &str = "checkout.lock";

/// A folder that only this user can enter, and that is removed on drop with all that is in it.
#[derive(Debug)]
pub(crate) struct Temporary {
    path: PathBuf,
    lock: Option<File>,
}

impl Temporary {
    /// Makes one in `parent`. All that share a parent have paths of the same length.
    pub(crate) fn new(parent: &Path) -> Result<Self> {
        let failed = Error::file("make a folder in", parent);
        // Programs print resolved paths, and a temporary folder may lie behind a link.
        let parent =
            if cfg!(unix) { parent.canonicalize().map_err(&failed)? } else { parent.into() };
        let made = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent);
        let folder = Self { path: made.map_err(&failed)?.keep(), lock: None };
        os::set_permissions(&folder.path, 0o700).map_err(&failed)?;
        Ok(folder)
    }

    /// Makes one in the system's temporary folder. If this process is killed, the next one that
    /// calls this function removes the folder.
    pub(crate) fn for_checkout() -> Result<Self> {
        static SWEEP: Once = Once::new();
        let mut folder = Self::new(&std::env::temp_dir())?;
        // The file is locked before it gets its name, so that another process's clean-up never
        // finds it unlocked.
        let aside = folder.path.join("new.lock");
        let lock = File::create(&aside).map_err(Error::file("write", &aside))?;
        if lock.lock().is_ok() && fs::rename(aside, folder.path.join(LOCK)).is_ok() {
            folder.lock = Some(lock);
        }
        SWEEP.call_once(|| folder.remove_abandoned_siblings());
        Ok(folder)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    fn remove_abandoned_siblings(&self) {
        let user = |path: &Path| {
            path.symlink_metadata().ok().filter(fs::Metadata::is_dir).map(|it| os::owner(&it).0)
        };
        for sibling in self.path.parent().and_then(|it| it.read_dir().ok()).into_iter().flatten() {
            let Ok(sibling) = sibling else { continue };
            let (path, lock) = (sibling.path(), sibling.path().join(LOCK));
            if sibling.file_name().to_string_lossy().starts_with(PREFIX)
                && user(&path) == user(&self.path)
                && lock.is_file()
                && let Ok(lock) = File::open(lock)
                && lock.try_lock().is_ok()
            {
                tracing::debug!(path = %path.display(), "removing an abandoned checkout");
                let _ = copy::remove(&path);
            }
        }
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Err(cause) = copy::remove(&self.path) {
            tracing::warn!("cannot remove {}: {cause}", self.path.display());
        }
    }
}
