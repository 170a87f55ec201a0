//! Why an experiment could not go on, and what to do about it.

use std::fmt;
use std::path::{Path, PathBuf};

use ctxlab_stats::{Finding, Guard};
use ctxlab_words::Setting;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A problem, with the next step where one is known. It prints as the problem, with `hint: …` on
/// the line below.
#[derive(Debug)]
pub struct Error(Box<Inner>);

#[derive(Debug)]
struct Inner {
    kind: ErrorKind,
    problem: String,
    hint: Option<String>,
    settings: Vec<Setting>,
}

/// What kind of problem an [`Error`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The spec, the tasks, a repository or the folder cannot be used as it is.
    Input,
    /// The model cannot be reached, or refuses the requests.
    Model,
    /// A guard stopped the experiment.
    Guard(Finding),
    /// The stop flag was set. All finished work is in this folder, and running again resumes.
    Interrupted(PathBuf),
}

impl Error {
    pub(crate) fn new(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::of(ErrorKind::Input, problem.into(), Some(hint.into()))
    }

    pub(crate) fn guard(guard: Guard, problem: impl Into<String>, hint: impl Into<String>) -> Self {
        let problem = problem.into();
        let kind = ErrorKind::Guard(guard.fired(&problem));
        Self::of(kind, format!("guard `{guard}`: {problem}"), Some(hint.into()))
    }

    pub(crate) fn interrupted(folder: &Path) -> Self {
        let problem = "interrupted: all finished work is kept".to_owned();
        let hint = "run the same command again to resume".to_owned();
        Self::of(ErrorKind::Interrupted(folder.to_owned()), problem, Some(hint))
    }

    /// Says that the hint is about `setting`.
    pub(crate) fn about(mut self, setting: Setting) -> Self {
        self.0.settings.push(setting);
        self
    }

    pub(crate) fn file(action: &'static str, path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| ctxlab_io::Error::file(action, path, cause).into()
    }

    fn of(kind: ErrorKind, problem: String, hint: Option<String>) -> Self {
        Self(Box::new(Inner { kind, problem, hint, settings: Vec::new() }))
    }

    /// What kind of problem it is.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// What is wrong, and where.
    pub fn problem(&self) -> &str {
        &self.0.problem
    }

    /// What to do next.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The settings that the hint is about.
    pub fn settings(&self) -> &[Setting] {
        &self.0.settings
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.problem())?;
        f.write_str(&ctxlab_words::hint_line(self.hint()))
    }
}

impl std::error::Error for Error {}

macro_rules! from_library {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                let hint = error.hint();
Self::of(ErrorKind::Input, ctxlab_words::without_hint(&error, hint.as_ref()), hint)
}
        }
    )*};
}

from_library!(
    ctxlab_corpus::Error,
    ctxlab_io::Error,
    ctxlab_io::GitError,
    ctxlab_packer::Error,
    ctxlab_ranker::Error,
    ctxlab_stats::Error,
    ctxlab_suites::Error,
    ctxlab_tasks::Error,
    ctxlab_sandbox::Error
);

impl From<ctxlab_report::Error> for Error {
    fn from(error: ctxlab_report::Error) -> Self {
        Self::of(ErrorKind::Input, error.to_string(), None)
    }
}

impl From<ctxlab_grader::Error> for Error {
    fn from(error: ctxlab_grader::Error) -> Self {
        // A judge's failure is the runner's, which the grader only passes on.
        let (kind, hint) = match &error {
            ctxlab_grader::Error::Judge(cause) => {
                (ErrorKind::Model, cause.downcast_ref().and_then(ctxlab_runner::Error::hint))
            }
            other => (ErrorKind::Input, other.hint()),
        };
        Self::of(kind, ctxlab_words::without_hint(&error, hint.as_ref()), hint)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::of(ErrorKind::Input, error.to_string(), None)
    }
}

impl From<ctxlab_runner::Error> for Error {
    fn from(error: ctxlab_runner::Error) -> Self {
        use ctxlab_runner::Error::{CannedOutput, Completion, ToolBroken, Unavailable};
        let mut wrapped = Self::of(ErrorKind::Input, error.problem(), error.hint());
        wrapped.0.kind = match error {
            CannedOutput { .. } => ErrorKind::Guard(Guard::CannedOutput.fired(wrapped.problem())),
            ToolBroken { .. } => ErrorKind::Guard(Guard::ToolBroken.fired(wrapped.problem())),
            Unavailable { .. } | Completion(_) => ErrorKind::Model,
            _ => ErrorKind::Input,
        };
        wrapped
    }
}

/// A job's checkout is made on the runner's thread, and fails in the runner's terms.
impl From<Error> for ctxlab_runner::Error {
    fn from(error: Error) -> Self {
        Self::setting(
            error.problem(),
            error.hint().unwrap_or("mend that, and run the command again"),
        )
    }
}

/// Says where a problem lies.
pub(crate) trait Context<T>: Sized {
    fn with_context<P: fmt::Display>(self, place: impl FnOnce() -> P) -> Result<T>;

    fn context(self, place: &str) -> Result<T> {
        self.with_context(|| place)
    }
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn with_context<P: fmt::Display>(self, place: impl FnOnce() -> P) -> Result<T> {
        self.map_err(|error| {
            let mut error: Error = error.into();
            error.0.problem = format!("{}: {}", place(), error.0.problem);
            error
        })
    }
}

/// Returns the error with this problem and hint, which may be about some settings.
macro_rules! bail {
    ($problem:expr, $hint:expr $(, $setting:expr)* $(,)?) => {
        return Err($crate::error::Error::new($problem, $hint)$(.about($setting))*)
    };
}

/// Returns that error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $problem:expr, $hint:expr $(, $setting:expr)* $(,)?) => {
        if !$condition {
            return Err($crate::error::Error::new($problem, $hint)$(.about($setting))*);
        }
    };
}

pub(crate) use {bail, ensure};
