//! The commits that led to the corpus: what each said, and which files it changed.
//!
//! Only the pinned commit and its ancestors are ever listed, so a later fix cannot be seen.

mod ancestry;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use ctxlab_corpus::{Corpus, Git};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::ancestry::Ancestry;
use crate::cache::Cache;
use crate::error::{Error, Result};
use crate::role::Role;
use crate::store::{Key, Records, key};
use crate::symbols::ByName;
use crate::terms::{each_word, hash};
use crate::text::against_mean;

/// A commit that changes more files than this is a sweep, and says nothing about any of them.
const MAX_FILES: usize = 30;
const MAX_BODY_BYTES: usize = 500;
const RECENT: f32 = 50.0;
const LONG_AGO: f32 = 1000.0;

/// What is remembered of histories from one index to the next.
#[derive(Debug, Default)]
pub(crate) struct HistoryCache {
    ancestry: Ancestry,
    commits: Records<Commit>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Commit {
    /// Hashes of the distinct terms of its subject.
    subject: Vec<u32>,
    /// Likewise for the terms that only its body has.
    body: Vec<u32>,
    paths: Vec<String>,
}

/// A commit that changed files which are still there.
struct LiveCommit {
    commit: Arc<Commit>,
    /// How many commits of its repository came after it.
    age: u32,
    files: Vec<u32>,
}

#[derive(Debug)]
pub(crate) struct Change {
    files: Range<u32>,
    /// What each of its files gets of it: one over the number of source files.
    pub(crate) share: f32,
    /// Its message's length against the mean.
    pub(crate) relative_length: f32,
}

#[derive(Debug)]
pub(crate) struct History {
    pub(crate) changes: Vec<Change>,
    files: Vec<u32>,
    /// For each term, the changes that use it, and whether in the subject.
    uses: ByName<(u32, bool)>,
    /// Each file's shares of all changes, against the mean.
    pub(crate) churn: Vec<f32>,
    /// How much each file changed in about the last [`RECENT`] commits.
    pub(crate) recent_churn: Vec<f32>,
    /// How much each file changed along with other source and a test, in about the last [`LONG_AGO`].
    pub(crate) joint_churn: Vec<f32>,
}

impl History {
    pub(crate) fn open(corpus: &Corpus, roles: &[Role], cache: &Cache) -> Result<Self> {
        let found = find_changes(corpus, cache)?;
        let uses = found.par_iter().enumerate().flat_map_iter(|(at, LiveCommit { commit, .. })| {
            let terms = commit.subject.iter().map(|&term| (term, true));
            let terms = terms.chain(commit.body.iter().map(|&term| (term, false)));
            terms.map(move |(term, in_subject)| (u64::from(term), (at as u32, in_subject)))
        });
        let uses = ByName::new(&uses.collect::<Vec<_>>());
        let length = |LiveCommit { commit, .. }: &LiveCommit| {
            (commit.subject.len() + commit.body.len()) as u32
        };
        let lengths = against_mean(&found.iter().map(length).collect::<Vec<_>>());
        let (mut changes, mut files) = (Vec::new(), Vec::new());
        let (mut churn, mut recent) = (vec![0.0; roles.len()], vec![0.0_f32; roles.len()]);
        let mut joint = vec![0.0_f32; roles.len()];
        for (change, relative_length) in found.iter().zip(lengths) {
            let sources = change.files.iter().filter(|&&file| roles[file as usize] == Role::Source);
            let share = 1.0 / sources.count().max(1) as f32;
            let has_test = change.files.iter().any(|&file| roles[file as usize] == Role::Test);
            let jointness =
                f32::from(has_test) * (1.0 - share) * (-(changes.len() as f32) / LONG_AGO).exp();
            for &file in &change.files {
                joint[file as usize] += jointness;
                churn[file as usize] += share;
                recent[file as usize] += (-(change.age as f32) / RECENT).exp();
            }
            let start = files.len() as u32;
            files.extend(&change.files);
            changes.push(Change { files: start..files.len() as u32, share, relative_length });
        }
        let touched = churn.iter().filter(|&&shares| shares > 0.0).count().max(1);
        let mean = churn.iter().sum::<f32>().max(f32::MIN_POSITIVE) / touched as f32;
        let churn = churn.into_iter().map(|shares| shares / mean).collect();
        Ok(Self {
            changes,
            files,
            uses,
            churn,
            recent_churn: recent.into_iter().map(f32::ln_1p).collect(),
            joint_churn: joint.into_iter().map(f32::ln_1p).collect(),
        })
    }

    /// The position of each change that uses `term`, with 1 for its subject or a half for its body.
    pub(crate) fn uses(&self, term: &str) -> impl ExactSizeIterator<Item = (usize, f32)> + use<'_> {
        let uses = self.uses.get_hashed(u64::from(term_hash(term)));
        uses.map(|(at, in_subject)| (at as usize, if in_subject { 1.0 } else { 0.5 }))
    }

    pub(crate) fn files_of(&self, change: &Change) -> &[u32] {
        &self.files[change.files.start as usize..change.files.end as usize]
    }
}

fn term_hash(term: &str) -> u32 {
    (hash(term) >> 16) as u32
}

/// Each repository's changes, the latest first.
fn find_changes(corpus: &Corpus, cache: &Cache) -> Result<Vec<LiveCommit>> {
    let started = Instant::now();
    let (shelf, known) = (cache.shelf(corpus, "ancestry"), &cache.history);
    let repos = corpus.repos().par_iter().enumerate();
    let listings: Vec<(usize, &Git, Vec<Arc<str>>)> = repos
        .filter_map(|(at, repo)| Some((at, repo.git()?, repo.git_dir()?, repo.commit()?)))
        .map(|(repo, git, dir, head)| Ok((repo, git, known.ancestry.list(git, dir, head, &shelf)?)))
        .collect::<Result<_>>()?;
    let listed: Vec<(usize, u32, &str)> = (listings.iter().enumerate())
        .flat_map(|(at, (_, _, ids))| (0..).zip(ids).map(move |(age, id)| (at, age, &**id)))
        .collect();
    let keys: Vec<Key> = listed.par_iter().map(|(_, _, id)| key(&[id.as_bytes()])).collect();
    let read_all = |missing: &[usize]| {
        let runs = missing.chunk_by(|&a, &b| listed[a].0 == listed[b].0);
        // Each git process starts with an empty cache of trees, so small batches repeat work.
        let batches: Vec<&[usize]> = runs.flat_map(|run| run.chunks(2500)).collect();
        let read = batches.into_par_iter().map(|batch| {
            let ids: Vec<&str> = batch.iter().map(|&at| listed[at].2).collect();
            read_commits(listings[listed[batch[0]].0].1, &ids)
        });
        Ok(read.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    };
    let (commits, read) = known.commits.get(&cache.shelf(corpus, "commits"), &keys, read_all)?;
    tracing::debug!(commits = commits.len(), read, elapsed = ?started.elapsed(), "read the history");

    let successors = Successors::new(corpus);
    let change = |(commit, (at, age, _)): (Arc<Commit>, (usize, u32, &str))| {
        let mut files: Vec<u32> =
            commit.paths.iter().filter_map(|path| successors.of(listings[at].0, path)).collect();
        files.sort_unstable();
        files.dedup();
        (!files.is_empty()).then_some(LiveCommit { commit, age, files })
    };
    Ok(commits.into_par_iter().zip(listed).filter_map(change).collect())
}

/// Finds today's file for a path in an old commit, without reading any old content.
struct Successors<'a> {
    by_path: FxHashMap<(usize, &'a str), u32>,
    /// By the file's name with its folder's, and alone. `None` where several files end so.
    by_ending: FxHashMap<(usize, &'a str), Option<u32>>,
}

impl<'a> Successors<'a> {
    fn new(corpus: &'a Corpus) -> Self {
        let mut successors =
            Self { by_path: FxHashMap::default(), by_ending: FxHashMap::default() };
        for (position, file) in (0..).zip(corpus.files()) {
            successors.by_path.insert((file.repo(), file.repo_path()), position);
            for ending in endings(file.repo_path()) {
                let entry = successors.by_ending.entry((file.repo(), ending));
                entry.and_modify(|only| *only = None).or_insert(Some(position));
            }
        }
        successors
    }

    /// The same path; else the only file that ends like it, which follows a move to another folder,
    /// and serves a corpus that is one folder of its repository.
    fn of(&self, repo: usize, path: &str) -> Option<u32> {
        let moved = || endings(path).find_map(|ending| *self.by_ending.get(&(repo, ending))?);
        self.by_path.get(&(repo, path)).copied().or_else(moved)
    }
}

/// `b/c` and `c` for `a/b/c`.
fn endings(path: &str) -> impl Iterator<Item = &str> {
    let mut starts = memchr::memrchr_iter(b'/', path.as_bytes()).map(|slash| slash + 1).chain([0]);
    let (name, folder) = (starts.next(), starts.next());
    folder.into_iter().chain(name).map(|start| &path[start..])
}

/// One commit for each id, in order.
fn read_commits(git: &Git, ids: &[&str]) -> Result<Vec<Commit>> {
    // Spelt out against the user's settings; a partial clone must not fetch what it lacks.
    let options = "-c protocol.allow=never -c diff.relative=false log --no-walk=unsorted -z --name-only \
        --no-renames --no-show-signature --no-color --encoding=UTF-8 --format=%x00%H%x00%B";
    let arguments: Vec<&str> = options.split(' ').chain(["--stdin", "--"]).collect();
    let output = git.feed(&arguments, ids.join("\n") + "\n");
    let output = output.map_err(Error::History)?;
    let output = String::from_utf8_lossy(&output);
    let mut fields = output.split('\0').peekable();
    let mut found = FxHashMap::default();
    // Each commit is an empty field, its id, its message, then its paths, which are never empty.
    while let (Some(_), Some(id), Some(message)) = (fields.next(), fields.next(), fields.next()) {
        let paths = std::iter::from_fn(|| fields.next_if(|field| !field.is_empty()));
        let paths: Vec<String> =
            paths.map(|path| path.trim_start_matches('\n').to_owned()).collect();
        if paths.len() <= MAX_FILES {
            let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
            let subject = distinct_terms(subject, &[]);
            found.insert(id, Commit { body: distinct_terms(body, &subject), subject, paths });
        }
    }
    Ok(ids.iter().map(|id| found.remove(id).unwrap_or_default()).collect())
}

fn distinct_terms(text: &str, except: &[u32]) -> Vec<u32> {
    let mut terms = Vec::new();
    let text = &text[..text.floor_char_boundary(MAX_BODY_BYTES)];
    each_word(text, |_, _, word| terms.extend(word.iter().map(term_hash)));
    terms.sort_unstable();
    terms.dedup();
    terms.retain(|term| !except.contains(term));
    terms
}
