//! `node --test`, which writes JUnit XML and TAP.

use std::sync::LazyLock;

use regex::Regex;

use super::{Call, Output, Report, Runner, has_flag};
use crate::pattern;

pub(super) struct Node;

impl Runner for Node {
    fn starts(&self, program: &str, arguments: &[String]) -> Option<usize> {
        let is_free = has_flag(arguments, "--test") && !has_flag(arguments, "--test-reporter");
        (["node", "tsx"].contains(&program) && is_free).then_some(0)
    }

    fn ask(&self, call: &mut Call) {
        let (junit, tap) = (call.report.clone(), format!("{}.tap", call.report));
        let flags = [("spec", "stdout"), ("junit", &junit), ("tap", &tap)].map(|(name, path)| {
            [format!("--test-reporter={name}"), format!("--test-reporter-destination={path}")]
        });
        let flags: Vec<&str> = flags.iter().flatten().map(String::as_str).collect();
        match call.first {
            Some(_) => call.prepend(&flags),
            None => call.options = Some(("NODE_OPTIONS", format!("\"{}\"", flags.join("\" \"")))),
        }
    }

    /// The XML has only the innermost tests. TAP also tells of a parent or a hook that failed.
    fn read(&self, output: &Output<'_>) -> Option<Report> {
        static FAILED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?m)^ *not ok \d+ - ((?:\\#|[^#\n])*)\n *---\n((?s:.*?))^ *\.\.\.$")
        });
        let mut report = Report::junit(output)?;
        for found in FAILED.captures_iter(&(output.file)(".tap").unwrap_or_default()) {
            let name = output.relative(&found[1]);
            let is_known = report.failures().any(|(known, _)| known.ends_with(&name));
            if !is_known && !found[2].contains("failureType: 'subtestsFailed'") {
                report.fail_outside(name, &found[2]);
            }
        }
        Some(report)
    }
}
