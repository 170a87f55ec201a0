//! The crate's errors. Each message has the problem, and below it the next step.

use std::io;
use std::path::Path;

use ctxlab_io::GitError;
use ctxlab_words::{hint_line, without_hint};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a checkout could not be made, used or read back.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("programs cannot be isolated here: {reason}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    NoIsolation { reason: String, remedy: &'static str },
    #[error("the sandbox did not start: {output}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    NotStarted { output: String },
    #[error("the set-up command `{command}` {ending}:\n{output}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    Setup { command: String, ending: String, output: String },
    #[error("cannot run `{program}`: {cause}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    NotFound { program: String, cause: String },
    #[error("the program removed its checkout{}", hint_line(self.hint()))]
    Removed,
    #[error("the changes are too large to keep: {excess}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    TooLarge { excess: String },
    #[error("line {line} of the patch: {problem}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    BadPatch { line: usize, problem: &'static str },
    #[error("the patch does not apply: {message}{}", hint_line(self.hint()))]
    #[non_exhaustive]
    DoesNotApply { message: String },
    #[error("`{}` is not a path inside the checkout{}", .path.escape_debug(), hint_line(self.hint()))]
    #[non_exhaustive]
    BadPath { path: String },
    #[error("interrupted")]
    Interrupted,
    #[error(transparent)]
    Corpus(#[from] ctxlab_corpus::Error),
    #[error(transparent)]
    Git(GitError),
    #[error(transparent)]
    Io(ctxlab_io::Error),
}

impl Error {
    /// The next step, if one is known.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoIsolation { remedy, .. } => &format!(
                "{remedy}; or set `sandbox = \"none\"` to run programs with all of your own access"
            ),
            Self::NotStarted { .. } => "check the `sandbox` setting",
            Self::Setup { .. } => {
                "make the command work in a fresh clone, or give other set-up commands"
            }
            Self::NotFound { .. } => {
                "install it and put it on the PATH, or install it with a set-up command"
            }
            Self::Removed => "have the program leave the folder that it starts in where it is",
            Self::TooLarge { .. } => "list generated files in the repository's `.gitignore`",
            Self::BadPatch { .. } => "write the patch with `git diff --binary`",
            Self::DoesNotApply { .. } => "check that the patch was made against this commit",
            Self::BadPath { .. } => "give a relative path without `..` or `.git` in it",
            Self::Interrupted => return None,
            Self::Corpus(error) => return error.hint(),
            Self::Git(error) => return error.hint(),
            Self::Io(error) => return error.hint(),
        };
        Some(hint.to_owned())
    }

    /// The message without its hint.
    pub fn problem(&self) -> String {
        without_hint(self, self.hint())
    }

    /// For `map_err`: the system refused to do `action` with `path`.
    pub(crate) fn file(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io(ctxlab_io::Error::file(action, path, cause))
    }
}

impl From<ctxlab_io::Error> for Error {
    fn from(error: ctxlab_io::Error) -> Self {
        match error {
            ctxlab_io::Error::Interrupted => Self::Interrupted,
            error => Self::Io(error),
        }
    }
}

impl From<GitError> for Error {
    fn from(error: GitError) -> Self {
        match error {
            GitError::Interrupted => Self::Interrupted,
            error => Self::Git(error),
        }
    }
}

/// The last lines of a program's output, without control characters, for a message.
pub(crate) fn last_lines(output: &[u8]) -> String {
    // Secrets go before the text is cut, so that no half of one is left.
    let text = String::from_utf8_lossy(output);
    let text = ctxlab_io::secrets::remove(&text);
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(16_000))..];
    let lines: Vec<&str> = text.trim().lines().collect();
    let text = lines[lines.len().saturating_sub(100)..].join("\n");
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}
