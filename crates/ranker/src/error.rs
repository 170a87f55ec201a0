//! What can go wrong. A cache that cannot be read or written is never an error.

use ctxlab_words::hint_line;

/// Why an index could not be opened or searched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read.
    #[error(transparent)]
    Corpus(#[from] ctxlab_corpus::Error),
    /// The git history could not be read.
    #[error("cannot read the history{}", hint_line(self.hint()))]
    History(#[source] ctxlab_io::GitError),
    /// The full-text index failed.
    #[error("the full-text index failed{}", hint_line(self.hint()))]
    Text(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// A signal was named that does not exist.
    #[error("there is no signal `{name}`{}", hint_line(self.hint()))]
    #[non_exhaustive]
    UnknownSignal {
        /// The name as given.
        name: String,
        /// The nearest signal, or all of them.
        hint: String,
    },
}

impl Error {
    /// The next step, if one is known.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::History(_) => "fetch it, or switch the `history` signal off",
            Self::Text(_) => "run again; if it persists, please report it",
            Self::UnknownSignal { hint, .. } => hint,
            Self::Corpus(error) => return error.hint(),
        };
        Some(hint.to_owned())
    }

    pub(crate) fn text(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Text(cause.into())
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;
