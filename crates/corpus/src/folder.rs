//! The files of a folder: those that git would list, read in parallel.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::Read as _;
use std::path::Path;

use rayon::prelude::*;

use crate::attributes::{Attributes, Marked, folders_of};
use crate::commit::SUBMODULE_MODE;
use crate::file::{Entries, Origin, Place, Refusal};
use crate::rules::Rules;
use crate::unchanged::Unchanged;
use crate::{Error, Git, Reason, Result};

/// A path inside the folder, and the reason to leave it out if listing it showed one.
pub(crate) struct Listed {
    pub(crate) path: String,
    tracked: bool,
    refusal: Option<Refusal>,
}

/// Lists a folder in a work tree. Git itself applies its ignore rules, so none can be misread.
///
/// With any `only`, it lists just what is at or below those paths. `take` gets the tracked entries
/// while git still searches for the untracked ones, which is slow, and then it gets those.
pub(crate) fn list_with_git(
    git: &Git,
    only: &[String],
    mut take: impl FnMut(Vec<Listed>),
) -> Result<()> {
    let list = |which: &str| {
        let options =
            ["--literal-pathspecs", "ls-files", "-z", "-t", "--exclude-standard", which, "--"];
        let arguments: Vec<&str> =
            options.into_iter().chain(only.iter().map(String::as_str)).collect();
        Ok::<_, Error>(parse_listing(&git.run(&arguments)?))
    };
    std::thread::scope(|scope| {
        let untracked = scope.spawn(|| list("--others"));
        take(refuse_linked(git.dir(), list("--stage")?));
        take(untracked.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        Ok(())
    })
}

fn parse_listing(listing: &[u8]) -> Vec<Listed> {
    let mut listed = Vec::new();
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
            None
        };
        let path = path.trim_end_matches('/').to_owned();
        listed.push(Listed { path, tracked: facts != "?", refusal: reason.map(Refusal::from) });
    }
    // A file in conflict is listed once per side.
    listed.dedup_by(|a, b| a.path == b.path && a.refusal.is_none());
    listed
}

/// The index still lists the files of a folder that has since been replaced by a link.
fn refuse_linked(root: &Path, mut listed: Vec<Listed>) -> Vec<Listed> {
    let is_link =
        |folder: &&str| !folder.is_empty() && root.join(folder.trim_end_matches('/')).is_symlink();
    let links: HashSet<String> =
        folders(&listed).into_par_iter().filter(is_link).map(str::to_owned).collect();
    for entry in listed.iter_mut().filter(|entry| !links.is_empty() && entry.refusal.is_none()) {
        if folders_of(&entry.path).any(|folder| links.contains(folder)) {
            entry.refusal = Some(Reason::Symlink.into());
        }
    }
    listed
}

/// Every folder on the way to an entry. Entries in order of path give each folder once.
fn folders(listed: &[Listed]) -> Vec<&str> {
    let (mut folders, mut previous) = (vec![""], "");
    for entry in listed {
        folders.extend(folders_of(&entry.path).filter(|folder| !previous.starts_with(folder)));
        previous = &entry.path;
    }
    folders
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

#[cfg(unix)]
pub(crate) fn inode(metadata: &Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt as _;
    metadata.is_file().then(|| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
pub(crate) fn inode(_: &Metadata) -> Option<(u64, u64)> {
    None
}

/// Adds the `listed` entries of `root` as repository number `repo`, their paths after `prefix`.
pub(crate) fn scan(
    root: &Path,
    listed: Vec<Listed>,
    (repo, prefix): (usize, &str),
    rules: &Rules,
    entries: &mut Entries,
) {
    let own = rules.outputs_under(root);
    let attributes =
        if rules.options.is_by_content { Attributes::default() } else { attributes(root, &listed) };
    let cache = rules.options.cache.as_ref().filter(|_| listed.iter().any(|entry| entry.tracked));
    let unchanged = cache.map(|cache| Unchanged::open(cache, root, rules));
    let scanned: Vec<_> = listed
        .into_par_iter()
        .map_init(Vec::new, |buffer, Listed { path: repo_path, tracked, refusal }| {
            let path = [prefix, &repo_path].concat();
            // A folder that cannot be listed may hold matches, whatever its own name.
            let unlisted = matches!(refusal, Some(Refusal(Reason::Unreadable, _)))
                && !rules.exclude.matches(&path, &repo_path);
            (unlisted || rules.matches(&path, &repo_path)).then(|| {
                let marked = attributes.of(&repo_path);
                let file = root.join(&repo_path);
                let mut judge = |size| {
                    read(&file, rules.wanted(size), buffer)?;
                    let is_marked = |marker: &String| buffer.starts_with(marker.as_bytes());
                    if !tracked && rules.options.output_markers.iter().any(is_marked) {
                        return Err(Reason::OwnOutput.into());
                    }
                    marked.check()?;
                    match marked {
                        Marked::Text => rules.scan_marked(buffer, size),
                        _ => rules.scan(buffer, size),
                    }
                };
                let scanned = refusal
                    .map_or_else(|| rules.check_name(&repo_path, &own), Err)
                    .and_then(|()| plain_file(&file, rules))
                    .and_then(|metadata| match &unchanged {
                        Some(unchanged) if tracked && marked == Marked::Neither => {
                            unchanged.or_scan(&metadata, || judge(metadata.len()))
                        }
                        _ => judge(metadata.len()),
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
    let has_file = |folder: &&str| root.join(folder).join(crate::attributes::FILE).exists();
    let folders: Vec<&str> = folders(listed).into_par_iter().filter(has_file).collect();
    Attributes::read(root, folders, |top, path| {
        // Git follows no link to an attribute file.
        let path = top.join(path);
        path.symlink_metadata().ok().filter(Metadata::is_file).and_then(|_| fs::read(&path).ok())
    })
}

/// The metadata of a file that may be read.
fn plain_file(path: &Path, rules: &Rules) -> Result<Metadata, Refusal> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_symlink() {
        return Err(Reason::Symlink.into());
    } else if !metadata.is_file() {
        return Err(Reason::Special.into());
    } else if inode(&metadata).is_some_and(|inode| rules.output_inodes.contains(&inode)) {
        return Err(Reason::OwnOutput.into());
    }
    Ok(metadata)
}

/// Puts the first `length` bytes of the file in `bytes`.
fn read(path: &Path, length: u64, bytes: &mut Vec<u8>) -> std::io::Result<()> {
    bytes.clear();
    bytes.resize(length as usize, 0);
    fs::File::open(path)?.read_exact(bytes)
}
