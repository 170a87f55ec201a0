//! How a run got to its answer: what it read, how soon, and what it read by mistake.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use ctxlab_tasks::Span;
use serde::{Deserialize, Serialize};

use crate::average::{mean, share};

/// One tool call, as far as grading needs to know it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// Files that the result named, as a search or a listing does.
    pub offered: Vec<String>,
    /// Files whose text was shown, with the lines that were.
    pub opened: Vec<Span>,
    /// Files that the call changed.
    pub edited: Vec<String>,
    /// The folder that the call listed.
    pub listed: Option<String>,
    /// Tokens that the run had used when the call was made.
    pub tokens: u64,
    /// The reply that asked for it, counted from 1, where that is known.
    pub turn: Option<u32>,
}

impl Step {
    /// A call that touched nothing, made after `tokens` were used.
    pub fn new(tokens: u64) -> Self {
        Self { tokens, ..Self::default() }
    }
}

/// Where a task's gold and its confusables lie.
#[derive(Clone, Debug)]
pub struct Landmarks {
    gold: Vec<Vec<Span>>,
    confusables: Vec<Span>,
    needs_edit: bool,
}

/// When a run first got somewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    /// It did not. This is no number, and enters no mean.
    Never,
    /// It did.
    At {
        /// Tool calls up to and including the one that got there.
        calls: usize,
        /// Tokens used before that call.
        tokens: u64,
    },
}

impl Reach {
    /// The number of calls, unless it was never reached.
    pub fn calls(self) -> Option<usize> {
        match self {
            Self::Never => None,
            Self::At { calls, .. } => Some(calls),
        }
    }

    /// The tokens used, unless it was never reached.
    pub fn tokens(self) -> Option<u64> {
        match self {
            Self::Never => None,
            Self::At { tokens, .. } => Some(tokens),
        }
    }
}

/// The measures of one run's path. The default is a way that is unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trajectory {
    /// Tool calls in all.
    pub calls: usize,
    /// The first edit of a gold file or, for a question, the first read that completes a gold
    /// item. `None` if the task has no gold.
    pub first_gold: Option<Reach>,
    /// The first edit of any file. `None` for a question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_edit: Option<Reach>,
    /// The turn that made it, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turns_to_edit: Option<u32>,
    /// The share of gold items that were read. `None` if the task has no gold.
    pub recall: Option<f64>,
    /// Confusables that were opened.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wrong_files: Vec<String>,
    /// Folders that were listed and hold no gold at any depth.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wrong_folders: Vec<String>,
    /// Files that were opened and are neither gold nor confusables.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_files: Vec<String>,
    /// Gold files that a tool offered and the run did not open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<String>,
}

impl Trajectory {
    /// Confusables opened, and irrelevant folders browsed.
    pub(crate) fn wrong_reads(&self) -> usize {
        self.wrong_files.len() + self.wrong_folders.len()
    }
}

/// The lines read so far of each file.
#[derive(Default)]
struct LinesRead<'a>(BTreeMap<&'a str, Vec<RangeInclusive<u32>>>);

impl<'a> LinesRead<'a> {
    fn add(&mut self, span: &'a Span) {
        let ranges = self.0.entry(&span.path).or_default();
        let lines = span.lines.clone().unwrap_or(1..=u32::MAX);
        ranges.insert(ranges.partition_point(|known| known.start() <= lines.start()), lines);
    }

    /// A file counts once it is opened; a section or symbol once reads have shown all of it.
    fn covers(&self, span: &Span) -> bool {
        let Some(ranges) = self.0.get(span.path.as_str()) else { return false };
        let Some(lines) = &span.lines else { return true };
        let unread = ranges.iter().fold(u64::from(*lines.start()), |next, range| {
            if u64::from(*range.start()) <= next {
                next.max(u64::from(*range.end()) + 1)
            } else {
                next
            }
        });
        unread > u64::from(*lines.end())
    }

    fn touches(&self, span: &Span) -> bool {
        let meets = |read: &RangeInclusive<u32>| {
            span.lines.as_ref().is_none_or(|l| read.start() <= l.end() && l.start() <= read.end())
        };
        self.0.get(span.path.as_str()).is_some_and(|ranges| ranges.iter().any(meets))
    }
}

impl Landmarks {
    /// `gold` holds the spans of each gold item; reading any one span finds its item. A gold
    /// file in which a section or symbol is gold too counts through that alone.
    pub fn new(mut gold: Vec<Vec<Span>>, confusables: Vec<Span>) -> Self {
        let parts = gold.iter().flatten().filter(|span| span.lines.is_some());
        let narrowed: BTreeSet<String> = parts.map(|span| span.path.clone()).collect();
        gold.retain(|item| !matches!(&item[..], [Span { path, lines: None, .. }] if narrowed.contains(path)));
        Self { gold, confusables, needs_edit: false }
    }

    /// Whether the task is done by editing, so that the goal is the first edit of a gold file.
    #[must_use]
    pub fn needs_edit(self, needs_edit: bool) -> Self {
        Self { needs_edit, ..self }
    }

    /// Measures a run from its tool calls, in order.
    pub fn trace(&self, steps: &[Step]) -> Trajectory {
        let gold_spans = || self.gold.iter().flatten();
        let gold_files: BTreeSet<&str> = gold_spans().map(|span| span.path.as_str()).collect();
        let mut read = LinesRead::default();
        let (mut first_gold, mut first_edit) = (Reach::Never, Reach::Never);
        for (step, calls) in steps.iter().zip(1..) {
            step.opened.iter().for_each(|span| read.add(span));
            let here = Reach::At { calls, tokens: step.tokens };
            let arrives = || {
                if self.needs_edit {
                    step.edited.iter().any(|path| gold_files.contains(path.as_str()))
                } else {
                    !step.opened.is_empty() && gold_spans().any(|span| read.covers(span))
                }
            };
            if first_gold == Reach::Never && arrives() {
                first_gold = here;
            }
            if first_edit == Reach::Never && !step.edited.is_empty() {
                first_edit = here;
            }
        }
        let has_gold = !self.gold.is_empty();
        let found = self.gold.iter().filter(|item| item.iter().any(|span| read.covers(span)));
        // Reading a gold symbol shows its neighbours too, which is no mistake.
        let excused = |path: &str| gold_spans().any(|span| span.path == path && read.covers(span));
        let misled = self.confusables.iter().filter(|s| read.touches(s) && !excused(&s.path));
        let wrong_files = distinct(misled.map(|span| span.path.as_str()));
        let folders = steps.iter().filter_map(|step| step.listed.as_deref());
        let folders = folders.map(|folder| folder.trim_start_matches("./").trim_matches('/'));
        let holds_gold = |folder: &str| {
            let within =
                |path: &&str| path.strip_prefix(folder).is_some_and(|r| r.starts_with('/'));
            matches!(folder, "" | ".") || gold_files.iter().any(within)
        };
        let is_other = |path: &&str| {
            has_gold && !gold_files.contains(path) && !wrong_files.iter().any(|wrong| wrong == path)
        };
        let offered = steps.iter().flat_map(|step| &step.offered).map(String::as_str);
        Trajectory {
            calls: steps.len(),
            first_gold: has_gold.then_some(first_gold),
            first_edit: self.needs_edit.then_some(first_edit),
            turns_to_edit: first_edit
                .calls()
                .filter(|_| self.needs_edit)
                .and_then(|calls| steps[calls - 1].turn),
            recall: has_gold.then(|| share(found.count(), self.gold.len())),
            wrong_folders: distinct(folders.filter(|folder| has_gold && !holds_gold(folder))),
            other_files: distinct(read.0.keys().copied().filter(is_other)),
            passed_over: distinct(
                offered.filter(|path| gold_files.contains(path) && !read.0.contains_key(path)),
            ),
            wrong_files,
        }
    }
}

fn distinct<'a>(paths: impl Iterator<Item = &'a str>) -> Vec<String> {
    paths.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}

/// The trajectories of a group of runs, such as an arm's. A mean of nothing is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrajectorySummary {
    /// How many runs.
    pub runs: usize,
    /// Runs that reached gold.
    pub reached: usize,
    /// Runs that had gold to reach, and never did.
    pub never_reached: usize,
    /// Mean calls to the first gold, over the runs that reached it.
    pub calls_to_gold: Option<f64>,
    /// Mean tokens used before the first gold, over the runs that reached it.
    pub tokens_to_gold: Option<f64>,
    /// Mean tokens used before the first edit, over the runs that made one.
    pub tokens_to_edit: Option<f64>,
    /// Mean turns up to the first edit, over the runs that made one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turns_to_edit: Option<f64>,
    /// Mean share of gold items read.
    pub recall: Option<f64>,
    /// Mean confusables opened and irrelevant folders browsed.
    pub wrong_reads: Option<f64>,
    /// Total score over total tokens, times 1,000.
    pub score_per_1k_tokens: Option<f64>,
    /// Total score over total tool calls.
    pub score_per_call: Option<f64>,
}

impl TrajectorySummary {
    /// Sums up runs, each given with its score and all the tokens that it used.
    pub fn of<'a>(runs: impl IntoIterator<Item = (&'a Trajectory, f64, u64)>) -> Self {
        let runs: Vec<_> = runs.into_iter().collect();
        let paths = || runs.iter().map(|run| run.0);
        let goals = || paths().filter_map(|path| path.first_gold);
        let score: f64 = runs.iter().map(|run| run.1).sum();
        let per = |cost: f64| (cost > 0.0).then(|| score / cost);
        Self {
            runs: runs.len(),
            reached: goals().filter_map(Reach::calls).count(),
            never_reached: goals().filter(|&goal| goal == Reach::Never).count(),
            calls_to_gold: mean(goals().filter_map(Reach::calls).map(|calls| calls as f64)),
            tokens_to_gold: mean(goals().filter_map(Reach::tokens).map(|tokens| tokens as f64)),
            tokens_to_edit: mean(paths().filter_map(|p| Some(p.first_edit?.tokens()? as f64))),
            turns_to_edit: mean(paths().filter_map(|path| path.turns_to_edit).map(f64::from)),
            recall: mean(paths().filter_map(|path| path.recall)),
            wrong_reads: mean(paths().map(|path| path.wrong_reads() as f64)),
            score_per_1k_tokens: per(runs.iter().map(|run| run.2 as f64).sum::<f64>() / 1000.0),
            score_per_call: per(paths().map(|path| path.calls as f64).sum()),
        }
    }
}
