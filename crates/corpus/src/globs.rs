//! The one meaning of a glob.

use globset::{ErrorKind, GlobBuilder, GlobSet, GlobSetBuilder};

use crate::{Error, Result};

/// Path patterns, read much as `.gitignore` reads them.
///
/// `*` stays within a folder and `**` crosses folders. A pattern with no `/` before its end matches
/// at any depth; a leading `/` or `./` ties it to the root. A pattern that matches a folder matches
/// all that is under it, and a path such as `app/[id].tsx` always matches itself.
#[derive(Clone, Debug, Default)]
pub struct Globs(GlobSet);

impl Globs {
    /// Compiles `patterns`.
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let bad = |glob: &str, error: globset::Error| Error::Glob {
            glob: glob.to_owned(),
            message: error.kind().to_string(),
        };
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let pattern = pattern.as_ref();
            for spelling in spellings(pattern) {
                let glob = GlobBuilder::new(&spelling).literal_separator(true).build();
                // Brackets that make no range, as in `[user-id]`, still match themselves.
                let is_bad_range = |kind: &ErrorKind| matches!(kind, ErrorKind::InvalidRange(..));
                if !glob.as_ref().is_err_and(|error| is_bad_range(error.kind())) {
                    set.add(glob.map_err(|error| bad(pattern, error))?);
                }
            }
        }
        set.build().map(Self).map_err(|error| bad("(all together)", error))
    }

    /// Compiles patterns that may each be a list with commas, such as `*.md,*.txt`. A path that
    /// has a comma in it still matches itself.
    pub fn lists(lists: &[String]) -> Result<Self> {
        Self::new(Self::split(lists))
    }

    /// The single patterns that [`Self::lists`] compiles.
    pub fn split(lists: &[String]) -> Vec<String> {
        let all = lists.iter().flat_map(|list| {
            let mut all = pieces(list);
            all.extend(Some(list.as_str()).filter(|list| !all.contains(list)));
            all
        });
        all.map(str::to_owned).collect()
    }

    /// Whether any pattern matches `path`.
    pub fn is_match(&self, path: &str) -> bool {
        !self.0.is_empty() && self.0.is_match(path)
    }

    /// Whether there are no patterns.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any pattern matches a file by its path in the corpus or inside its repository.
    pub fn matches(&self, path: &str, repo_path: &str) -> bool {
        self.is_match(path) || (path.len() != repo_path.len() && self.is_match(repo_path))
    }
}

/// The patterns in a list. A comma in braces or brackets, or after a backslash, separates nothing.
pub(crate) fn pieces(list: &str) -> Vec<&str> {
    let (mut depth, mut previous) = (0_usize, ' ');
    let separates = |c: char| {
        depth = (depth + usize::from("{[".contains(c))).saturating_sub("}]".contains(c).into());
        std::mem::replace(&mut previous, c) != '\\' && c == ',' && depth == 0
    };
    let pieces: Vec<&str> = list.split(separates).collect();
    if pieces.len() == 1 {
        return pieces;
    }
    pieces.into_iter().map(str::trim).filter(|piece| !piece.is_empty()).collect()
}

/// The plain globs that together give `pattern` its meaning.
fn spellings(pattern: &str) -> Vec<String> {
    let pattern = pattern.trim_end_matches('/');
    if pattern == "." {
        return vec!["**".to_owned()];
    }
    let depth = if pattern.contains('/') { "" } else { "**/" };
    let pattern = pattern.strip_prefix("./").unwrap_or(pattern).trim_start_matches('/');
    let mut spellings = vec![format!("{depth}{pattern}"), format!("{depth}{pattern}/**")];
    if pattern.contains('[') && !pattern.contains('\\') {
        let literal: String = pattern
            .chars()
            .map(|c| if matches!(c, '[' | ']') { format!("[{c}]") } else { c.to_string() })
            .collect();
        spellings.extend([format!("{depth}{literal}"), format!("{depth}{literal}/**")]);
    }
    spellings
}
