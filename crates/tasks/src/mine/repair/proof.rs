//! Proves in one environment that a fix's tests fail before it and pass after it.

use std::collections::BTreeSet;
use std::time::Duration;

use ctxlab_sandbox::{Environment, Patch, Template};
use ctxlab_suites::{Cause, TestRun, TestStatus, Tester};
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

/// Runs the tests of `task` after `fix` and before it, on the files that grading would make, and
/// then repeats those that decide.
pub(super) fn prove(
    tester: &Tester,
    environment: Option<&Environment>,
    (task, base, fix): (&Task, &Template, &Patch),
    timeout: Duration,
) -> Result<Proof> {
    let suite = task.suite();
    let (fixed, _) = tester.with_patch(base, environment, suite, fix)?;
    let with_fix = tester.checkout(&fixed, environment)?;
    let after = tester.run_in(&with_fix, &fixed, suite, timeout)?;
    // A command without a report has one test: itself.
    let is_named = after.has_report() && after.status("unittest").is_none();
    let passed = |run: &TestRun| -> BTreeSet<String> {
        if is_named {
            run.tests(TestStatus::Passed).cloned().collect()
        } else {
            (run.code == Some(0)).then(String::new).into_iter().collect()
        }
    };
    let has_failed = after.tests(TestStatus::Failed).next().is_some();
    let passing = passed(&after);
    if passing.is_empty() || after.runner.is_some() && !after.has_report() {
        let why = if has_failed { Dropped::FailsAfterFix } else { Dropped::TestsDoNotRun };
        return Ok(Err(Rejected::by(why, &after)));
    }
    // The fault may be a hang, and there is no need to wait the whole limit for it.
    let patience = timeout.min(Duration::from_secs(30) + 10 * after.elapsed);
    let unfixed = suite.with_hidden_tests(base)?;
    let without_fix = tester.checkout(&unfixed, environment)?;
    let before = tester.run_in(&without_fix, &unfixed, suite, patience)?;
    let deciding = &passing - &passed(&before);
    if deciding.is_empty() {
        return Ok(Err(match after.failures().next() {
            Some(_) => Rejected::by(Dropped::FailsAfterFix, &after),
            None => Dropped::PassesBeforeFix.into(),
        }));
    }
    // Tests that failed for want of space prove nothing, unless they print those words anyway.
    let lacked_space = |run: &TestRun| Cause::of(&run.output).0 == Cause::Space;
    if lacked_space(&before)
        && !lacked_space(&after)
        && !task.test_patch.as_deref().is_some_and(|it| Cause::of(it).0 == Cause::Space)
    {
        return Ok(Err(Rejected::by(Dropped::TestsDoNotRun, &before)));
    }
    // The repeats use the same checkouts, in which the code is already built.
    let names: Vec<&str> = deciding.iter().map(String::as_str).filter(|_| is_named).collect();
    let before_again = tester.run_some(&without_fix, &unfixed, suite, &names, patience)?;
    let mut after_again = tester.run_some(&with_fix, &fixed, suite, &names, timeout)?;
    if !deciding.is_subset(&passed(&after_again)) {
        // A test may need those that run before it, or a fresh checkout. Grading gives it both.
        after_again = tester.run(&fixed, environment, suite, timeout)?;
    }
    let fixes = &(&deciding & &passed(&after_again)) - &passed(&before_again);
    if fixes.is_empty() {
        return Ok(Err(Rejected::by(Dropped::Flaky, &after_again)));
    }
    let is_steady = |name: &String| {
        [&before_again, &after_again].iter().all(|run| run.status(name) != Some(TestStatus::Failed))
    };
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
