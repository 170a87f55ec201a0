//! Which files a repository's `.gitattributes` call binary or text, by their `diff` attribute.
//!
//! The files are read here and not by `git check-attr`, which needs git 2.40 to read a commit, and
//! adds the user's own attributes, so that a corpus would differ between machines.

use std::collections::HashMap;
use std::path::Path;

use globset::{GlobBuilder, GlobSet};

use crate::Reason;
use crate::file::Refusal;

pub(crate) const FILE: &str = ".gitattributes";

/// What the attributes say of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Marked {
    /// `-diff`, which the macro `binary` includes.
    Binary,
    /// `diff`: it is text, even with a NUL in it.
    Text,
    /// Its content decides.
    Neither,
}

impl Marked {
    pub(crate) fn check(self) -> Result<(), Refusal> {
        let refusal = || Refusal(Reason::Binary, Some(format!("marked so in {FILE}")));
        if self == Self::Binary { Err(refusal()) } else { Ok(()) }
    }
}

/// The rules of the attribute files that bear on one source.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attributes {
    /// The way from the top of the work tree to the source's folder, with a final `/`.
    prefix: String,
    patterns: GlobSet,
    /// One for each pattern. The last that matches decides.
    marks: Vec<Marked>,
}

impl Attributes {
    /// Reads the attribute files of `folders`, which are inside `root` and end in `/` or are empty,
    /// and those above `root` in its work tree. `read` gets the top of the work tree and a path in it.
    pub(crate) fn read<'a>(
        root: &Path,
        folders: impl IntoIterator<Item = &'a str>,
        read: impl Fn(&Path, &str) -> Option<Vec<u8>>,
    ) -> Self {
        let is_top = |dir: &&Path| dir.join(".git").exists() || dir.join("HEAD").is_file();
        let top = root.ancestors().find(is_top).unwrap_or(root);
        let parts = root.strip_prefix(top).into_iter().flatten();
        let prefix: String = parts.flat_map(|part| [part.to_string_lossy(), "/".into()]).collect();
        let above = folders_of(&prefix).filter(|folder| *folder != prefix).map(str::to_owned);
        let all = above.chain(folders.into_iter().map(|folder| prefix.clone() + folder)).collect();
        Self { prefix, ..Self::parse(all, |path| read(top, path)) }
    }

    /// Reads the attribute files of `all` these folders, by their paths from the top.
    pub(crate) fn parse(
        mut all: Vec<String>,
        mut read: impl FnMut(&str) -> Option<Vec<u8>>,
    ) -> Self {
        all.sort_unstable();
        all.dedup();

        let mut macros = HashMap::from([("binary".to_owned(), Marked::Binary)]);
        let (mut patterns, mut marks) = (GlobSet::builder(), Vec::new());
        for folder in all {
            let bytes = read(&format!("{folder}{FILE}")).unwrap_or_default();
            for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
                let Some((pattern, mark)) = rule(line, &macros) else { continue };
                if let Some(name) = pattern.strip_prefix("[attr]") {
                    macros.insert(name.to_owned(), mark);
                } else if let Ok(glob) =
                    GlobBuilder::new(&glob(&folder, pattern)).literal_separator(true).build()
                {
                    patterns.add(glob);
                    marks.push(mark);
                }
            }
        }
        Self { prefix: String::new(), patterns: patterns.build().unwrap_or_default(), marks }
    }

    /// What they say of the file at `path` in the source.
    pub(crate) fn of(&self, path: &str) -> Marked {
        if self.patterns.is_empty() {
            return Marked::Neither;
        }
        let last = self.patterns.matches([&self.prefix, path].concat()).into_iter().max();
        last.map_or(Marked::Neither, |at| self.marks[at])
    }
}

/// The folders that hold `path`, from the empty one of the root down, each with its final `/`.
pub(crate) fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once("").chain(path.match_indices('/').map(|(at, _)| &path[..=at]))
}

/// A line's pattern and what it says of `diff`, if it says anything.
fn rule<'a>(line: &'a str, macros: &HashMap<String, Marked>) -> Option<(&'a str, Marked)> {
    let line = line.trim();
    let (pattern, rest) = match line.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        None => line.split_once([' ', '\t']).filter(|_| !line.starts_with(['#', '!']))?,
    };
    let mark = rest.split_whitespace().rev().find_map(|word| match word {
        "-diff" => Some(Marked::Binary),
        "diff" => Some(Marked::Text),
        _ if word == "!diff" || word.starts_with("diff=") => Some(Marked::Neither),
        _ => macros.get(word).copied(),
    });
    Some((pattern, mark?))
}

/// `pattern` of the file in `folder`, as a glob from the top. Git reads braces as plain characters.
fn glob(folder: &str, pattern: &str) -> String {
    let depth = if pattern.contains('/') { "" } else { "**/" };
    let pattern = pattern.trim_start_matches('/').replace('{', "[{]").replace('}', "[}]");
    format!("{}{depth}{}", globset::escape(folder), pattern.replace("[[:space:]]", "[ \t]"))
}
