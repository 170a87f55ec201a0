//! Whether each run followed each check. Only the results of commands are stored: the rest is read
//! from the runs themselves.

use std::collections::{BTreeMap, HashMap, HashSet};

use ctxlab_stats::{CheckInfo, CheckRuns, Row};
use ctxlab_tasks::Task;

use super::{Cell, Grader, Kind, Ledger, Line};
use crate::checks::{CheckSpec, Matcher, Subject, Work};
use crate::error::Result;

/// What `grades.jsonl` says about checks.
#[derive(Default)]
pub(crate) struct Checked {
    /// The checks that were added afterwards, by name.
    added: BTreeMap<String, CheckSpec>,
    /// By a command's fingerprint and a run's stamp, whether it passed. `None` where it fails with the
    /// real fix too.
    exits: HashMap<(String, String), Option<f64>>,
}

impl Checked {
    pub(super) fn record(&mut self, line: Line) {
        match line.check {
            Some(check) => _ = self.added.insert(check.name.clone(), *check),
            None => _ = self.exits.insert((line.grader.fingerprint, line.stamp), line.score),
        }
    }

    /// The stored result of `argv` on the patch of `cell`.
    pub(crate) fn exit(&self, argv: &[String], cell: &Cell) -> Option<&Option<f64>> {
        self.exits.get(&(Grader::of_command(argv).fingerprint, cell.stamp.clone()))
    }
}

impl Grader {
    /// The grader of the checks that run `argv`.
    pub(crate) fn of_command(argv: &[String]) -> Self {
        let fingerprint = blake3::hash(argv.join("\0").as_bytes()).to_hex()[..16].to_owned();
        Self { kind: Kind::Check, name: super::CHECK.into(), model: None, fingerprint }
    }
}

impl<'a> Ledger<'a> {
    /// The plan's checks, and then those that were added.
    pub(crate) fn checks(&self) -> Result<Vec<(&CheckSpec, Matcher)>> {
        let planned = &self.plan.spec().checks;
        let is_new = |added: &&CheckSpec| planned.iter().all(|check| check.name != added.name);
        let all = planned.iter().chain(self.checked.added.values().filter(is_new));
        all.map(|check| Ok((check, check.matcher()?))).collect()
    }

    /// Each check's results on the tasks that `counts` accepts.
    pub(crate) fn check_runs(&self, counts: impl Fn(&Task) -> bool) -> Result<Vec<CheckRuns<'a>>> {
        let checks = self.checks()?;
        if checks.is_empty() {
            return Ok(Vec::new());
        }
        let (mut rows, mut reporting) = (vec![Vec::new(); checks.len()], HashSet::new());
        for run in self.outlines(|_, cell| counts(cell.task))? {
            let (at, run) = run?;
            let (cell, work) = (&self.cells[at], Work::of_run(&run));
            reporting.extend(run.commands().next().map(|_| &self.plan.model(cell.arm).name));
            for ((_, matcher), rows) in checks.iter().zip(&mut rows) {
                rows.extend(self.row(cell, matcher, &work));
            }
        }
        let results = |((check, matcher), mut runs): ((&CheckSpec, Matcher), Vec<Row<'a>>)| {
            // An agent that reports no commands may well have run some.
            runs.retain(|run| {
                let model = self.plan.model(run.arm);
                !matches!(matcher.subject, Subject::Commands(_))
                    || model.capabilities().is_managed
                    || reporting.contains(&model.name)
            });
            let info = CheckInfo {
                name: check.name.clone(),
                source: check.source.clone(),
                added_afterwards: self.checked.added.contains_key(&check.name),
                real_fixes: self.real_fixes(&matcher),
            };
            CheckRuns { info, part: None, runs }
        };
        Ok(checks.into_iter().zip(rows).map(results).collect())
    }

    /// The result of a check on one run; `None` if the check does not apply to it.
    fn row(&self, cell: &Cell<'a>, matcher: &Matcher, work: &Work) -> Option<Row<'a>> {
        let score = match &matcher.subject {
            _ if !cell.is_result || cell.is_set_aside() => None,
            _ if !matcher.applies_to(work) => return None,
            Subject::Exit(argv) => match self.checked.exit(argv, cell) {
                Some(None) => return None,
                stored => stored.copied().flatten(),
            },
            _ => matcher.is_followed_by(work).map(f64::from),
        };
        Some(Row::new(&cell.task.id, cell.arm, cell.replicate, score).retried(cell.retried))
    }

    /// How many real fixes keep a rule about patches, and to how many it applies.
    fn real_fixes(&self, matcher: &Matcher) -> Option<[usize; 2]> {
        let keeps = |task: &Task| {
            let fix = Work::of_fix(task).filter(|fix| matcher.applies_to(fix))?;
            match &matcher.subject {
                Subject::Commands(_) => None,
                Subject::Exit(argv) => {
                    let mut own = self.cells.iter().filter(|cell| cell.task.id == task.id);
                    own.find_map(|cell| self.checked.exit(argv, cell)).map(Option::is_some)
                }
                _ => matcher.is_followed_by(&fix),
            }
        };
        let all: Vec<bool> = self.plan.tasks().iter().filter_map(keeps).collect();
        (!all.is_empty()).then(|| [all.iter().filter(|&&keeps| keeps).count(), all.len()])
    }
}
