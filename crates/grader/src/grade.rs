//! The grade of one answer.

use serde::{Deserialize, Serialize};

use crate::average::mean;
use crate::facts::Credit;

/// What code can say about one answer. Lists are for reading; their lengths are the counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Grade {
    /// From 0 to 1: the weighted mean of the parts below, or the test's result if one was run.
    pub score: f64,
    /// The named files against the gold files, if the task has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<Overlap>,
    /// The claimed members against the expected set, if the task is a sweep.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set: Option<Overlap>,
    /// The credit for each rubric fact, in the rubric's order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<Credit>,
    /// The result of the task's test command, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<TestResult>,
    /// Claims against the truth: wrong members, confusables, known falsehoods, invented paths.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unsupported: Vec<String>,
    /// Gold files, members and facts that the answer left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missed: Vec<String>,
    /// Cited paths that the corpus does not have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nonexistent: Vec<String>,
    /// Names that fit several files, and so count for none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ambiguous: Vec<String>,
    /// How many paths came after the cap, and were not read.
    #[serde(default)]
    pub over_cap: usize,
}

/// What an answer named, against what it should have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overlap {
    /// The registered measure for files; for a set, right members over right, wrong and missed.
    pub score: f64,
    /// Whether anything right was named.
    pub hit: bool,
    /// The share of what was named that is right; 0 if nothing was.
    pub precision: f64,
    /// The share of the truth that was named.
    pub recall: f64,
    /// What was named. Files are in the answer's order and the corpus's spelling.
    pub named: Vec<String>,
}

/// What a task's test command did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TestResult {
    /// Whether it exited with 0.
    pub passed: bool,
    /// Whether it was killed for running too long, as an edit that loops for ever would be.
    pub timed_out: bool,
    /// The end of what a failing test printed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

impl Grade {
    /// Makes the test the score: 1 if it passed, else 0, whatever the answer says.
    #[must_use]
    pub fn with_test(self, test: TestResult) -> Self {
        Self { score: f64::from(test.passed), test: Some(test), ..self }
    }

    /// The mean credit over the rubric, if there is one.
    pub(crate) fn fact_score(&self) -> Option<f64> {
        mean(self.facts.iter().map(|credit| credit.score()))
    }
}
