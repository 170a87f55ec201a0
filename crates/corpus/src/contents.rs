//! A corpus's files as they are stored: their bytes, their modes and their links.

use std::fs;
use std::path::{Path, PathBuf};

use crate::commit::{EXECUTABLE_MODE, FILE_MODE, SYMLINK_MODE};
use crate::file::{Origin, Place};
use crate::rules::stays_inside;
use crate::{Corpus, File, Omitted, Reason, Result};

/// A longer chain of links is taken for a loop.
const MOST_LINKS: usize = 40;

impl Corpus {
    /// The path, git's mode and the bytes of each file that a checkout of the corpus has. Those are
    /// the text files, binary and oversized files, and links that stay inside, but no secrets.
    pub fn contents(&self) -> impl Iterator<Item = Result<(&str, &'static str, Vec<u8>)>> {
        let texts = self.files().iter().map(|file| {
            Ok((file.path(), self.mode(&file.place, file.repo_path()), self.read_unchanged(file)?))
        });
        let others = self.omitted().iter().filter_map(|entry| match entry.reason {
            Reason::Binary | Reason::TooLarge => {
                let mode = self.mode(&entry.place, entry.repo_path());
                Some(self.bytes(&entry.place, entry.repo_path()).map(|it| (&*entry.path, mode, it)))
            }
            Reason::Symlink => {
                Some(Ok((&entry.path, SYMLINK_MODE, self.inner_target(entry)?.into())))
            }
            _ => None,
        });
        texts.chain(others)
    }

    /// The text file at `path`, or the one that a link there leads to without leaving its repository.
    pub fn follow(&self, path: &str) -> Option<&File> {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            if let Some(file) = self.get(&path) {
                return Some(file);
            }
            let is_link =
                |entry: &&Omitted| entry.reason == Reason::Symlink && *entry.path == *path;
            let target = self.inner_target(self.omitted().iter().find(is_link)?)?;
            let mut parts: Vec<&str> = path.split('/').collect();
            for part in std::iter::once("..").chain(target.split('/')) {
                match part {
                    ".." => drop(parts.pop()),
                    "." | "" => {}
                    name => parts.push(name),
                }
            }
            path = parts.join("/");
        }
        None
    }

    fn on_disk(&self, place: &Place, repo_path: &str) -> Option<PathBuf> {
        let root = self.repos().get(place.repo)?.root()?;
        matches!(place.origin, Origin::Disk).then(|| root.join(repo_path))
    }

    fn mode(&self, place: &Place, repo_path: &str) -> &'static str {
        let on_disk = self.on_disk(place, repo_path).map(|path| has_executable_bit(&path));
        if on_disk.unwrap_or(place.executable) { EXECUTABLE_MODE } else { FILE_MODE }
    }

    /// A link's target, if it climbs no higher than the repository and then only descends.
    fn inner_target(&self, entry: &Omitted) -> Option<String> {
        let target = match self.on_disk(&entry.place, entry.repo_path()) {
            Some(path) => fs::read_link(path).ok()?.to_str()?.to_owned(),
            None => String::from_utf8(self.bytes(&entry.place, entry.repo_path()).ok()?).ok()?,
        };
        let climb = target.trim_start_matches("./");
        let descent = climb.trim_start_matches("../");
        let height = (climb.len() - descent.len()) / "../".len();
        let inside = height <= entry.repo_path().matches('/').count()
            && stays_inside(descent.trim_end_matches('/'));
        inside.then_some(target)
    }
}

#[cfg(unix)]
fn has_executable_bit(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt as _;
    path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o100 != 0)
}

#[cfg(not(unix))]
fn has_executable_bit(_: &Path) -> bool {
    false
}
