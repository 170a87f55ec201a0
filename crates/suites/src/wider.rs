//! The commands that run a project's other tests, the likeliest to break first.

use std::cmp::Reverse;

use ctxlab_corpus::{FileKind, Layout, file_name, has_extension, stem_and_extension};
use ctxlab_sandbox::Template;

use crate::runner::implementation;
use crate::tree::{Tree, ancestors, join};
use crate::{Suite, detect};

/// The most files in one command, so that a time limit or a crash loses the results of few.
const BATCH: usize = 25;
const JAVASCRIPT: &[&str] = &["cjs", "cts", "js", "jsx", "mjs", "mts", "ts", "tsx"];

impl Suite<'_> {
    /// Test commands for the tests of `files` that this suite's command passes over, starting with
    /// those nearest to the `edited` files. A command that names no test file, target or package is
    /// its author's choice of a whole suite, and has none.
    pub fn wider(&self, files: &Template, edited: &[String]) -> Vec<Vec<String>> {
        let tree = Tree::new(files);
        let runner = self.runner.or_else(|| detect::runner(&tree, self.dir, self.test));
        if let Some(commands) = implementation(runner).widen(self.test) {
            return commands;
        }
        let path = |word: &str| join(self.dir, word.trim_start_matches("./"));
        let is_named = |path: &str| {
            let name = file_name(path);
            Layout::default().kind(name) == FileKind::Test && name != "conftest.py"
        };
        // The files come last, and a helper that a flag loads does not.
        let is_file = |word: &&String| tree.has(&path(word)) && tree.is_test(&path(word));
        let mut start =
            self.test.len() - self.test.iter().skip(1).rev().take_while(is_file).count();
        let follows_flag = |at: usize| self.test[at - 1].starts_with('-');
        if start + 1 < self.test.len() && follows_flag(start) && !is_named(&self.test[start]) {
            start += 1;
        }
        let (command, words) = self.test.split_at(start);
        let own: Vec<String> = words.iter().map(|word| path(word)).collect();
        let is_like = |other: &str, own: &str| {
            let is_same_language = stem_and_extension(other).1 == stem_and_extension(own).1
                || has_extension(other, JAVASCRIPT) && has_extension(own, JAVASCRIPT);
            let is_beside = ancestors(other).next() == ancestors(own).next();
            is_same_language && (is_named(other) || is_beside && !is_named(own))
        };
        let mut others: Vec<&str> = (tree.below(self.dir))
            .filter(|other| own.iter().any(|own| is_like(other, own)) && tree.is_test(other))
            .filter(|other| self.test.iter().all(|word| path(word) != *other))
            .collect();
        // A folder such as `examples` may not load at all, so it shares no command with another.
        let inside = |path: &str| path[self.dir.len()..].trim_start_matches('/').to_owned();
        let top = |path: &str| inside(path).split_once('/').map(|(top, _)| top.to_owned());
        others.sort_by_cached_key(|other| {
            let shared =
                |own: &String| own.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
            let is_about = edited.iter().any(|path| other.contains(stem_and_extension(path).0));
            let is_elsewhere = own.iter().all(|own| top(own) != top(other));
            (
                is_elsewhere,
                top(other),
                !is_about,
                Reverse(own.iter().chain(edited).map(shared).max()),
            )
        });
        // An unknown command may take only one file, as `sh` does.
        let size = if runner.is_some() { BATCH } else { 1 };
        let batches =
            others.chunk_by(|a, b| top(a) == top(b)).flat_map(|folder| folder.chunks(size));
        let word = |path: &&str| {
            let is_dotted = words[0].starts_with("./") || inside(path).starts_with('-');
            [if is_dotted { "./" } else { "" }, &inside(path)].concat()
        };
        batches
            .map(|batch| command.iter().cloned().chain(batch.iter().map(word)).collect())
            .collect()
    }
}
