//! One task's tests, as this crate sees them.

use ctxlab_sandbox::{Patch, Template};

use crate::{Result, TestRunner};

/// The commands and hidden tests of one task.
#[derive(Clone, Copy, Debug, Default)]
pub struct Suite<'a> {
    /// The program that runs the tests, and its arguments.
    pub test: &'a [String],
    /// The folder in which it starts. The root is empty.
    pub dir: &'a str,
    /// The runner that it starts. Without one, it is told from the command.
    pub runner: Option<TestRunner>,
    /// The commands that install what it needs. Without any, they are detected if there is a runner.
    pub setup: Option<&'a [Vec<String>]>,
    /// The commit at which those commands run. Without one, it is any with the same manifests.
    pub setup_rev: Option<&'a str>,
    /// The hidden tests, as a patch.
    pub test_patch: Option<&'a str>,
    /// The files that a patch is meant to change, even if they look like tests.
    pub gold_files: &'a [String],
}

impl Suite<'_> {
    /// `base` with the hidden tests.
    pub fn with_hidden_tests(&self, base: &Template) -> Result<Template> {
        Ok(base.patched(&Patch::new(self.test_patch.unwrap_or_default())?)?.built_on(base))
    }

    /// The files that the hidden tests add or change.
    pub fn hidden_paths(&self) -> Result<Vec<String>> {
        Ok(Patch::new(self.test_patch.unwrap_or_default())?.paths())
    }
}
