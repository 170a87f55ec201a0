//! Turns a fix into a repair task or finds why it is none, and remembers that.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use ctxlab_io::Git;
use ctxlab_sandbox::Error::{BadPatch, BadPath, DoesNotApply, TooLarge};
use ctxlab_sandbox::{Environment, Patch, Template};
use ctxlab_suites::{Cause, Commands, Fix, Recipe, TestRun, Tree, hidden_tests};
use serde::{Deserialize, Serialize};

use super::RepairMiner;
use super::proof::{self, Proof, Proved};
use super::question::Asker;
use super::setups::{self, Source};
use crate::error::{Error, Result};
use crate::mine::Dropped;
use crate::task::Task;

/// The version of the cached validations. It changes whenever validation would decide otherwise.
const FORMAT: u32 = 5;
/// The most bytes of patches that a task holds.
const MAX_PATCH: usize = 2 << 20;

pub(super) type Validation = Result<Box<Task>, Rejected>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Rejected {
    pub(super) why: Dropped,
    pub(super) detail: String,
    pub(super) cause: Cause,
    /// Whether a program was killed, by the time limit or from outside.
    was_killed: bool,
}

impl Rejected {
    pub(super) fn new(why: Dropped, detail: impl Into<String>) -> Self {
        Self { why, detail: detail.into(), cause: Cause::Unknown, was_killed: false }
    }

    /// A rejection that rests on what `run` did.
    pub(super) fn by(why: Dropped, run: &TestRun) -> Self {
        let (cause, mut detail) = Cause::of(&run.output);
        detail.extend(run.failures().take(3).map(|name| format!("\nfailed: {name}")));
        detail.extend(run.timed_out.then_some("\n(killed at the time limit)"));
        Self { why, detail, cause, was_killed: run.code.is_none() }
    }

    /// Whether the tests could not be run.
    pub(super) fn is_obstacle(&self) -> bool {
        matches!(self.why, Dropped::NoRunner | Dropped::SetupFailed | Dropped::TestsDoNotRun)
    }

    /// Whether this may be the machine's fault and not the fix's. Such a result is never cached.
    fn may_be_machines(&self) -> bool {
        self.is_obstacle() || self.was_killed || self.cause.is_machines()
    }

    /// Whether the fix may hold with other versions of its dependencies.
    fn may_be_versions(&self) -> bool {
        match self.why {
            _ if self.was_killed || self.cause == Cause::Space => false,
            Dropped::FailsAfterFix => !self.cause.is_machines(),
            why => self.is_obstacle() || why == Dropped::FixInReach,
        }
    }
}

impl From<Dropped> for Rejected {
    fn from(why: Dropped) -> Self {
        Self::new(why, "")
    }
}

pub(super) struct Validator<'a> {
    miner: &'a RepairMiner,
    /// By task, what it is installing with, and since when.
    installing: Mutex<BTreeMap<String, (&'static str, Instant)>>,
}

/// A fix whose environment is being looked for.
struct Search<'a> {
    task: Task,
    base: &'a Template,
    patch: &'a Patch,
    fix: Fix,
    recipes: Vec<Recipe>,
    /// The set-ups in which the tests have been run.
    tried: HashSet<(Option<String>, Commands)>,
    /// Why the last source failed. That stands for each set-up that the next one repeats.
    rejected: Rejected,
    /// The last run in which tests failed with the fix.
    failed: Option<TestRun>,
}

impl<'a> Validator<'a> {
    pub(super) fn new(miner: &'a RepairMiner) -> Self {
        Self { miner, installing: Mutex::default() }
    }

    pub(super) fn installing(&self) -> MutexGuard<'_, BTreeMap<String, (&'static str, Instant)>> {
        ctxlab_io::lock(&self.installing)
    }

    /// The repair task for `candidate` or why there is none, and whether that came from the cache.
    pub(super) fn verdict(&self, candidate: &Task) -> Result<(Validation, bool)> {
        let (Proved { mut task, failures }, cached) = match self.proof(candidate)? {
            (Ok(proved), cached) => (*proved, cached),
            (Err(rejected), cached) => return Ok((Err(rejected), cached)),
        };
        let RepairMiner { miner, tickets, cache, .. } = self.miner;
        let asker = Asker::new(&miner.path, &task)?;
        let question = match asker.question(&failures, tickets.as_ref(), cache)? {
            Ok(question) => question,
            Err(rejected) => return Ok((Err(rejected), cached)),
        };
        (task.question, task.tier) = (question, candidate.tier.clone());
        Ok((Ok(task.into()), cached))
    }

    fn proof(&self, candidate: &Task) -> Result<(Proof, bool)> {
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
        if !verdict.as_ref().is_err_and(Rejected::may_be_machines) {
            // It holds only strings and lists, which always serialise.
            ctxlab_io::write_atomic(&path, &serde_json::to_vec(&verdict).unwrap_or_default())?;
        }
        Ok((verdict, false))
    }

    fn validate(&self, candidate: &Task) -> Result<Proof> {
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
        let detected = ctxlab_suites::recipes(&tree, &files);
        let recipes = self.given_recipe(&files).map_or_else(|| detected.clone(), |own| vec![own]);
        if recipes.is_empty() {
            return Ok(Err(Rejected::new(
                Dropped::NoRunner,
                format!("its tests are in {}", files.join(", ")),
            )));
        }
        // The fix is what is left of the commit once its tests are taken back.
        let (code, _) = hidden_tests(&fixed, &base, &changed, &candidate.gold_files)?;
        let (test_patch, fix_patch) = (base.diff(&tests)?, base.diff(&code)?);
        if test_patch.as_str().len() + fix_patch.as_str().len() > MAX_PATCH {
            return Ok(Err(Dropped::TooManyLines.into()));
        }
        let fix = Fix::new(&base, &fix_patch)?;
        if let Some(path) = fix.committed() {
            return Ok(Err(Rejected::new(Dropped::FixInReach, format!("`{path}` holds it"))));
        }
        let task = Task {
            test_patch: Some(test_patch.as_str().into()),
            fix_patch: Some(fix_patch.as_str().into()),
            ..candidate.clone()
        };
        if let Some(rejected) = Asker::new(&self.miner.miner.path, &task)?.unfairness() {
            return Ok(Err(rejected));
        }
        let mut search = Search {
            task,
            base: &base,
            patch: &fix_patch,
            fix,
            recipes,
            tried: HashSet::new(),
            rejected: Dropped::TestsDoNotRun.into(),
            failed: None,
        };
        match (&self.miner.setup, detected.first()) {
            (None, Some(recipe)) => self.search(&mut search, recipe),
            (given, _) => self.try_source(
                &mut search,
                &Source::given(given.clone().unwrap_or_default()),
                true,
            ),
        }
    }

    /// The user's test command for `files`.
    fn given_recipe(&self, files: &[String]) -> Option<Recipe> {
        let quoted = shlex::try_join(files.iter().map(String::as_str)).unwrap_or_default();
        let fill = |word: &String| match word.as_str() {
            "{files}" => files.to_vec(),
            word => vec![word.replace("{files}", &quoted)],
        };
        Some(Recipe::new("", None, self.miner.test.as_ref()?.iter().flat_map(fill).collect()))
    }

    /// Tries the newest environment of `recipe`'s project, and older ones only while those may help.
    fn search(&self, search: &mut Search<'_>, recipe: &Recipe) -> Result<Proof> {
        let (base, git) = (search.base, Git::new(&self.miner.miner.path));
        let Some(own) =
            recipe.installation(&Tree::new(&search.task.suite().with_hidden_tests(base)?))
        else {
            return Ok(Err(Dropped::NoRunner.into()));
        };
        let rev = search.task.rev.clone().unwrap_or_default();
        let sources = setups::sources(&git, [&self.miner.miner.rev, &rev], (base, recipe), &own)?;
        let (mut result, mut with_copies) = (Err(Rejected::from(Dropped::SetupFailed)), None);
        for (at, source) in sources.iter().enumerate() {
            result = self.try_source(search, source, at + 1 == sources.len())?;
            // With pinned versions, every environment that installs runs the tests alike.
            let may_help = |it: &Rejected| {
                it.may_be_versions()
                    && (own.pins.is_none()
                        || matches!(it.why, Dropped::SetupFailed | Dropped::FixInReach))
            };
            match &result {
                Err(rejected) if may_help(rejected) => search.rejected = rejected.clone(),
                _ => return Ok(result),
            }
            if search.rejected.why == Dropped::FixInReach {
                with_copies = Some(source);
            }
        }
        // Older releases may be gone from their index, and then the copies have to be hidden.
        let has_failed = result.as_ref().is_err_and(|it| it.why == Dropped::SetupFailed);
        if let Some(source) = with_copies.filter(|_| has_failed) {
            return self.try_source(search, source, true);
        }
        // The project may not have been installable yet when its manifests last changed.
        if result
            .as_ref()
            .is_err_and(|it| it.why == Dropped::SetupFailed && !it.cause.is_machines())
        {
            result = self.try_source(
                search,
                &Source { rev: Some(rev), name: own.manager, levels: own.levels },
                true,
            )?;
        }
        // The user's command may need nothing installed.
        if self.miner.test.is_some() && result.as_ref().is_err_and(Rejected::is_obstacle) {
            let bare = self.try_source(search, &Source::given(Vec::new()), true)?;
            if !bare.as_ref().is_err_and(Rejected::is_obstacle) {
                return Ok(bare);
            }
        }
        Ok(result)
    }

    /// Tries each level of `source` with each recipe until the tests run. If they never do, the
    /// first attempt says why. Copies of the fix in the environment are a reason to try an older
    /// one, and are hidden if this `is_last`.
    fn try_source(&self, search: &mut Search<'_>, source: &Source, is_last: bool) -> Result<Proof> {
        let mut first = None;
        search.task.setup_rev.clone_from(&source.rev);
        for level in &source.levels {
            // The recipes share the level's environment, which is therefore searched once.
            let mut searched = None;
            for (at, recipe) in search.recipes.clone().into_iter().enumerate() {
                search.task.test_dir = Some(recipe.dir).filter(|dir| !dir.is_empty());
                (search.task.test, search.task.test_runner) = (Some(recipe.test), recipe.runner);
                let environment = match self.install(search, source.name, level)? {
                    Ok(environment) => environment,
                    Err(failed) => return Ok(Err(first.unwrap_or(failed))),
                };
                let setup = (source.rev.clone(), search.task.setup.clone().unwrap_or_default());
                if at == 0 && search.tried.contains(&setup) {
                    first.get_or_insert_with(|| search.rejected.clone());
                    break;
                }
                let (tester, copies) = &*searched.get_or_insert_with(|| {
                    self.miner.tester.without_fix(&search.fix, environment.as_ref())
                });
                let in_reach = copies
                    .first()
                    .map(|it| Rejected::new(Dropped::FixInReach, format!("`{it}` holds it")));
                if let Some(rejected) = in_reach.clone().filter(|_| !is_last) {
                    return Ok(Err(rejected));
                }
                search.tried.insert(setup);
                let subject = (&search.task, search.base, search.patch);
                let place = (tester, environment.as_ref());
                match proof::prove(place, subject, &mut search.failed, self.miner.timeout)? {
                    Err(rejected) if rejected.is_obstacle() && rejected.may_be_versions() => {
                        tracing::info!(
                            task = search.task.id,
                            rejected.detail,
                            "the tests did not run"
                        );
                        first.get_or_insert(rejected);
                    }
                    Err(rejected) if rejected.why == Dropped::FailsAfterFix => {
                        return Ok(Err(in_reach.unwrap_or(rejected)));
                    }
                    result => return Ok(result),
                }
            }
        }
        Ok(Err(first.unwrap_or_else(|| Dropped::TestsDoNotRun.into())))
    }

    /// Gives the task the first of `setups` that works, and prepares it.
    fn install(
        &self,
        search: &mut Search<'_>,
        name: &'static str,
        setups: &[Commands],
    ) -> Result<Result<Option<Environment>, Rejected>> {
        let (task, mut result) = (&mut search.task, Ok(None));
        self.installing().insert(task.id.clone(), (name, Instant::now()));
        for setup in setups {
            task.setup = Some(setup.clone());
            task.setup_rev.take_if(|_| setup.is_empty());
            result = match self.miner.tester.environment(search.base, task.suite()) {
                Err(ctxlab_suites::Error::SetupFailed(failure)) => Err(Rejected {
                    cause: failure.cause,
                    ..Rejected::new(Dropped::SetupFailed, failure.problem)
                }),
                environment => Ok(environment?),
            };
            if result.is_ok() {
                break;
            }
        }
        self.installing().remove(&task.id);
        Ok(result)
    }
}
