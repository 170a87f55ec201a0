//! Grades a patch by a task's tests, and tells a wrong patch from tests that cannot run.

mod machine;
mod outcome;
mod regression;
mod trial;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ctxlab_io::lock;
use ctxlab_sandbox::Error::{BadPatch, DoesNotApply};
use ctxlab_sandbox::{Environment, Patch, Sandbox, Template};
use ctxlab_suites::{Fix, TestRun, Tester};
use ctxlab_tasks::Task;

pub use outcome::{PatchSize, Readiness, Repair, RepairOutcome};
use trial::{Halt, Trial};

use crate::Error;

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
    /// By task, the tester that hides its fix, and the copies that it hides.
    testers: Memo<Option<(Tester, Vec<String>)>>,
    /// Control runs and when they began, by the files and the command.
    controls: Memo<Option<(Instant, Arc<TestRun>)>>,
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

impl RepairGrader {
    /// Runs tests in `sandbox`, and kills them after `timeout`.
    pub fn new(sandbox: Sandbox, timeout: Duration) -> Self {
        Self {
            tester: Tester::new(sandbox),
            timeout,
            testers: Memo::default(),
            controls: Memo::default(),
            checked: Memo::default(),
            witnesses: Mutex::default(),
        }
    }

    /// Once `flag` is set, running tests are killed, and calls fail as [interrupted](Error::is_interrupted).
    pub fn stop(self, flag: Arc<AtomicBool>) -> Self {
        Self { tester: self.tester.stop(flag), ..self }
    }

    /// The environment in which to work on `task`, and a tester whose checkouts show no copy of its
    /// fix. Neither holds anything of the hidden tests.
    ///
    /// Here and below, `base` is the task's commit with its planted fault, if it has one.
    pub fn prepare(
        &self,
        base: &Template,
        task: &Task,
    ) -> Result<(Tester, Option<Environment>), Error> {
        let Trial { tester, environment, .. } = self.trial(base, task)?;
        Ok((tester, environment))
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
        let check = |trial: &Trial<'_>| {
            let key = format!("{} {:?}", Tester::environment_key(base, task.suite()), trial.copies);
            let slot = self.checked.slot(key);
            let mut is_checked = lock(&slot);
            if !*is_checked {
                trial.wanted(None)?;
            }
            *is_checked = true;
            Ok(Readiness::Ready)
        };
        Ok(self.try_with(base, task, check)?.unwrap_or_else(|cause| Readiness::Broken { cause }))
    }

    /// Runs the tests of `task` with no change, and with its own fix if it has one.
    pub fn validate(&self, base: &Template, task: &Task) -> Result<Readiness, Error> {
        let readiness = self.try_with(base, task, Trial::readiness)?;
        Ok(readiness.unwrap_or_else(|cause| Readiness::Broken { cause }))
    }

    /// Tests `patch` on a fresh checkout, with the tests and their configuration restored. If the
    /// task has a fix of its own, the patch must also break no other test that the fix leaves passing.
    ///
    /// A failure counts only if a control run, made after it, shows that the tests work: on the task's
    /// own fix, or a patch that this grader has seen pass, or else the untouched checkout. So a run
    /// that is broken may be worth grading again once the task's other runs have been graded.
    pub fn grade(&self, base: &Template, task: &Task, patch: &Patch) -> Result<Repair, Error> {
        let mut tests_edited = Vec::new();
        let outcome = self.try_with(base, task, |trial| {
            let (tree, undone) = trial.with_patch(patch)?;
            tests_edited = undone;
            trial.outcome(&tree, &patch.paths())
        })?;
        let outcome = outcome.unwrap_or_else(|cause| RepairOutcome::Broken { cause });
        Ok(Repair { outcome, tests_edited, size: PatchSize::of(patch) })
    }

    fn trial<'a>(&'a self, base: &'a Template, task: &'a Task) -> ctxlab_tasks::Result<Trial<'a>> {
        let environment = self.tester.environment(base, task.suite())?;
        let key = serde_json::json!([base.fingerprint(), task]).to_string();
        let key = blake3::hash(key.as_bytes()).to_string();
        let slot = self.testers.slot(key.clone());
        let mut known = lock(&slot);
        if let (None, Some(fix)) = (&*known, &task.fix_patch) {
            *known = match Patch::new(fix.as_str())
                .map_err(Into::into)
                .and_then(|it| Fix::new(base, &it))
            {
                Ok(fix) => Some(self.tester.without_fix(&fix, environment.as_ref())),
                // The control run tells of a fix that does not apply.
                Err(ctxlab_suites::Error::Sandbox(BadPatch { .. } | DoesNotApply { .. })) => None,
                Err(error) => return Err(error.into()),
            };
        }
        let (tester, copies) = known.clone().unwrap_or_else(|| (self.tester.clone(), Vec::new()));
        Ok(Trial { grader: self, tester, copies, key, base, task, environment })
    }

    /// Does `work` in the task's environment. The inner error is what keeps the tests from running.
    fn try_with<'a, T>(
        &'a self,
        base: &'a Template,
        task: &'a Task,
        work: impl FnOnce(&Trial<'a>) -> Result<T, Halt>,
    ) -> Result<Result<T, String>, Error> {
        if task.test.as_ref().is_none_or(Vec::is_empty) {
            return Err(Error::EmptyTest);
        }
        match self.trial(base, task).map_err(Halt::from).and_then(|trial| work(&trial)) {
            Ok(result) => Ok(Ok(result)),
            Err(Halt::Broken(cause)) => Ok(Err(cause)),
            Err(Halt::Error(error)) => Err((*error).into()),
        }
    }
}
