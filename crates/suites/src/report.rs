//! What each test did, read from JUnit XML or from a runner's own format.
//!
//! Each reader gives `None` unless the runner came to its end, so that a process which exits half
//! way has passed nothing. A file that could not be loaded is no test, and is left out.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ctxlab_corpus::FileKind;
use regex::Regex;
use serde::Deserialize;

use crate::pattern;

/// What one test did. Of tests that share a name, the worst counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum TestStatus {
    /// It ran, and found nothing wrong.
    Passed,
    /// It was skipped, or was expected to fail.
    Skipped,
    /// It failed, or could not be set up.
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Report {
    pub(crate) tests: BTreeMap<String, TestStatus>,
    /// The first lines of docstrings, by which SWE-bench names some unittest tests.
    titles: BTreeMap<String, String>,
    /// What the runner would have printed about failures, had it not been asked for a report.
    pub(crate) messages: String,
}

/// A test as unittest prints it: `test_a (module.Class)`, or `(module.Class.test_a)` since 3.11.
static UNITTEST_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\w+) \(([\w.]+)\)"));

impl Report {
    fn record(&mut self, name: String, status: TestStatus) {
        let known = self.tests.entry(name).or_insert(status);
        *known = status.max(*known);
    }

    pub(crate) fn with_status(&self, status: TestStatus) -> impl Iterator<Item = &String> {
        self.tests.iter().filter(move |(_, own)| **own == status).map(|(name, _)| name)
    }

    /// The status of the test `name`, which may be spelt as SWE-bench spells it: in unittest's way,
    /// by its docstring, without its file, or cut at the first space of its parameters.
    pub(crate) fn status(&self, name: &str) -> Option<TestStatus> {
        let spelt = unittest_name(name).or_else(|| self.titles.get(name).cloned());
        let exact = self.tests.get(name).or_else(|| self.tests.get(&spelt?));
        let is_cut = name.contains('[') && !name.ends_with(']');
        let is_meant = |own: &str| {
            own.strip_prefix(name).is_some_and(|rest| is_cut && rest.starts_with(' '))
                || own.split_once(".py::").is_some_and(|(_, bare)| bare == name)
        };
        let meant = self.tests.iter().filter(|(own, _)| is_meant(own));
        exact.or_else(|| meant.map(|(_, status)| status).max()).copied()
    }

    /// Reads JUnit XML. `exists` tells which dotted class names are Python files, whose tests get
    /// pytest's ids.
    pub(crate) fn junit(documents: &[String], exists: impl Fn(&str) -> bool) -> Option<Self> {
        let mut report = Self::default();
        for text in documents {
            // Runners copy control characters from messages, and XML allows none.
            let text = text.replace(|c: char| c.is_control() && !c.is_ascii_whitespace(), "");
            let document = roxmltree::Document::parse(&text).ok()?;
            for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
                let child = |tag: &str| case.children().find(|node| node.has_tag_name(tag));
                let failure = child("failure").or_else(|| child("error"));
                // GoogleTest and CTest tell of a test that did not run only in this attribute.
                let stated = case.attribute("status").unwrap_or_default().to_lowercase();
                let is_skipped = ["notrun", "disabled", "skipped"].contains(&&*stated);
                let status = if failure.is_some() || stated.starts_with("fail") {
                    TestStatus::Failed
                } else if is_skipped || child("skipped").is_some() {
                    TestStatus::Skipped
                } else {
                    TestStatus::Passed
                };
                report
                    .messages
                    .extend(failure.and_then(|node| Some([node.text()?, "\n"].concat())));
                if let Some(name) = junit_name(case, &exists) {
                    report.record(name, status);
                }
            }
        }
        (!documents.is_empty()).then_some(report)
    }

    /// Reads the JSON of Jest and Vitest, whose files lie under `root`.
    pub(crate) fn jest(json: &str, root: &str) -> Option<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Run {
            test_results: Vec<File>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct File {
            name: String,
            assertion_results: Vec<Test>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Test {
            #[serde(default)]
            ancestor_titles: Vec<String>,
            title: String,
            status: String,
        }
        let run: Run = serde_json::from_str(&ctxlab_io::without_lone_surrogates(json)).ok()?;
        let mut report = Self::default();
        for file in run.test_results {
            let path = file.name.strip_prefix(root).unwrap_or(&file.name).trim_start_matches('/');
            for Test { mut ancestor_titles, title, status } in file.assertion_results {
                ancestor_titles.retain(|title| !title.is_empty());
                ancestor_titles.push(title);
                let status = match status.as_str() {
                    "passed" => TestStatus::Passed,
                    "failed" => TestStatus::Failed,
                    _ => TestStatus::Skipped,
                };
                report.record(format!("{path}::{}", ancestor_titles.join(" > ")), status);
            }
        }
        Some(report)
    }

    /// Reads the events of `go test -json`.
    pub(crate) fn go(stdout: &str) -> Option<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "PascalCase")]
        struct Event {
            action: String,
            package: String,
            test: Option<String>,
            output: String,
        }
        let (mut report, mut has_ended) = (Self::default(), false);
        for event in stdout.lines().filter_map(|line| serde_json::from_str::<Event>(line).ok()) {
            let is_chatter = ["=== ", "--- PASS"].map(|at| event.output.trim().starts_with(at));
            if !is_chatter.contains(&true) {
                report.messages += &event.output;
            }
            let status = match event.action.as_str() {
                "pass" => TestStatus::Passed,
                "fail" => TestStatus::Failed,
                "skip" => TestStatus::Skipped,
                _ => continue,
            };
            match event.test {
                Some(test) => report.record(format!("{}::{test}", event.package), status),
                None => has_ended = true,
            }
        }
        has_ended.then_some(report)
    }

    /// Reads what `cargo test` prints: each target's name on stderr, and its tests on stdout.
    pub(crate) fn cargo(stdout: &str, stderr: &str) -> Option<Self> {
        static TARGET: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?m)^ +(?:Running .*[/\\](\w+)-[0-9a-f]{16}(?:\.exe)?\)?|Doc-tests .*)\r?$")
        });
        static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^running \d+ tests?\r?$"));
        static TEST: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?m)^test (.+?)(?: \(line \d+\))?(?: - [a-z ]+)? \.\.\. (ok|FAILED|ignored)")
        });
        let targets: Vec<&str> = (TARGET.captures_iter(stderr))
            .map(|found| found.get(1).map_or("doc", |name| name.as_str()))
            .collect();
        let mut report = Self::default();
        for (at, block) in START.split(stdout).skip(1).enumerate() {
            // What failed tests printed follows the results, and may look like them.
            let results = block.rsplit_once("\ntest result: ")?.0.split("\nfailures:\n").next()?;
            let target = targets.get(at).unwrap_or(&"doc");
            for found in TEST.captures_iter(results) {
                let status = match &found[2] {
                    "ok" => TestStatus::Passed,
                    "ignored" => TestStatus::Skipped,
                    _ => TestStatus::Failed,
                };
                report.record(format!("{target}::{}", &found[1]), status);
            }
        }
        (!targets.is_empty() || START.is_match(stdout)).then_some(report)
    }

    /// Reads what unittest prints. Without `-v` it names no test that passed, so the whole run is
    /// then one test, `unittest`, and those that it skipped are another, named by their number.
    pub(crate) fn unittest(output: &str) -> Option<Self> {
        static END: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?m)^Ran (\d+) tests? in .*\s+(OK|FAILED|NO TESTS RAN)(?:.*skipped=(\d+))?")
        });
        let end = END.captures_iter(output).last()?;
        let (progress, details) = output.split_once(&"=".repeat(70)).unwrap_or((output, ""));
        let (mut report, mut current) = (Self::default(), None::<String>);
        for line in progress.lines() {
            if let Some(name) = unittest_name(line) {
                report.record(name.clone(), TestStatus::Passed);
                current = Some(name);
            } else if let (Some(name), Some((title, _))) = (&current, line.split_once(" ... ")) {
                report.titles.insert(title.to_owned(), name.clone());
            }
            let result = line.rsplit(" ... ").next().unwrap_or(line);
            let is_skip = ["skipped '", "skipped \"", "expected failure", "unexpected success"]
                .iter()
                .any(|word| result.starts_with(word));
            if let Some(name) = current.clone().filter(|_| is_skip) {
                report.record(name, TestStatus::Skipped);
            }
        }
        let is_verbose = current.is_some();
        for line in details.lines().filter(|_| is_verbose) {
            let failed = ["FAIL: ", "ERROR: "].iter().find_map(|word| line.strip_prefix(word));
            if let Some(name) = failed.and_then(unittest_name) {
                report.record(name, TestStatus::Failed);
            }
        }
        report.tests.retain(|name, _| !name.starts_with("unittest.loader."));
        if !is_verbose && !details.contains("unittest.loader.") {
            let skipped = end.get(3).map_or("0", |count| count.as_str());
            let status = match &end[2] {
                "FAILED" => TestStatus::Failed,
                _ if skipped == &end[1] => TestStatus::Skipped,
                _ => TestStatus::Passed,
            };
            report.record("unittest".into(), status);
            if status != TestStatus::Skipped && skipped != "0" {
                report.record(format!("{skipped} tests of unittest"), TestStatus::Skipped);
            }
        }
        Some(report)
    }
}

fn unittest_name(line: &str) -> Option<String> {
    let (_, [test, class]) = UNITTEST_NAME.captures(line)?.extract();
    let class = class.strip_suffix(&format!(".{test}")).unwrap_or(class);
    Some(format!("{class}.{test}"))
}

/// The name of a `<testcase>`, unless it stands for a whole file.
fn junit_name(case: roxmltree::Node<'_, '_>, exists: impl Fn(&str) -> bool) -> Option<String> {
    let name = case.attribute("name")?;
    let class = case.attribute("classname").unwrap_or_default();
    let suites = case.ancestors().filter(|node| node.has_tag_name("testsuite"));
    let mut suites: Vec<&str> = suites.filter_map(|suite| suite.attribute("name")).collect();
    let parts: Vec<&str> = class.split('.').collect();
    let file = |length: usize| format!("{}.py", parts[..length].join("/"));
    if let Some(length) = (1..=parts.len()).rev().find(|&length| exists(&file(length))) {
        return Some([&[&*file(length)], &parts[length..], &[name]].concat().join("::"));
    }
    match class {
        "" => (suites != ["pytest"]).then(|| name.to_owned()),
        // Node gives every test this class, and nests a suite for each `describe`.
        "test" => {
            let is_file = suites.is_empty()
                && !name.contains(' ')
                && FileKind::of_name(name) == FileKind::Source;
            suites.reverse();
            suites.push(name);
            (!is_file).then(|| suites.join(" > "))
        }
        _ => Some(format!("{class}::{name}")),
    }
}

#[cfg(test)]
mod tests {
    use super::TestStatus::{Failed, Passed, Skipped};
    use super::*;

    #[track_caller]
    fn check(report: Option<Report>, expected: &[(&str, TestStatus)]) -> Report {
        let report = report.unwrap();
        let found: Vec<_> = report.tests.iter().map(|(name, status)| (&**name, *status)).collect();
        assert_eq!(found, expected);
        report
    }

    #[test]
    fn pytest_cases_get_their_node_ids() {
        let xml = r#"<testsuites><testsuite name="pytest">
            <testcase classname="tests.test_a.Cart" name="test_sum[1 2]"/>
            <testcase classname="tests.test_a" name="test_tax"/>
            <testcase classname="tests.test_a" name="test_tax"><error>teardown</error></testcase>
            <testcase classname="tests.test_a" name="test_win"><skipped/></testcase>
            <testcase classname="" name="tests.test_b"><error>collection</error></testcase>
            </testsuite></testsuites>"#;
        let report = check(
            Report::junit(&[xml.into()], |path| path == "tests/test_a.py"),
            &[
                ("tests/test_a.py::Cart::test_sum[1 2]", Passed),
                ("tests/test_a.py::test_tax", Failed),
                ("tests/test_a.py::test_win", Skipped),
            ],
        );
        assert_eq!(report.status("tests/test_a.py::Cart::test_sum[1"), Some(Passed));
        assert_eq!(report.status("test_tax"), Some(Failed));
        assert_eq!(report.status("tests/test_a.py::test_ta"), None);
        assert_eq!(Report::junit(&[xml[..90].into()], |_| false), None);
    }

    #[test]
    fn a_case_that_did_not_run_has_not_passed() {
        let xml = r#"<testsuite><testcase classname="A" name="a" status="run"/>
            <testcase classname="A" name="b" status="notrun" result="suppressed"/>
            <testcase classname="A" name="c" status="fail"/></testsuite>"#;
        let expected = [("A::a", Passed), ("A::b", Skipped), ("A::c", Failed)];
        check(Report::junit(&[xml.into()], |_| false), &expected);
    }

    #[test]
    fn unittest_is_read_through_prints_and_docstrings() {
        let (double, single) = ("=".repeat(70), "-".repeat(70));
        let progress = "test_a (m.T.test_a) ... noise\nok\ntest_b (m.T)\nAdds up. ... FAIL\n\
            test_c (m.T.test_c) ... skipped 'no'\nn (unittest.loader._FailedTest.n) ... ERROR\n";
        let output = format!(
            "{progress}\n{double}\nFAIL: test_b (m.T)\n{single}\nRan 4 tests in 0.1s\n\nFAILED (failures=1)\n"
        );
        let expected = [("m.T.test_a", Passed), ("m.T.test_b", Failed), ("m.T.test_c", Skipped)];
        let report = check(Report::unittest(&output), &expected);
        assert_eq!(report.status("test_a (m.T)"), Some(Passed));
        assert_eq!(report.status("Adds up."), Some(Failed));
        assert_eq!(Report::unittest(progress), None);
        let quiet = "ss\nRan 2 tests in 0.0s\n\nOK (skipped=2)\n";
        check(Report::unittest(quiet), &[("unittest", Skipped)]);
        let expected = [("2 tests of unittest", Skipped), ("unittest", Passed)];
        check(Report::unittest(&quiet.replace("Ran 2", "Ran 3")), &expected);
    }

    #[test]
    fn cargo_tests_are_named_by_target_and_need_their_summary() {
        let stderr =
            "     Running unittests src/lib.rs (t/deps/till-0123456789abcdef)\n   Doc-tests till\n";
        let unit = "\nrunning 3 tests\ntest t::a - should panic ... ok\ntest t::b ... FAILED\n\
            test t::c ... ignored, slow\n\nfailures:\n\ntest t::d ... ok\n";
        let stdout = format!(
            "{unit}\ntest result: FAILED.\n\nrunning 1 test\ntest src/lib.rs - f (line 3) ... ok\n\ntest result: ok."
        );
        check(
            Report::cargo(&stdout, stderr),
            &[
                ("doc::src/lib.rs - f", Passed),
                ("till::t::a", Passed),
                ("till::t::b", Failed),
                ("till::t::c", Skipped),
            ],
        );
        assert_eq!(Report::cargo(unit, stderr), None);
    }

    #[test]
    fn jest_and_go_name_tests_by_file_or_package() {
        let json = r#"{"testResults":[{"name":"/r/a.test.js","message":"\ud83d","assertionResults":[
            {"ancestorTitles":["Cart"],"title":"sums","status":"passed"},
            {"ancestorTitles":[],"title":"later","status":"todo"}]}]}"#;
        let expected = [("a.test.js::Cart > sums", Passed), ("a.test.js::later", Skipped)];
        check(Report::jest(json, "/r"), &expected);
        let test = r#"{"Action":"pass","Package":"m/p","Test":"TestA/b"}"#;
        let events = format!("{test}\n{}", r#"{"Action":"pass","Package":"m/p"}"#);
        check(Report::go(&events), &[("m/p::TestA/b", Passed)]);
        assert_eq!(Report::go(test), None);
    }
}
