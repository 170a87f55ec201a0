//! The crate's errors.

use ctxlab_words::hint_line;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why tests could not be set up or started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A set-up command could not be started, or failed.
    #[error("{problem}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    SetupFailed {
        /// The command, and the end of what it printed.
        problem: String,
    },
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
            Self::SetupFailed { .. } => {
                "install the project's toolchain, or give the set-up and test commands that work in a fresh clone"
            }
            Self::EmptyCommand => "give a program and its arguments, such as `cargo test`",
            Self::Sandbox(error) => return error.hint(),
        };
        Some(hint.to_owned())
    }
}
