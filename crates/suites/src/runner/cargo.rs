//! `cargo test`. Stable Rust has no report, but it holds back what tests print until their results.

use std::sync::LazyLock;

use regex::Regex;

use super::{Call, Output, Report, Runner, after_test};
use crate::{TestStatus, pattern};

pub(super) struct Cargo;

static TARGET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^ +(?:Running .*[/\\](\w+)-[0-9a-f]{16}(?:\.exe)?\)?|Doc-tests .*)\r?$")
});
static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^running \d+ tests?\r?$"));
/// A program that a test starts is not held back, and may print on either side of a name.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)(?:^test (.+?) \(line \d+\)|test (\S.*?))(?: - (?:should panic|compile(?: fail)?))? \.\.\. (ignored|FAILED)?",
    )
});

impl Runner for Cargo {
    fn starts(&self, program: &str, arguments: &[String]) -> Option<usize> {
        after_test(arguments).filter(|_| program == "cargo")
    }

    fn ask(&self, _: &mut Call) {}

    /// Each target's name is on stderr, and its tests are on stdout.
    fn read(&self, Output { stdout, stderr, .. }: &Output<'_>) -> Option<Report> {
        let targets: Vec<&str> = (TARGET.captures_iter(stderr))
            .map(|found| found.get(1).map_or("doc", |name| name.as_str()))
            .collect();
        let mut report = Report::default();
        for (at, block) in START.split(stdout).skip(1).enumerate() {
            let block = block.rsplit_once("\ntest result: ")?.0;
            // What failed tests printed follows the results, and then come those tests' names.
            let (results, details) = block.split_once("\nfailures:\n").unwrap_or((block, ""));
            let (printed, failed) = details.rsplit_once("\nfailures:\n").unwrap_or_default();
            let target = targets.get(at).unwrap_or(&"doc");
            for found in TEST.captures_iter(results) {
                let name = found.get(1).or(found.get(2))?.as_str();
                let status = match found.get(3).map(|word| word.as_str()) {
                    Some("ignored") => TestStatus::Skipped,
                    None if failed.lines().all(|line| line.trim() != name) => TestStatus::Passed,
                    _ => TestStatus::Failed,
                };
                let message = (status == TestStatus::Failed)
                    .then(|| printed.split_once(&format!("---- {name} stdout ----\n")));
                let message = message.flatten().and_then(|(_, rest)| rest.split("\n---- ").next());
                report.record(format!("{target}::{name}"), status, message.unwrap_or_default());
            }
        }
        (!targets.is_empty() || START.is_match(stdout)).then_some(report)
    }

    fn select(&self, call: &mut Call, names: &[&str]) {
        let paths = names.iter().map(|name| name.split_once("::").map_or(*name, |(_, path)| path));
        if !call.has("--") && names.iter().all(|name| !name.contains(' ')) {
            call.append(&["--"].into_iter().chain(paths).collect::<Vec<_>>());
        }
    }

    /// All targets of the package, and then those of its workspace.
    fn widen(&self, argv: &[String]) -> Option<Vec<Vec<String>>> {
        let is_target = |word: &String| {
            ["--lib", "--bins", "--tests"].contains(&&**word) || word.starts_with("--test=")
        };
        let package: Vec<String> = argv.iter().filter(|word| !is_target(word)).cloned().collect();
        let mut workspace = Call::new(&package, "{junit}");
        workspace.prepend(&["--workspace"]);
        Some(if package == argv { Vec::new() } else { vec![package, workspace.argv] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::tests::check;

    #[test]
    fn tests_are_named_by_target_whatever_is_printed_between_them() {
        let stderr =
            "     Running unittests src/lib.rs (t/deps/till-0123456789abcdef)\n   Doc-tests till\n";
        let unit = "\nrunning 3 tests\ntest t::a - should panic ... ok\nnoisetest t::b ... ok, noise\nFAILED\n\
            test t::c ... ignored, slow\n\nfailures:\n\n---- t::b stdout ----\ntest t::d ... ok\n\nfailures:\n    t::b\n";
        let stdout = format!(
            "{unit}\ntest result: FAILED.\n\nrunning 1 test\ntest src/lib.rs - f (line 3) ... ok\n\ntest result: ok."
        );
        let expected =
            "Passed doc::src/lib.rs - f; Passed till::t::a; Failed till::t::b; Skipped till::t::c";
        check(&Cargo, ["", &stdout, stderr], expected);
        check(&Cargo, ["", unit, stderr], "no report");
    }
}
