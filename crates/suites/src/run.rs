//! Runs a suite's tests, and reads what they did.

use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use ctxlab_io::Finished;
use ctxlab_sandbox::{Checkout, Environment, Isolation, Template};
use regex::Regex;

use crate::report::{Output, Report};
use crate::runner::{Call, implementation};
use crate::tree::{Tree, join};
use crate::{Error, Result, Suite, TestRunner, TestStatus, Tester, detect, pattern};

/// The folder for a run's own files, in a checkout's temporary folder.
const FOLDER: &str = "ctxlab";
const REPORT: &str = "ctxlab/report";
/// More tests than this are not selected by name, since a command's length is limited.
const MAX_SELECTED: usize = 100;

/// Tests without isolation share the machine's ports and locks, so they take turns.
static UNISOLATED: Mutex<()> = Mutex::new(());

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
        let all = self.report.iter().flat_map(|report| &report.tests);
        all.filter(move |(_, own)| **own == status).map(|(name, _)| name)
    }

    /// What the test called `name` did, if it is in the report.
    pub fn status(&self, name: &str) -> Option<TestStatus> {
        self.report.as_ref()?.status(name)
    }

    /// The names of all that failed: tests, and also files, hooks and tests' parents.
    pub fn failures(&self) -> impl Iterator<Item = &String> {
        self.report.iter().flat_map(|report| report.failures.keys())
    }

    /// Why `name` failed, if the report says so.
    pub fn failure(&self, name: &str) -> Option<&str> {
        let message = self.report.as_ref()?.failures.get(name)?;
        Some(message.trim()).filter(|message| !message.is_empty())
    }

    /// Whether it ended well, with a report if its runner writes one, and nothing failed.
    pub fn is_clean(&self) -> bool {
        self.code == Some(0)
            && self.failures().next().is_none()
            && (self.has_report() || self.runner.is_none())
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

    /// Runs the tests in `checkout`, which was made from `tree`.
    pub fn run_in(
        &self,
        checkout: &Checkout,
        tree: &Template,
        suite: Suite<'_>,
        timeout: Duration,
    ) -> Result<TestRun> {
        self.run_some(checkout, tree, suite, &[], timeout)
    }

    /// Like [`Self::run_in`], but leaves out tests other than `names` as far as the runner can.
    pub fn run_some(
        &self,
        checkout: &Checkout,
        tree: &Template,
        suite: Suite<'_>,
        names: &[&str],
        timeout: Duration,
    ) -> Result<TestRun> {
        let (dir, argv) = (suite.dir, suite.test);
        if argv.is_empty() {
            return Err(Error::EmptyCommand);
        }
        let runner = suite.runner.or_else(|| detect::runner(&Tree::new(tree), dir, argv));
        let mut call = Call::new(argv, &checkout.tmp().inside().join(REPORT).to_string_lossy());
        if (1..=MAX_SELECTED).contains(&names.len()) {
            implementation(runner).select(&mut call, names);
        }
        implementation(runner).ask(&mut call);
        checkout.tmp().remove(FOLDER)?;
        // Writing a file also makes the folder.
        let (ending, text) = call.helper.unwrap_or((".none", ""));
        checkout.tmp().write([REPORT, ending].concat(), text)?;

        // With a fixed seed, a set in Python has the same order in every run.
        let mut command =
            self.command(checkout, &call.argv, dir).env("PYTHONHASHSEED", "0").timeout(timeout);
        let is_alone = *self.isolation() == Isolation::None;
        if let Some((name, options)) = call.options {
            let own = std::env::var(name).ok().filter(|_| is_alone).unwrap_or_default();
            command = command.env(name, format!("{own} {options}"));
        }
        let finished = {
            let _turn = is_alone.then(|| ctxlab_io::lock(&UNISOLATED));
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
}

/// Reads what a finished test command printed and wrote.
fn read(
    checkout: &Checkout,
    tree: &Template,
    dir: &str,
    runner: Option<TestRunner>,
    finished: &Finished,
) -> TestRun {
    let [stdout, stderr] =
        [&finished.stdout, &finished.stderr].map(|bytes| plain(&String::from_utf8_lossy(bytes)));
    let output = Output {
        stdout: &stdout,
        stderr: &stderr,
        root: &checkout.tree().inside().to_string_lossy(),
        file: &|ending| documents(checkout, &[REPORT, ending].concat()),
        exists: &|path| tree.contains(&join(dir, path)) || tree.contains(path),
    };
    let mut report = finished.code.and_then(|_| implementation(runner).read(&output));
    for message in report.iter_mut().flat_map(|report| report.failures.values_mut()) {
        *message = output.relative(&plain(message));
    }
    let printed = report.as_mut().and_then(|report| report.stdout.take());
    TestRun {
        code: finished.code,
        timed_out: finished.timed_out,
        output: output.relative(&format!("{}\n{stderr}", printed.as_ref().unwrap_or(&stdout))),
        runner,
        elapsed: finished.elapsed,
        report,
    }
}

/// `text` without colours and control characters. Runners copy them into XML, which allows none.
pub(crate) fn plain(text: &str) -> String {
    static CONTROL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\x1b\[[0-9;?]*[A-Za-z]|[\p{Cc}&&[^\n\t]]"));
    CONTROL.replace_all(text, "").into_owned()
}

/// The text of a file in the temporary folder, or of the XML files in it if it is a folder.
fn documents(checkout: &Checkout, path: &str) -> Option<String> {
    let files = std::fs::read_dir(checkout.tmp().path().join(path)).into_iter().flatten().flatten();
    let files = files.map(|file| std::path::Path::new(path).join(file.file_name()));
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "xml"));
    let read = files.chain([path.into()]).filter_map(|path| checkout.tmp().read(path).ok()?);
    let text = |bytes: Vec<u8>| match ctxlab_io::decode(&bytes) {
        Some(decoded) => plain(&decoded.text),
        // A failing test may have printed a NUL, which the runner copied into its report.
        None => plain(&String::from_utf8_lossy(&bytes)),
    };
    read.map(text).reduce(|all, next| all + "\0" + &next)
}
