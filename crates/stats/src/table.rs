//! The score table, held in one canonical order so that no result depends on the order of rows.

use std::collections::BTreeMap;

use crate::{Measure, TableBuilder, math};

/// One run's result.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row<'a> {
    /// The task's id.
    pub task: &'a str,
    /// The arm's name.
    pub arm: &'a str,
    /// Which repeat of the task under the arm this is.
    pub replicate: u32,
    /// The score; `None` for a failed run.
    pub score: Option<f64>,
    /// The tokens that the run used, over all its attempts.
    pub tokens: Option<f64>,
    /// The money that it cost, over all its attempts.
    pub cost: Option<f64>,
    /// What it was billed, if `cost` is repriced. A conclusion must hold for both figures.
    pub billed: Option<f64>,
    /// How long it took.
    pub seconds: Option<f64>,
    /// Whether the score came only after an attempt that failed for an unknown cause. That attempt
    /// may have been the arm's own result, so a conclusion must hold whatever this run scored.
    pub retried: bool,
    /// The task's repository, or empty.
    pub repo: &'a str,
    /// The task's class, or empty.
    pub class: &'a str,
    /// False for a control, which enters no decision.
    pub pooled: bool,
    pub(crate) line: Option<u64>,
}

impl<'a> Row<'a> {
    /// A pooled run, without tokens, repository or class.
    pub fn new(task: &'a str, arm: &'a str, replicate: u32, score: Option<f64>) -> Self {
        Self {
            task,
            arm,
            replicate,
            score,
            tokens: None,
            cost: None,
            billed: None,
            seconds: None,
            retried: false,
            repo: "",
            class: "",
            pooled: true,
            line: None,
        }
    }

    /// Sets the tokens that the run used.
    #[must_use]
    pub fn tokens(self, tokens: impl Into<Option<f64>>) -> Self {
        Self { tokens: tokens.into(), ..self }
    }

    /// Sets the money that the run cost.
    #[must_use]
    pub fn cost(self, cost: impl Into<Option<f64>>) -> Self {
        Self { cost: cost.into(), ..self }
    }

    /// Sets what the run was billed, if its cost is repriced.
    #[must_use]
    pub fn billed(self, billed: impl Into<Option<f64>>) -> Self {
        Self { billed: billed.into(), ..self }
    }

    /// Sets how long the run took.
    #[must_use]
    pub fn seconds(self, seconds: impl Into<Option<f64>>) -> Self {
        Self { seconds: seconds.into(), ..self }
    }

    /// Sets whether the score came only after an attempt that failed for an unknown cause.
    #[must_use]
    pub fn retried(self, retried: bool) -> Self {
        Self { retried, ..self }
    }

    /// Sets the task's repository.
    #[must_use]
    pub fn repo(self, repo: &'a str) -> Self {
        Self { repo, ..self }
    }

    /// Sets the task's class.
    #[must_use]
    pub fn class(self, class: &'a str) -> Self {
        Self { class, ..self }
    }

    /// Sets whether the task enters decisions.
    #[must_use]
    pub fn pooled(self, pooled: bool) -> Self {
        Self { pooled, ..self }
    }

    /// Sets the line that errors cite. Without it, they count rows from 1.
    #[must_use]
    pub fn line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }
}

/// What a table knows about a task.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskInfo {
    /// The task's id.
    pub id: String,
    /// Its repository, or empty.
    pub repo: String,
    /// Its class, or empty.
    pub class: String,
    /// False for a control.
    pub pooled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Run {
    pub(crate) task: usize,
    pub(crate) arm: usize,
    pub(crate) replicate: u32,
    pub(crate) score: Option<f64>,
    pub(crate) tokens: Option<f64>,
    pub(crate) cost: Option<f64>,
    pub(crate) billed: Option<f64>,
    pub(crate) seconds: Option<f64>,
    pub(crate) retried: bool,
}

impl Run {
    /// The score, or `None` if the run got it only on a retry.
    pub(crate) fn trusted(&self) -> Option<f64> {
        self.score.filter(|_| !self.retried)
    }

    pub(crate) fn spent(&self, measure: Measure) -> Option<f64> {
        match measure {
            Measure::Cost => self.cost,
            Measure::Tokens => self.tokens,
            Measure::Seconds => self.seconds,
        }
    }

    pub(crate) fn key(&self) -> (usize, usize, u32) {
        (self.task, self.arm, self.replicate)
    }
}

/// The runs of one task under one arm, summed up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell {
    pub(crate) task: usize,
    /// Where its runs start among those that were summed up.
    pub(crate) start: usize,
    pub(crate) scored: usize,
    pub(crate) failed: usize,
    /// The mean score; `None` if every run failed.
    pub(crate) mean: Option<f64>,
    /// Squared deviations of the scores from `mean`.
    pub(crate) squares: f64,
    pub(crate) tokens: Option<f64>,
    pub(crate) cost: Option<f64>,
    pub(crate) seconds: Option<f64>,
}

impl Cell {
    /// Its own runs among `all` those that were summed up.
    pub(crate) fn runs<'a>(&self, all: &'a [Run]) -> &'a [Run] {
        &all[self.start..self.start + self.scored + self.failed]
    }
}

/// Scores by task, arm and replicate.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// Sorted by id.
    pub(crate) tasks: Vec<TaskInfo>,
    /// Sorted.
    pub(crate) arms: Vec<String>,
    /// Sorted by [`Run::key`].
    pub(crate) runs: Vec<Run>,
    pub(crate) scale: [f64; 2],
    /// False where the scale is only the range of the scores, so that its ends are no limits.
    pub(crate) is_bounded: bool,
}

impl Table {
    /// Starts an empty table.
    pub fn builder() -> TableBuilder {
        TableBuilder::default()
    }

    /// A table of `rows`, with its scale inferred as [`TableBuilder::scale`] describes.
    pub fn from_rows<'a>(rows: impl IntoIterator<Item = Row<'a>>) -> Result<Self, crate::Error> {
        let mut builder = Self::builder();
        rows.into_iter().try_for_each(|row| builder.push(row))?;
        builder.build()
    }

    /// The arms, in order of name.
    pub fn arms(&self) -> &[String] {
        &self.arms
    }

    /// The tasks, controls too, in order of id.
    pub fn tasks(&self) -> &[TaskInfo] {
        &self.tasks
    }

    /// The lowest and highest score possible.
    pub fn scale(&self) -> [f64; 2] {
        self.scale
    }

    /// Every run, by task, then arm, then replicate.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.runs.iter().map(|run| {
            let task = &self.tasks[run.task];
            Row::new(&task.id, &self.arms[run.arm], run.replicate, run.score)
                .tokens(run.tokens)
                .cost(run.cost)
                .billed(run.billed)
                .seconds(run.seconds)
                .retried(run.retried)
                .repo(&task.repo)
                .class(&task.class)
                .pooled(task.pooled)
        })
    }

    /// The task with this id.
    pub fn task(&self, id: &str) -> Option<&TaskInfo> {
        self.task_index(id).map(|index| &self.tasks[index])
    }

    /// The mean over replicates of a task under an arm, if any of them has a score.
    pub fn mean(&self, task: &str, arm: &str) -> Option<f64> {
        let cell = (self.task_index(task)?, self.arm_index(arm)?);
        let start = self.runs.partition_point(|run| (run.task, run.arm) < cell);
        let runs = self.runs[start..].iter().take_while(|run| (run.task, run.arm) == cell);
        math::mean(runs.filter_map(|run| run.score))
    }

    /// The table of the tasks that `keep` accepts, with the same arms and scale.
    #[must_use]
    pub fn filter(&self, mut keep: impl FnMut(&TaskInfo) -> bool) -> Self {
        let (mut tasks, mut runs) = (Vec::new(), Vec::new());
        for (task, of_task) in self.by_task().filter(|(task, _)| keep(task)) {
            runs.extend(of_task.iter().map(|run| Run { task: tasks.len(), ..*run }));
            tasks.push(task.clone());
        }
        Self { tasks, arms: self.arms.clone(), runs, ..*self }
    }

    /// The table with these arms too, so that a rule may name one that has no runs yet.
    #[must_use]
    pub fn with_arms(mut self, arms: &[impl AsRef<str>]) -> Self {
        let known = self.arms.clone();
        self.arms.extend(arms.iter().map(|arm| arm.as_ref().to_owned()));
        self.arms.sort_unstable();
        self.arms.dedup();
        let moved: Vec<usize> = known.iter().filter_map(|arm| self.arm_index(arm)).collect();
        self.runs.iter_mut().for_each(|run| run.arm = moved[run.arm]);
        self
    }

    /// The score of a run that solved nothing.
    pub(crate) fn floor(&self) -> f64 {
        if self.is_bounded { self.scale[0] } else { self.scale[0].min(0.0) }
    }

    fn task_index(&self, id: &str) -> Option<usize> {
        self.tasks.binary_search_by(|task| task.id.as_str().cmp(id)).ok()
    }

    pub(crate) fn arm_index(&self, name: &str) -> Option<usize> {
        self.arms.binary_search_by(|arm| arm.as_str().cmp(name)).ok()
    }

    pub(crate) fn by_task(&self) -> impl Iterator<Item = (&TaskInfo, &[Run])> {
        self.runs.chunk_by(|a, b| a.task == b.task).map(|runs| (&self.tasks[runs[0].task], runs))
    }

    /// For each arm, its cells in task order, over `runs` in the table's order.
    pub(crate) fn cells<'a>(&'a self, runs: &[Run]) -> Cells<'a> {
        let mut cells = vec![Vec::new(); self.arms.len()];
        let mut start = 0;
        for runs in runs.chunk_by(|a, b| (a.task, a.arm) == (b.task, b.arm)) {
            let values = runs.iter().filter_map(|run| run.score);
            let scored = values.clone().count();
            cells[runs[0].arm].push(Cell {
                task: runs[0].task,
                start,
                scored,
                failed: runs.len() - scored,
                mean: math::mean(values.clone()),
                squares: math::squares(values),
                tokens: math::mean(runs.iter().filter_map(|run| run.tokens)),
                cost: math::mean(runs.iter().filter_map(|run| run.cost)),
                seconds: math::mean(runs.iter().filter_map(|run| run.seconds)),
            });
            start += runs.len();
        }
        self.arms.iter().map(String::as_str).zip(cells).collect()
    }
}

/// Each arm's cells, in task order.
pub(crate) type Cells<'a> = BTreeMap<&'a str, Vec<Cell>>;

/// The cells of two arms on the tasks where both were run.
pub(crate) fn pair<'a>(arm: &'a [Cell], baseline: &'a [Cell]) -> Vec<[&'a Cell; 2]> {
    let partner = |cell: &'a Cell| {
        let index = baseline.binary_search_by_key(&cell.task, |other| other.task).ok()?;
        Some([cell, &baseline[index]])
    };
    arm.iter().filter_map(partner).collect()
}

/// The first cell's mean less the second's, where both have one.
pub(crate) fn difference([arm, baseline]: &[&Cell; 2]) -> Option<f64> {
    let difference = arm.mean? - baseline.mean?;
    Some(if difference.abs() <= math::TIE { 0.0 } else { difference })
}
