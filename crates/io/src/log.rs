//! Append-only JSON Lines that survive a crash.
//!
//! A line is torn when it is the last, has no line end, and is not whole JSON. A last line that
//! only lacks its line end is kept.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::atomic::make_parent;
use crate::{Error, Result, lock, secrets};

/// Adds whole lines to a log. Threads may share one; on Unix a second on the same file is refused.
#[derive(Debug)]
pub struct Appender {
    file: Mutex<File>,
    path: PathBuf,
}

impl Appender {
    /// Opens the log, making it and its folder if need be, and drops a torn last line.
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |cause| Error::file("append to", path, cause);
        make_parent(path).map_err(failed)?;
        let mut options = File::options();
        let mut file = options.read(true).write(true).create(true).open(path).map_err(failed)?;
        // Some network file systems have no locks, and Windows' locks would keep readers out.
        if cfg!(unix) && matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
            let hint = "wait for it to finish, or choose another output folder";
            return Err(Error::invalid(path.display(), None, "another run is writing here", hint));
        }
        repair_last_line(&mut file).map_err(failed)?;
        Ok(Self { file: Mutex::new(file), path: path.to_owned() })
    }

    /// Writes `record` as one line, with any secret [masked](secrets::mask). If the write fails, the
    /// log is as it was before.
    pub fn append<T: Serialize + ?Sized>(&self, record: &T) -> Result<()> {
        let failed = |cause| Error::file("append to", &self.path, cause);
        let json = serde_json::to_vec(record).map_err(|cause| failed(cause.into()))?;
        self.write(&secrets::mask(&json))
    }

    /// Writes a line of another log exactly as it was stored, since hashes may cover it.
    pub fn copy(&self, line: &RawValue) -> Result<()> {
        self.write(line.get().as_bytes())
    }

    fn write(&self, json: &[u8]) -> Result<()> {
        let failed = |cause| Error::file("append to", &self.path, cause);
        let line = [json, b"\n"].concat();
        let mut file = lock(&self.file);
        let end = file.seek(SeekFrom::End(0)).map_err(failed)?;
        file.write_all(&line).map_err(|cause| {
            // Should this fail too, the next `open` drops the torn line.
            let _ = file.set_len(end);
            failed(cause)
        })
    }

    /// Waits until every line is on disk, and so safe from a power cut as well as a crash.
    pub fn sync(&self) -> Result<()> {
        lock(&self.file).sync_data().map_err(|cause| Error::file("sync", &self.path, cause))
    }
}

impl Drop for Appender {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the lock.
        let _ = lock(&self.file).unlock();
    }
}

/// Leaves the file empty or ending in a line end.
fn repair_last_line(file: &mut File) -> io::Result<()> {
    let end = file.seek(SeekFrom::End(0))?;
    let mut start = end;
    let mut block = [0; 8192];
    while start > 0 {
        let block = &mut block[..start.min(8192) as usize];
        start = file.seek(SeekFrom::Start(start - block.len() as u64))?;
        file.read_exact(block)?;
        if let Some(at) = memchr::memrchr(b'\n', block) {
            start += at as u64 + 1;
            break;
        }
    }
    if start == end {
        return Ok(());
    }
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    file.read_to_end(&mut tail)?;
    if is_whole(content(&tail)) { file.write_all(b"\n") } else { file.set_len(start) }
}

pub(crate) fn content(line: &[u8]) -> &[u8] {
    line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(line).trim_ascii()
}

pub(crate) fn is_whole(json: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(json).is_ok()
}
