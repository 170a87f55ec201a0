//! Jest, which writes JSON of its own.

use serde::Deserialize;

use super::{Call, Output, Report, Runner, titles};
use crate::TestStatus;

pub(super) struct Jest;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: Option<String>,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    #[serde(default)]
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

impl Runner for Jest {
    fn starts(&self, program: &str, _: &[String]) -> Option<usize> {
        ["jest", "jest.js"].contains(&program).then_some(0)
    }

    fn ask(&self, call: &mut Call) {
        call.append(&["--json", &format!("--outputFile={}", call.report)]);
    }

    fn read(&self, output: &Output<'_>) -> Option<Report> {
        let json = (output.file)("")?;
        let run: Run = serde_json::from_str(&ctxlab_io::without_lone_surrogates(&json)).ok()?;
        let mut report = Report::default();
        for File { name, status, message, assertion_results: tests } in run.test_results {
            let path = output.relative(&name);
            if status == "failed" && tests.iter().all(|test| test.status != "failed") {
                report.fail_outside(path.clone(), &message.unwrap_or_default());
            }
            for Test { ancestor_titles: mut titles, title, status, failure_messages } in tests {
                titles.retain(|title| !title.is_empty());
                titles.push(title);
                let status = match status.as_str() {
                    "passed" => TestStatus::Passed,
                    "failed" => TestStatus::Failed,
                    _ => TestStatus::Skipped,
                };
                let message = failure_messages.unwrap_or_default().join("\n");
                report.record(format!("{path}::{}", titles.join(" > ")), status, &message);
            }
        }
        Some(report)
    }

    fn select(&self, call: &mut Call, names: &[&str]) {
        if !call.has("-t") && !call.has("--testNamePattern") {
            call.append(&["-t", &titles(names)]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::tests::check;

    #[test]
    fn tests_are_named_by_file_and_a_failed_hook_is_the_file_s() {
        let json = r#"{"testResults":[{"name":"/r/a.test.js","status":"failed","message":"\ud83d",
            "assertionResults":[{"ancestorTitles":["Cart"],"title":"sums","status":"passed"},
            {"ancestorTitles":[],"title":"later","status":"todo"}]}]}"#;
        let expected = "Passed a.test.js::Cart > sums; Skipped a.test.js::later; Outside a.test.js";
        check(&Jest, [json, "", ""], expected);
    }
}
