//! Grades a patch by a task's tests, and tells a wrong patch from tests that cannot run.

mod missing;
mod outcome;

use std::collections::hash_map::{Entry, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ctxlab_sandbox::{Environment, Patch, Sandbox, Template};
use ctxlab_suites::{TestRun, TestRunner, TestStatus, Tester};
use ctxlab_tasks::Task;

pub use outcome::{PatchSize, Readiness, Repair, RepairOutcome};

use crate::Error;

/// The most failed tests that a result names.
const MAX_NAMED: usize = 50;

/// Grades patches by tests. It may be used from several threads, and remembers its control runs.
///
/// ```
/// use std::time::Duration;
///
/// use ctxlab_grader::RepairGrader;
/// use ctxlab_sandbox::{Isolation, Sandbox, Template};
///
/// let base = Template::default().with_file("price", "2")?.with_file("check.sh", "grep 3 price")?;
/// let mut task = ctxlab_tasks::Task::new("price", "A coffee should cost three.");
/// task.test = Some(vec!["sh".into(), "check.sh".into()]);
/// # let cache = tempfile::tempdir()?;
/// let sandbox = Sandbox::new(Isolation::None)?.cache(cache.path());
/// let grader = RepairGrader::new(sandbox, Duration::from_secs(60));
///
/// let fix = base.diff(&base.with_file("price", "3")?)?;
/// assert_eq!(grader.grade(&base, &task, &fix)?.score(), Some(1.0));
/// let cheat = grader.grade(&base, &task, &base.diff(&base.with_file("check.sh", "true")?)?)?;
/// assert_eq!((cheat.score(), &*cheat.tests_edited[0]), (Some(0.0), "check.sh"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct RepairGrader {
    tester: Tester,
    timeout: Duration,
    /// Control runs, by the files and the command.
    controls: Memo<Option<Arc<TestRun>>>,
    /// By set-up, whether a task that was validated elsewhere has passed its check in it.
    checked: Memo<bool>,
    /// For each task, files on which its tests have passed.
    witnesses: Mutex<HashMap<String, Template>>,
}

/// A value for each key, with a lock of its own so that it is computed once.
#[derive(Debug, Default)]
struct Memo<T>(Mutex<HashMap<String, Arc<Mutex<T>>>>);

impl<T: Default> Memo<T> {
    fn slot(&self, key: String) -> Arc<Mutex<T>> {
        Arc::clone(lock(&self.0).entry(key).or_default())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl RepairGrader {
    /// Runs tests in `sandbox`, and kills them after `timeout`.
    pub fn new(sandbox: Sandbox, timeout: Duration) -> Self {
        Self {
            tester: Tester::new(sandbox),
            timeout,
            controls: Memo::default(),
            checked: Memo::default(),
            witnesses: Mutex::default(),
        }
    }

    /// Once `flag` is set, running tests are killed, and calls fail as [interrupted](Error::is_interrupted).
    pub fn stop(self, flag: Arc<AtomicBool>) -> Self {
        Self { tester: self.tester.stop(flag), ..self }
    }

    /// The environment in which to work on `task`. It holds nothing of the hidden tests.
    ///
    /// Here and below, `base` is the task's commit with its planted fault, if it has one.
    pub fn environment(&self, base: &Template, task: &Task) -> Result<Option<Environment>, Error> {
        Ok(self.tester.environment(base, task.suite()).map_err(ctxlab_tasks::Error::from)?)
    }

    /// Whether `task` is worth a run. Tasks that were validated when they were mined or planted cost
    /// one test run for each environment that they share. Any other is [validated](Self::validate).
    pub fn check(&self, base: &Template, task: &Task) -> Result<Readiness, Error> {
        if task.fix_patch.is_none()
            || task.setup.is_none()
            || task.origin.as_deref() == Some("swe-bench")
        {
            return self.validate(base, task);
        }
        self.try_with(
            base,
            task,
            |cause| Readiness::Broken { cause },
            |trial| {
                let slot = self.checked.slot(Tester::environment_key(base, task.suite()));
                let mut is_checked = lock(&slot);
                let cause = if *is_checked { None } else { trial.obstacle(false)? };
                *is_checked = cause.is_none();
                Ok(cause.map_or(Readiness::Ready, |cause| Readiness::Broken { cause }))
            },
        )
    }

    /// Runs the tests of `task` with no change, and with its own fix if it has one.
    pub fn validate(&self, base: &Template, task: &Task) -> Result<Readiness, Error> {
        self.try_with(
            base,
            task,
            |cause| Readiness::Broken { cause },
            |trial| {
                let untouched = trial.untouched(false)?;
                if trial.passes(&untouched)? {
                    return Ok(Readiness::AlreadyPasses);
                }
                if untouched.timed_out && trial.witness()?.is_none() {
                    return Ok(Readiness::Hangs);
                }
                Ok(trial
                    .obstacle(false)?
                    .map_or(Readiness::Ready, |cause| Readiness::Broken { cause }))
            },
        )
    }

    /// Tests `patch` on a fresh checkout, with the tests and their configuration restored.
    ///
    /// A failure counts only if a control run shows that the tests work: a patch that this grader has
    /// seen pass, or else the task's own fix, or else the untouched checkout. So a run that is
    /// broken may be worth grading again once the task's other runs have been graded.
    pub fn grade(&self, base: &Template, task: &Task, patch: &Patch) -> Result<Repair, Error> {
        let mut tests_edited = Vec::new();
        let outcome = self.try_with(
            base,
            task,
            |cause| RepairOutcome::Broken { cause },
            |trial| {
                let (tree, undone) = self.tester.with_patch(
                    base,
                    trial.environment.as_ref(),
                    task.suite(),
                    patch,
                )?;
                tests_edited = undone;
                trial.outcome(tree)
            },
        )?;
        Ok(Repair { outcome, tests_edited, size: PatchSize::of(patch) })
    }

    /// Does `work` in the task's environment. What keeps the tests from running goes to `broken`.
    fn try_with<T>(
        &self,
        base: &Template,
        task: &Task,
        broken: impl FnOnce(String) -> T,
        work: impl FnOnce(&Trial<'_>) -> ctxlab_tasks::Result<T>,
    ) -> Result<T, Error> {
        use ctxlab_sandbox::Error as Sandbox;
        if task.test.as_ref().is_none_or(Vec::is_empty) {
            return Err(Error::EmptyTest);
        }
        let result = (self.tester.environment(base, task.suite()).map_err(Into::into))
            .and_then(|environment| work(&Trial { grader: self, base, task, environment }));
        match result {
            Err(
                error @ (ctxlab_tasks::Error::Suite(ctxlab_suites::Error::SetupFailed { .. })
                | ctxlab_tasks::Error::Sandbox(
                    Sandbox::BadPatch { .. }
                    | Sandbox::DoesNotApply { .. }
                    | Sandbox::NotStarted { .. },
                )),
            ) => Ok(broken(error.problem())),
            result => Ok(result?),
        }
    }
}

/// One task in its environment.
struct Trial<'a> {
    grader: &'a RepairGrader,
    base: &'a Template,
    task: &'a Task,
    environment: Option<Environment>,
}

impl Trial<'_> {
    fn outcome(&self, tree: Template) -> ctxlab_tasks::Result<RepairOutcome> {
        let run = self.run(&tree)?;
        if self.passes(&run)? {
            if let Entry::Vacant(first) = lock(&self.grader.witnesses).entry(self.witness_key()) {
                *lock(&self.control_slot(&tree)) = Some(Arc::new(run));
                first.insert(tree);
            }
            return Ok(RepairOutcome::Passed);
        }
        // The machine may have changed since the last control run, and such a failure suggests it.
        let is_suspect = run.timed_out || missing::cause(&run, self.base, self.task).is_some();
        if let Some(cause) = self.obstacle(is_suspect)? {
            return Ok(RepairOutcome::Broken { cause });
        }
        let mut tests: Vec<String> = self.unmet(&run).cloned().collect();
        if !self.is_named() {
            tests.extend(run.tests(TestStatus::Failed).cloned());
        }
        tests.truncate(MAX_NAMED);
        Ok(RepairOutcome::Failed { tests, timed_out: run.timed_out, output: run.last_lines() })
    }

    /// A run that times out gets a second try, since the first may have met a cold cache or a busy
    /// machine, and which run goes first must not decide a score.
    fn run(&self, tree: &Template) -> ctxlab_tasks::Result<TestRun> {
        let RepairGrader { tester, timeout, .. } = self.grader;
        let run = || tester.run(tree, self.environment.as_ref(), self.task.suite(), *timeout);
        Ok(run().and_then(|first| if first.timed_out { run() } else { Ok(first) })?)
    }

    /// The tests' run on `tree`, from memory unless it must be `fresh`. One that timed out has had
    /// two tries, and is not repeated.
    fn control(&self, tree: &Template, fresh: bool) -> ctxlab_tasks::Result<Arc<TestRun>> {
        let slot = self.control_slot(tree);
        let mut known = lock(&slot);
        match known.as_ref().filter(|run| !fresh || run.timed_out) {
            Some(run) => Ok(Arc::clone(run)),
            None => Ok(Arc::clone(known.insert(Arc::new(self.run(tree)?)))),
        }
    }

    fn control_slot(&self, tree: &Template) -> Arc<Mutex<Option<Arc<TestRun>>>> {
        let Task { test, setup, test_dir, test_runner, .. } = self.task;
        let key = serde_json::json!([tree.fingerprint(), test, setup, test_dir, test_runner]);
        self.grader.controls.slot(key.to_string())
    }

    fn untouched(&self, fresh: bool) -> ctxlab_tasks::Result<Arc<TestRun>> {
        self.control(&self.task.suite().with_hidden_tests(self.base)?, fresh)
    }

    fn witness_key(&self) -> String {
        serde_json::json!([self.base.fingerprint(), self.task]).to_string()
    }

    /// Files on which the tests are known to pass.
    fn witness(&self) -> ctxlab_tasks::Result<Option<Template>> {
        let seen = lock(&self.grader.witnesses).get(&self.witness_key()).cloned();
        let (None, Some(fix)) = (&seen, &self.task.fix_patch) else { return Ok(seen) };
        let (fix, environment) = (Patch::new(fix.as_str())?, self.environment.as_ref());
        Ok(Some(self.grader.tester.with_patch(self.base, environment, self.task.suite(), &fix)?.0))
    }

    /// Why no patch could pass, if a control run shows that.
    fn obstacle(&self, fresh: bool) -> ctxlab_tasks::Result<Option<String>> {
        let seconds = self.grader.timeout.as_secs();
        let describe = |run: &TestRun, state: &str| match self.unmet(run).next() {
            _ if run.timed_out => format!("the tests take over {seconds} s {state}"),
            Some(name) if run.status(name).is_some() => {
                format!("`{name}` does not pass {state}:\n{}", run.last_lines())
            }
            Some(name) => format!("`{name}` is not run {state}:\n{}", run.last_lines()),
            None => format!("the tests do not pass {state}:\n{}", run.last_lines()),
        };
        if let Some(tree) = self.witness()? {
            let run = self.control(&tree, fresh)?;
            return Ok((!self.passes(&run)?).then(|| describe(&run, "even with a known fix")));
        }
        let run = self.untouched(fresh)?;
        if run.timed_out {
            return Ok(Some(describe(&run, "with no change")));
        }
        let lost =
            self.task.pass_to_pass.iter().find(|name| run.status(name) != Some(TestStatus::Passed));
        let lost = lost
            .map(|name| format!("`{name}` does not pass with no change:\n{}", run.last_lines()));
        let cause = missing::cause(&run, self.base, self.task);
        Ok(cause
            .map(|cause| format!("the tests cannot run with no change either: {cause}"))
            .or(lost))
    }

    fn is_named(&self) -> bool {
        !(self.task.fail_to_pass.is_empty() && self.task.pass_to_pass.is_empty())
    }

    /// The task's named tests that did not pass in `run`. Skipped and absent ones have not.
    fn unmet<'a>(&'a self, run: &'a TestRun) -> impl Iterator<Item = &'a String> {
        let named = self.task.fail_to_pass.iter().chain(&self.task.pass_to_pass);
        named.filter(|name| run.status(name) != Some(TestStatus::Passed))
    }

    fn passes(&self, run: &TestRun) -> ctxlab_tasks::Result<bool> {
        if self.is_named()
            && (!self.task.fail_to_pass.is_empty() || self.unmet(run).next().is_some())
        {
            return Ok(self.unmet(run).next().is_none());
        }
        if run.code != Some(0) {
            return Ok(false);
        }
        // Code under test can exit with 0 or skip its tests, so success also needs the runner's word.
        let has = |status| run.tests(status).next().is_some();
        let may_have_none = matches!(run.runner, None | Some(TestRunner::Cargo | TestRunner::Node));
        let is_reported = run.has_report() || run.runner.is_none();
        let untouched = self.untouched(false)?;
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
