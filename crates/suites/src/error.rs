//! The crate's errors.

use ctxlab_words::hint_line;

use crate::Cause;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// How a set-up failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SetupFailure {
    /// The command, and the part of its output that shows the cause.
    pub problem: String,
    /// The cause.
    pub cause: Cause,
}

/// Why tests could not be set up or started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A set-up command could not be started, or failed.
    #[error("{}{}", .0.problem, hint_line(self.hint()))]
    SetupFailed(SetupFailure),
    /// The test command names no program.
    #[error("the test command is empty{}", hint_line(self.hint()))]
    EmptyCommand,
    /// A checkout could not be made or used.
    #[error(transparent)]
    Sandbox(#[from] ctxlab_sandbox::Error),
}

impl Error {
    /// The next step, if one is known.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::SetupFailed(failure) => failure.cause.hint(),
            Self::EmptyCommand => "give a program and its arguments, such as `cargo test`",
            Self::Sandbox(error) => return error.hint(),
        };
        Some(hint.to_owned())
    }
}
