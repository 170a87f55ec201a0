//! Follows a corpus's links, and writes the corpus out as a scratch checkout.

use std::fs;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::file::{Origin, Place};
use crate::rules::stays_inside;
use crate::{Corpus, Error, File, Omitted, Reason, Result};

/// A longer chain of links is taken for a loop.
const MOST_LINKS: usize = 40;

impl Corpus {
    /// Writes the corpus under `dir`, which should be empty, with no history.
    ///
    /// Files keep their bytes and their executable bit. Binary and oversized files are written too,
    /// and so are links that stay inside. Secrets are not.
    pub fn write_to(&self, dir: impl AsRef<Path>) -> Result<()> {
        let dir = dir.as_ref();
        fs::create_dir_all(dir).map_err(Error::io(dir))?;
        self.files().par_iter().try_for_each(|file| {
            let executable = self.is_executable(&file.place, file.repo_path());
            write(&prepare(dir, file.path())?, &self.read_unchanged(file)?, executable)
        })?;
        let mut links = Vec::new();
        for entry in self.omitted() {
            match entry.reason {
                Reason::Binary | Reason::TooLarge => {
                    let bytes = self.bytes(&entry.place, entry.repo_path())?;
                    let executable = self.is_executable(&entry.place, entry.repo_path());
                    write(&prepare(dir, &entry.path)?, &bytes, executable)?;
                }
                Reason::Symlink => {
                    if let Some(target) = self.inner_target(entry) {
                        links.push((prepare(dir, &entry.path)?, target));
                    }
                }
                _ => {}
            }
        }
        // Links come last, so that nothing is ever written through one.
        links.iter().try_for_each(|(path, target)| link(target, path).map_err(Error::io(path)))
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

    fn is_executable(&self, place: &Place, repo_path: &str) -> bool {
        self.on_disk(place, repo_path).map_or(place.executable, |path| has_executable_bit(&path))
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

/// Where `path` goes under `dir`, its folders made.
fn prepare(dir: &Path, path: &str) -> Result<PathBuf> {
    if !stays_inside(path) {
        return Err(Error::Outside { path: path.to_owned() });
    }
    let path = dir.join(path);
    let parent = path.parent().unwrap_or(dir);
    fs::create_dir_all(parent).map_err(Error::io(parent))?;
    Ok(path)
}

fn write(path: &Path, bytes: &[u8], executable: bool) -> Result<()> {
    let mut options = fs::OpenOptions::new();
    options.write(true).create(true).truncate(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if executable { 0o777 } else { 0o666 });
    #[cfg(not(unix))]
    let _ = executable;
    options.open(path).and_then(|mut file| file.write_all(bytes)).map_err(Error::io(path))
}

#[cfg(unix)]
fn has_executable_bit(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt as _;
    path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o100 != 0)
}

#[cfg(unix)]
fn link(target: &str, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

#[cfg(not(unix))]
fn has_executable_bit(_: &Path) -> bool {
    false
}

/// As git does where links are not allowed: a file that holds the target.
#[cfg(not(unix))]
fn link(target: &str, path: &Path) -> io::Result<()> {
    fs::write(path, target)
}
