//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::{Error, Result, secrets};

/// A file that replaces its target on [`commit`](Self::commit). Dropped without one, it leaves the
/// target as it was.
///
/// Missing folders are made, a symlink is written through, and an existing file keeps its
/// permissions. A device or a pipe cannot be replaced, so it is written directly.
#[derive(Debug)]
pub struct AtomicFile {
    writer: BufWriter<File>,
    draft: Option<TempPath>,
    target: PathBuf,
}

impl AtomicFile {
    /// Starts a buffered draft beside `path`.
    pub fn create(path: &Path) -> Result<Self> {
        Self::start(path).map_err(|cause| Error::file("write", path, cause))
    }

    fn start(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            let writer = BufWriter::new(File::options().write(true).open(path)?);
            return Ok(Self { writer, draft: None, target: path.to_owned() });
        }
        let target = if path.is_symlink() { fs::canonicalize(path)? } else { path.to_owned() };
        let (file, draft) = tempfile::Builder::new()
            .prefix(".ctxlab-")
            .suffix(".tmp")
            .make_in(make_parent(&target)?, |draft| File::create_new(draft))?
            .into_parts();
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self { writer: BufWriter::with_capacity(1 << 16, file), draft: Some(draft), target })
    }

    /// Flushes the draft to disk and moves it into place.
    pub fn commit(mut self) -> Result<()> {
        let failed = |cause| Error::file("write", &self.target, cause);
        self.writer.flush().map_err(failed)?;
        let Some(draft) = self.draft else { return Ok(()) };
        self.writer.get_ref().sync_data().map_err(failed)?;
        drop(self.writer);
        draft.persist(&self.target).map_err(|refusal| failed(refusal.error))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Replaces `path` with `bytes` through an [`AtomicFile`], with any secret [masked](secrets::mask).
pub fn write_atomic(path: &Path, bytes: &[u8]) -> Result<()> {
    write_verbatim(path, &secrets::mask(bytes))
}

/// The same with nothing masked, for the user's own input and for copies of what was stored before.
pub fn write_verbatim(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    file.write_all(bytes).map_err(|cause| Error::file("write", path, cause))?;
    file.commit()
}

/// Where caches go: `CTXLAB_CACHE`, else `ctxlab` in the user's cache folder, else `.ctxlab-cache`
/// in the current one. It may not exist yet.
pub fn cache_dir() -> PathBuf {
    let chosen = std::env::var_os("CTXLAB_CACHE").filter(|path| !path.is_empty());
    chosen
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("ctxlab")))
        .unwrap_or_else(|| PathBuf::from(".ctxlab-cache"))
}

/// Makes the folder that `path` lies in, and returns it.
pub(crate) fn make_parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let parent = parent.unwrap_or(Path::new("."));
    fs::create_dir_all(parent)?;
    Ok(parent)
}
