//! Vitest, which writes Jest's JSON.

use super::jest::Jest;
use super::{Call, Output, Report, Runner};

pub(super) struct Vitest;

impl Runner for Vitest {
    fn starts(&self, program: &str, _: &[String]) -> Option<usize> {
        (program == "vitest").then_some(0)
    }

    fn ask(&self, call: &mut Call) {
        let file = format!("--outputFile.json={}", call.report);
        call.append(&["--reporter=default", "--reporter=json", &file]);
    }

    fn read(&self, output: &Output<'_>) -> Option<Report> {
        Jest.read(output)
    }

    fn select(&self, call: &mut Call, names: &[&str]) {
        Jest.select(call, names);
    }
}
