//! Copies, moves and removes whole folders.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use walkdir::WalkDir;

use crate::{Error, Result, os};

/// Removes whatever is at `path`, without following links, even from read-only folders.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            os::set_permissions(path, 0o700)?;
            fs::read_dir(path)?.try_for_each(|inner| remove(&inner?.path()))?;
            fs::remove_dir(path)
        }),
        _ => fs::remove_file(path),
    }
}

/// Moves `from` to `to`, on the same file system or not.
pub(crate) fn transfer(from: &Path, to: &Path) -> Result<()> {
    if let Some(parent) = to.parent() {
        fs::create_dir_all(parent).map_err(Error::file("create", parent))?;
    }
    fs::rename(from, to).or_else(|_| merge(from, to))
}

/// Copies `from` to `to`. Files keep their times of modification, which build tools go by. What is
/// at `to` already stays as it is, and is not followed if it is a link.
pub(crate) fn merge(from: &Path, to: &Path) -> Result<()> {
    let mut walk = WalkDir::new(from).follow_root_links(false).into_iter();
    while let Some(found) = walk.next() {
        let found = found.map_err(|error| Error::file("read", from)(error.into()))?;
        let mut target = to.to_owned();
        target.extend(found.path().strip_prefix(from).into_iter().flatten());
        let kind = found.file_type();
        let copied = if kind.is_dir() {
            fs::create_dir(&target)
        } else if kind.is_symlink() {
            fs::read_link(found.path()).and_then(|link| os::symlink(link, &target))
        } else if kind.is_file() {
            copy_file(found.path(), &target)
        } else {
            Ok(())
        };
        match copied {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                if kind.is_dir() && !crate::folder::is_folder(&target) {
                    walk.skip_current_dir();
                }
            }
            copied => copied.map_err(Error::file("write", &target))?,
        }
    }
    Ok(())
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let (mut source, mut copy) = (File::open(from)?, File::create_new(to)?);
    let metadata = source.metadata()?;
    // On Linux this shares the blocks where the file system can.
    io::copy(&mut source, &mut copy)?;
    copy.set_modified(metadata.modified()?)?;
    copy.set_permissions(metadata.permissions())
}

/// Replaces `old` with `new` in the file or link at `path`. Both have the same length, so that
/// binary files stay intact.
pub(crate) fn relocate(path: &Path, old: &[u8], new: &[u8]) -> io::Result<()> {
    let mut bytes = content(path)?;
    for start in memchr::memmem::find_iter(&bytes, old).collect::<Vec<_>>() {
        bytes[start..start + old.len()].copy_from_slice(new);
    }
    rewrite(path, &bytes)
}

/// Gives a file other bytes, or a link another target. Its time and its permissions stay.
pub(crate) fn rewrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    fs::remove_file(path)?;
    if metadata.is_symlink() {
        return os::symlink(os::path_of(bytes), path);
    }
    let mut file = File::create_new(path)?;
    io::Write::write_all(&mut file, bytes)?;
    file.set_modified(metadata.modified()?)?;
    file.set_permissions(metadata.permissions())
}

/// A file's bytes, or a link's target.
pub(crate) fn content(path: &Path) -> io::Result<Vec<u8>> {
    fs::read_link(path).map(|target| os::bytes_of(&target)).or_else(|_| fs::read(path))
}
