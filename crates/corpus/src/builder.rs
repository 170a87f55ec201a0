//! The options of a corpus, and the opening of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;

use crate::corpus::prefix;
use crate::file::Entries;
use crate::folder::{self, Listed};
use crate::rules::{Rules, stays_inside};
use crate::{Corpus, Error, Repo, Result, Source, commit, crates};

/// Paths up to this length together fit the shortest command line that a system allows.
const MAX_PATH_BYTES: usize = 8000;

/// The sources and options of a [`Corpus`].
#[derive(Clone, Debug)]
#[must_use]
pub struct CorpusBuilder {
    sources: Vec<Source>,
    pub(crate) include: Vec<String>,
    pub(crate) exclude: Vec<String>,
    pub(crate) max_file_size: u64,
    pub(crate) keep_secrets: bool,
    pub(crate) is_by_content: bool,
    pub(crate) memory: u64,
    pub(crate) cache: Option<PathBuf>,
    pub(crate) outputs: Vec<PathBuf>,
    pub(crate) output_markers: Vec<String>,
}

impl Default for CorpusBuilder {
    fn default() -> Self {
        Self {
            sources: Vec::new(),
            include: Vec::new(),
            exclude: Vec::new(),
            max_file_size: 16 << 20,
            keep_secrets: false,
            is_by_content: false,
            memory: 256 << 20,
            cache: None,
            outputs: Vec::new(),
            output_markers: Vec::new(),
        }
    }
}

impl CorpusBuilder {
    /// Adds a repository.
    pub fn source(mut self, source: Source) -> Self {
        self.sources.push(source);
        self
    }

    /// Keeps only the files that match this or another include glob. See [`crate::Globs::lists`].
    pub fn include(mut self, glob: impl Into<String>) -> Self {
        self.include.push(glob.into());
        self
    }

    /// Drops the files that match this glob, as if they did not exist.
    pub fn exclude(mut self, glob: impl Into<String>) -> Self {
        self.exclude.push(glob.into());
        self
    }

    /// Omits text files larger than this. The default is 16 MiB.
    pub fn max_file_size(mut self, bytes: u64) -> Self {
        self.max_file_size = bytes;
        self
    }

    /// Includes `.env` files, private keys and the like, which are otherwise omitted.
    pub fn keep_secrets(mut self, keep: bool) -> Self {
        self.keep_secrets = keep;
        self
    }

    /// Tells text by content alone: `.gitattributes` is not read, and any NUL makes a file binary.
    pub fn by_content(mut self, is_by_content: bool) -> Self {
        self.is_by_content = is_by_content;
        self
    }

    /// How much text to keep in memory; the rest is read again on demand. The default is 256 MiB.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.memory = bytes;
        self
    }

    /// Remembers the hashes of a work tree's tracked files in `folder`, so that one whose inode,
    /// size and times are unchanged is not read until its text is asked for. It works on Unix only.
    pub fn cache(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cache = Some(folder.into());
        self
    }

    /// Omits a file or folder that is the caller's own, from work trees and from commits.
    pub fn output(mut self, path: impl Into<PathBuf>) -> Self {
        self.outputs.push(path.into());
        self
    }

    /// Omits files that start with `marker` as the caller's earlier output, unless git tracks them.
    pub fn output_marker(mut self, marker: impl Into<String>) -> Self {
        self.output_markers.push(marker.into());
        self
    }

    /// Fetches what is remote, then reads and hashes every matching file.
    pub fn open(&self) -> Result<Corpus> {
        let started = Instant::now();
        let rules = Arc::new(Rules::new(self)?);
        let repos: Vec<Result<Repo>> = self.sources.par_iter().map(Source::resolve).collect();
        let repos = repos.into_iter().collect::<Result<Vec<_>>>()?;
        check_names(&repos)?;
        let mut entries = Entries::default();
        for (index, repo) in repos.iter().enumerate() {
            let slot = (index, &*prefix(&repos, index));
            if let Some(root) = &repo.root {
                list(repo, root, |listed| folder::scan(root, listed, slot, &rules, &mut entries))?;
            } else if let (Some(blobs), Some(commit)) = (&repo.blobs, &repo.commit) {
                commit::scan(blobs, commit, slot, &rules, &mut entries)?;
            }
        }
        let corpus = Corpus::new(repos, entries, rules, Vec::new());
        for entry in corpus.omitted() {
            tracing::trace!(path = &*entry.path, reason = ?entry.reason, "left a file out");
        }
        let (omitted, elapsed) = (corpus.omitted().len(), started.elapsed());
        tracing::debug!(omitted, ?elapsed, "opened {corpus:?}");
        Ok(corpus)
    }

    /// What [`Self::open`] would give now, where it gave `previous` before and nothing has changed
    /// since but the files and folders at `changed`, which are absolute paths without links.
    ///
    /// For one work tree, it reads only what is at those paths.
    pub fn reopen(&self, previous: &Corpus, changed: &[PathBuf]) -> Result<Corpus> {
        let [repo @ Repo { root: Some(root), git_dir: Some(git_dir), blobs: Some(blobs), .. }] =
            previous.repos()
        else {
            return self.open();
        };
        let inside = changed.iter().filter(|path| !path.starts_with(git_dir));
        let paths: Vec<String> = inside
            .filter_map(|path| Some(folder::with_slashes(path.strip_prefix(root).ok()?)))
            .collect();
        // A change to one of these files can add or remove files that did not change themselves.
        let is_setting = |path: &PathBuf| {
            path.ends_with(".gitignore")
                || path.ends_with(crate::attributes::FILE)
                || path.ends_with(".git")
                || ["index", "info/exclude"].iter().any(|name| *path == git_dir.join(name))
        };
        let is_odd = |path: &String| path.is_empty() || path.contains(char::REPLACEMENT_CHARACTER);
        if changed.iter().any(is_setting)
            || paths.iter().any(is_odd)
            || paths.concat().len() > MAX_PATH_BYTES
        {
            return self.open();
        }
        let rules = Arc::new(Rules::new(self)?);
        let mut listed = Vec::new();
        let (commit, listing) = rayon::join(
            || blobs.git.resolve("HEAD").ok(),
            || {
                if paths.is_empty() {
                    return Ok(());
                }
                folder::list_with_git(&blobs.git, &paths, |more| listed.extend(more))
            },
        );
        listing?;
        let known: HashSet<&str> = paths.iter().map(String::as_str).collect();
        let is_changed = |path: &str| {
            known.contains(path)
                || path.match_indices('/').any(|(at, _)| known.contains(&path[..at]))
        };
        listed.retain(|entry| is_changed(&entry.path));
        let mut entries =
            Entries { files: previous.files().to_vec(), omitted: previous.omitted().to_vec() };
        entries.remove(|path, _| is_changed(path));
        folder::scan(root, listed, (0, ""), &rules, &mut entries);
        Ok(Corpus::new(vec![Repo { commit, ..repo.clone() }], entries, rules, Vec::new()))
    }
}

/// Hands `take` what is in the folder of `repo`, in one batch or several.
fn list(repo: &Repo, root: &Path, mut take: impl FnMut(Vec<Listed>)) -> Result<()> {
    if let Some(blobs) = &repo.blobs {
        return folder::list_with_git(&blobs.git, &[], take);
    }
    let is_crate = repo.version.is_some();
    let mut listed = folder::list_by_walking(root, !is_crate);
    listed.retain(|entry| !(is_crate && crates::CARGO_FILES.contains(&entry.path.as_str())));
    take(listed);
    Ok(())
}

/// With several repositories, names start every path, so no two may give the same one.
fn check_names(repos: &[Repo]) -> Result<()> {
    match repos {
        [] => return Err(Error::NoSource),
        [_] => return Ok(()),
        _ => {}
    }
    let mut prefixes: Vec<String> = (0..repos.len()).map(|index| prefix(repos, index)).collect();
    prefixes.sort_unstable();
    for (index, prefix) in prefixes.iter().enumerate() {
        let name = &prefix[..prefix.len() - 1];
        let problem = match prefixes.get(index + 1) {
            _ if !stays_inside(name) => "cannot start a path",
            Some(next) if next == prefix => "is used twice",
            Some(next) if next.starts_with(prefix) => "is a folder of another's name",
            _ => continue,
        };
        return Err(Error::Name { name: name.to_owned(), problem });
    }
    Ok(())
}
