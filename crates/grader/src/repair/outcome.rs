//! What grading a patch, or checking a task, comes to.

use ctxlab_sandbox::Patch;
use ctxlab_suites::TestRun;
use serde::{Deserialize, Serialize};

use crate::TestResult;

/// The most failed tests that a result names.
const MAX_NAMED: usize = 50;

/// What a task's tests say of one patch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Repair {
    /// Whether it passed.
    #[serde(flatten)]
    pub outcome: RepairOutcome,
    /// The tests and the runner's settings that the patch edited, and that were restored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests_edited: Vec<String>,
    /// The size of the whole patch.
    pub size: PatchSize,
}

/// How a patch fared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum RepairOutcome {
    /// The task is done.
    Passed,
    /// The task is not done, and a control run shows that this is the patch's fault.
    #[non_exhaustive]
    Failed {
        /// The first 50 tests that did not pass, if the runner names its tests.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tests: Vec<String>,
        /// Whether the tests were killed for running too long.
        timed_out: bool,
        /// The end of what they printed.
        output: String,
    },
    /// The tests could not have passed with any patch. This is no score.
    #[non_exhaustive]
    Broken {
        /// Why. Later lines are the tests' own output.
        cause: String,
    },
}

/// How much a patch changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PatchSize {
    /// Files added, changed or removed.
    pub files: usize,
    /// Lines added.
    pub added: usize,
    /// Lines removed.
    pub removed: usize,
}

/// Whether a task's tests can tell a fix from no fix.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Readiness {
    /// They run, and fail with no change.
    Ready,
    /// They pass with no change.
    AlreadyPasses,
    /// They time out with no change. Either that is the fault to fix, or the limit is too short.
    Hangs,
    /// No patch could pass them.
    #[non_exhaustive]
    Broken {
        /// Why. Later lines are the tests' own output.
        cause: String,
    },
}

impl Repair {
    /// 1 or 0, or nothing if the tests are broken.
    pub fn score(&self) -> Option<f64> {
        self.test_result().map(|test| f64::from(test.passed))
    }

    /// The result for [`Grade::with_test`](crate::Grade::with_test), unless the tests are broken.
    pub fn test_result(&self) -> Option<TestResult> {
        match self.outcome.clone() {
            RepairOutcome::Passed => {
                Some(TestResult { passed: true, timed_out: false, output: String::new() })
            }
            RepairOutcome::Failed { timed_out, output, .. } => {
                Some(TestResult { passed: false, timed_out, output })
            }
            RepairOutcome::Broken { .. } => None,
        }
    }
}

impl RepairOutcome {
    pub(super) fn failed<'a>(tests: impl IntoIterator<Item = &'a String>, run: &TestRun) -> Self {
        let tests = tests.into_iter().take(MAX_NAMED).cloned().collect();
        Self::Failed { tests, timed_out: run.timed_out, output: run.last_lines() }
    }
}

impl PatchSize {
    pub(super) fn of(patch: &Patch) -> Self {
        Self { files: patch.paths().len(), added: patch.added(), removed: patch.removed() }
    }
}
