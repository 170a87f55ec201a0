//! What can go wrong in packing.

use std::path::PathBuf;

use ctxlab_words::hint_line;

/// The result of this crate's fallible calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A packet could not be made or written. Where there is a next step, a `hint:` line gives it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Corpus(#[from] ctxlab_corpus::Error),
    #[error(transparent)]
    Read(#[from] ctxlab_io::Error),
    #[error("a budget of {budget} cannot hold the packet's header, which takes {needed}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    BudgetTooSmall { budget: usize, needed: usize },
    #[error("{}: {message}{}", .path.display(), hint_line(self.hint()))]
    #[non_exhaustive]
    Tokenizer { path: PathBuf, message: String },
    #[error("the ranking names `{path}`, which is not in the corpus{}", hint_line(self.hint()))]
    #[non_exhaustive]
    UnknownPath { path: String },
    #[error("cannot write the packet")]
    Write(#[from] std::io::Error),
}

impl Error {
    /// The next step, if one is known.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::BudgetTooSmall { .. } => "raise the budget",
            Self::Tokenizer { .. } => "name a Hugging Face `tokenizer.json`, or count in `tokens`",
            Self::UnknownPath { .. } => "rank the corpus that is packed",
            Self::Corpus(error) => return error.hint(),
            Self::Read(error) => return error.hint(),
            Self::Write(_) => return None,
        };
        Some(hint.to_owned())
    }
}
