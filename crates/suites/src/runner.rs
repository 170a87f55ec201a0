//! The test runners whose reports can be read, and how each is asked for one.

use ctxlab_corpus::file_name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Programs and words that only start another program.
pub(crate) const LAUNCHERS: &[&str] = &[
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
}

/// A command with what makes its runner write a report.
pub(crate) struct Reporting {
    pub(crate) argv: Vec<String>,
    /// A variable that holds options, and the options to add to it.
    pub(crate) options: Option<(&'static str, String)>,
}

impl TestRunner {
    /// The runner that `argv` starts, and the position of its first argument.
    pub(crate) fn of(argv: &[String]) -> Option<(Self, usize)> {
        let has = |flag: &str| argv.iter().any(|word| word.split('=').next() == Some(flag));
        if RUNS_NOTHING.iter().any(|flag| has(flag)) {
            return None;
        }
        let only_launches = |word: &str| {
            let name = file_name(word);
            LAUNCHERS.contains(&name)
                || is_python(name)
                || word.starts_with('-')
                || word.contains('=')
        };
        let at = argv.iter().position(|word| !only_launches(word))?;
        let subcommand = argv[at + 1..].iter().position(|word| !word.starts_with('+'));
        let test = subcommand.map(|offset| at + 1 + offset).filter(|&at| argv[at] == "test");
        Some(match file_name(&argv[at]) {
            "pytest" | "py.test" => (Self::Pytest, at + 1),
            "unittest" => (Self::Unittest, at + 1),
            "cargo" => (Self::Cargo, test? + 1),
            "go" => (Self::Go, test? + 1),
            "jest" | "jest.js" => (Self::Jest, at + 1),
            "vitest" => (Self::Vitest, at + 1),
            "mocha" | "_mocha" => (Self::Mocha, at + 1),
            "node" | "tsx" if has("--test") && !has("--test-reporter") => (Self::Node, at + 1),
            _ => return None,
        })
    }
}

pub(crate) fn is_python(program: &str) -> bool {
    let name = file_name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    ["python", "pypy"].contains(&name)
}

/// `argv`, changed so that `runner` writes its report to the file `report` or prints it.
pub(crate) fn reporting(runner: Option<TestRunner>, argv: &[String], report: &str) -> Reporting {
    let first_argument = TestRunner::of(argv).map(|(_, at)| at);
    let mut argv: Vec<String> = argv.iter().map(|word| word.replace("{junit}", report)).collect();
    let mut options = None;
    let quoted = shlex::try_quote(report).unwrap_or_default();
    let flags = match runner {
        Some(TestRunner::Pytest) if first_argument.is_some() => {
            vec![format!("--junitxml={report}")]
        }
        // The variable reaches a pytest that `make` or a script starts.
        Some(TestRunner::Pytest) | None => {
            options = Some(("PYTEST_ADDOPTS", format!("--junitxml={quoted}")));
            Vec::new()
        }
        Some(TestRunner::Cargo) => Vec::new(),
        Some(TestRunner::Go) => {
            argv.insert(first_argument.unwrap_or(argv.len()), "-json".into());
            Vec::new()
        }
        Some(TestRunner::Node) => {
            let reporters =
                "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit";
            match first_argument {
                Some(at) => {
                    let destination = format!("--test-reporter-destination={report}");
                    argv.splice(
                        at..at,
                        reporters.split(' ').map(String::from).chain([destination]),
                    );
                }
                None => {
                    options = Some((
                        "NODE_OPTIONS",
                        format!("{reporters} --test-reporter-destination=\"{report}\""),
                    ));
                }
            }
            Vec::new()
        }
        Some(TestRunner::Unittest) => first_argument.map(|_| "-v".into()).into_iter().collect(),
        Some(TestRunner::Jest) => vec!["--json".into(), format!("--outputFile={report}")],
        Some(TestRunner::Vitest) => vec![
            "--reporter=default".into(),
            "--reporter=json".into(),
            format!("--outputFile.json={report}"),
        ],
        Some(TestRunner::Mocha) => {
            vec!["--reporter=xunit".into(), "--reporter-options".into(), format!("output={report}")]
        }
    };
    let is_npm = argv.first().is_some_and(|program| file_name(program) == "npm");
    if is_npm && !flags.is_empty() && !argv.iter().any(|word| word == "--") {
        argv.push("--".into());
    }
    argv.extend(flags);
    Reporting { argv, options }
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
        let argv = |runner, line| reporting(Some(runner), &commands(line)[0], "/r").argv.join(" ");
        assert_eq!(argv(TestRunner::Go, "go test ./a -args x"), "go test -json ./a -args x");
        assert_eq!(argv(TestRunner::Jest, "npm test"), "npm test -- --json --outputFile=/r");
    }
}
