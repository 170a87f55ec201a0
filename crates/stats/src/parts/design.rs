//! Which parts each run gets.
//!
//! Runs come in pairs whose second has exactly the parts that the first lacks: the fold-over of Box
//! and Wilson (1951). The pairs are rows of a Hadamard matrix, so that over a few tasks any two
//! parts are together as often as apart. Each block of rows gets new random columns and signs, so
//! that no interaction is confused with the same part throughout.

use std::collections::BTreeMap;

use crate::draws::Dice;
use crate::{Error, Power, Rule};

const MAX_PARTS: usize = 64;
const MAX_RUNS: u32 = 1000;
/// The spread that is assumed for the difference within a pair of runs. It gives about the power that
/// simulated studies of pass-or-fail scores have.
const PAIR_SD: f64 = 0.6;

/// A fractional factorial design, in which each part is in half the runs of every task.
///
/// ```
/// use ctxlab_stats::Design;
///
/// let design = Design::new([("Build", 120), ("Style", 800)], ["t1", "t2"], Design::RUNS, 0)?;
/// let with_style = (1..=4).filter(|&run| design.present("t1", run).unwrap()[1]);
/// assert_eq!(with_style.count(), 2);
/// # Ok::<(), ctxlab_stats::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Design {
    /// Each part's name and tokens.
    pub(crate) parts: Vec<(String, usize)>,
    tasks: BTreeMap<String, usize>,
    pub(crate) runs: u32,
    seed: u64,
}

impl Design {
    /// The usual number of runs a task, however many parts there are.
    pub const RUNS: u32 = 4;

    /// A design for `parts`, each with its name and size in tokens, on the tasks with these ids.
    /// Each task gets `runs` runs, an even number. The order of both lists matters.
    pub fn new(
        parts: impl IntoIterator<Item = (impl Into<String>, usize)>,
        tasks: impl IntoIterator<Item = impl Into<String>>,
        runs: u32,
        seed: u64,
    ) -> Result<Self, Error> {
        let parts: Vec<_> = parts.into_iter().map(|(name, tokens)| (name.into(), tokens)).collect();
        let hint = "give 1 to 64 sections; join small ones under one heading";
        Error::unless((1..=MAX_PARTS).contains(&parts.len()), "sections", hint)?;
        let hint = "runs come in pairs; give an even number up to 1000, such as 4";
        Error::unless(
            runs.is_multiple_of(2) && (2..=MAX_RUNS).contains(&runs),
            "replicates",
            hint,
        )?;
        Ok(Self { parts, tasks: tasks.into_iter().map(Into::into).zip(0..).collect(), runs, seed })
    }

    /// About the smallest effect on the score that the study can be counted on to show under `rule`.
    /// `None` if its runs are too few to tell the parts apart.
    pub fn smallest_effect(&self, rule: &Rule) -> Option<f64> {
        let (tasks, pairs, parts) = (self.tasks.len(), self.runs as usize / 2, self.parts.len());
        let confidence = (1.0 - rule.rates(None, parts).null).min(0.9999);
        let power =
            Power { replicates: pairs, replicate_share: 1.0, confidence, ..Power::assume(PAIR_SD) };
        power
            .smallest_effect(tasks)
            .ok()
            .filter(|&effect| effect < 1.0 && (tasks - 1) * pairs >= parts)
    }

    /// For each part, whether a run has it. Replicates count from 1. `None` for a run that is not
    /// in the design.
    pub fn present(&self, task: &str, replicate: u32) -> Option<Vec<bool>> {
        let run = replicate.checked_sub(1).filter(|&run| run < self.runs)? as usize;
        let pair = self.tasks.get(task)? * (self.runs / 2) as usize + run / 2;
        let size = self.parts.len().next_power_of_two();
        let mut dice = Dice::new(self.seed, (pair / size) as u64);
        let [mut rows, mut columns] = [(); 2].map(|()| (0..size).collect::<Vec<_>>());
        dice.shuffle(&mut rows);
        dice.shuffle(&mut columns);
        let (row, row_signs, column_signs) = (rows[pair % size], dice.bits(), dice.bits());
        let flip = (row_signs >> row) ^ run as u64;
        let entry = |column: usize| {
            (u64::from((row & column).count_ones()) ^ flip ^ (column_signs >> column)) & 1 == 1
        };
        Some(columns[..self.parts.len()].iter().copied().map(entry).collect())
    }
}
