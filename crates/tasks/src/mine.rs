//! Tasks from a git history: a fix's message or issue is the question, its source files the gold.

mod candidates;
mod change;
mod filters;
mod gold;
mod history;
mod issues;
mod message;
#[cfg(feature = "syntax")]
mod repair;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ctxlab_corpus::Layout;
use ctxlab_io::{Git, GitError};
use rayon::prelude::*;
use serde::Serialize;

pub use filters::{Dropped, Filters, Funnel, Leaks};
pub use issues::Issues;
#[cfg(feature = "syntax")]
pub use repair::{Progress, RepairMiner, Step};

use crate::error::{Error, Result};
use crate::leak::{answer_in_question, redact};
use crate::task::Task;
use candidates::Candidate;
use gold::{Fixed, GoldFinder};
use history::Commit;
use message::ChangeKind;

/// Fixes to one git process: enough to spread the cost of its start, and few enough to bound memory.
const BATCH: usize = 400;

/// What the tasks will ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    /// The files to change.
    Localisation,
    /// The change itself. The tasks are then only candidates, which their tests have yet to prove.
    Repair,
}

/// Mines one repository, bare or not. A folder inside a work tree means only that folder.
#[derive(Clone, Debug)]
#[must_use]
pub struct Miner {
    path: PathBuf,
    name: Option<String>,
    rev: String,
    filters: Filters,
    issues: Issues,
    at_least: usize,
    limit: usize,
    purpose: Purpose,
}

/// The tasks of a history, and what became of its other commits.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mined {
    /// Newest first. Among repair tasks, those with very many tests come later, and chores last.
    pub tasks: Vec<Task>,
    /// The newest commit that was read.
    pub head: String,
    /// The filters as they were applied: widened if they had to be, and `freeze` as a commit.
    pub filters: Filters,
    /// How many commits each filter dropped.
    pub funnel: Funnel,
}

impl Miner {
    /// Mines `HEAD` of the repository at `path`, with the default filters.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            name: None,
            rev: "HEAD".into(),
            filters: Filters::default(),
            issues: Issues::default(),
            at_least: 1,
            limit: usize::MAX,
            purpose: Purpose::Localisation,
        }
    }

    /// Sets the tasks' `repo`, which is otherwise the name of the folder.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Mines the history of `rev`.
    pub fn rev(self, rev: impl Into<String>) -> Self {
        Self { rev: rev.into(), ..self }
    }

    /// Sets the filters.
    pub fn filters(self, filters: Filters) -> Self {
        Self { filters, ..self }
    }

    /// Asks the issue that a fix closed, where there is one, in place of the fix's message.
    pub fn issues(self, issues: Issues) -> Self {
        Self { issues, ..self }
    }

    /// Keeps only the newest tasks, this many.
    pub fn limit(self, tasks: usize) -> Self {
        Self { limit: tasks, ..self }
    }

    /// Makes fewer than this many tasks an [`Error::TooLittleHistory`]. The default is one.
    pub fn at_least(self, tasks: usize) -> Self {
        Self { at_least: tasks, ..self }
    }

    /// Reads the history. The repository is not changed.
    pub fn mine(&self) -> Result<Mined> {
        self.mine_where(|_| true)
    }

    /// Like [`Self::mine`], but a task that is not `usable` is dropped, and does not count towards
    /// the limit.
    pub fn mine_where(&self, mut usable: impl FnMut(&Task) -> bool) -> Result<Mined> {
        if !self.path.is_dir() {
            return Err(ctxlab_io::Error::invalid(
                self.path.display(),
                None,
                "no such folder, or not a folder",
                "name a git repository",
            )
            .into());
        }
        let git = Git::new(&self.path);
        let shallow = git.is_shallow().map_err(|error| match error {
            GitError::NotARepository { dir, .. } => Error::NotARepository { path: dir },
            other => other.into(),
        })?;
        let too_little =
            |needed, funnel| Error::TooLittleHistory { path: self.path.clone(), needed, funnel };
        let head = match git.resolve(&self.rev) {
            Err(_) if git.run(&["rev-list", "-n1", "--all"])?.is_empty() => {
                return Err(too_little(self.at_least, Funnel::default()));
            }
            head => head?,
        };
        let mut filters = match self.purpose {
            Purpose::Localisation => self.filters.clone().for_localisation(),
            Purpose::Repair => self.filters.clone().for_repairs(),
        };
        filters.freeze = filters.freeze.map(|rev| git.resolve(&rev)).transpose()?;
        let range =
            filters.freeze.as_ref().map_or(head.clone(), |freeze| format!("{freeze}..{head}"));
        let commits = history::commits(&git, &range)?;
        let layout = history::layout(&git, &head)?;

        let limit = self.limit;
        let (mut tasks, mut funnel) = self.sift(&git, &layout, &commits, &filters, &mut usable)?;
        // A terse history is better served by short questions than by none.
        let terse = |below: usize, words: usize| {
            let below = if filters.min_words.is_none() { below } else { 0 };
            (below, Filters { min_words: Some(words), ..filters.clone() }, false)
        };
        let fallbacks = [
            terse(30, 2),
            terse(10, 1),
            (filters.widen_below.unwrap_or(1), filters.widened(), true),
        ];
        for (below, wider, widened) in fallbacks {
            if tasks.len() < below.min(limit) {
                let (more, account) = self.sift(&git, &layout, &commits, &wider, &mut usable)?;
                // On a tie, the funnel of shorter questions shows better what else went wrong.
                if more.len() >= tasks.len() + usize::from(widened) {
                    (tasks, funnel, filters) = (more, Funnel { widened, ..account }, wider);
                }
            }
        }
        filters.min_words = Some(filters.words());
        funnel.shallow = shallow;
        if tasks.len() < self.at_least.min(limit) {
            return Err(too_little(self.at_least.min(limit), funnel));
        }
        Ok(Mined { tasks, head, filters, funnel })
    }

    fn sift(
        &self,
        git: &Git,
        layout: &Layout,
        commits: &[Commit],
        filters: &Filters,
        usable: &mut impl FnMut(&Task) -> bool,
    ) -> Result<(Vec<Task>, Funnel)> {
        let mut funnel = Funnel { commits: commits.len(), ..Funnel::default() };
        let name = self.name.clone().unwrap_or_else(|| repository_name(&self.path));
        let issues = self.issues.of(git, &name);
        let candidates: Vec<Candidate> = candidates::read(commits, filters, &issues, self.purpose)
            .into_iter()
            .filter_map(|candidate| candidate.map_err(|reason| funnel.count(reason)).ok())
            .collect();
        let finder = GoldFinder::new(git, layout, filters, self.purpose)?;
        let limit = self.limit;
        // Under a limit, the work goes in waves so that it can stop early.
        let batch = limit.saturating_mul(2).clamp(16, BATCH);
        let wave = if limit < candidates.len() {
            batch * rayon::current_num_threads()
        } else {
            usize::MAX
        };
        let (mut tasks, mut kept) = (Vec::new(), HashSet::new());
        for wave in candidates.chunks(wave) {
            let needed = if tasks.len() < limit { wave } else { &[] };
            let found = needed.par_chunks(batch).map(|batch| {
                finder.find(&batch.iter().map(|fix| &commits[fix.position]).collect::<Vec<_>>())
            });
            let mut found = found.collect::<Result<Vec<_>>>()?.into_iter().flatten();
            for candidate @ &Candidate { position, .. } in wave {
                let gold =
                    found.next().filter(|_| tasks.len() < limit).unwrap_or(Err(Dropped::OverLimit));
                let is_part =
                    history::merges_of(commits, position).any(|merge| kept.contains(&merge));
                let gold = Dropped::PartOfMerge.when(is_part).and(gold);
                let fix = &commits[position];
                match gold.and_then(|gold| Ok((task(&name, fix, candidate, &gold, filters)?, gold)))
                {
                    Ok((task, _)) if !usable(&task) => funnel.count(Dropped::Unusable),
                    Ok((task, gold)) => {
                        kept.insert(position);
                        tasks.push((task, fix, gold));
                    }
                    Err(reason) => funnel.count(reason),
                }
            }
        }
        let tasks: Vec<Task> = match self.purpose {
            Purpose::Localisation => tasks.into_iter().map(|(task, ..)| task).collect(),
            Purpose::Repair => in_order_of_trial(tasks, &mut funnel),
        };
        funnel.kept = tasks.len();
        let (commits, words) = (funnel.commits, filters.words());
        tracing::info!(repo = name, commits, words, tasks = funnel.kept, "mined the history");
        Ok((tasks, funnel))
    }
}

/// The candidates for repair tasks, each with its size and kind as its tier. Of commits that make
/// one change, as a backport and its original do, only the oldest is left. Chores go last, since
/// their tests seldom prove anything and they have little behaviour to ask for.
fn in_order_of_trial(found: Vec<(Task, &Commit, Vec<Fixed>)>, funnel: &mut Funnel) -> Vec<Task> {
    let (mut seen, mut tasks) = (HashSet::new(), Vec::new());
    for (mut task, commit, files) in found.into_iter().rev() {
        let size = match (files.len(), gold::lines_changed(&files)) {
            (1, ..=20) => "small",
            (..=3, ..=120) => "medium",
            _ => "large",
        };
        if !seen.insert(files) {
            funnel.count(Dropped::SameChange);
            continue;
        }
        let kind = ChangeKind::of(message::own_words(&commit.message));
        task.tier = Some(format!("{size} {}", kind.name()));
        tasks.push((kind == ChangeKind::Chore, task));
    }
    tasks.reverse();
    tasks.sort_by_key(|&(is_chore, _)| is_chore);
    tasks.into_iter().map(|(_, task)| task).collect()
}

fn task(
    repo: &str,
    fix: &Commit,
    candidate: &Candidate,
    gold: &[Fixed],
    filters: &Filters,
) -> Result<Task, Dropped> {
    let mut task =
        Task::new(format!("{}-{:.12}", repo.replace('/', "__"), fix.id), &candidate.question);
    task.repo = Some(repo.to_owned());
    task.rev = filters.freeze.clone().or_else(|| fix.parents.first().cloned());
    task.gold_files =
        gold.iter().filter(|file| !file.is_new).map(|file| file.path.clone()).collect();
    task.fix = Some(fix.id.clone());
    task.origin = Some(candidate.issue.map_or("commit".into(), |number| format!("issue {number}")));
    match filters.leaks {
        Leaks::Drop => Dropped::AnswerInQuestion.when(!answer_in_question(&task).is_empty())?,
        Leaks::Redact => {
            task.question = redact(&task.question, &task.gold_files);
            Dropped::Vague.when(message::is_vague(&task.question, filters.words()))?;
        }
        Leaks::Keep => {}
    }
    Ok(task)
}

/// What to call the repository at `path`: `owner/name` if it lies in folders of those names and
/// its origin agrees, and otherwise its folder's name.
fn repository_name(path: &Path) -> String {
    let full = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut folders =
        full.iter().rev().map(|part| part.to_string_lossy()).filter(|part| part != ".git");
    let (name, owner) = (folders.next().unwrap_or_default(), folders.next().unwrap_or_default());
    let name = name.trim_end_matches(".git");
    let origin = Git::new(path).text(&["config", "--get", "remote.origin.url"]).unwrap_or_default();
    let both = format!("{owner}/{name}");
    // A local origin's folder is nobody's owner.
    let is_hosted =
        origin.contains(':') && !origin.starts_with("file:") && !Path::new(&origin).is_absolute();
    if is_hosted && origin.trim_end_matches('/').trim_end_matches(".git").ends_with(&both) {
        both
    } else {
        name.to_owned()
    }
}
