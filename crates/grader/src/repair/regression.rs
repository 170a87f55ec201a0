//! What a patch that passes the task's tests breaks beside them, and the task's own fix does not.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use ctxlab_sandbox::Template;
use ctxlab_suites::{TestRun, TestStatus};

use super::trial::{Halt, Result, Trial};
use super::{RepairOutcome, machine};

/// How often a test must fail with the patch and not with the fix, so that a flaky one costs no score.
const ROUNDS: usize = 3;
/// The names of what can go wrong in a run as a whole.
const EXIT: &str = "(the exit status)";
const CRASH: &str = "(the runner did not finish)";

impl Trial<'_> {
    /// The failure of `tree`, if `run` or a run of the project's other tests is worse than with the
    /// task's fix. Those other tests get half of the time that the task's own may take.
    pub(super) fn regression(
        &self,
        tree: &Template,
        edited: &[String],
        run: TestRun,
    ) -> Result<Option<RepairOutcome>> {
        let fixed = match self.fixed() {
            Ok(Some(fixed)) if fixed.fingerprint() != tree.fingerprint() => fixed,
            Ok(_) | Err(Halt::Broken(_)) => return Ok(None),
            Err(error) => return Err(error),
        };
        let suite = self.task.suite();
        if let Some(failure) = self.compare([tree, &fixed], suite.test, run)? {
            return Ok(Some(failure));
        }
        let mut left = self.grader.timeout / 2;
        for test in suite.wider(&fixed, edited) {
            let run = self.run(tree, &test, left)?;
            let is_spent = run.timed_out;
            left = left.saturating_sub(run.elapsed);
            // A run that had little time says nothing of a hang.
            if is_spent && run.elapsed < self.grader.timeout / 4 {
                break;
            }
            let failure = self.compare([tree, &fixed], &test, run)?;
            if failure.is_some() || is_spent {
                return Ok(failure);
            }
        }
        Ok(None)
    }

    /// Repeats `test` on both sides while `run` stays worse than the fix's run in the same way.
    fn compare(
        &self,
        [tree, fixed]: [&Template; 2],
        test: &[String],
        mut run: TestRun,
    ) -> Result<Option<RepairOutcome>> {
        let mut lost = BTreeSet::new();
        for round in 0..ROUNDS {
            let real = self.control(fixed, test, (round > 0).then(Instant::now))?;
            if let Some(cause) = machine::shortage(&real) {
                return Err(Halt::Broken(format!(
                    "the tests cannot run with a known fix: {cause}"
                )));
            }
            let mut now = losses(&run, &real);
            if !now.is_empty() || real.tests(TestStatus::Passed).any(|it| run.status(it).is_none())
            {
                let untouched = self.task.suite().with_hidden_tests(self.base)?;
                let before = self.control(&untouched, test, None)?;
                // A test that only the fix brings, such as an example in its comments, is not owed.
                let has_vanished = |name: &&String| {
                    run.status(name).is_none() && before.status(name) == Some(TestStatus::Passed)
                };
                if run.has_report() {
                    now.extend(real.tests(TestStatus::Passed).filter(has_vanished).cloned());
                }
                // What fails with no change was not broken by the patch, and no question asks for it.
                if test != self.task.suite().test && before.has_report() == real.has_report() {
                    now = &now - &losses(&before, &real);
                }
            }
            lost = if round == 0 { now } else { &lost & &now };
            if lost.is_empty() {
                return Ok(None);
            }
            if round + 1 < ROUNDS {
                run = self.run(tree, test, Duration::from_secs(30) + 10 * real.elapsed)?;
            }
        }
        if lost.len() > 1 {
            lost.remove(EXIT);
        }
        Ok(Some(RepairOutcome::failed(&lost, &run)))
    }
}

/// What went wrong in `run` and not in `real`.
fn losses(run: &TestRun, real: &TestRun) -> BTreeSet<String> {
    if real.timed_out || run.timed_out && run.elapsed < 4 * real.elapsed {
        return BTreeSet::new();
    }
    let is_lost = |name: &&String| match run.status(name) {
        Some(_) => real.status(name).is_some_and(|status| status != TestStatus::Failed),
        None => real.has_report() && real.failures().all(|own| own != *name),
    };
    let whole = [
        (EXIT, real.code == Some(0) && run.code != Some(0)),
        (CRASH, real.has_report() && !run.has_report()),
    ];
    let whole = whole.into_iter().filter(|(_, is_lost)| *is_lost).map(|(name, _)| name.to_owned());
    let skipped =
        run.tests(TestStatus::Skipped).filter(|it| real.status(it) == Some(TestStatus::Passed));
    run.failures().filter(is_lost).chain(skipped).cloned().chain(whole).collect()
}
