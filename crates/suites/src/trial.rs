//! Tries a project's own commands where an agent would run them.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use ctxlab_sandbox::{Checkout, Environment, Template};
use regex::Regex;

use crate::detect::{Ecosystem, words};
use crate::manager::{Commands, Project};
use crate::run::plain;
use crate::{Cause, Result, Suite, Tester, Tree, pattern};

/// Agents run their commands in bash where there is one.
const SHELL: &str = r#"exec 2>&1; command -v bash >/dev/null && exec bash -c "$0"; eval "$0""#;
/// Tests that have begun get this long to end. The command works whether or not they do.
const GRACE: Duration = Duration::from_secs(2);
/// How many ways to install a project are tried.
const ATTEMPTS: usize = 3;

/// What a runner prints once tests have run.
static TESTS_RAN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)\b[1-9]\d* (passed|failed|passing|failing|pass|fail)\b|^Ran \d+ tests?|^test .* \.\.\. |^(ok|--- FAIL:|PASS|# pass|# fail) |^\S*\s?[.Fsx]{4,}( +\[ *\d+%\])?$| PASSED\b|^ *✓ ",
    )
});

/// How a command ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tried {
    /// It passed, or ran tests. It has no exit status if those were cut short.
    Works(Option<i32>),
    /// It ended with this status and last line, and no sign of being broken, as a linter does that finds faults.
    Exits(i32, String),
    /// It was still running at the time limit.
    Slow,
    /// It needs more arguments.
    Incomplete,
    /// Its program refused it, with this line.
    Refused(String),
    /// This program or script was not found.
    NotFound(String),
    /// It ended with this status, because the runner found no test of this name.
    NoTest(i32, String),
    /// It needs a module, a build or another version of a tool, as this line says.
    Lacks(String),
    /// It tried to reach the network, as this line says.
    Offline(String),
}

impl Tester {
    /// Installs the project at the root of `files`, as for a task. Rust and Go only download their
    /// dependencies, since their commands build what they need.
    pub fn project_environment(&self, files: &Template) -> Result<Option<Environment>> {
        let tree = Tree::new(files);
        let project = Project { tree: &tree, dir: "", root: "", needs_pytest: false };
        let ways = |ecosystem| match ecosystem {
            Ecosystem::Rust => Some(vec![vec![words("cargo fetch")]]),
            Ecosystem::Go => Some(vec![vec![words("go mod download")]]),
            _ => project.installation(ecosystem)?.levels.into_iter().next(),
        };
        let present = [Ecosystem::Python, Ecosystem::Node, Ecosystem::Rust, Ecosystem::Go]
            .into_iter()
            .filter(|ecosystem| ecosystem.manifests().iter().any(|name| tree.has(name)));
        let all: Vec<Vec<Commands>> = present.filter_map(ways).collect();
        let attempt = |number: usize| {
            let chosen = all.iter().filter_map(|ways| ways.get(number).or(ways.last()));
            let commands: Commands = chosen.flatten().cloned().collect();
            self.environment(files, Suite { setup: Some(&commands), ..Suite::default() })
        };
        (1..ATTEMPTS).fold(attempt(0), |so_far, number| {
            so_far.or_else(|first| attempt(number).map_err(|_| first))
        })
    }

    /// Runs a `line` of shell in the folder `dir` of `checkout`, with these further variables.
    pub fn try_command<'v>(
        &self,
        checkout: &Checkout,
        (line, dir): (&str, &str),
        variables: impl IntoIterator<Item = (&'v String, &'v String)>,
        limit: Duration,
    ) -> Result<Tried> {
        let (mut read, mut began) = (0_usize, None::<Instant>);
        let has_tested = move |output: &[u8]| {
            let unread = &output[std::mem::replace(&mut read, output.len()).saturating_sub(200)..];
            if began.is_none() && TESTS_RAN.is_match(&String::from_utf8_lossy(unread)) {
                began = Some(Instant::now());
            }
            began.is_some_and(|began| began.elapsed() > GRACE)
        };
        let command = self.command(checkout, &["sh", "-c", SHELL, line].map(String::from), dir);
        let command = (variables.into_iter())
            .fold(command.without_retries(), |all, (name, value)| all.env(name, value));
        let finished = command.max_output(1 << 20).timeout(limit).stop_when(has_tested).run()?;
        if self.is_stopped() {
            return Err(ctxlab_sandbox::Error::Interrupted.into());
        }
        let root = format!("{}/", checkout.tree().inside().display());
        let output = plain(&String::from_utf8_lossy(&finished.stdout)).replace(&root, "./");
        Ok(if finished.cancelled { Tried::Works(None) } else { judge(finished.code, &output) })
    }
}

/// What a command's exit status and output say of it.
fn judge(code: Option<i32>, output: &str) -> Tried {
    static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?m)([^\s:]+): (?:command )?not found$|Failed to spawn: `([^`]+)`|Command not found: (\S+)|Command ["']([^"']+)["'] (?:is )?not found|No module named ([\w.]+)$|^(?:\S*sh|make\S*|env): (?:line \d+: )?\W?([^\s:'’]+)\W?: No such file"#,
        )
    });
    static REFUSED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?im)^.*(unrecognized (arguments|task|subcommand|option)|unexpected argument|unknown (option|command|flag|argument)|no such (option|command)|invalid choice|no rule to make target|missing script|script not found|does not contain recipe|task .* does not exist|did not match any packages|no \w+ target named|group .* is not defined|can't open file).*$",
        )
    });
    static INCOMPLETE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?im)^usage:|arguments (are required|were not provided)|missing (required )?argument",
        )
    });
    static NO_TEST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^ERROR: (\w+) \(unittest\.loader\._FailedTest.*\n-+\nAttributeError|^ERROR: not found: \S*::(\S+)",
        )
    });
    if let (Some(code @ 1..), Some(found)) = (code, NO_TEST.captures(output)) {
        let (_, [name]) = found.extract();
        return Tried::NoTest(code, name.into());
    }
    // Tests may print anything, so only what follows them can show a fault of the command.
    let after_tests = TESTS_RAN.find_iter(output).last().map(|found| &output[found.end()..]);
    let rest = after_tests.unwrap_or(output);
    let is_unfound = after_tests.is_none() || code == Some(127);
    let name = NOT_FOUND.captures(rest).filter(|_| is_unfound);
    let name = name.and_then(|found| Some(found.iter().skip(1).flatten().next()?.as_str()));
    let line = |line: &str| ctxlab_io::secrets::remove(line.trim()).chars().take(160).collect();
    let last = line(rest.trim_end().lines().last().unwrap_or_default());
    let refusal = REFUSED.find(rest).map(|found| found.as_str());
    match (code, name, Cause::shown_in(rest)) {
        (Some(0), ..) => Tried::Works(code),
        (Some(_), Some(name), _) => Tried::NotFound(line(name)),
        _ if after_tests.is_some() => Tried::Works(code),
        (.., Some((Cause::Network | Cause::Login, shown))) => Tried::Offline(line(shown)),
        // This is all that pip says when it does not try again.
        _ if rest.contains("(from versions: none)") => Tried::Offline(last),
        (None, ..) => Tried::Slow,
        (.., Some((_, shown))) => Tried::Lacks(line(shown)),
        (Some(code), ..) => match refusal {
            // Cargo's subcommands are programs of their own.
            Some(shown) if shown.contains("no such command: `") => Tried::Lacks(line(shown)),
            Some(shown) => Tried::Refused(line(shown)),
            None if code == 126 => Tried::Refused(last),
            None if INCOMPLETE.is_match(rest) => Tried::Incomplete,
            None => Tried::Exits(code, last),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failing_tests_are_no_broken_command_whatever_they_print() {
        let name = |name: &str| Tried::NotFound(name.into());
        let (flag, host) = ("pytest: error: unrecognized arguments: -n", "  Caused by: dns error");
        for (code, output, tried) in [
            (
                Some(1),
                "sh: 1: x: not found\nConnection refused\n= 2 failed in 1s =",
                Tried::Works(Some(1)),
            ),
            (
                Some(1),
                "a.py:1:1: F401 unused import\nFound 1 error.",
                Tried::Exits(1, "Found 1 error.".into()),
            ),
            (Some(127), "3 passed in 1s\nbash: line 1: ruff: command not found", name("ruff")),
            (Some(2), "error: Failed to spawn: `mypy`", name("mypy")),
            (Some(2), "make: ruff: No such file or directory\nmake: *** Error 127", name("ruff")),
            (Some(1), "[PdmUsageError]: Command 'prek' is not found in your PATH.", name("prek")),
            (Some(1), "/usr/bin/python3: No module named build", name("build")),
            (Some(4), &format!("ERROR: usage: pytest\n{flag}"), Tried::Refused(flag.into())),
            (
                Some(1),
                "ERROR: Old (unittest.loader._FailedTest.Old)\n---\nAttributeError: no\nRan 1 test",
                Tried::NoTest(1, "Old".into()),
            ),
            (Some(4), "ERROR: not found: /a/test_b.py::old\n", Tried::NoTest(4, "old".into())),
            (Some(2), "usage: cut FILE", Tried::Incomplete),
            (None, host, Tried::Offline(host.trim().into())),
            (None, "Listening on port 3000", Tried::Slow),
        ] {
            assert_eq!(judge(code, output), tried, "{output}");
        }
    }
}
