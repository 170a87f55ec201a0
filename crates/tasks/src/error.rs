//! The crate's errors. Each message is complete: the place, the problem and the next step.

use std::path::PathBuf;

use ctxlab_suites::Cause;
use ctxlab_words::{Setting, count, hint_line, without_hint};

use crate::mine::{Dropped, Funnel, Mined};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why tasks could not be read, mined, checked or planted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or is not what it should be, or a program could not be run.
    #[error(transparent)]
    Io(#[from] ctxlab_io::Error),
    /// A repository could not be read.
    #[error(transparent)]
    Corpus(#[from] ctxlab_corpus::Error),
    /// There is no history to mine.
    #[error("{}: not a git repository{}",
        .path.display(), hint_line(self.hint()))]
    #[non_exhaustive]
    NotARepository {
        /// The folder.
        path: PathBuf,
    },
    /// The history gives too few tasks.
    #[error(
        "{}: too little history: {} gave {}, short of {needed}{}{}",
        .path.display(), count(.funnel.commits, "commit"), count(.funnel.kept, "task"), .funnel.losses(), hint_line(self.hint())
    )]
    #[non_exhaustive]
    TooLittleHistory {
        /// The repository.
        path: PathBuf,
        /// How many tasks were needed.
        needed: usize,
        /// Where the commits went.
        funnel: Funnel,
    },
    /// Some fixes came with tests, and none of those could be run.
    #[error("{}: cannot run the tests: {why}{}{}", .path.display(), quoted(.detail), hint_line(self.hint()))]
    #[non_exhaustive]
    CannotRunTests {
        /// The repository.
        path: PathBuf,
        /// What stopped the newest such fix.
        why: Dropped,
        /// The evidence, such as the last lines of a failed set-up.
        detail: String,
        /// What that evidence shows.
        cause: Cause,
        /// Where the commits went.
        funnel: Box<Funnel>,
    },
    /// Mining was stopped from outside, with these tasks so far.
    #[error("interrupted")]
    Stopped(Box<Mined>),
    /// A task's tests could not be set up or started.
    #[error(transparent)]
    Suite(ctxlab_suites::Error),
    /// A checkout or its environment could not be made.
    #[error(transparent)]
    Sandbox(ctxlab_sandbox::Error),
    /// The tests fail before anything is planted, so their failing would prove nothing.
    #[error("`{command}` {problem} on the unchanged code{output}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    TestsFail {
        /// The set-up or test command.
        command: String,
        /// How it ended.
        problem: &'static str,
        /// The end of what it printed.
        output: String,
    },
    /// A planter or a reporter failed.
    #[error("{0}")]
    Agent(Box<dyn std::error::Error + Send + Sync>),
    /// Two tasks of one file share an id.
    #[error("{name}:{line}: task `{id}` repeats line {first}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    DuplicateTask {
        /// The file's name.
        name: String,
        /// The line of the second task.
        line: usize,
        /// The line of the first.
        first: usize,
        /// The id.
        id: String,
    },
}

impl Error {
    /// The next step, if one is known.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NotARepository { .. } => {
                "tasks are mined from history, so name a clone, or write tasks in a file"
            }
            Self::TestsFail { .. } => {
                "it runs in a scratch copy without ignored files, so give a set-up command that installs what it needs"
            }
            Self::CannotRunTests { cause, .. } => cause.hint(),
            Self::Suite(error) => return error.hint(),
            Self::Sandbox(error) => return error.hint(),
            Self::DuplicateTask { .. } => "rename or remove one of them",
            Self::TooLittleHistory { funnel, .. } => funnel.advice(),
            Self::Io(error) => return error.hint(),
            Self::Corpus(error) => return error.hint(),
            Self::Agent(_) | Self::Stopped(_) => return None,
        };
        Some(hint.to_owned())
    }

    /// The settings that the hint is about.
    pub fn settings(&self) -> &[Setting] {
        match self {
            Self::CannotRunTests { cause, .. } if !cause.is_machines() => &[Setting::TestCommands],
            _ => &[],
        }
    }

    /// The message without its hint.
    pub fn problem(&self) -> String {
        without_hint(self, self.hint())
    }

    /// Whether the work was stopped from outside, and has not failed.
    pub fn is_interrupted(&self) -> bool {
        matches!(self, Self::Io(ctxlab_io::Error::Interrupted) | Self::Stopped(_))
    }
}

/// A program's output, set off from the message around it.
pub(crate) fn quoted(output: &str) -> String {
    output.lines().flat_map(|line| ["\n  | ", line]).collect()
}

impl From<ctxlab_sandbox::Error> for Error {
    fn from(error: ctxlab_sandbox::Error) -> Self {
        match error {
            ctxlab_sandbox::Error::Interrupted => ctxlab_io::Error::Interrupted.into(),
            error => Self::Sandbox(error),
        }
    }
}

impl From<ctxlab_suites::Error> for Error {
    fn from(error: ctxlab_suites::Error) -> Self {
        match error {
            ctxlab_suites::Error::Sandbox(error) => error.into(),
            error => Self::Suite(error),
        }
    }
}

impl From<ctxlab_io::GitError> for Error {
    fn from(error: ctxlab_io::GitError) -> Self {
        Self::Corpus(error.into())
    }
}
