//! Python's `unittest`. It has no report, so `recorder.py` starts it and writes one. Where a script
//! starts it, as Django's does, what it prints is read.

use std::sync::LazyLock;

use regex::Regex;

use super::{Call, Output, Report, Runner};
use crate::report::unittest_name;
use crate::{TestStatus, pattern};

pub(super) struct Unittest;

/// What stands for a module that could not be imported.
const LOADER: &str = "unittest.loader.";

impl Runner for Unittest {
    fn starts(&self, program: &str, _: &[String]) -> Option<usize> {
        (program == "unittest").then_some(0)
    }

    fn ask(&self, call: &mut Call) {
        let Some(first) = call.first else { return };
        if first >= 2 && call.argv[first - 2] == "-m" {
            call.argv.splice(first - 2..first, [format!("{}.py", call.report)]);
            call.helper = Some((".py", include_str!("recorder.py")));
        }
        call.append(&["-v"]);
    }

    fn read(&self, output: &Output<'_>) -> Option<Report> {
        if (output.file)(".py").is_none() {
            return printed(output.stderr).or_else(|| printed(output.stdout));
        }
        let json = (output.file)(".json")?;
        let results: Vec<(String, Option<String>, TestStatus, String)> =
            serde_json::from_str(&ctxlab_io::without_lone_surrogates(&json)).ok()?;
        let mut report = Report::default();
        for (name, title, status, message) in results {
            report.titles.extend(title.map(|title| (title, name.clone())));
            record(&mut report, name, status, &message);
        }
        Some(report)
    }

    fn select(&self, call: &mut Call, names: &[&str]) {
        if call.first.is_some() {
            call.append(&names.iter().flat_map(|name| ["-k", name]).collect::<Vec<_>>());
        }
    }

    fn widen(&self, argv: &[String]) -> Option<Vec<Vec<String>>> {
        let mut wide = argv.to_vec();
        let pattern = argv.iter().position(|word| word == "-p")? + 1;
        *wide.get_mut(pattern).filter(|file| !file.contains('*'))? = "test*.py".into();
        Some(vec![wide])
    }
}

fn record(report: &mut Report, name: String, status: TestStatus, message: &str) {
    if !name.starts_with(LOADER) {
        report.record(name, status, message);
    } else if status == TestStatus::Failed {
        report.fail_outside(name, message);
    }
}

/// Without `-v`, unittest names no test that passed. The whole run is then one test, `unittest`,
/// and those that it skipped are another, named by their number.
fn printed(output: &str) -> Option<Report> {
    static END: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m)^Ran (\d+) tests? in .*\s+(OK|FAILED|NO TESTS RAN)(?:.*skipped=(\d+))?")
    });
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"={70}\n(?:FAIL|ERROR): "));
    static SKIP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?:^| \.\.\. )(?:skipped ['"].*['"]|expected failure|unexpected success)$"#)
    });
    let end = END.captures_iter(output).last()?;
    let mut parts = FAILURE.split(output);
    let (mut report, mut current) = (Report::default(), None::<String>);
    for line in parts.next()?.lines() {
        if let Some(name) = unittest_name(line) {
            record(&mut report, name.clone(), TestStatus::Passed, "");
            current = Some(name);
        } else if let (Some(name), Some((title, _))) = (&current, line.split_once(" ... ")) {
            report.titles.insert(title.to_owned(), name.clone());
        }
        if let Some(name) = current.clone().filter(|_| SKIP.is_match(line)) {
            record(&mut report, name, TestStatus::Skipped, "");
        }
    }
    for failure in parts.filter(|_| current.is_some()) {
        record(
            &mut report,
            unittest_name(failure).unwrap_or_default(),
            TestStatus::Failed,
            failure,
        );
    }
    if current.is_none() && !output.contains(LOADER) {
        let skipped = end.get(3).map_or("0", |count| count.as_str());
        let status = match &end[2] {
            "FAILED" => TestStatus::Failed,
            _ if skipped == &end[1] => TestStatus::Skipped,
            _ => TestStatus::Passed,
        };
        report.record("unittest".into(), status, output);
        if status != TestStatus::Skipped && skipped != "0" {
            report.record(format!("{skipped} tests of unittest"), TestStatus::Skipped, "");
        }
    }
    Some(report)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::tests::check;

    #[test]
    fn what_it_prints_is_read_through_logs_and_docstrings() {
        let (double, single) = ("=".repeat(70), "-".repeat(70));
        let progress = format!(
            "test_a (m.T.test_a) ... noise\n{double}==\nok\ntest_b (m.T)\nAdds up. ... FAIL\n\
            test_c (m.T.test_c) ... skipped 'no'\nn (unittest.loader._FailedTest.n) ... ERROR\n"
        );
        let output = format!(
            "{progress}\n{double}\nFAIL: test_b (m.T)\n{single}\nRan 4 tests in 0.1s\n\nFAILED (failures=1)\n"
        );
        let expected = "Passed m.T.test_a; Failed m.T.test_b; Skipped m.T.test_c";
        let report = check(&Unittest, ["", "", &output], expected).unwrap();
        assert_eq!(report.status("test_a (m.T)"), Some(TestStatus::Passed));
        assert_eq!(report.status("Adds up."), Some(TestStatus::Failed));
        check(&Unittest, ["", "", &progress], "no report");
        let quiet = "ss\nRan 2 tests in 0.0s\n\nOK (skipped=2)\n";
        check(&Unittest, ["", "", quiet], "Skipped unittest");
        let expected = "Skipped 2 tests of unittest; Passed unittest";
        check(&Unittest, ["", "", &quiet.replace("Ran 2", "Ran 3")], expected);
    }
}
