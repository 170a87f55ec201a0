//! pytest, which writes JUnit XML.

use super::{Call, Output, Report, Runner};

pub(super) struct Pytest;

impl Runner for Pytest {
    fn starts(&self, program: &str, _: &[String]) -> Option<usize> {
        ["pytest", "py.test"].contains(&program).then_some(0)
    }

    fn ask(&self, call: &mut Call) {
        let flag = format!("--junitxml={}", call.report);
        match call.first {
            Some(_) => call.append(&[&flag]),
            // The variable reaches a pytest that `make` or a script starts.
            None => {
                call.options = shlex::try_quote(&flag).ok().map(|it| ("PYTEST_ADDOPTS", it.into()));
            }
        }
    }

    fn read(&self, output: &Output<'_>) -> Option<Report> {
        Report::junit(output)
    }

    fn select(&self, call: &mut Call, names: &[&str]) {
        let functions = names.iter().filter_map(|name| name.split('[').next()?.rsplit("::").next());
        let functions: Vec<&str> = functions.collect();
        let is_word = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
        if call.first.is_some() && functions.iter().all(is_word) {
            call.append(&["-k", &functions.join(" or ")]);
        }
    }
}
