//! The test runners that give a result for each test. Each is a [`Runner`] in a file of its own.

mod bun;
mod cargo;
mod go;
mod jest;
mod mocha;
mod node;
mod pytest;
mod unittest;
mod vitest;

use std::collections::BTreeSet;

use ctxlab_corpus::file_name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::report::{Output, Report};

/// Programs and words that only start another program.
pub(crate) const LAUNCHERS: &[&str] = &[
    "bunx",
    "cross-env",
    "env",
    "exec",
    "npx",
    "pdm",
    "pipenv",
    "pnpm",
    "poetry",
    "run",
    "time",
    "uv",
    "xvfb-run",
    "yarn",
];
/// With one of these flags a runner runs no test, and so writes no report.
const RUNS_NOTHING: &[&str] =
    &["--co", "--collect-only", "--help", "--list", "--listTests", "--no-run", "--version"];

/// A test runner that gives a result for each test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TestRunner {
    /// pytest.
    Pytest,
    /// Python's `unittest`, or a runner that is built on it.
    Unittest,
    /// `cargo test`.
    Cargo,
    /// `go test`.
    Go,
    /// Jest.
    Jest,
    /// Vitest.
    Vitest,
    /// Mocha.
    Mocha,
    /// `node --test`.
    Node,
    /// `bun test`.
    Bun,
}

/// Each runner's name in a task, and its implementation.
const ALL: [(TestRunner, &dyn Runner); 9] = [
    (TestRunner::Pytest, &pytest::Pytest),
    (TestRunner::Unittest, &unittest::Unittest),
    (TestRunner::Cargo, &cargo::Cargo),
    (TestRunner::Go, &go::Go),
    (TestRunner::Jest, &jest::Jest),
    (TestRunner::Vitest, &vitest::Vitest),
    (TestRunner::Mocha, &mocha::Mocha),
    (TestRunner::Node, &node::Node),
    (TestRunner::Bun, &bun::Bun),
];

/// How one test runner is recognised, asked for a report and read. It never picks a score.
pub(crate) trait Runner {
    /// If `program` with `arguments` starts this runner, how many of those only name a subcommand.
    fn starts(&self, program: &str, arguments: &[String]) -> Option<usize>;

    /// Changes `call` so that the runner leaves a report.
    fn ask(&self, call: &mut Call);

    /// What each test did, or `None` unless the runner came to its end. A process that exits half
    /// way has therefore passed nothing.
    fn read(&self, output: &Output<'_>) -> Option<Report>;

    /// Changes `call` to run fewer tests, among them all of `names`. By default it runs them all.
    fn select(&self, _call: &mut Call, _names: &[&str]) {}

    /// Commands that run the project's other tests as `argv` runs some. With `None`, the test files
    /// that `argv` names are replaced by others.
    fn widen(&self, _argv: &[String]) -> Option<Vec<Vec<String>>> {
        None
    }
}

/// A test command that is being prepared.
pub(crate) struct Call {
    pub(crate) argv: Vec<String>,
    /// The position of the runner's first argument, unless a script starts the runner.
    pub(crate) first: Option<usize>,
    /// The path for the report. Other files of the run have this path with an ending.
    pub(crate) report: String,
    /// A variable that holds options, and the options to add to it.
    pub(crate) options: Option<(&'static str, String)>,
    /// The ending and the text of a file to write before the run.
    pub(crate) helper: Option<(&'static str, &'static str)>,
}

impl Call {
    pub(crate) fn new(argv: &[String], report: &str) -> Self {
        Self {
            argv: argv.iter().map(|word| word.replace("{junit}", report)).collect(),
            first: TestRunner::of(argv).map(|(_, at)| at),
            report: report.to_owned(),
            options: None,
            helper: None,
        }
    }

    /// Adds arguments for the runner at the end.
    fn append(&mut self, words: &[&str]) {
        let is_npm =
            after_steps(&self.argv).first().is_some_and(|program| file_name(program) == "npm");
        if is_npm && !self.has("--") {
            self.argv.push("--".into());
        }
        self.argv.extend(words.iter().copied().map(String::from));
    }

    /// Adds arguments before the runner's others.
    fn prepend(&mut self, words: &[&str]) {
        let at = self.first.unwrap_or(self.argv.len());
        self.argv.splice(at..at, words.iter().copied().map(String::from));
    }

    fn has(&self, flag: &str) -> bool {
        has_flag(&self.argv, flag)
    }
}

impl TestRunner {
    /// The runner that `argv` starts, and the position of its first argument.
    pub(crate) fn of(argv: &[String]) -> Option<(Self, usize)> {
        if RUNS_NOTHING.iter().any(|flag| has_flag(argv, flag)) {
            return None;
        }
        let only_launches = |word: &str| {
            let name = file_name(word);
            LAUNCHERS.contains(&name)
                || is_python(name)
                || word.starts_with('-')
                || word.contains('=')
        };
        let start = argv.len() - after_steps(argv).len();
        let at = start + argv[start..].iter().position(|word| !only_launches(word))?;
        ALL.iter().find_map(|(name, runner)| {
            Some((*name, at + 1 + runner.starts(file_name(&argv[at]), &argv[at + 1..])?))
        })
    }
}

/// The implementation of `runner`.
pub(crate) fn implementation(runner: Option<TestRunner>) -> &'static dyn Runner {
    ALL.iter().find(|(name, _)| Some(*name) == runner).map_or(&Unknown, |(_, found)| *found)
}

/// Any other command, such as `make test`, which may start a known runner or write `{junit}`.
struct Unknown;

impl Runner for Unknown {
    fn starts(&self, _: &str, _: &[String]) -> Option<usize> {
        None
    }

    fn ask(&self, call: &mut Call) {
        pytest::Pytest.ask(call);
    }

    fn read(&self, output: &Output<'_>) -> Option<Report> {
        let runners: [&dyn Runner; 3] = [&pytest::Pytest, &unittest::Unittest, &cargo::Cargo];
        runners.iter().find_map(|runner| runner.read(output))
    }
}

/// `argv` without the prefix `sh -c 'STEPS && exec "$@"' sh`, which holds a project's build steps.
pub(crate) fn after_steps(argv: &[String]) -> &[String] {
    match argv {
        [shell, _, steps, _, rest @ ..] if shell == "sh" && steps.ends_with("exec \"$@\"") => rest,
        _ => argv,
    }
}

fn has_flag(argv: &[String], flag: &str) -> bool {
    argv.iter().any(|word| word.split('=').next() == Some(flag))
}

/// For a runner that is the subcommand `test`, which may follow a toolchain such as `+nightly`.
fn after_test(arguments: &[String]) -> Option<usize> {
    let at = arguments.iter().position(|word| !word.starts_with('+'))?;
    (arguments[at] == "test").then_some(at + 1)
}

/// A regular expression for any of `texts`.
fn any_of<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let escaped: BTreeSet<String> = texts.map(regex::escape).collect();
    format!("({})", Vec::from_iter(escaped).join("|"))
}

/// A regular expression for the titles of JavaScript tests, whatever groups they are in.
fn titles(names: &[&str]) -> String {
    let titles = names.iter().filter_map(|name| name.rsplit("::").next()?.rsplit(" > ").next());
    any_of(titles) + "$"
}

pub(crate) fn is_python(program: &str) -> bool {
    let name = file_name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    ["python", "pypy"].contains(&name)
}

/// The simple commands of a line of shell, each as its words.
pub(crate) fn commands(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(&line.replace([';', '\n'], " ; ")).unwrap_or_default();
    let commands = words.split(|word| ["&&", "||", "|", ";"].contains(&word.as_str()));
    commands.filter(|words| !words.is_empty()).map(<[String]>::to_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_is_known_behind_its_launchers() {
        for (line, runner) in [
            ("/usr/bin/python3.12 -S -m pytest tests", Some(TestRunner::Pytest)),
            ("uv run pytest", Some(TestRunner::Pytest)),
            ("python3 -m unittest discover", Some(TestRunner::Unittest)),
            ("env TZ=UTC npx --yes jest", Some(TestRunner::Jest)),
            ("cargo +nightly test --lib", Some(TestRunner::Cargo)),
            ("node --import tsx --test", Some(TestRunner::Node)),
            ("bun test ./a.test.ts", Some(TestRunner::Bun)),
            ("bunx vitest run", Some(TestRunner::Vitest)),
            ("bun run test", None),
            (r#"sh -c 'tsc && exec "$@"' sh mocha"#, Some(TestRunner::Mocha)),
            ("cargo test --no-run", None),
            ("cargo build", None),
            ("node check.js", None),
            ("grep pytest setup.cfg", None),
            ("python3 -c 'import pytest'", None),
        ] {
            assert_eq!(TestRunner::of(&commands(line)[0]).map(|found| found.0), runner, "{line}");
        }
    }

    #[test]
    fn flags_go_where_the_runner_reads_them() {
        let argv = |runner, line| {
            let mut call = Call::new(&commands(line)[0], "/r");
            implementation(Some(runner)).ask(&mut call);
            call.argv.join(" ")
        };
        assert_eq!(argv(TestRunner::Go, "go test ./a -args x"), "go test -json ./a -args x");
        assert_eq!(argv(TestRunner::Jest, "npm test"), "npm test -- --json --outputFile=/r");
    }
}
