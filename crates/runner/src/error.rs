//! What stops the runner. A run that merely fails is a [`Failure`] in the log.

use crate::Failure;

const REPAIR_TOOL: &str =
    "repair the tool or take it out of the arm, then run the same command again";
const CHECK_ANSWERS: &str = "check the server or agent, then run the same command to repeat those \
    runs; if the answer is real, set the model's `same_answer_limit = 0`";

/// A problem that no further run can get past.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is wrong.
    #[error("{problem}\nhint: {hint}")]
    #[non_exhaustive]
    Setting {
        /// What is wrong.
        problem: String,
        /// The next step.
        hint: String,
    },
    /// The model cannot be reached, or refuses us.
    #[error("cannot use `{model}`: {problem}\nhint: {hint}")]
    #[non_exhaustive]
    Unavailable {
        /// The model's name.
        model: String,
        /// What happened.
        problem: String,
        /// The next step.
        hint: String,
    },
    /// A one-shot completion failed after its retries.
    #[error("{0}")]
    Completion(Failure),
    /// A tool did not start, or missed a known hit.
    #[error("tool-broken: `{tool}` {problem}\nhint: {REPAIR_TOOL}")]
    ToolBroken {
        /// The tool or its server.
        tool: String,
        /// What happened.
        problem: String,
    },
    /// Different tasks kept getting one identical answer.
    #[error(
        "canned-output: {tasks} different tasks in a row got the same answer: {answer:?}\nhint: {CHECK_ANSWERS}"
    )]
    #[non_exhaustive]
    CannedOutput {
        /// How many tasks.
        tasks: usize,
        /// The start of the answer.
        answer: String,
    },
    /// The run log is held by another process, damaged or unwritable, or a program did not start.
    #[error(transparent)]
    Io(#[from] ctxlab_io::Error),
    /// A checkout could not be made or read, or its program could not be started.
    #[error(transparent)]
    Sandbox(#[from] ctxlab_sandbox::Error),
    /// The runner's own threads failed.
    #[error("the runner stopped unexpectedly: {0}")]
    Runtime(String),
}

impl Error {
    /// The message without its hint.
    pub fn problem(&self) -> String {
        ctxlab_words::without_hint(self, self.hint())
    }

    /// The next step, where one is known.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Setting { hint, .. } | Self::Unavailable { hint, .. } => Some(hint.clone()),
            Self::Completion(failure) => failure.hint.clone(),
            Self::ToolBroken { .. } => Some(REPAIR_TOOL.into()),
            Self::CannedOutput { .. } => Some(CHECK_ANSWERS.into()),
            Self::Io(error) => error.hint(),
            Self::Sandbox(error) => error.hint(),
            Self::Runtime(_) => None,
        }
    }

    /// A setting is wrong.
    pub fn setting(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Setting { problem: problem.into(), hint: hint.into() }
    }

    /// The model cannot be reached, or refuses us.
    pub fn unavailable(model: &str, problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Unavailable { model: model.into(), problem: problem.into(), hint: hint.into() }
    }
}
