//! Runs that failed, are absent or were retried, and what they could have scored.
//!
//! The bounds are those of Manski (1989), which assume nothing about why a run is missing: each
//! gets the worst score for the candidate, and then the best. The interval that decides reaches
//! from the low end of the first case's interval to the high end of the second's.

use std::collections::{BTreeMap, BTreeSet};

use crate::paired::Analysis;
use crate::table::Run;
use crate::{Comparison, Interval};

/// One arm's runs of one task. There is at least one, if absent runs are counted.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Side<'a> {
    pub(crate) runs: &'a [Run],
    pub(crate) absent: usize,
}

impl Side<'_> {
    /// Its scores, with `fill` for each missing run.
    pub(crate) fn scores(&self, fill: f64) -> impl Iterator<Item = f64> {
        let made = self.runs.iter().map(move |run| run.trusted().unwrap_or(fill));
        made.chain(std::iter::repeat_n(fill, self.absent))
    }

    fn missing(&self) -> usize {
        self.absent + self.runs.iter().filter(|run| run.trusted().is_none()).count()
    }
}

/// A task that at least one of some arms has.
#[derive(Clone, Debug)]
pub(crate) struct TaskSides<'a> {
    pub(crate) task: usize,
    pub(crate) sides: Vec<Side<'a>>,
}

impl TaskSides<'_> {
    pub(crate) fn missing(&self) -> usize {
        self.sides.iter().map(Side::missing).sum()
    }
}

/// How an arm is replicated over the whole table.
#[derive(Default)]
struct Replication {
    /// The most runs that it has of any task.
    most: usize,
    replicates: BTreeSet<u32>,
}

impl Replication {
    /// How many runs the arm lacks of a task, given its `own` and those of `all` arms.
    ///
    /// An arm with fewer replicates throughout lacks none. One that has replicate 1 of some tasks
    /// and replicate 2 of others, where another arm has both, has lost one of each.
    fn absent(&self, own: &[Run], all: &[Side<'_>], most_of_any: usize) -> usize {
        let fullest = all.iter().map(|side| side.runs.len()).max().unwrap_or(0);
        let theirs = all.iter().flat_map(|side| side.runs).map(|run| run.replicate);
        let known: BTreeSet<u32> = theirs.filter(|n| self.replicates.contains(n)).collect();
        let expected = fullest.min(self.most).max(known.len().min(most_of_any)).max(1);
        expected.saturating_sub(own.len())
    }
}

impl<'a> Analysis<'a> {
    /// Each pooled task that any of `arms` has, with a side for each of them in that order.
    pub(crate) fn sides(&self, arms: &[&str]) -> Vec<TaskSides<'a>> {
        let mut tasks = BTreeMap::<usize, Vec<Side<'a>>>::new();
        let mut replications = Vec::new();
        for (column, &arm) in arms.iter().enumerate() {
            let mut replication = Replication::default();
            for cell in &self.attempted[arm] {
                let runs = cell.runs(self.pooled);
                replication.most = replication.most.max(runs.len());
                replication.replicates.extend(runs.iter().map(|run| run.replicate));
                let sides =
                    tasks.entry(cell.task).or_insert_with(|| vec![Side::default(); arms.len()]);
                sides[column].runs = runs;
            }
            replications.push(replication);
        }
        let most = replications.iter().map(|replication| replication.most).max().unwrap_or(0);
        let complete = |(task, mut sides): (usize, Vec<Side<'a>>)| {
            for (column, replication) in replications.iter().enumerate() {
                if sides[column].runs.len() < most {
                    sides[column].absent = replication.absent(sides[column].runs, &sides, most);
                }
            }
            TaskSides { task, sides }
        };
        tasks.into_iter().map(complete).collect()
    }

    /// Widens the intervals that decide, until they hold whatever the missing runs would have given.
    pub(crate) fn allow_for_missing(&self, comparisons: &mut [Comparison]) {
        for c in comparisons {
            let tasks = self.sides(&[&c.arm, &c.baseline]);
            c.missing = tasks.iter().map(TaskSides::missing).sum();
            if c.missing == 0 {
                self.allow_for_repricing(c);
                continue;
            }
            let [lowest, highest] = self.table.scale;
            let swing =
                self.swing_of(tasks.iter().flat_map(|task| &task.sides).flat_map(|side| side.runs));
            let cases = [[lowest, highest], [highest, lowest]].map(|fills| {
                let scores = tasks.iter().map(|TaskSides { task, sides }| {
                    (*task, [0, 1].map(|side| sides[side].scores(fills[side]).collect()))
                });
                self.difference(scores, swing)
            });
            c.failure_bounds = Interval::spanning(cases.iter().flatten().map(|case| case.mean));
            let intervals = cases.iter().flatten().filter_map(|case| case.deciding);
            c.deciding = c.deciding.map(|scored| intervals.fold(scored, Interval::hull));
            c.change = self.change(c);
            self.widen_ratios(&tasks, &mut c.ratios);
            self.allow_for_repricing(c);
        }
    }
}
