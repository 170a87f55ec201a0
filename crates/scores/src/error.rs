//! Why results could not be read.

use std::path::Path;

use ctxlab_words::{Setting, without_hint};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why results could not be read. A message gives the place, the problem and the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file is unreadable or wrong, or does not fit the others.
    #[error(transparent)]
    File(#[from] ctxlab_io::Error),
    /// The same, where a setting could mend it.
    #[error("{0}")]
    Unsettled(ctxlab_io::Error, Setting),
    /// The table cannot be built, and no file is to blame.
    #[error(transparent)]
    Table(#[from] ctxlab_stats::Error),
    /// The reader was given no path.
    #[error("there are no results to read\nhint: {}", NO_PATH)]
    NoPath,
}

const NO_PATH: &str = "name a file or a folder";

impl Error {
    /// The next step, if one is known.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::File(error) | Self::Unsettled(error, _) => error.hint(),
            Self::Table(error) => error.hint(),
            Self::NoPath => Some(NO_PATH.to_owned()),
        }
    }

    /// The settings that the hint is about.
    pub fn settings(&self) -> &[Setting] {
        if let Self::Unsettled(_, setting) = self { std::slice::from_ref(setting) } else { &[] }
    }

    pub(crate) fn about(self, setting: Setting) -> Self {
        if let Self::File(error) = self { Self::Unsettled(error, setting) } else { self }
    }

    pub(crate) fn at(path: &Path, problem: impl Into<String>, hint: impl Into<String>) -> Self {
        ctxlab_io::Error::invalid(path.display(), None, problem, hint).into()
    }

    /// The table's complaint about the row that came from `name`.
    pub(crate) fn of_row(name: &str, line: Option<u64>, error: &ctxlab_stats::Error) -> Self {
        let (problem, hint) = (without_hint(error, error.hint()), error.hint().unwrap_or_default());
        let located = Self::File(ctxlab_io::Error::invalid(
            name,
            line.map(|line| line as usize),
            problem,
            hint,
        ));
        match error {
            ctxlab_stats::Error::OutOfScale { .. } => located.about(Setting::Scale),
            _ => located,
        }
    }
}
