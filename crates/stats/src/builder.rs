//! Checks rows as they arrive, and sorts them into a [`Table`].

use std::collections::BTreeMap;

use crate::table::Run;
use crate::{Error, Row, Table, TaskInfo};

const MAX_ARMS: usize = 1000;
/// The largest number that a row may hold. Below it, sums of squares stay finite.
const MAX_NUMBER: f64 = 1e15;

/// Collects the rows of a [`Table`].
#[derive(Clone, Debug, Default)]
pub struct TableBuilder {
    task_numbers: BTreeMap<String, usize>,
    arm_numbers: BTreeMap<String, usize>,
    /// Tasks and runs in order of arrival, each with its line.
    tasks: Vec<(TaskInfo, u64)>,
    runs: Vec<(Run, u64)>,
    scale: Option<[f64; 2]>,
}

impl TableBuilder {
    /// States the lowest and highest score possible.
    ///
    /// Otherwise the scale is 0 to 1 if at least half the scores lie there, so that a stray 7 or
    /// -1 is an error; failing that, it runs from the lowest score to the highest.
    #[must_use]
    pub fn scale(self, low: f64, high: f64) -> Self {
        Self { scale: Some([low, high]), ..self }
    }

    /// Adds a run.
    pub fn push(&mut self, row: Row<'_>) -> Result<(), Error> {
        let line = row.line.unwrap_or(self.runs.len() as u64 + 1);
        if let Some(problem) = self.problem(&row) {
            return Err(Error::BadRow { problem, line });
        }
        let task = number(&mut self.task_numbers, row.task);
        if let Some((known, first)) = self.tasks.get(task) {
            let word = |pooled| if pooled { "yes" } else { "no" };
            let fields = [
                ("repo", row.repo, known.repo.as_str()),
                ("task_class", row.class, known.class.as_str()),
                ("pooled", word(row.pooled), word(known.pooled)),
            ];
            if let Some((field, value, earlier)) = fields.into_iter().find(|(_, a, b)| a != b) {
                let [task, value, earlier] = [row.task, value, earlier].map(String::from);
                return Err(Error::Conflict { task, field, value, earlier, first: *first, line });
            }
        } else {
            let (id, repo, class) = (row.task.into(), row.repo.into(), row.class.into());
            self.tasks.push((TaskInfo { id, repo, class, pooled: row.pooled }, line));
        }
        let arm = number(&mut self.arm_numbers, row.arm);
        let Row { replicate, score, tokens, cost, billed, seconds, .. } = row;
        let retried = row.retried && score.is_some();
        self.runs.push((
            Run { task, arm, replicate, score, tokens, cost, billed, seconds, retried },
            line,
        ));
        Ok(())
    }

    fn problem(&self, row: &Row<'_>) -> Option<&'static str> {
        let is_amount =
            |amount: Option<f64>| amount.is_none_or(|x| (0.0..=MAX_NUMBER).contains(&x));
        if row.task.is_empty() {
            Some("the row names no task")
        } else if row.arm.is_empty() {
            Some("the row names no arm")
        } else if !row.score.is_none_or(|score| score.abs() <= MAX_NUMBER) {
            Some("the score is not a number from -1e15 to 1e15")
        } else if !is_amount(row.tokens) {
            Some("the token count is not a number from 0 to 1e15")
        } else if !is_amount(row.cost) || !is_amount(row.billed) {
            Some("the cost is not a number from 0 to 1e15")
        } else if !is_amount(row.seconds) {
            Some("the seconds are not a number from 0 to 1e15")
        } else if self.arm_numbers.len() == MAX_ARMS && !self.arm_numbers.contains_key(row.arm) {
            Some("the table has more than 1000 arms")
        } else {
            None
        }
    }

    /// Finishes the table. A repeated run or a score outside the scale is an error.
    pub fn build(mut self) -> Result<Table, Error> {
        let scale = self.checked_scale()?;
        let (task_ranks, arm_ranks) = (ranks(&self.task_numbers), ranks(&self.arm_numbers));
        for (run, _) in &mut self.runs {
            (run.task, run.arm) = (task_ranks[run.task], arm_ranks[run.arm]);
        }
        self.runs.sort_unstable_by_key(|(run, line)| (run.key(), *line));
        let mut tasks: Vec<TaskInfo> = self.tasks.into_iter().map(|(task, _)| task).collect();
        tasks.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        let arms: Vec<String> = self.arm_numbers.into_keys().collect();

        let repeats = self.runs.windows(2).filter(|pair| pair[0].0.key() == pair[1].0.key());
        if let Some(&[(run, first), (_, line)]) = repeats.min_by_key(|pair| pair[1].1) {
            let (task, arm) = (tasks[run.task].id.clone(), arms[run.arm].clone());
            return Err(Error::Duplicate { task, arm, first, line });
        }
        let runs = self.runs.into_iter().map(|(run, _)| run).collect();
        let is_bounded = self.scale.is_some() || (scale[0], scale[1]) == (0.0, 1.0);
        Ok(Table { tasks, arms, runs, scale, is_bounded })
    }

    fn checked_scale(&self) -> Result<[f64; 2], Error> {
        let scores = || self.runs.iter().filter_map(|(run, line)| Some((run.score?, *line)));
        let outside = |[low, high]: [f64; 2]| {
            let allowed = low - crate::math::TIE..=high + crate::math::TIE;
            scores().filter(move |(score, _)| !allowed.contains(score))
        };
        let [low, high] = match self.scale {
            Some([low, high]) => {
                let valid = -MAX_NUMBER <= low && low < high && high <= MAX_NUMBER;
                Error::unless(valid, "scale", "give the lowest score, then the highest")?;
                [low, high]
            }
            None if 2 * outside([0.0, 1.0]).count() <= scores().count() => [0.0, 1.0],
            None => scores().fold([f64::MAX, f64::MIN], |[low, high], (score, _)| {
                [low.min(score), high.max(score)]
            }),
        };
        match outside([low, high]).next() {
            Some((score, line)) => Err(Error::OutOfScale { score, low, high, line }),
            None if low < high => Ok([low, high]),
            None => Ok([low.min(0.0), high.max(0.0)]),
        }
    }
}

/// The number of `name` in order of first arrival.
fn number(numbers: &mut BTreeMap<String, usize>, name: &str) -> usize {
    numbers.get(name).copied().unwrap_or_else(|| {
        numbers.insert(name.to_owned(), numbers.len());
        numbers.len() - 1
    })
}

/// Maps numbers in order of arrival to numbers in order of name.
fn ranks(numbers: &BTreeMap<String, usize>) -> Vec<usize> {
    let mut ranks = vec![0; numbers.len()];
    for (rank, &number) in numbers.values().enumerate() {
        ranks[number] = rank;
    }
    ranks
}
