//! Proves in one environment that a fix's tests fail before it and pass after it.

use std::collections::BTreeSet;
use std::time::Duration;

use ctxlab_sandbox::{Checkout, Environment, Patch, Template};
use ctxlab_suites::{Cause, Suite, TestRun, TestStatus, Tester};
use serde::{Deserialize, Serialize};

use super::question::Failures;
use super::validate::Rejected;
use crate::error::Result;
use crate::mine::Dropped;
use crate::task::Task;

/// Only this much is kept of what a failing test said.
const MAX_FAILURE_BYTES: usize = 8 << 10;

pub(super) type Proof = Result<Box<Proved>, Rejected>;

/// A task that still lacks its final question.
#[derive(Serialize, Deserialize)]
pub(super) struct Proved {
    pub(super) task: Task,
    pub(super) failures: Failures,
}

/// One checkout that serves both sides of a fix, so that what a run has compiled serves the next.
struct Bench<'a> {
    tester: &'a Tester,
    environment: Option<&'a Environment>,
    suite: Suite<'a>,
    checkout: Option<Checkout>,
}

impl Bench<'_> {
    /// Runs the tests called `names` on `tree`, or all of them if there is no name.
    fn run(&mut self, tree: &Template, names: &[&str], limit: Duration) -> Result<TestRun> {
        let checkout = match self.checkout.take() {
            Some(used) => used.change_to(tree)?,
            None => self.tester.checkout(tree, self.environment)?,
        };
        Ok(self.tester.run_some(self.checkout.insert(checkout), tree, self.suite, names, limit)?)
    }

    fn run_afresh(&mut self, tree: &Template, names: &[&str], limit: Duration) -> Result<TestRun> {
        self.checkout = None;
        self.run(tree, names, limit)
    }

    /// Whether a fresh checkout of `tree` does better on what went wrong in `failed`. It runs only that.
    fn mends(&mut self, tree: &Template, failed: &TestRun, limit: Duration) -> Result<bool> {
        let run = self.run_afresh(tree, &failing(failed), limit)?;
        Ok(!(&passed(&run) - &passed(failed)).is_empty())
    }
}

/// Whether `run` has a result for each test. Otherwise its command is one test, which has no name.
fn is_named(run: &TestRun) -> bool {
    run.has_report() && run.status("unittest").is_none()
}

fn passed(run: &TestRun) -> BTreeSet<String> {
    if is_named(run) {
        run.tests(TestStatus::Passed).cloned().collect()
    } else {
        (run.code == Some(0)).then(String::new).into_iter().collect()
    }
}

/// The tests that failed in `run`, or none if something else failed too, such as a whole file.
fn failing(run: &TestRun) -> Vec<&str> {
    let are_tests = is_named(run) && run.failures().all(|name| run.status(name).is_some());
    run.failures().map(String::as_str).filter(|_| are_tests).collect()
}

/// Runs the tests of `task` before `fix` and after it, on the files that grading would make, and
/// repeats those that decide. `failed` is the run in which they failed with the fix in another
/// environment, and is set if they do so here.
pub(super) fn prove(
    (tester, environment): (&Tester, Option<&Environment>),
    (task, base, fix): (&Task, &Template, &Patch),
    failed: &mut Option<TestRun>,
    timeout: Duration,
) -> Result<Proof> {
    let suite = task.suite();
    let (fixed, _) = tester.with_patch(base, environment, suite, fix)?;
    let unfixed = suite.with_hidden_tests(base)?;
    let mut bench = Bench { tester, environment, suite, checkout: None };
    if let Some(failed) = failed.as_ref().filter(|run| !failing(run).is_empty())
        && !bench.mends(&fixed, failed, timeout)?
    {
        return Ok(Err(Rejected::by(Dropped::FailsAfterFix, failed)));
    }
    // The fault may be a hang, and there is no need to wait the whole limit for it.
    let mut before = bench.run_afresh(&unfixed, &[], timeout / 3)?;
    if before.is_clean() && before.tests(TestStatus::Skipped).next().is_none() {
        return Ok(Err(Dropped::PassesBeforeFix.into()));
    }
    let mut passing_before = passed(&before);
    if !before.timed_out && !before.is_clean() {
        passing_before.extend(passed(&bench.run(&unfixed, &failing(&before), timeout)?));
    }
    let mut after = bench.run(&fixed, &[], timeout)?;
    // What the runs without the fix left behind may be in its way.
    if passed(&after).is_subset(&passed(&before))
        && !(after.is_clean() || after.timed_out)
        && bench.mends(&fixed, &after, timeout)?
    {
        after = bench.run(&fixed, &[], timeout)?;
    }
    let passing = passed(&after);
    if passing.is_empty() || after.runner.is_some() && !after.has_report() {
        let has_failed = after.tests(TestStatus::Failed).next().is_some();
        let why = if has_failed { Dropped::FailsAfterFix } else { Dropped::TestsDoNotRun };
        return Ok(Err(Rejected::by(why, &after)));
    }
    if before.timed_out {
        let patience = timeout.min(Duration::from_secs(30) + 10 * after.elapsed);
        before = bench.run(&unfixed, &[], patience)?;
        passing_before = passed(&before);
    }
    let deciding = &passing - &passed(&before);
    if deciding.is_empty() || !is_named(&after) && before.code == Some(0) {
        if after.failures().next().is_none() {
            return Ok(Err(Dropped::PassesBeforeFix.into()));
        }
        return Ok(Err(Rejected::by(Dropped::FailsAfterFix, failed.insert(after))));
    }
    // Tests that failed for want of space prove nothing, unless they print those words anyway.
    let lacked_space = |run: &TestRun| Cause::of(&run.output).0 == Cause::Space;
    if lacked_space(&before)
        && !lacked_space(&after)
        && !task.test_patch.as_deref().is_some_and(|it| Cause::of(it).0 == Cause::Space)
    {
        return Ok(Err(Rejected::by(Dropped::TestsDoNotRun, &before)));
    }
    let is_named = is_named(&after);
    let names: Vec<&str> = deciding.iter().map(String::as_str).filter(|_| is_named).collect();
    let mut again = bench.run(&fixed, &names, timeout)?;
    if !deciding.is_subset(&passed(&again)) {
        // A test may need those that run before it, or a fresh checkout. Grading gives it both.
        again = bench.run_afresh(&fixed, &[], timeout)?;
    }
    let fixes = &(&deciding & &passed(&again)) - &passing_before;
    if fixes.is_empty() {
        return Ok(Err(Rejected::by(Dropped::Flaky, &again)));
    }
    let is_steady = |name: &String| again.status(name) != Some(TestStatus::Failed);
    let keeps = (&passing - &deciding).into_iter().filter(is_steady);
    let failure = |name: &String| {
        // A test whose file did not load has no result of its own.
        let of_file = || before.failures().find_map(|name| before.failure(name));
        let said = before.failure(name).or_else(of_file).unwrap_or(&before.output);
        (name.clone(), said[..said.floor_char_boundary(MAX_FAILURE_BYTES)].to_owned())
    };
    let failures = fixes.iter().map(failure).collect();
    let task = Task {
        fail_to_pass: fixes.into_iter().filter(|_| is_named).collect(),
        pass_to_pass: keeps.filter(|_| is_named).collect(),
        ..task.clone()
    };
    Ok(Ok(Box::new(Proved { task, failures })))
}
