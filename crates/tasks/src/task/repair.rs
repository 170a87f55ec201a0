//! What a task that is graded by tests asks, and what it hides.

use ctxlab_sandbox::Template;
use ctxlab_suites::{Suite, TestRunner};

use super::Task;
use crate::error::Result;
use crate::paths::file_name;

impl Task {
    /// What to tell a model about a task that is graded by tests, beside its question.
    pub fn instruction(&self) -> Option<&'static str> {
        self.test.as_ref().map(|_| {
            "Change the code in this repository so that the request is met: make the fix, and do not \
             only describe it. Tests that you cannot see may check your change. Edits to tests and to \
             the test runner's configuration are undone before the tests run."
        })
    }

    /// Gives a task that names its tests, as an imported SWE-bench instance does, a command that runs
    /// them with pytest. Its set-up is detected when the tests first run. Any other task is unchanged.
    #[must_use]
    pub fn into_repair(mut self) -> Self {
        if self.test.is_some() || self.fail_to_pass.is_empty() {
            return self;
        }
        let named = self.fail_to_pass.iter().chain(&self.pass_to_pass);
        let named = named.filter_map(|name| Some(format!("{}.py", name.split_once(".py::")?.0)));
        let hidden = self.suite().hidden_paths().unwrap_or_default().into_iter().filter(|path| {
            file_name(path)
                .strip_suffix(".py")
                .is_some_and(|name| name.starts_with("test") || name.ends_with("_test"))
        });
        let mut files: std::collections::BTreeSet<String> = named.collect();
        if files.is_empty() {
            files.extend(hidden);
        }
        files.retain(|path| !path.starts_with('-'));
        if !files.is_empty() {
            let command = ctxlab_suites::PYTEST.split(' ').map(String::from);
            self.test = Some(command.chain(files).collect());
            self.test_runner = Some(TestRunner::Pytest);
        }
        self
    }

    /// The files that the task is asked about: `files`, with the planted fault if there is one.
    pub fn planted_in(&self, files: &Template) -> Result<Template> {
        let Some(mutation) = &self.mutation else { return Ok(files.clone()) };
        let text = files.read(&mutation.path)?.and_then(|bytes| String::from_utf8(bytes).ok());
        let mutant =
            text.and_then(|text| mutation.apply(&text)).ok_or_else(|| self.misfit(mutation))?;
        Ok(files.with_file(&mutation.path, mutant)?)
    }

    /// Its commands and hidden tests.
    pub fn suite(&self) -> Suite<'_> {
        Suite {
            test: self.test.as_deref().unwrap_or_default(),
            dir: self.test_dir.as_deref().unwrap_or_default(),
            runner: self.test_runner,
            setup: self.setup.as_deref(),
            setup_rev: self.setup_rev.as_deref(),
            test_patch: self.test_patch.as_deref(),
            gold_files: &self.gold_files,
        }
    }

    /// Whether the task is graded by tests in a way that task format 1 cannot express.
    pub(crate) fn has_own_tests(&self) -> bool {
        let is_named = !(self.fail_to_pass.is_empty() && self.pass_to_pass.is_empty());
        let has_more = self.test_patch.is_some() || self.setup.is_some() || self.test_dir.is_some();
        self.test.is_some() && (is_named || has_more || self.test_runner.is_some())
    }
}
