//! The files of a folder: those that git would list, read in parallel.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::Read as _;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::attributes::{Attributes, Marked, folders_of};
use crate::commit::SUBMODULE_MODE;
use crate::file::{Entries, Origin, Place, Refusal};
use crate::rules::Rules;
use crate::{Git, Reason, Result};

/// A path inside the folder, and the reason to leave it out if listing it showed one.
pub(crate) struct Listed {
    pub(crate) path: String,
    tracked: bool,
    refusal: Option<Refusal>,
}

/// Lists a folder in a work tree. Git itself applies its ignore rules, so none can be misread.
///
/// With any `only`, it lists just what is at or below those paths.
pub(crate) fn list_with_git(git: &Git, only: &[String]) -> Result<Vec<Listed>> {
    let options = "--literal-pathspecs ls-files -z -t --stage -co --exclude-standard --";
    let arguments: Vec<&str> = options.split(' ').chain(only.iter().map(String::as_str)).collect();
    let listing = git.run(&arguments)?;
    let mut listed = Vec::new();
    let mut links = HashMap::new();
    for record in listing.split(|&byte| byte == 0) {
        // "? path" when untracked, else "tag mode object stage<TAB>path"
        let record = String::from_utf8_lossy(record);
        let Some((facts, path)) =
            record.split_once(if record.starts_with('?') { ' ' } else { '\t' })
        else {
            continue;
        };
        let reason = if matches!(record, Cow::Owned(_)) {
            Some(Reason::BadName)
        } else if path.ends_with('/') || facts.split(' ').nth(1) == Some(SUBMODULE_MODE) {
            Some(Reason::Submodule)
        } else {
            is_under_link(git.dir(), path, &mut links).then_some(Reason::Symlink)
        };
        let path = path.trim_end_matches('/').to_owned();
        listed.push(Listed { path, tracked: facts != "?", refusal: reason.map(Refusal::from) });
    }
    // A file in conflict is listed once per side.
    listed.dedup_by(|a, b| a.path == b.path && a.refusal.is_none());
    Ok(listed)
}

/// The index still lists the files of a folder that has since been replaced by a link.
fn is_under_link(root: &Path, path: &str, known: &mut HashMap<String, bool>) -> bool {
    let Some((parent, _)) = path.rsplit_once('/') else { return false };
    if let Some(&linked) = known.get(parent) {
        return linked;
    }
    let linked = is_under_link(root, parent, known) || root.join(parent).is_symlink();
    known.insert(parent.to_owned(), linked);
    linked
}

/// Lists a folder that no repository holds, obeying the `.gitignore` files in it if asked.
pub(crate) fn list_by_walking(root: &Path, gitignore: bool) -> Vec<Listed> {
    let listed = |path: &Path, refusal: Option<Refusal>| {
        let relative = path.strip_prefix(root).unwrap_or(path);
        let bad_name = relative.to_str().is_none().then(|| Reason::BadName.into());
        Listed { path: with_slashes(relative), tracked: false, refusal: refusal.or(bad_name) }
    };
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).git_ignore(gitignore).git_exclude(gitignore).require_git(false);
    walk.filter_entry(|entry| entry.file_name() != ".git");
    walk.build()
        .filter_map(|entry| match entry {
            Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => None,
            Ok(entry) => Some(listed(entry.path(), None)),
            Err(error) => {
                let detail = error.io_error()?.kind().to_string();
                Some(listed(failed_path(&error)?, Some(Refusal(Reason::Unreadable, Some(detail)))))
            }
        })
        .collect()
}

pub(crate) fn with_slashes(path: &Path) -> String {
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

fn failed_path(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => failed_path(err),
        _ => None,
    }
}

/// Recognises the calling program's output where its path does not show it, as after a redirection.
#[derive(Debug)]
pub(crate) struct Outputs {
    inodes: Vec<(u64, u64)>,
    markers: Vec<String>,
}

impl Outputs {
    pub(crate) fn new(paths: &[PathBuf], markers: &[String]) -> Self {
        Self {
            markers: markers.to_vec(),
            inodes: paths.iter().filter_map(|path| inode(&path.metadata().ok()?)).collect(),
        }
    }

    fn marks(&self, bytes: &[u8]) -> bool {
        self.markers.iter().any(|marker| bytes.starts_with(marker.as_bytes()))
    }

    fn contains(&self, metadata: &Metadata) -> bool {
        inode(metadata).is_some_and(|inode| self.inodes.contains(&inode))
    }
}

#[cfg(unix)]
fn inode(metadata: &Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt as _;
    metadata.is_file().then(|| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
fn inode(_: &Metadata) -> Option<(u64, u64)> {
    None
}

/// Adds the `listed` entries of `root` as repository number `repo`, their paths after `prefix`.
pub(crate) fn scan(
    root: &Path,
    listed: Vec<Listed>,
    (repo, prefix): (usize, &str),
    rules: &Rules,
    outputs: &Outputs,
    entries: &mut Entries,
) {
    let own = rules.outputs_under(root);
    let attributes =
        if rules.is_first_release { Attributes::default() } else { attributes(root, &listed) };
    let scanned: Vec<_> = listed
        .into_par_iter()
        .map_init(Vec::new, |buffer, Listed { path: repo_path, tracked, refusal }| {
            let path = [prefix, &repo_path].concat();
            // A folder that cannot be listed may hold matches, whatever its own name.
            let unlisted = matches!(refusal, Some(Refusal(Reason::Unreadable, _)))
                && !rules.exclude.matches(&path, &repo_path);
            (unlisted || rules.matches(&path, &repo_path)).then(|| {
                let marked = attributes.of(&repo_path);
                let scanned = refusal
                    .map_or_else(|| rules.check_name(&repo_path, &own), Err)
                    .and_then(|()| read(root, &repo_path, rules, outputs, buffer))
                    .and_then(|size| {
                        if !tracked && outputs.marks(buffer) {
                            return Err(Reason::OwnOutput.into());
                        }
                        marked.check()?;
                        match marked {
                            Marked::Text => rules.scan_marked(buffer, size),
                            _ => rules.scan(buffer, size),
                        }
                    });
                (path, scanned)
            })
        })
        .collect();
    entries.files.reserve(scanned.len());
    for (path, scanned) in scanned.into_iter().flatten() {
        entries.push(path, Place::new(repo, prefix, Origin::Disk), scanned);
    }
}

fn attributes(root: &Path, listed: &[Listed]) -> Attributes {
    let mut parents: Vec<&str> =
        listed.iter().map(|entry| entry.path.trim_end_matches(|c| c != '/')).collect();
    parents.dedup();
    let folders: HashSet<&str> = parents.into_iter().flat_map(folders_of).collect();
    Attributes::read(root, folders, |top, path| {
        // Git follows no link to an attribute file.
        let path = top.join(path);
        path.symlink_metadata().ok().filter(Metadata::is_file).and_then(|_| fs::read(&path).ok())
    })
}

/// Puts in `bytes` as much of the file as the rules want, and returns its size.
fn read(
    root: &Path,
    path: &str,
    rules: &Rules,
    outputs: &Outputs,
    bytes: &mut Vec<u8>,
) -> Result<u64, Refusal> {
    let path = root.join(path);
    let metadata = path.symlink_metadata()?;
    if metadata.is_symlink() {
        return Err(Reason::Symlink.into());
    } else if !metadata.is_file() {
        return Err(Reason::Special.into());
    } else if outputs.contains(&metadata) {
        return Err(Reason::OwnOutput.into());
    }
    bytes.clear();
    bytes.resize(rules.wanted(metadata.len()) as usize, 0);
    fs::File::open(&path)?.read_exact(bytes)?;
    Ok(metadata.len())
}
