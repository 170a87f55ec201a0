//! What each test did, and the JUnit XML in which several runners say it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ctxlab_corpus::FileKind;
use regex::Regex;
use roxmltree::Node;
use serde::Deserialize;

use crate::pattern;

/// What one test did. Of tests that share a name, the worst counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TestStatus {
    /// It ran, and found nothing wrong.
    Passed,
    /// It was skipped, or was expected to fail.
    Skipped,
    /// It failed, or could not be set up.
    Failed,
}

/// What a test command left behind.
pub(crate) struct Output<'a> {
    pub(crate) stdout: &'a str,
    pub(crate) stderr: &'a str,
    /// Where the command saw the checkout.
    pub(crate) root: &'a str,
    /// Reads the file whose path is the report's with this ending. Of a folder it reads the XML
    /// files, with a NUL between them.
    pub(crate) file: &'a dyn Fn(&str) -> Option<String>,
    /// Whether the project has this file.
    pub(crate) exists: &'a dyn Fn(&str) -> bool,
}

impl Output<'_> {
    /// `text` with its paths made relative to the checkout.
    pub(crate) fn relative(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.root), "").replace(self.root, ".")
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    pub(crate) tests: BTreeMap<String, TestStatus>,
    /// Why each test failed, and each thing that is no test: a file, a hook or a test's parent.
    pub(crate) failures: BTreeMap<String, String>,
    /// The first lines of docstrings, by which SWE-bench names some unittest tests.
    pub(crate) titles: BTreeMap<String, String>,
    /// What the runner would have printed, had it not been asked for a report.
    pub(crate) stdout: Option<String>,
}

/// What a `<testcase>` stands for, and its name.
pub(crate) enum Case {
    Test(String),
    File(String),
}

impl Report {
    pub(crate) fn record(&mut self, name: String, status: TestStatus, message: &str) {
        if status == TestStatus::Failed {
            self.fail_outside(name.clone(), message);
        }
        let known = self.tests.entry(name).or_insert(status);
        *known = status.max(*known);
    }

    /// Records a failure without making a test of it.
    pub(crate) fn fail_outside(&mut self, name: String, message: &str) {
        *self.failures.entry(name).or_default() += message;
    }

    pub(crate) fn failures(&self) -> impl Iterator<Item = (&str, &str)> {
        self.failures.iter().map(|(name, message)| (&**name, &**message))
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

    /// Reads the report as JUnit XML.
    pub(crate) fn junit(output: &Output<'_>) -> Option<Self> {
        Self::junit_with(output, |case, name| junit_case(case, name, output))
    }

    /// Like [`Self::junit`], where `identify` is given each `<testcase>` and its own name.
    pub(crate) fn junit_with(
        output: &Output<'_>,
        identify: impl Fn(Node<'_, '_>, &str) -> Case,
    ) -> Option<Self> {
        let mut report = Self::default();
        for text in (output.file)("")?.split('\0') {
            let document = roxmltree::Document::parse(text).ok()?;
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
                let text = failure.and_then(|node| node.text()).unwrap_or_default();
                let message = failure.and_then(|node| node.attribute("message")).unwrap_or(text);
                match case.attribute("name").map(|name| identify(case, name)) {
                    Some(Case::Test(name)) => report.record(name, status, message),
                    Some(Case::File(name)) if failure.is_some() => report.fail_outside(name, text),
                    _ => {}
                }
            }
        }
        Some(report)
    }
}

/// The name of a test that unittest prints as `test_a (module.Class)`, or since 3.11 as
/// `test_a (module.Class.test_a)`.
pub(crate) fn unittest_name(line: &str) -> Option<String> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\w+) \(([\w.]+)\)"));
    let (_, [test, class]) = NAME.captures(line)?.extract();
    let class = class.strip_suffix(&format!(".{test}")).unwrap_or(class);
    Some(format!("{class}.{test}"))
}

/// The names of the suites that hold a `<testcase>`, outermost first.
pub(crate) fn suites_around<'a>(case: Node<'a, '_>) -> Vec<&'a str> {
    let suites = case.ancestors().filter(|node| node.has_tag_name("testsuite"));
    let mut names: Vec<&str> = suites.filter_map(|suite| suite.attribute("name")).collect();
    names.reverse();
    names
}

/// Any command may write the XML, so the way in which it names its cases is told from each case.
fn junit_case(case: Node<'_, '_>, name: &str, output: &Output<'_>) -> Case {
    let (class, suites) = (case.attribute("classname").unwrap_or_default(), suites_around(case));
    // A class that spells a Python file gives pytest's id.
    let parts: Vec<&str> = class.split('.').collect();
    let file = |length: usize| format!("{}.py", parts[..length].join("/"));
    if let Some(length) = (1..=parts.len()).rev().find(|&length| (output.exists)(&file(length))) {
        return Case::Test([&[&*file(length)], &parts[length..], &[name]].concat().join("::"));
    }
    let is_path = !name.contains(' ') && FileKind::of_name(name) == FileKind::Source;
    match class {
        "" if suites == ["pytest"] => Case::File(name.to_owned()),
        "" => Case::Test(name.to_owned()),
        // Node gives every test this class, and nests a suite for each `describe`.
        "test" if suites.is_empty() && is_path => Case::File(output.relative(name)),
        "test" => Case::Test([suites, vec![name]].concat().join(" > ")),
        _ => Case::Test(format!("{class}::{name}")),
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::runner::{Runner, implementation};

    /// Reads a report, stdout and stderr, and compares the results with `expected`.
    #[track_caller]
    pub(crate) fn check(
        runner: &dyn Runner,
        [report, stdout, stderr]: [&str; 3],
        expected: &str,
    ) -> Option<Report> {
        let file = &|ending: &str| (ending.is_empty() && !report.is_empty()).then(|| report.into());
        let exists = &|path: &str| path == "tests/test_a.py";
        let report = runner.read(&Output { stdout, stderr, root: "/r", file, exists });
        let found =
            report.as_ref().map_or("no report".into(), |Report { tests, failures, .. }| {
                let outside = failures.keys().filter(|name| !tests.contains_key(*name));
                let tests = tests.iter().map(|(name, status)| format!("{status:?} {name}"));
                tests
                    .chain(outside.map(|name| format!("Outside {name}")))
                    .collect::<Vec<_>>()
                    .join("; ")
            });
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
        let expected = "Passed tests/test_a.py::Cart::test_sum[1 2]; Failed tests/test_a.py::test_tax; \
            Skipped tests/test_a.py::test_win; Outside tests.test_b";
        let report = check(implementation(None), [xml, "", ""], expected).unwrap();
        assert_eq!(report.status("tests/test_a.py::Cart::test_sum[1"), Some(TestStatus::Passed));
        assert_eq!(report.status("test_tax"), Some(TestStatus::Failed));
        assert_eq!(report.status("tests/test_a.py::test_ta"), None);
        check(implementation(None), [&xml[..90], "", ""], "no report");
    }

    #[test]
    fn a_case_that_did_not_run_has_not_passed() {
        let xml = r#"<testsuite><testcase classname="A" name="a" status="run"/>
            <testcase classname="A" name="b" status="notrun" result="suppressed"/>
            <testcase classname="A" name="c" status="fail"/></testsuite>"#;
        check(implementation(None), [xml, "", ""], "Passed A::a; Skipped A::b; Failed A::c");
    }
}
