//! What the tests of `ctxlab-runner`, `ctxlab-models` and `ctxlab-agents` share.

use std::path::PathBuf;

use ctxlab_corpus::Corpus;
use ctxlab_runner::{Driver, Error, FailureKind, Job, Model, ModelSpec, Progress, Run, RunLog};
use ctxlab_sandbox::{Isolation, Patch, Sandbox, Template};

const FILES: [(&str, &str); 3] = [
    ("README.md", "# An uploader\n"),
    ("src/net.py", "import time\n\ndef retry_upload(file):\n    time.sleep(1)\n"),
    ("src/ui.py", "def draw_window():\n    pass\n"),
];

pub(crate) fn corpus() -> Corpus {
    Corpus::from_memory(&[("app", &FILES)])
}

/// `template` as `run` left it.
pub(crate) fn patched(template: &Template, run: &Run) -> Template {
    template.patched(&Patch::new(run.patch.clone().unwrap()).unwrap()).unwrap()
}

/// A run log in a temporary folder.
pub(crate) struct Log(pub(crate) tempfile::TempDir);

impl Log {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.0.path().join("runs.jsonl")
    }

    pub(crate) fn drive_with(
        &self,
        spec: &ModelSpec,
        jobs: Vec<Job>,
        set: impl for<'a> FnOnce(Driver<'a>) -> Driver<'a>,
    ) -> Result<Progress, Error> {
        self.drive_model(&crate::builder(spec, self.0.path())?.connect()?, jobs, set)
    }

    pub(crate) fn drive_model(
        &self,
        model: &Model,
        jobs: Vec<Job>,
        set: impl for<'a> FnOnce(Driver<'a>) -> Driver<'a>,
    ) -> Result<Progress, Error> {
        set(Driver::new(model, &mut RunLog::open(self.path())?)).run(jobs.into_iter().map(Ok))
    }

    /// A template of `files`, and `job` with checkouts of it.
    pub(crate) fn checked_out(&self, job: Job, files: &[(&str, &[u8])]) -> (Template, Job) {
        let add = |to: Template, (path, bytes): &(&str, &[u8])| to.with_file(path, bytes).unwrap();
        let template = files.iter().fold(Template::default(), add);
        let sandbox = Sandbox::new(Isolation::None).unwrap().cache(self.0.path().join("cache"));
        (template.clone(), job.checkout(move || Ok(sandbox.checkout(&template, None)?)))
    }

    pub(crate) fn drive(&self, spec: &ModelSpec, jobs: Vec<Job>) -> Result<Progress, Error> {
        self.drive_with(spec, jobs, |driver| driver)
    }

    pub(crate) fn runs(&self) -> Vec<Run> {
        RunLog::read(self.path()).unwrap().map(Result::unwrap).collect()
    }
}

#[track_caller]
pub(crate) fn assert_failed(run: &Run, kind: FailureKind, words: &str) {
    let failure = run.failure.as_ref().unwrap_or_else(|| panic!("answered: {run:#?}"));
    assert!(failure.kind == kind && failure.to_string().contains(words), "{failure}");
    assert!(!run.is_answered() && (run.is_result() || run.answer.is_empty()));
}

#[track_caller]
pub(crate) fn assert_error<T>(result: Result<T, Error>, words: &str) {
    let error = result.err().expect("an error").to_string();
    assert!(error.contains(words) && error.contains("\nhint: "), "{error}");
}
