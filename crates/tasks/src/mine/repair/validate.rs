//! Proves that a fix's tests fail before it and pass after it, and remembers the proof.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use ctxlab_io::Git;
use ctxlab_sandbox::Error::{BadPatch, BadPath, DoesNotApply, TooLarge};
use ctxlab_sandbox::{Environment, Patch, Template};
use ctxlab_suites::{Recipe, TestRun, TestStatus, Tree, hidden_tests};
use serde::{Deserialize, Serialize};

use super::{RepairMiner, fairness};
use crate::error::{Error, Result};
use crate::mine::Dropped;
use crate::task::Task;

/// The version of the cached verdicts. It changes whenever validation would decide otherwise.
const FORMAT: u32 = 1;
/// The most bytes of patches that a task holds.
const MAX_PATCH: usize = 2 << 20;

pub(super) type Verdict = Result<Box<Task>, Rejected>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Rejected {
    pub(super) why: Dropped,
    pub(super) detail: String,
}

impl Rejected {
    fn new(why: Dropped, detail: impl Into<String>) -> Self {
        Self { why, detail: detail.into() }
    }

    /// Whether the tests could not be run, which may be this machine's fault and not the fix's.
    pub(super) fn is_obstacle(&self) -> bool {
        matches!(self.why, Dropped::NoRunner | Dropped::SetupFailed | Dropped::TestsDoNotRun)
    }
}

impl From<Dropped> for Rejected {
    fn from(why: Dropped) -> Self {
        Self::new(why, "")
    }
}

pub(super) struct Validator<'a> {
    miner: &'a RepairMiner,
    obstacles: Mutex<Vec<(PathBuf, Verdict)>>,
}

impl<'a> Validator<'a> {
    pub(super) fn new(miner: &'a RepairMiner) -> Self {
        Self { miner, obstacles: Mutex::default() }
    }

    /// The repair task for `candidate` or why there is none, and whether that came from the cache.
    pub(super) fn verdict(&self, candidate: &Task) -> Result<(Verdict, bool)> {
        let RepairMiner { tester, test, setup, timeout, cache, fresh, .. } = self.miner;
        let Task { id, repo, rev, fix, question, gold_files, origin, .. } = candidate;
        let key = serde_json::json!([
            FORMAT,
            id,
            repo,
            rev,
            fix,
            question,
            gold_files,
            origin,
            test,
            setup,
            timeout,
            tester.isolation(),
        ]);
        let path = cache
            .join("repairs")
            .join(format!("{}.json", blake3::hash(key.to_string().as_bytes())));
        let cached = std::fs::read(&path).ok().filter(|_| !fresh);
        if let Some(verdict) = cached.and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            return Ok((verdict, true));
        }
        let verdict = match self.validate(candidate) {
            // Results are unreliable after an interruption, since it kills the programs that
            // produced them.
            _ if self.miner.stop.load(Ordering::SeqCst) => {
                return Err(ctxlab_io::Error::Interrupted.into());
            }
            Err(Error::Sandbox(
                error @ (TooLarge { .. } | BadPatch { .. } | DoesNotApply { .. } | BadPath { .. }),
            )) => Err(Rejected::new(Dropped::Unreadable, error.problem())),
            verdict => verdict?,
        };
        if verdict.as_ref().is_err_and(Rejected::is_obstacle) {
            self.obstacles
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push((path, verdict.clone()));
        } else {
            store(&path, &verdict)?;
        }
        Ok((verdict, false))
    }

    /// Caches the fixes whose tests could not be run. This waits until a mining has succeeded, so
    /// that one which failed for want of a program or a network is tried afresh.
    pub(super) fn remember_obstacles(&self) -> Result<()> {
        self.obstacles
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .try_for_each(|(path, verdict)| store(path, verdict))
    }

    fn validate(&self, candidate: &Task) -> Result<Verdict> {
        let commit = |rev: &Option<String>| {
            Template::commit(&self.miner.miner.path, rev.as_deref().unwrap_or_default())
        };
        let (base, fixed) = (commit(&candidate.rev)?, commit(&candidate.fix)?);
        let changed = base.diff(&fixed)?.paths();
        let (tests, files) = hidden_tests(&base, &fixed, &changed, &candidate.gold_files)?;
        let tree = Tree::new(&tests);
        let runnable = ctxlab_suites::runnable(&tree, &files);
        let files = if runnable.is_empty() { files } else { runnable };
        let files: Vec<String> = files.into_iter().filter(|path| tree.has(path)).collect();
        if files.is_empty() {
            return Ok(Err(Dropped::NoTests.into()));
        }
        let Some(recipe) = self.recipe(&tree, &files) else {
            return Ok(Err(Rejected::new(
                Dropped::NoRunner,
                format!("its tests are in {}", files.join(", ")),
            )));
        };
        // The fix is what is left of the commit once its tests are taken back.
        let (code, _) = hidden_tests(&fixed, &base, &changed, &candidate.gold_files)?;
        let (test_patch, fix_patch) = (base.diff(&tests)?, base.diff(&code)?);
        if test_patch.as_str().len() + fix_patch.as_str().len() > MAX_PATCH {
            return Ok(Err(Dropped::TooManyLines.into()));
        }
        let (git, rev) =
            (Git::new(&self.miner.miner.path), candidate.rev.as_deref().unwrap_or_default());
        let is_known = |words: &str| git.run(&["grep", "-qIFw", "-e", words, rev, "--"]).is_ok();
        let message = git.text(&[
            "rev-list",
            "-n1",
            "--format=%B",
            candidate.fix.as_deref().unwrap_or_default(),
            "--",
        ])?;
        let asked = fairness::with_scope(
            &candidate.question,
            message.split_once('\n').unwrap_or_default().1,
        );
        let question = match fairness::question(asked, [&base, &tests, &code], &changed, is_known) {
            Ok(question) => question,
            Err(needed) => return Ok(Err(Rejected::new(Dropped::Unfair, needed))),
        };
        let mut task = Task {
            question,
            test: Some(recipe.test),
            test_runner: recipe.runner,
            test_dir: Some(recipe.dir).filter(|dir| !dir.is_empty()),
            test_patch: Some(test_patch.as_str().into()),
            fix_patch: Some(fix_patch.as_str().into()),
            ..candidate.clone()
        };
        let mut obstacle = None;
        for setup in recipe.setups {
            task.setup = Some(setup);
            let verdict = match self.miner.tester.environment(&base, task.suite()) {
                Err(ctxlab_suites::Error::SetupFailed { problem, .. }) => {
                    Err(Rejected::new(Dropped::SetupFailed, problem))
                }
                environment => self.prove(&task, &base, &fix_patch, environment?.as_ref())?,
            };
            match verdict {
                Err(rejected) if rejected.is_obstacle() => drop(obstacle.get_or_insert(rejected)),
                verdict => return Ok(verdict),
            }
        }
        Ok(Err(obstacle.unwrap_or_else(|| Dropped::SetupFailed.into())))
    }

    /// The detected recipe for `files`, with what the user gave in place of its parts.
    fn recipe(&self, tree: &Tree<'_>, files: &[String]) -> Option<Recipe> {
        let mut recipe = ctxlab_suites::recipe(tree, files);
        if let Some(test) = &self.miner.test {
            // The user's command may need nothing installed, so it is tried bare last.
            let setups = recipe.into_iter().flat_map(|recipe| recipe.setups).chain([Vec::new()]);
            let quoted = shlex::try_join(files.iter().map(String::as_str)).unwrap_or_default();
            let fill = |word: &String| match word.as_str() {
                "{files}" => files.to_vec(),
                word => vec![word.replace("{files}", &quoted)],
            };
            let test = test.iter().flat_map(fill).collect();
            recipe = Some(Recipe { test, setups: setups.collect(), ..Recipe::default() });
        }
        let own = self.miner.setup.clone().map(|commands| vec![commands]);
        recipe.map(|recipe| Recipe { setups: own.unwrap_or(recipe.setups), ..recipe })
    }

    /// Runs the tests after the fix and before it, twice, on the files that grading would make.
    fn prove(
        &self,
        task: &Task,
        base: &Template,
        fix: &Patch,
        environment: Option<&Environment>,
    ) -> Result<Verdict> {
        let RepairMiner { tester, timeout, .. } = self.miner;
        let (fixed, _) = tester.with_patch(base, environment, task.suite(), fix)?;
        let unfixed = task.suite().with_hidden_tests(base)?;
        let after = tester.run(&fixed, environment, task.suite(), *timeout)?;
        // A command without a report has one test: itself.
        let is_named = after.has_report() && after.status("unittest").is_none();
        let passed = |run: &TestRun| -> BTreeSet<String> {
            if is_named {
                run.tests(TestStatus::Passed).cloned().collect()
            } else {
                (run.code == Some(0)).then(String::new).into_iter().collect()
            }
        };
        let mut passing = passed(&after);
        if passing.is_empty() || after.runner.is_some() && !after.has_report() {
            let ran = after
                .tests(TestStatus::Failed)
                .chain(after.tests(TestStatus::Skipped))
                .next()
                .is_some();
            let why = if ran { Dropped::FailsAfterFix } else { Dropped::TestsDoNotRun };
            let ending = if after.timed_out { "\n(killed at the time limit)" } else { "" };
            return Ok(Err(Rejected::new(why, after.last_lines() + ending)));
        }
        // The fault may be a hang, and there is no need to wait the whole limit for it.
        let patience = (*timeout).min(Duration::from_secs(30) + 10 * after.elapsed);
        let before = passed(&tester.run(&unfixed, environment, task.suite(), patience)?);
        if passing.is_subset(&before) {
            let failed = after.tests(TestStatus::Failed).next();
            return Ok(Err(failed.map_or(Dropped::PassesBeforeFix.into(), |name| {
                Rejected::new(Dropped::FailsAfterFix, name)
            })));
        }
        let again = passed(&tester.run(&unfixed, environment, task.suite(), patience)?);
        passing = &passing & &passed(&tester.run(&fixed, environment, task.suite(), *timeout)?);
        let (fixes, keeps) = (&passing - &(&before | &again), &passing & &(&before & &again));
        if fixes.is_empty() {
            return Ok(Err(Dropped::Flaky.into()));
        }
        let names = |tests: BTreeSet<String>| tests.into_iter().filter(|_| is_named).collect();
        Ok(Ok(Box::new(Task {
            fail_to_pass: names(fixes),
            pass_to_pass: names(keeps),
            ..task.clone()
        })))
    }
}

fn store(path: &Path, verdict: &Verdict) -> Result<()> {
    // A verdict holds only strings and lists, which always serialise.
    Ok(ctxlab_io::write_atomic(path, &serde_json::to_vec(verdict).unwrap_or_default())?)
}
