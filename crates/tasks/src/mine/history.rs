//! Commits, their changed files and their blobs, each read in bulk through git's plumbing.

use std::collections::HashMap;

use ctxlab_corpus::Layout;
use ctxlab_io::{Git, GitError};

use super::filters::REFETCH;
use crate::error::{Error, Result};

/// Larger files are data, which no fix is mined from.
const MAX_BLOB_BYTES: u64 = 64 << 20;

pub(super) struct Commit {
    pub(super) id: String,
    pub(super) parents: Vec<String>,
    pub(super) author: String,
    /// When it was written, in seconds since 1970. For a merge, when its oldest commit was.
    pub(super) time: i64,
    pub(super) message: String,
    /// The position of the merge that brought it in.
    pub(super) merged_by: Option<usize>,
    /// The positions of the commits that it merged, without those of merges inside them.
    pub(super) merged: Vec<usize>,
}

/// The commits of `range`, newest first and each before its parents.
pub(super) fn commits(git: &Git, range: &str) -> Result<Vec<Commit>> {
    // `rev-list` is plumbing: no setting of the user's adds signatures or notes to its output.
    let format = "--format=%x00%H%n%P%n%an <%ae>%n%at%n%B";
    let log = git.run(&["rev-list", "--date-order", "--encoding=UTF-8", format, range, "--"])?;
    let log = String::from_utf8_lossy(&log);
    let records: Vec<&str> = log.split('\0').skip(1).collect();
    let parse = |(position, record): (usize, &&str)| {
        // Each record but the last ends with the `commit ID` line that opens the next.
        let is_last = position + 1 == records.len();
        let record = if is_last { record } else { record.rsplit_once("\ncommit ")?.0 };
        let mut fields = record.splitn(5, '\n');
        Some(Commit {
            id: fields.next()?.to_owned(),
            parents: fields.next()?.split_whitespace().map(Into::into).collect(),
            author: fields.next()?.to_owned(),
            time: fields.next()?.parse().unwrap_or_default(),
            message: fields.next().unwrap_or_default().trim().replace('\r', ""),
            merged_by: None,
            merged: Vec::new(),
        })
    };
    let mut commits: Vec<Commit> = records.iter().enumerate().filter_map(parse).collect();
    link_merges(&mut commits);
    Ok(commits)
}

/// Gives each commit of a branch to the earliest merge that reaches it.
fn link_merges(commits: &mut [Commit]) {
    let positions: HashMap<&str, usize> = commits
        .iter()
        .enumerate()
        .map(|(position, commit)| (commit.id.as_str(), position))
        .collect();
    let parents: Vec<Vec<Option<usize>>> = commits
        .iter()
        .map(|commit| commit.parents.iter().map(|id| positions.get(id.as_str()).copied()).collect())
        .collect();
    let mut seen = vec![false; commits.len()];
    let mut branches = vec![((!commits.is_empty()).then_some(0), None::<usize>)];
    while let Some((mut next, merge)) = branches.pop() {
        while let Some(position) = next.filter(|&position| !seen[position]) {
            seen[position] = true;
            commits[position].merged_by = merge;
            if let Some(merge) = merge {
                commits[merge].merged.push(position);
                commits[merge].time = commits[merge].time.min(commits[position].time);
            }
            branches.extend(parents[position].iter().skip(1).map(|&tip| (tip, Some(position))));
            next = parents[position].first().copied().flatten();
        }
    }
}

/// The merges that brought in the commit at `position`, innermost first.
pub(super) fn merges_of(commits: &[Commit], position: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(commits[position].merged_by, |&merge| commits[merge].merged_by)
}

/// One file of a commit. A side is `None` where there is no regular file.
pub(super) struct Changed {
    /// The path before the commit, or after it for a new file.
    pub(super) path: String,
    /// The path after a rename.
    pub(super) renamed: Option<String>,
    pub(super) old_blob: Option<String>,
    pub(super) new_blob: Option<String>,
}

/// For each `(commit, base)`, the files that differ. Paths are relative to git's folder.
pub(super) fn changes(git: &Git, pairs: &[(&str, &str)]) -> Result<Vec<Vec<Changed>>> {
    let input: String =
        pairs.iter().flat_map(|&(commit, base)| [commit, " ", base, "\n"]).collect();
    let diff = |renames: &str| {
        let args = ["diff-tree", "--stdin", "--always", "--raw", "--relative", "-r", "-z", "-l400"];
        offline(git).feed(&[&args[..], &[renames]].concat(), input.as_str())
    };
    // Git reads files to find one that was renamed and edited, and a clone may lack its largest.
    let output = diff("-M").or_else(|_| diff("-M100%")).map_err(unfetched)?;
    let output = String::from_utf8_lossy(&output);
    let mut all: Vec<Vec<Changed>> = Vec::with_capacity(pairs.len());
    let mut fields = output.split_terminator('\0');
    while let Some(field) = fields.next() {
        // ":old-mode new-mode old-blob new-blob status", then one path or two; else a commit's id.
        let facts: Vec<&str> = field.split(' ').collect();
        let ([old_mode, new_mode, old_blob, new_blob, status], Some(files)) =
            (&facts[..], all.last_mut())
        else {
            all.push(Vec::new());
            continue;
        };
        let blob = |mode: &str, id: &str| {
            mode.trim_start_matches(':').starts_with("100").then(|| id.to_owned())
        };
        files.push(Changed {
            path: fields.next().unwrap_or_default().to_owned(),
            renamed: status.starts_with('R').then(|| fields.next().unwrap_or_default().to_owned()),
            old_blob: blob(old_mode, old_blob),
            new_blob: blob(new_mode, new_blob),
        });
    }
    all.resize_with(pairs.len(), Vec::new);
    Ok(all)
}

/// What the files under git's folder are for at `commit`.
pub(super) fn layout(git: &Git, commit: &str) -> Result<Layout> {
    let git = offline(git);
    let listing = git.text(&["ls-tree", "-r", "-z", commit]).map_err(unfetched)?;
    // Each record is "mode type id<TAB>path".
    let records = listing.split('\0').filter_map(|record| record.split_once('\t'));
    let ids: HashMap<&str, &str> =
        records.filter_map(|(facts, path)| Some((path, facts.rsplit(' ').next()?))).collect();
    let mut objects = git.objects()?;
    Ok(Layout::read(ids.keys(), |path| {
        let bytes = objects.read(ids.get(path)?).ok()??;
        Some(ctxlab_io::decode(&bytes)?.text.into_owned())
    }))
}

/// The contents of some objects.
pub(super) struct Blobs(HashMap<String, Vec<u8>>);

impl Blobs {
    /// Reads the objects called `names`, which are ids or `commit:path`.
    pub(super) fn read(git: &Git, mut names: Vec<String>) -> Result<Self> {
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        let mut blobs = HashMap::new();
        let wanted = |size| if size <= MAX_BLOB_BYTES { size } else { 0 };
        let read = offline(git).read_objects(&names, wanted, |name, blob| {
            if let Some((bytes, ..=MAX_BLOB_BYTES)) = blob {
                blobs.insert(name.clone(), bytes.to_vec());
            }
        });
        read.map_err(unfetched)?;
        Ok(Self(blobs))
    }

    pub(super) fn text(&self, name: &str) -> Option<std::borrow::Cow<'_, str>> {
        ctxlab_io::decode(self.0.get(name)?).map(|decoded| decoded.text)
    }
}

/// A partial clone would otherwise fetch each missing blob from its remote, one request at a time.
fn offline(git: &Git) -> Git {
    git.clone().env("GIT_NO_LAZY_FETCH", "1")
}

/// The likeliest reason why git cannot read a commit's files is that a partial clone lacks them.
fn unfetched(error: GitError) -> Error {
    let (dir, problem) = match error {
        GitError::Failed { dir, command, message, .. } => {
            (dir, format!("`git {command}` failed: {message}"))
        }
        GitError::Unreadable { dir, .. } => (dir, "git stopped reading objects".to_owned()),
        other => return ctxlab_io::Error::from(other).into(),
    };
    ctxlab_io::Error::invalid(dir.display(), None, problem, REFETCH).into()
}
