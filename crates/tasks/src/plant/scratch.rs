//! The checkout in which mutants are tested, so that the user's tree is never touched.

use std::sync::LazyLock;
use std::time::Duration;

use ctxlab_sandbox::{Checkout, Template};
use ctxlab_suites::{TestRun, TestStatus, Tester};
use regex::Regex;

use super::FaultResult;
use crate::error::{Error, Result, quoted};
use crate::task::Task;
use crate::text::pattern;

/// For the unchanged code's tests, which may have to build everything.
const PATIENCE: Duration = Duration::from_hours(1);

/// How compilers say that a mutant is no program. Such a failure points at its own line.
static NOT_BUILT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)could not compile|\[build failed\]|COMPILATION ERROR|Compilation failed|error (TS|CS)\d+|^(E +)?(Syntax|Indentation)Error: (invalid|unexpected|expected|positional)|^\S+\.(c|cc|cpp|h|hpp|java):\d+(:\d+)?: error: ",
    )
});

/// One checkout serves every mutant, so that builds are incremental.
pub(super) struct MutantTester {
    tester: Tester,
    base: Template,
    checkout: Checkout,
    /// The test and set-up commands, as a task has them.
    tests: Task,
    timeout: Duration,
    passing: TestRun,
}

impl MutantTester {
    /// Checks `base` out, runs the set-up of `tests`, and sees them pass.
    pub(super) fn prepare(
        tester: Tester,
        base: Template,
        tests: Task,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        let checkout =
            tester.checkout(&base, tester.environment(&base, tests.suite())?.as_ref())?;
        let mut scratch =
            Self { tester, base, checkout, tests, timeout: PATIENCE, passing: TestRun::default() };
        scratch.passing = scratch.succeed("fails")?;
        scratch.timeout = timeout.unwrap_or(Duration::from_secs(5) + 3 * scratch.passing.elapsed);
        Ok(scratch)
    }

    pub(super) fn passing_output(&self) -> &str {
        &self.passing.output
    }

    /// Runs the tests with `mutant` at `path`, and puts `original` back. It gives the run if they
    /// caught the fault.
    pub(super) fn test_with(
        &self,
        path: &str,
        mutant: &str,
        original: &str,
    ) -> Result<Result<TestRun, FaultResult>> {
        self.checkout.tree().write(path, mutant)?;
        let run =
            self.tester.run_in(&self.checkout, &self.base, self.tests.suite(), self.timeout)?;
        self.checkout.tree().write(path, original)?;
        Ok(if run.code == Some(0) {
            Err(FaultResult::Survived)
        } else if run.timed_out {
            Err(FaultResult::Hung)
        } else if NOT_BUILT.is_match(&run.output) && !NOT_BUILT.is_match(&self.passing.output) {
            Err(FaultResult::NotBuilt)
        } else {
            Ok(run)
        })
    }

    pub(super) fn confirm_passing(&self) -> Result<TestRun> {
        self.succeed("is flaky: it passed, and now fails")
    }

    /// `task`, to be graded by the tests. They gave `failing` with `mutant` at `path`, and `passing`
    /// without it.
    pub(super) fn repair(
        &self,
        task: Task,
        path: &str,
        mutant: &str,
        [failing, passing]: &[TestRun; 2],
    ) -> Result<Task> {
        let passed = |run: &TestRun, name: &str| run.status(name) == Some(TestStatus::Passed);
        let steady = self.passing.tests(TestStatus::Passed).filter(|name| passed(passing, name));
        let (mut pass_to_pass, fail_to_pass): (Vec<_>, Vec<_>) =
            steady.cloned().partition(|name| passed(failing, name));
        if fail_to_pass.is_empty() {
            pass_to_pass.clear();
        }
        let fix = self.base.with_file(path, mutant)?.diff(&self.base)?;
        let Task { test, setup, .. } = self.tests.clone();
        Ok(Task {
            test,
            setup,
            fail_to_pass,
            pass_to_pass,
            fix_patch: Some(fix.as_str().into()),
            ..task
        })
    }

    fn succeed(&self, failure: &'static str) -> Result<TestRun> {
        let run = self.tester.run_in(&self.checkout, &self.base, self.tests.suite(), PATIENCE)?;
        if run.code == Some(0) {
            return Ok(run);
        }
        let output = quoted(&run.last_lines());
        let problem = if run.timed_out { "takes over an hour" } else { failure };
        let command = self.tests.test.clone().unwrap_or_default().join(" ");
        Err(Error::TestsFail { command, problem, output })
    }
}
