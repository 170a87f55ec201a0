//! `go test`, which prints events as JSON.

use std::collections::HashMap;

use serde::Deserialize;

use super::{Call, Output, Report, Runner, after_test, any_of};
use crate::TestStatus;

pub(super) struct Go;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: Option<String>,
    output: String,
}

impl Runner for Go {
    fn starts(&self, program: &str, arguments: &[String]) -> Option<usize> {
        after_test(arguments).filter(|_| program == "go")
    }

    fn ask(&self, call: &mut Call) {
        call.prepend(&["-json"]);
    }

    fn read(&self, output: &Output<'_>) -> Option<Report> {
        let (mut report, mut has_ended) = (Report::default(), false);
        let (mut printed, mut messages) = (String::new(), HashMap::<String, String>::new());
        for line in output.stdout.lines() {
            let Ok(Event { action, package, test, output }) = serde_json::from_str(line) else {
                continue;
            };
            let name = format!("{package}::{}", test.as_deref().unwrap_or_default());
            let message = messages.entry(name.clone()).or_default();
            if !["=== ", "--- PASS"].iter().any(|chatter| output.trim().starts_with(chatter)) {
                printed += &output;
                *message += &output;
            }
            let status = match action.as_str() {
                "pass" => TestStatus::Passed,
                "fail" => TestStatus::Failed,
                "skip" => TestStatus::Skipped,
                _ => continue,
            };
            has_ended |= test.is_none();
            if test.is_some() {
                report.record(name, status, message);
            } else if action == "fail" && !report.failures().any(|(own, _)| own.starts_with(&name))
            {
                report.fail_outside(package, "");
            }
        }
        report.stdout = Some(printed);
        has_ended.then_some(report)
    }

    fn select(&self, call: &mut Call, names: &[&str]) {
        let functions = names.iter().filter_map(|name| name.split_once("::")?.1.split('/').next());
        call.prepend(&["-run", &format!("^{}$", any_of(functions))]);
    }

    fn widen(&self, argv: &[String]) -> Option<Vec<Vec<String>>> {
        let is_package = |word: &String| word.starts_with("./") && !word.ends_with("...");
        let mut wide: Vec<String> = argv.to_vec();
        wide.iter_mut().filter(|word| is_package(word)).for_each(|word| *word = "./...".into());
        wide.dedup();
        Some(Vec::from_iter((wide != argv).then_some(wide)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::tests::check;

    #[test]
    fn tests_are_named_by_package_and_need_its_end() {
        let test = r#"{"Action":"pass","Package":"m/p","Test":"TestA/b"}"#;
        let events = format!("{test}\n{}", r#"{"Action":"fail","Package":"m/p"}"#);
        check(&Go, ["", &events, ""], "Passed m/p::TestA/b; Outside m/p");
        check(&Go, ["", test, ""], "no report");
    }
}
