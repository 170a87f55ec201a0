//! Mocha, whose `xunit` reporter writes JUnit XML.

use super::{Call, Output, Report, Runner, titles};

pub(super) struct Mocha;

impl Runner for Mocha {
    fn starts(&self, program: &str, _: &[String]) -> Option<usize> {
        ["mocha", "_mocha"].contains(&program).then_some(0)
    }

    fn ask(&self, call: &mut Call) {
        call.append(&[
            "--reporter=xunit",
            "--reporter-options",
            &format!("output={}", call.report),
        ]);
    }

    fn read(&self, output: &Output<'_>) -> Option<Report> {
        let mut report = Report::junit(output)?;
        // Mocha has one reporter at a time, so it prints nothing about failures.
        report.stdout =
            Some(report.failures().map(|(_, message)| [message, "\n"].concat()).collect());
        Some(report)
    }

    fn select(&self, call: &mut Call, names: &[&str]) {
        if !["--grep", "-g", "--fgrep", "-f"].iter().any(|flag| call.has(flag)) {
            call.append(&["--grep", &titles(names)]);
        }
    }
}
