//! What a commit did to the code and to the tests, as text.

use std::collections::HashSet;
use std::path::Path;

use ctxlab_sandbox::{Patch, Template};
use ctxlab_suites::text;
use ctxlab_syntax::{Definition, outline};

use super::{cases, source};
use crate::error::Result;
use crate::paths::is_code;
use crate::task::Task;

pub(super) struct Change {
    pub(super) code: Vec<File>,
    /// The other files of the fix.
    pub(super) others: Vec<File>,
    /// The hidden tests, with their fixtures and snapshots.
    pub(super) tests: Vec<File>,
    /// The lines that the tests gained, and the whole of each case that those bear on.
    pub(super) new_tests: String,
}

pub(super) struct File {
    pub(super) path: String,
    pub(super) old: Version,
    pub(super) new: Version,
}

pub(super) struct Version {
    pub(super) text: String,
    /// Of code, as [`source::lines`] gives them.
    pub(super) lines: Vec<String>,
    pub(super) definitions: Vec<Definition>,
}

impl Change {
    pub(super) fn of(repo: &Path, task: &Task) -> Result<Self> {
        let base = Template::commit(repo, task.rev.as_deref().unwrap_or_default())?;
        let files = |patch: &Option<String>| -> Result<Vec<File>> {
            let patch = Patch::new(patch.as_deref().unwrap_or_default())?;
            let after = base.patched(&patch)?;
            let file = |path: String| {
                File::new(&path, [&base, &after].map(|tree| text(tree, &path).unwrap_or_default()))
            };
            Ok(patch.paths().into_iter().map(file).collect())
        };
        Ok(Self::new(files(&task.fix_patch)?, files(&task.test_patch)?))
    }

    fn new(fix: Vec<File>, tests: Vec<File>) -> Self {
        let (code, others) = fix.into_iter().partition(|file| is_code(&file.path));
        let mut change = Self { code, others, tests, new_tests: String::new() };
        let cases = cases::all(&change);
        let whole = cases.iter().filter(|case| case.has_news()).flat_map(cases::Case::lines);
        let lines = change.tests.iter().flat_map(File::added).chain(whole.map(String::as_str));
        change.new_tests = lines.collect::<Vec<_>>().join("\n");
        change
    }

    /// A change of files that are given as path, old text and new text.
    #[cfg(test)]
    pub(super) fn of_texts(files: &[(&str, &str, &str)]) -> Self {
        let files =
            files.iter().map(|&(path, old, new)| File::new(path, [old, new].map(Into::into)));
        let (tests, fix) = files.partition(|file| file.path.starts_with("test"));
        Self::new(fix, tests)
    }
}

impl File {
    fn new(path: &str, texts: [String; 2]) -> Self {
        let [old, new] = texts.map(|text| {
            let (lines, definitions) = if is_code(path) {
                (source::lines(path, &text), outline(path, &text).definitions)
            } else {
                (text.lines().map(Into::into).collect(), Vec::new())
            };
            Version { text, lines, definitions }
        });
        Self { path: path.into(), old, new }
    }

    /// The lines that it did not have before.
    pub(super) fn added(&self) -> impl Iterator<Item = &str> {
        self.new.beyond(&self.old)
    }

    /// The lines that it gained or lost.
    pub(super) fn changed(&self) -> impl Iterator<Item = &str> {
        self.added().chain(self.old.beyond(&self.new))
    }

    /// The earlier forms of a definition: none if it is new, and several if it was overloaded.
    pub(super) fn earlier(&self, own: &Definition) -> impl Iterator<Item = &Definition> {
        self.old.definitions.iter().filter(|old| old.name == own.name && old.parent == own.parent)
    }

    /// The definitions that it had, and whose text has changed.
    pub(super) fn edited(&self) -> impl Iterator<Item = &Definition> {
        self.new.definitions.iter().filter(|own| {
            let mut earlier = self.earlier(own).peekable();
            earlier.peek().is_some() && earlier.all(|old| self.old.body(old).ne(self.new.body(own)))
        })
    }
}

impl Version {
    pub(super) fn code(&self) -> String {
        self.lines.join("\n")
    }

    fn beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let known: HashSet<&str> = other.lines.iter().map(|line| line.trim()).collect();
        let is_new = move |line: &&str| line.trim().is_empty() || !known.contains(line.trim());
        self.lines.iter().map(String::as_str).filter(is_new)
    }

    pub(super) fn body(&self, own: &Definition) -> impl Iterator<Item = &str> {
        self.text.lines().take(own.end_line as usize).skip(own.start_line as usize - 1)
    }
}
