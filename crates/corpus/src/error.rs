//! What can go wrong in opening or reading a corpus.

use std::io;
use std::path::{Path, PathBuf};

use ctxlab_io::GitError;
use ctxlab_words::{hint_line, without_hint};

/// The result of this crate's fallible calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A corpus could not be opened or read. Where there is a next step, a `hint:` line gives it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{}: no such folder, or not a folder{}", .path.display(), hint_line(self.hint()))]
    #[non_exhaustive]
    NotAFolder { path: PathBuf },
    #[error("{}: not a git repository{}", .path.display(), hint_line(self.hint()))]
    #[non_exhaustive]
    NotARepository { path: PathBuf },
    #[error("cannot fetch {url}: {message}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    Fetch { url: String, message: String },
    #[error("cannot get the crate {name}@{version}: {message}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    Crate { name: String, version: String, message: String },
    #[error("bad glob `{glob}`: {message}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    Glob { glob: String, message: String },
    #[error("the repository name `{name}` {problem}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    Name { name: String, problem: &'static str },
    #[error("a corpus needs at least one source")]
    NoSource,
    #[error("only a corpus of one git repository can move to another commit")]
    NotOneRepository,
    #[error("{path}: changed since the corpus was opened{}", hint_line(self.hint()))]
    #[non_exhaustive]
    Changed { path: String },
    #[error("{path}: not a path inside the corpus")]
    #[non_exhaustive]
    Outside { path: String },
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Io(ctxlab_io::Error),
}

impl Error {
    /// The next step, if one is known.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NotAFolder { .. } => "name a folder or a git repository",
            Self::NotARepository { .. } => {
                "a revision needs one; leave it out to read the folder as it is"
            }
            Self::Fetch { .. } => "check that `git ls-remote` can read it",
            Self::Crate { .. } => "name a published crate and its exact version, as in itoa@1.0.15",
            Self::Glob { .. } => "a glob looks like `src/**/*.py`",
            Self::Name { .. } => "give each repository a name of its own",
            Self::Changed { .. } => "run again, or pin a commit",
            Self::Git(error) => return error.hint(),
            Self::Io(error) => return error.hint(),
            Self::NoSource | Self::NotOneRepository | Self::Outside { .. } => return None,
        };
        Some(hint.to_owned())
    }

    /// The message without its hint.
    pub fn problem(&self) -> String {
        without_hint(self, self.hint())
    }

    /// For `map_err`: attaches the path to an I/O failure.
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io(ctxlab_io::Error::file("use", path, cause))
    }
}
