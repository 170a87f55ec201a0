//! What a commit did to the code and to the tests, as text.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use ctxlab_sandbox::{Patch, Template};
use ctxlab_suites::text;

use crate::error::Result;
use crate::paths::is_code;
use crate::task::Task;
use crate::text::patterns;

patterns! {
    pub(super) WORD = r"[A-Za-z_][A-Za-z0-9_]{2,}";
    /// A comment, a docstring, or a string whose text is one of the groups.
    LITERAL = r#"(?x) """(?s:.*?)""" | /\*(?s:.*?)\*/ | (?m:(?:^|\s)(?://|\#\ ).*)
        | "((?:\\.|[^"\\\n])*)" | '((?:\\.|[^'\\\n])*)' | `([^`\n]*)`"#;
}

#[derive(Default)]
pub(super) struct Change {
    pub(super) code: Vec<CodeFile>,
    /// The other files of the fix, each with the lines that it gained.
    pub(super) others: Vec<(String, String)>,
    /// The lines that the tests gained.
    pub(super) new_tests: String,
    /// The files of those tests, whole, by path.
    pub(super) test_files: Vec<(String, String)>,
}

pub(super) struct CodeFile {
    pub(super) path: String,
    pub(super) old: String,
    pub(super) new: String,
}

impl Change {
    pub(super) fn of(repo: &Path, task: &Task) -> Result<Self> {
        let base = Template::commit(repo, task.rev.as_deref().unwrap_or_default())?;
        let files = |patch: &Option<String>| -> Result<Vec<CodeFile>> {
            let patch = Patch::new(patch.as_deref().unwrap_or_default())?;
            let after = base.patched(&patch)?;
            let file = |path: String| {
                let [old, new] = [&base, &after].map(|tree| text(tree, &path).unwrap_or_default());
                CodeFile { path, old, new }
            };
            Ok(patch.paths().into_iter().map(file).collect())
        };
        Ok(Self::new(files(&task.fix_patch)?, files(&task.test_patch)?))
    }

    pub(super) fn new(fix: Vec<CodeFile>, tests: Vec<CodeFile>) -> Self {
        let (code, others): (_, Vec<_>) = fix.into_iter().partition(|file| is_code(&file.path));
        Self {
            code,
            others: others.into_iter().map(|file| (file.path.clone(), file.added())).collect(),
            new_tests: tests.iter().map(CodeFile::added).collect(),
            test_files: tests.into_iter().map(|file| (file.path, file.new)).collect(),
        }
    }

    /// A change of files that are given as path, old text and new text.
    #[cfg(test)]
    pub(super) fn of_texts(files: &[(&str, &str, &str)]) -> Self {
        let files = files.iter().map(|&(path, old, new)| CodeFile {
            path: path.into(),
            old: old.into(),
            new: new.into(),
        });
        let (tests, fix) = files.partition(|file| file.path.starts_with("test"));
        Self::new(fix, tests)
    }
}

impl CodeFile {
    /// The lines that it did not have before.
    pub(super) fn added(&self) -> String {
        let old: HashSet<&str> = self.old.lines().map(str::trim).collect();
        let lines = self.new.lines().filter(|line| !old.contains(line.trim()));
        lines.flat_map(|line| [line, "\n"]).collect()
    }
}

/// `source` without its comments and strings.
pub(super) fn bare(source: &str) -> String {
    LITERAL.replace_all(source, " ").into_owned()
}

/// The identifiers of `source`.
pub(super) fn names(source: &str) -> BTreeSet<String> {
    WORD.find_iter(&bare(source)).map(|word| word.as_str().into()).collect()
}

/// What the strings of `source` say.
pub(super) fn strings(source: &str) -> impl Iterator<Item = &str> {
    let found = LITERAL.captures_iter(source);
    found.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
}
