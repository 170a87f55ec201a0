//! Ranks each task at its own commit, and notes where its gold files land.

use std::path::{Path, PathBuf};

use anyhow::Context as _;
use ctxlab_corpus::{Corpus, Git, Source};
use ctxlab_experiment::Rerank;
use ctxlab_ranker::{Cache, Index, Overlap, Ranking, Signals};
use ctxlab_runner::Model;
use ctxlab_tasks::Task;
use indicatif::{ProgressBar, ProgressFinish};
use rayon::prelude::*;
use serde::Serialize;

use crate::source;

/// A case is a miss for the overlap diagnostic when a gold file is not in the top this many.
pub(super) const MISS_BEYOND: usize = 5;

/// Each gold file's place, from 1; `None` where the commit has no such text file.
pub(super) type Places = Vec<Option<usize>>;

#[derive(Debug, Serialize)]
pub(super) struct Case<'a> {
    pub(super) id: &'a str,
    pub(super) repo: &'a str,
    pub(super) places: Places,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) rerank: Option<Rerank>,
    /// The places before any reranking.
    #[serde(skip)]
    pub(super) first_stage: Places,
    /// The question names no gold file.
    pub(super) honest: bool,
    /// What the question shares with the paths of the gold files that were missed.
    #[serde(skip)]
    pub(super) missed: Vec<Overlap>,
    #[serde(skip)]
    pub(super) ablated: Vec<Places>,
}

/// A case for each task, in the tasks' order.
pub(super) fn rank_all<'a>(
    tasks: &'a [Task],
    repos: &Path,
    signals: &Signals,
    ablations: &[(&str, Signals)],
    reranker: Option<(&Model, usize)>,
) -> anyhow::Result<Vec<Case<'a>>> {
    // Every pin is checked before the first is ranked. In order of time, each commit is close to
    // the one before, so few files are read and parsed for it.
    let pins = tasks
        .par_iter()
        .map(|task| locate(task, repos).with_context(|| format!("task `{}`", task.id)));
    let pins: Vec<(PathBuf, i64)> =
        pins.collect::<Vec<_>>().into_iter().collect::<anyhow::Result<_>>()?;
    let mut order: Vec<usize> = (0..tasks.len()).collect();
    order.sort_by_key(|&at| (&pins[at], &tasks[at].rev));

    let bar = ProgressBar::new(tasks.len() as u64).with_finish(ProgressFinish::AndClear);
    let mut cases = Vec::new();
    let mut latest: Option<(&Path, Corpus)> = None;
    let cache = Cache::user();
    let same_pin = |a: &usize, b: &usize| pins[*a] == pins[*b] && tasks[*a].rev == tasks[*b].rev;
    for group in order.chunk_by(same_pin) {
        let (dir, rev) = (pins[group[0]].0.as_path(), &tasks[group[0]].rev);
        let corpus = match (rev, latest.take().filter(|(known, _)| *known == dir)) {
            (Some(rev), Some((_, corpus))) => corpus.at(rev)?,
            (Some(rev), None) => {
                let mut source = Source::git(dir, rev);
                // The cache is keyed by the repository's name, so the name includes the owner.
                if let Some(name) = tasks[group[0]].repo.as_ref().filter(|name| name.contains('/'))
                {
                    source = source.named(name.replace('/', "-"));
                }
                Corpus::builder().source(source).open()?
            }
            (None, _) => Corpus::builder().source(Source::folder(dir)).open()?,
        };
        let index = Index::open(&corpus, &cache)?;
        index.prepare(signals)?;
        for &at in group {
            cases.push((at, rank(&tasks[at], &index, signals, ablations, reranker)?));
            bar.inc(1);
        }
        latest = rev.is_some().then_some((dir, corpus));
    }
    cases.sort_by_key(|&(at, _)| at);
    Ok(cases.into_iter().map(|(_, case)| case).collect())
}

fn rank<'a>(
    task: &'a Task,
    index: &Index,
    signals: &Signals,
    ablations: &[(&str, Signals)],
    reranker: Option<(&Model, usize)>,
) -> anyhow::Result<Case<'a>> {
    let corpus = index.corpus();
    let places = |ranking: &Ranking<'_>| -> Places {
        task.gold_files.iter().map(|gold| ranking.place(task.file(corpus, gold)?.path())).collect()
    };
    let mut ranking = index.rank(&task.question, signals)?;
    let first_stage = places(&ranking);
    let rerank =
        reranker.map(|(model, budget)| Rerank::run(&mut ranking, model, budget)).transpose()?;
    let found = places(&ranking);
    let missed = (task.gold_files.iter().zip(&found))
        .filter(|(_, place)| place.is_none_or(|place| place > MISS_BEYOND))
        .map(|(gold, _)| Overlap::between(corpus, &task.question, gold));
    Ok(Case {
        id: &task.id,
        repo: task.repo.as_deref().unwrap_or("."),
        honest: !ctxlab_tasks::answer_in_question(task)
            .iter()
            .any(|leak| task.gold_files.contains(&leak.truth)),
        missed: missed.collect(),
        ablated: ablations
            .par_iter()
            .map(|(_, signals)| Ok(places(&index.rank(&task.question, signals)?)))
            .collect::<anyhow::Result<_>>()?,
        places: found,
        rerank,
        first_stage,
    })
}

/// A task's repository, and the time of its commit.
fn locate(task: &Task, repos: &Path) -> anyhow::Result<(PathBuf, i64)> {
    let dir = source::of_task(task, repos)?;
    let Some(rev) = &task.rev else { return Ok((dir, 0)) };
    let git = Git::new(&dir);
    let listed =
        git.text(&["rev-list", "--max-count=1", "--timestamp", &git.resolve(rev)?, "--"])?;
    Ok((dir, listed.split(' ').next().and_then(|time| time.parse().ok()).unwrap_or_default()))
}
