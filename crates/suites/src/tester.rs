//! Prepares a suite's environment, runs its tests and reads what they did.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ctxlab_io::Finished;
use ctxlab_sandbox::{Checkout, Command, Environment, Isolation, Sandbox, Template};
use regex::Regex;

use crate::report::Report;
use crate::tree::{Tree, join};
use crate::{Error, Result, Suite, TestRunner, TestStatus, detect, pattern, runner};

const MAX_OUTPUT: usize = 64 << 20;
/// The report's name in a checkout's temporary folder.
const REPORT: &str = "ctxlab-report";

/// Tests without isolation share the machine's ports and locks, so they take turns.
static UNISOLATED: Mutex<()> = Mutex::new(());

/// Runs tasks' tests in a sandbox. It may be used from several threads.
#[derive(Clone, Debug)]
#[must_use]
pub struct Tester {
    sandbox: Sandbox,
    stop: Arc<AtomicBool>,
    /// By a set-up's key, why it failed.
    failures: Arc<Mutex<HashMap<String, Failure>>>,
}

/// Locked while the set-up is tried, so that it fails only once.
type Failure = Arc<Mutex<Option<String>>>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What one run of a task's tests did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TestRun {
    /// The exit code. There is none if the command did not start, or was killed.
    pub code: Option<i32>,
    /// Whether it was killed for running too long.
    pub timed_out: bool,
    /// What it printed, with paths made relative to the checkout.
    pub output: String,
    /// The runner that was asked for a report, if the command is a known one.
    pub runner: Option<TestRunner>,
    /// How long it ran.
    pub elapsed: Duration,
    report: Option<Report>,
}

impl TestRun {
    /// Whether the runner came to its end and said what each test did.
    pub fn has_report(&self) -> bool {
        self.report.is_some()
    }

    /// The names of the tests with this status, in order.
    pub fn tests(&self, status: TestStatus) -> impl Iterator<Item = &String> {
        self.report.iter().flat_map(move |report| report.with_status(status))
    }

    /// What the test called `name` did, if it is in the report.
    pub fn status(&self, name: &str) -> Option<TestStatus> {
        self.report.as_ref()?.status(name)
    }

    /// The last lines of the output, for a message.
    pub fn last_lines(&self) -> String {
        let text = self.output.trim();
        let text = &text[text.ceil_char_boundary(text.len().saturating_sub(1500))..];
        let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(15)..].join("\n")
    }
}

impl Tester {
    /// A tester that works in `sandbox`. Without isolation, tests get the caller's variables.
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, stop: Arc::default(), failures: Arc::default() }
    }

    /// Once `flag` is set, running tests are killed, and calls fail as interrupted.
    pub fn stop(self, flag: Arc<AtomicBool>) -> Self {
        Self { stop: flag, ..self }
    }

    /// Prepares what the tests of `suite` need in `base`, or finds it in the cache. A task with no
    /// set-up has no environment. A set-up that fails is an [`Error::SetupFailed`], and this tester
    /// does not try it again.
    pub fn environment(&self, base: &Template, suite: Suite<'_>) -> Result<Option<Environment>> {
        use ctxlab_sandbox::Error::{NotFound, Setup};
        let mut first_failure = None;
        for commands in setups(base, suite)?.iter().filter(|commands| !commands.is_empty()) {
            let setup = detect::setup(base, suite.dir, commands);
            let slot = Arc::clone(lock(&self.failures).entry(setup.key(base)).or_default());
            let mut failure = lock(&slot);
            if failure.is_none() {
                match self.sandbox.prepare(base, &setup) {
                    Err(error @ (Setup { .. } | NotFound { .. })) => {
                        *failure = Some(error.problem());
                    }
                    environment => return Ok(Some(environment?)),
                }
            }
            first_failure = first_failure.or(failure.clone());
        }
        first_failure.map_or(Ok(None), |problem| Err(Error::SetupFailed { problem }))
    }

    /// A name that tasks share if their tests run with the same program in the same environment.
    pub fn environment_key(base: &Template, suite: Suite<'_>) -> String {
        let setup = detect::setup(base, suite.dir, suite.setup.unwrap_or_default());
        format!("{} {:?}", setup.key(base), suite.test.iter().next())
    }

    /// Runs the tests of `suite` on a fresh checkout of `tree`.
    pub fn run(
        &self,
        tree: &Template,
        environment: Option<&Environment>,
        suite: Suite<'_>,
        timeout: Duration,
    ) -> Result<TestRun> {
        self.run_in(&self.checkout(tree, environment)?, tree, suite, timeout)
    }

    /// A fresh checkout of `tree`, for [`Self::run_in`].
    pub fn checkout(&self, tree: &Template, environment: Option<&Environment>) -> Result<Checkout> {
        Ok(self.sandbox.checkout(tree, environment)?)
    }

    /// How its tests are isolated.
    pub fn isolation(&self) -> &Isolation {
        self.sandbox.isolation()
    }

    /// Runs the tests in `checkout`, which was made from `tree`.
    pub fn run_in(
        &self,
        checkout: &Checkout,
        tree: &Template,
        suite: Suite<'_>,
        timeout: Duration,
    ) -> Result<TestRun> {
        let (dir, argv) = (suite.dir, suite.test);
        if argv.is_empty() {
            return Err(Error::EmptyCommand);
        }
        let runner = suite.runner.or_else(|| detect::runner(&Tree::new(tree), dir, argv));
        let report = checkout.tmp().inside().join(REPORT);
        let reporting = runner::reporting(runner, argv, &report.to_string_lossy());
        let mut command = self.command(checkout, &reporting.argv, dir).timeout(timeout);
        let is_alone = *self.isolation() == Isolation::None;
        if let Some((name, options)) = reporting.options {
            let own = std::env::var(name).ok().filter(|_| is_alone).unwrap_or_default();
            command = command.env(name, format!("{own} {options}"));
        }
        checkout.tmp().remove(REPORT)?;
        let finished = {
            let _turn = is_alone.then(|| lock(&UNISOLATED));
            command.run()
        };
        let run = match finished {
            Ok(finished) if finished.cancelled => {
                return Err(ctxlab_sandbox::Error::Interrupted.into());
            }
            Ok(finished) => read(checkout, tree, dir, runner, &finished),
            Err(error @ ctxlab_sandbox::Error::NotFound { .. }) => {
                TestRun { output: error.problem(), runner, ..TestRun::default() }
            }
            Err(error) => return Err(error.into()),
        };
        tracing::debug!(?argv, run.code, ?run.elapsed, report = run.has_report(), "ran tests");
        Ok(run)
    }

    pub(crate) fn command<'a>(
        &self,
        checkout: &'a Checkout,
        argv: &[String],
        dir: &str,
    ) -> Command<'a> {
        let mut command = (checkout.command(argv).cancel(Arc::clone(&self.stop)))
            .max_output(MAX_OUTPUT)
            .env("NO_COLOR", "1")
            .env("RUST_BACKTRACE", "0")
            .env("CARGO_TERM_COLOR", "never")
            // The user's own setting would have the build write into their folders.
            .env("CARGO_TARGET_DIR", checkout.tree().inside().join("target"))
            // Python trusts its bytecode while a file keeps its size and its second, as a mutant may.
            .env("PYTHONDONTWRITEBYTECODE", "1");
        if !dir.is_empty() {
            command = command.current_dir(dir);
        }
        if *self.isolation() == Isolation::None { command.inherit_env() } else { command }
    }
}

/// The ways to set `suite` up: its own, or else those that its runner's manifests suggest.
fn setups(base: &Template, suite: Suite<'_>) -> Result<Vec<detect::Commands>> {
    if suite.setup.is_some() || suite.runner.is_none() {
        return Ok(Vec::from_iter(suite.setup.map(<[_]>::to_vec)));
    }
    let tree = suite.with_hidden_tests(base)?;
    let tree = Tree::new(&tree);
    let mut files = detect::runnable(&tree, &suite.hidden_paths()?);
    if files.is_empty() {
        files = tree.below(suite.dir).filter(|path| tree.is_test(path)).map(String::from).collect();
    }
    Ok(detect::recipe(&tree, &files).map(|recipe| recipe.setups).unwrap_or_default())
}

/// Reads what a finished test command printed and wrote.
fn read(
    checkout: &Checkout,
    tree: &Template,
    dir: &str,
    runner: Option<TestRunner>,
    finished: &Finished,
) -> TestRun {
    static CONTROL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\x1b\[[0-9;?]*[A-Za-z]|[\p{Cc}&&[^\n\t]]"));
    let root = checkout.tree().inside().to_string_lossy();
    let [stdout, stderr] = [&finished.stdout, &finished.stderr]
        .map(|bytes| CONTROL.replace_all(&String::from_utf8_lossy(bytes), "").into_owned());
    let documents = documents(checkout);
    let junit =
        || Report::junit(&documents, |path| tree.contains(&join(dir, path)) || tree.contains(path));
    let unittest = || Report::unittest(&stderr).or_else(|| Report::unittest(&stdout));
    let report = match runner {
        _ if finished.code.is_none() => None,
        Some(TestRunner::Pytest | TestRunner::Mocha | TestRunner::Node) => junit(),
        Some(TestRunner::Jest | TestRunner::Vitest) => {
            documents.first().and_then(|json| Report::jest(json, &root))
        }
        Some(TestRunner::Unittest) => unittest(),
        Some(TestRunner::Cargo) => Report::cargo(&stdout, &stderr),
        Some(TestRunner::Go) => Report::go(&stdout),
        None => junit().or_else(unittest).or_else(|| Report::cargo(&stdout, &stderr)),
    };
    // These two print their report in place of their messages.
    let messages =
        report.as_ref().filter(|_| matches!(runner, Some(TestRunner::Go | TestRunner::Mocha)));
    let output = format!("{}\n{stderr}", messages.map_or(&stdout, |report| &report.messages));
    TestRun {
        code: finished.code,
        timed_out: finished.timed_out,
        output: output.replace(&format!("{root}/"), "").replace(&*root, "."),
        runner,
        elapsed: finished.elapsed,
        report,
    }
}

/// The report, or the XML files in it if the command made it a folder.
fn documents(checkout: &Checkout) -> Vec<String> {
    let files =
        std::fs::read_dir(checkout.tmp().path().join(REPORT)).into_iter().flatten().flatten();
    let files = files.map(|file| std::path::Path::new(REPORT).join(file.file_name()));
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "xml"));
    let read = files.chain([REPORT.into()]).filter_map(|path| checkout.tmp().read(path).ok()?);
    let text = |bytes: Vec<u8>| match ctxlab_io::decode(&bytes) {
        Some(decoded) => decoded.text.into_owned(),
        // A failing test may have printed a NUL, which the runner copied into its report.
        None => String::from_utf8_lossy(&bytes).into_owned(),
    };
    read.map(text).collect()
}
