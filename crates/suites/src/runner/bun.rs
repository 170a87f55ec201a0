//! `bun test`, which writes JUnit XML.

use super::{Call, Output, Report, Runner, after_test, titles};
use crate::report::{Case, suites_around};

pub(super) struct Bun;

impl Runner for Bun {
    fn starts(&self, program: &str, arguments: &[String]) -> Option<usize> {
        after_test(arguments).filter(|_| program == "bun")
    }

    fn ask(&self, call: &mut Call) {
        call.append(&["--reporter=junit", &format!("--reporter-outfile={}", call.report)]);
    }

    /// The outermost suite is the file, and each `describe` is a suite inside it.
    fn read(&self, output: &Output<'_>) -> Option<Report> {
        Report::junit_with(output, |case, name| {
            let path = [suites_around(case), vec![name]].concat();
            Case::Test(format!("{}::{}", path[0], path[1..].join(" > ")))
        })
    }

    fn select(&self, call: &mut Call, names: &[&str]) {
        call.append(&["-t", &titles(names)]);
    }
}
