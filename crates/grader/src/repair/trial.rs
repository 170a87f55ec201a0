//! One task in its environment: which tests must pass here and now, and whether a patch passes them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ctxlab_sandbox::Error::{BadPatch, DoesNotApply, NotStarted};
use ctxlab_sandbox::{Environment, Patch, Template};
use ctxlab_suites::{Suite, TestRun, TestRunner, TestStatus, Tester};
use ctxlab_tasks::{Error, Task};

use super::{Readiness, RepairGrader, RepairOutcome, lock, machine};

/// Why a trial gives no score.
pub(super) enum Halt {
    /// No patch could pass, for this cause.
    Broken(String),
    Error(Box<Error>),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        match error.into() {
            error @ (Error::Suite(ctxlab_suites::Error::SetupFailed { .. })
            | Error::Sandbox(BadPatch { .. } | DoesNotApply { .. } | NotStarted { .. })) => {
                Self::Broken(error.problem())
            }
            error => Self::Error(error.into()),
        }
    }
}

pub(super) type Result<T> = std::result::Result<T, Halt>;

pub(super) struct Trial<'a> {
    pub(super) grader: &'a RepairGrader,
    pub(super) tester: Tester,
    /// The copies of the fix that `tester` hides.
    pub(super) copies: Vec<String>,
    /// Names the task and its files.
    pub(super) key: String,
    pub(super) base: &'a Template,
    pub(super) task: &'a Task,
    pub(super) environment: Option<Environment>,
}

/// The tests that must pass, by name.
#[derive(PartialEq)]
pub(super) struct Wanted {
    fixes: Vec<String>,
    keeps: Vec<String>,
}

impl Wanted {
    /// Those that did not pass in `run`. Skipped and absent ones have not.
    fn unmet<'a>(&'a self, run: &'a TestRun) -> impl Iterator<Item = &'a String> {
        self.fixes.iter().chain(&self.keeps).filter(|name| !has_passed(run, name))
    }

    /// Those, or all that failed if none is named.
    fn failures<'a>(&'a self, run: &'a TestRun) -> Vec<&'a String> {
        let is_named = !(self.fixes.is_empty() && self.keeps.is_empty());
        if is_named { self.unmet(run).collect() } else { run.failures().collect() }
    }
}

fn has_passed(run: &TestRun, name: &str) -> bool {
    run.status(name) == Some(TestStatus::Passed)
}

impl Trial<'_> {
    pub(super) fn readiness(&self) -> Result<Readiness> {
        let untouched = self.untouched(None)?;
        if self.passes(&untouched, &self.stated())? {
            return Ok(Readiness::AlreadyPasses);
        }
        if untouched.timed_out && self.task.fix_patch.is_none() && self.witness().is_none() {
            return Ok(Readiness::Hangs);
        }
        let passes = self.passes(&untouched, &self.wanted(None)?)?;
        Ok(if passes { Readiness::AlreadyPasses } else { Readiness::Ready })
    }

    /// Grades `tree`, which differs from the task's commit in the `edited` files.
    pub(super) fn outcome(&self, tree: &Template, edited: &[String]) -> Result<RepairOutcome> {
        let mut run = self.run_own(tree)?;
        for is_last_try in [false, true] {
            if self.passes(&run, &self.stated())? {
                break;
            }
            // Only a control that begins after the failure shows that the machine still works.
            let wanted = self.wanted(Some(Instant::now()))?;
            if self.passes(&run, &wanted)? {
                break;
            }
            // The machine or the date may have changed in between, or an old test may be flaky.
            let is_doubtful = run.code.is_none_or(|code| code > 128)
                || machine::cause(&run, &wanted.failures(&run), |_| false).is_some()
                || wanted.fixes != self.task.fail_to_pass
                || wanted.fixes.iter().map(|name| has_passed(&run, name)).min() == Some(true);
            if is_last_try || run.timed_out || !is_doubtful {
                return Ok(RepairOutcome::failed(wanted.failures(&run), &run));
            }
            run = self.run_own(tree)?;
        }
        lock(&self.grader.witnesses).entry(self.key.clone()).or_insert_with(|| tree.clone());
        Ok(self.regression(tree, edited, run)?.unwrap_or(RepairOutcome::Passed))
    }

    pub(super) fn with_patch(&self, patch: &Patch) -> Result<(Template, Vec<String>)> {
        Ok(self.tester.with_patch(
            self.base,
            self.environment.as_ref(),
            self.task.suite(),
            patch,
        )?)
    }

    /// The files with the task's own fix.
    pub(super) fn fixed(&self) -> Result<Option<Template>> {
        let Some(fix) = &self.task.fix_patch else { return Ok(None) };
        Ok(Some(self.with_patch(&Patch::new(fix.as_str())?)?.0))
    }

    fn witness(&self) -> Option<Template> {
        lock(&self.grader.witnesses).get(&self.key).cloned()
    }

    /// A run of the task's own command gets a second try if it times out, since the first may have
    /// met a cold cache or a busy machine, and which run goes first must not decide a score.
    pub(super) fn run(&self, tree: &Template, test: &[String], limit: Duration) -> Result<TestRun> {
        let suite = Suite { test, ..self.task.suite() };
        let run = || self.tester.run(tree, self.environment.as_ref(), suite, limit);
        let first = run()?;
        Ok(if first.timed_out && test == self.task.suite().test { run()? } else { first })
    }

    fn run_own(&self, tree: &Template) -> Result<TestRun> {
        self.run(tree, self.task.suite().test, self.grader.timeout)
    }

    /// A run of `test` on `tree` that began after `since`, from memory if possible. One that timed
    /// out is not repeated, and one for which the machine had no room is never used again.
    pub(super) fn control(
        &self,
        tree: &Template,
        test: &[String],
        since: Option<Instant>,
    ) -> Result<Arc<TestRun>> {
        let key = serde_json::json!([self.key, tree.fingerprint(), test]);
        let slot = self.grader.controls.slot(key.to_string());
        let mut known = lock(&slot);
        let holds = |(began, run): &&(Instant, Arc<TestRun>)| {
            run.timed_out || Some(*began) >= since && machine::shortage(run).is_none()
        };
        if let Some((_, run)) = known.as_ref().filter(holds) {
            return Ok(Arc::clone(run));
        }
        let (began, run) = (Instant::now(), self.run(tree, test, self.grader.timeout)?);
        Ok(Arc::clone(&known.insert((began, run.into())).1))
    }

    fn untouched(&self, since: Option<Instant>) -> Result<Arc<TestRun>> {
        let suite = self.task.suite();
        self.control(&suite.with_hidden_tests(self.base)?, suite.test, since)
    }

    fn stated(&self) -> Wanted {
        Wanted { fixes: self.task.fail_to_pass.clone(), keeps: self.task.pass_to_pass.clone() }
    }

    /// The tests that a patch must pass, once a control run has shown that a patch can.
    pub(super) fn wanted(&self, since: Option<Instant>) -> Result<Wanted> {
        let (stated, test) = (self.stated(), self.task.suite().test);
        let by_fix = self.fixed().transpose().map(|fixed| self.wanted_with(&fixed?, since));
        match (by_fix, self.witness()) {
            (None | Some(Err(Halt::Broken(_))), Some(tree)) => {
                let run = self.control(&tree, test, since)?;
                let passes = self.passes(&run, &stated)?;
                if passes { Ok(stated) } else { Err(self.broken(&run, "even with a known fix")) }
            }
            (Some(wanted), _) => wanted,
            (None, None) => {
                let run = self.untouched(since)?;
                let is_owed = |name: &str| machine::is_owed(name, self.base, self.task);
                if let Some(cause) = machine::cause(&run, &stated.failures(&run), is_owed) {
                    let cause = format!("the tests cannot run with no change either: {cause}");
                    return Err(Halt::Broken(cause));
                }
                let holds =
                    !run.timed_out && stated.keeps.iter().all(|name| has_passed(&run, name));
                if holds { Ok(stated) } else { Err(self.broken(&run, "with no change")) }
            }
        }
    }

    /// No patch has to do better than the task's own fix. A named test that `fixed` does not pass is
    /// let go, unless the machine is to blame: its outcome or its name may depend on the date, or it
    /// may be expected to fail. At least half as many tests as were named must still prove the fix.
    fn wanted_with(&self, fixed: &Template, since: Option<Instant>) -> Result<Wanted> {
        let (stated, test) = (self.stated(), self.task.suite().test);
        let real = self.control(fixed, test, since)?;
        let broken = || Err(self.broken(&real, "even with a known fix"));
        if self.passes(&real, &stated)? {
            return Ok(stated);
        }
        if machine::cause(&real, &stated.failures(&real), |_| false).is_some() {
            return broken();
        }
        let Wanted { mut fixes, mut keeps } = stated;
        if !fixes.iter().all(|name| has_passed(&real, name)) && real.has_report() {
            let is_renamed = fixes.iter().any(|name| real.status(name).is_none());
            let renamed =
                real.tests(TestStatus::Passed).filter(|it| is_renamed && !keeps.contains(it));
            let all: BTreeSet<String> = fixes.into_iter().chain(renamed.cloned()).collect();
            let (before, again) = (self.untouched(since)?, self.run_own(fixed)?);
            let proves = |name: &String| {
                has_passed(&real, name) && has_passed(&again, name) && !has_passed(&before, name)
            };
            fixes = all.into_iter().filter(proves).collect();
        }
        keeps.retain(|name| has_passed(&real, name));
        let wanted = Wanted { fixes, keeps };
        let is_proof = 2 * wanted.fixes.len() >= self.task.fail_to_pass.len();
        if is_proof && self.passes(&real, &wanted)? { Ok(wanted) } else { broken() }
    }

    /// Says why a control `run` did not pass in this `state`.
    fn broken(&self, run: &TestRun, state: &str) -> Halt {
        let hidden =
            self.copies.first().map(|path| format!(", once its copy in `{path}` is hidden"));
        let (state, stated) = ([state, &hidden.unwrap_or_default()].concat(), self.stated());
        let end = run.last_lines();
        let lost = stated.keeps.iter().find(|name| !has_passed(run, name));
        Halt::Broken(match lost.or(stated.unmet(run).next()) {
            _ if run.timed_out => {
                format!("the tests take over {} s {state}", self.grader.timeout.as_secs())
            }
            Some(name) if run.status(name).is_some() => {
                format!("`{name}` does not pass {state}:\n{end}")
            }
            Some(name) => format!("`{name}` is not run {state}:\n{end}"),
            None => format!("the tests do not pass {state}:\n{end}"),
        })
    }

    fn passes(&self, run: &TestRun, wanted: &Wanted) -> Result<bool> {
        let is_met = wanted.unmet(run).next().is_none();
        if !is_met || !wanted.fixes.is_empty() {
            return Ok(is_met);
        }
        if run.code != Some(0) {
            return Ok(false);
        }
        // Code under test can exit with 0 or skip its tests, so success also needs the runner's word.
        let has = |status| run.tests(status).next().is_some();
        let may_have_none = matches!(run.runner, None | Some(TestRunner::Cargo | TestRunner::Node));
        let is_reported = run.has_report() || run.runner.is_none();
        let untouched = self.untouched(None)?;
        // The parameters in a test's name may come from the code under test.
        let is_mended = |name: &String| match run.status(name) {
            // An unknown command may start several runners, and only the last one's report is read.
            status if run.runner.is_none() => status != Some(TestStatus::Skipped),
            Some(status) => status == TestStatus::Passed,
            None => name.split_once('[').is_some_and(|(test, _)| {
                run.tests(TestStatus::Passed).any(|own| own.split('[').next() == Some(test))
            }),
        };
        // A quiet unittest names no test, and only counts those that it skipped.
        let skips_others = untouched.status("unittest") == Some(TestStatus::Failed)
            && run.tests(TestStatus::Skipped).any(|name| untouched.status(name).is_none());
        Ok(is_reported
            && !skips_others
            && (has(TestStatus::Passed) || may_have_none && !has(TestStatus::Skipped))
            && (run.has_report() || !untouched.has_report())
            && (untouched.code == Some(0) || untouched.tests(TestStatus::Failed).all(is_mended)))
    }
}
