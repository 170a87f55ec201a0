//! Finds a task's fix in what an agent can read, and puts it out of reach.
//!
//! Code is compared in [pieces](crate::pieces). A common line is never enough: a file must also hold
//! the code around the fix, or a long stretch of the fix.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::Read as _;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use ctxlab_corpus::{FileKind, Layout, file_name, has_extension, stem_and_extension};
use ctxlab_sandbox::{Environment, Patch, Template};
use rayon::prelude::*;
use regex::Regex;

use crate::pieces::{Pieces, pairs, runs};
use crate::sieve::Sieve;
use crate::tree::text;
use crate::{Result, Tester, pattern};

/// Fewer characters than this, without spaces, say nothing about where they came from.
const TELLING: usize = 20;
/// Pieces of this many characters in all are not shared by chance.
const UNMISTAKABLE: usize = 800;
/// No more of one file is read.
const MAX_READ: u64 = 32 << 20;

/// What a task's fix adds to its commit.
#[derive(Debug)]
pub struct Fix {
    base: Template,
    files: Vec<Changed>,
    /// Each line that it adds to any file, with that file.
    lines: Vec<(String, String)>,
    committed: Option<String>,
}

/// One source file of the fix, in one kind of pieces.
#[derive(Debug)]
struct Changed {
    path: String,
    before: Option<String>,
    new: HashSet<String>,
    kept: HashSet<String>,
    gone: HashSet<String>,
    sieve: Sieve,
    /// The commit's other source files that have this code already, as the fix's author saw them.
    twins: Vec<String>,
}

impl Fix {
    /// Reads `patch`, which is a fix to `base`, and looks for it among the files of `base`.
    pub fn new(base: &Template, patch: &Patch) -> Result<Self> {
        let (fixed, layout) = (base.patched(patch)?, Layout::default());
        let (mut files, mut lines) = (Vec::new(), Vec::new());
        for path in patch.paths() {
            let (before, Some(after)) = (text(base, &path), text(&fixed, &path)) else { continue };
            let old = before.as_deref().unwrap_or_default();
            let known: HashSet<&str> = old.lines().map(str::trim).collect();
            let added = after.lines().filter(|line| !known.contains(line.trim()));
            lines.extend(added.map(|line| (line.to_owned(), path.clone())));
            if layout.kind(&path) != FileKind::Source {
                continue;
            }
            for pieces in [pairs, runs] {
                let (old, all) = (pieces(old), pieces(&after));
                let (new, kept, gone) = (&all - &old, &all & &old, &old - &all);
                let (path, before, sieve) = (path.clone(), before.clone(), Sieve::new(&new));
                files.push(Changed { path, before, new, kept, gone, sieve, twins: Vec::new() });
            }
        }
        let mut fix = Self { base: base.clone(), files, lines, committed: None };
        let (mut twins, mut copies) = (Vec::new(), Vec::new());
        base.read_each(|path, bytes| {
            let found = fix.found_in(bytes, |bytes| Pieces::of(bytes).into());
            let found = found.into_iter().map(|at| (path.to_owned(), at));
            match layout.kind(path) {
                FileKind::Source | FileKind::Test | FileKind::Example => twins.extend(found),
                _ => copies.extend(found),
            }
        })?;
        for (path, at) in twins {
            fix.files[at].twins.push(path);
        }
        copies.retain(|(path, at)| fix.files[*at].is_origin_of(path));
        fix.committed = copies.into_iter().min().map(|(path, _)| path);
        Ok(fix)
    }

    /// A file of the commit that holds the fix, such as a plan, a patch or a committed build.
    pub fn committed(&self) -> Option<&str> {
        self.committed.as_deref()
    }

    /// What `notes` say that only the fix can have told them, beyond what `question` says: a line
    /// that it adds to any file, a name that it introduces, or its code beside its file's name.
    pub fn quoted_in(&self, notes: &str, question: &str) -> Result<Option<String>> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b\w{3,}(?:_|[a-z][A-Z])\w{3,}"));
        let (all, asked, mut quotes) = (squeeze(notes), squeeze(question), BTreeSet::new());
        let mut beside_name = None;
        for (line, path) in &self.lines {
            let (line, short) = (line.trim(), squeeze(line));
            if short.len() >= TELLING && all.contains(&short) && !asked.contains(&short) {
                quotes.insert((short.clone(), line));
            }
            if self.files.iter().any(|file| file.path == *path) {
                let names = NAME.find_iter(line).map(|name| name.as_str());
                let names = names.filter(|name| notes.contains(name) && !question.contains(name));
                quotes.extend(names.map(|name| (name.to_owned(), name)));
                let is_beside = |own: &&str| {
                    own.contains(file_name(path)) && own.split('`').any(|it| squeeze(it) == short)
                };
                let own = notes.lines().filter(|_| short.len() > TELLING / 2).find(is_beside);
                beside_name = beside_name.or(own.map(|own| (squeeze(own), own.trim())));
            }
        }
        quotes.extend(beside_name);
        if !quotes.is_empty() {
            self.base.read_each(|_, bytes| {
                let known = if quotes.is_empty() {
                    String::new()
                } else {
                    squeeze(&String::from_utf8_lossy(bytes))
                };
                quotes.retain(|(short, _)| !known.contains(short));
            })?;
        }
        Ok(quotes.first().map(|(_, quote)| (*quote).to_owned()))
    }

    /// The positions of the changed files whose fixed code is in `bytes`.
    fn found_in(&self, bytes: &[u8], split: impl Fn(&[u8]) -> Arc<Pieces>) -> Vec<usize> {
        if !self.files.iter().any(|file| file.sieve.admits(bytes)) {
            return Vec::new();
        }
        let own = split(bytes);
        (0..self.files.len()).filter(|&at| self.files[at].is_in(&own)).collect()
    }
}

impl Changed {
    /// Whether a file with the pieces `own` holds this file's part of the fix.
    fn is_in(&self, own: &Pieces) -> bool {
        let weigh = |pairs: &HashSet<String>| -> (usize, usize) {
            let found = pairs.iter().filter(|pair| own.has(pair));
            (found.map(String::len).sum(), pairs.iter().map(String::len).sum())
        };
        let ((new, all_new), (kept, all_kept)) = (weigh(&self.new), weigh(&self.kept));
        let (gone, all_gone) = weigh(&self.gone);
        let enough = ((all_new + all_kept) * 3 / 4).clamp(TELLING, UNMISTAKABLE / 4);
        let is_same_file = self.before.is_some() && 4 * kept >= all_kept && new + kept >= enough;
        // A compiler or a later release changes old and new code alike, so the shares are compared.
        let is_later = 2 * new * all_kept >= kept * all_new && 2 * gone * all_new <= new * all_gone;
        is_same_file && is_later && 4 * new > all_new || new >= UNMISTAKABLE && 2 * new >= all_new
    }

    /// Whether the copy at `path` is more likely made from this file than from one of its twins.
    fn is_origin_of(&self, path: &str) -> bool {
        let likeness = |other: &str| {
            let parts = path.rsplit('/').zip(other.rsplit('/'));
            parts.take_while(|(a, b)| stem_and_extension(a).0 == stem_and_extension(b).0).count()
        };
        self.twins.iter().all(|twin| likeness(twin) < likeness(&self.path))
    }
}

impl Tester {
    /// A tester whose checkouts show no copy of `fix` in `environment` or among the toolchains, and
    /// the paths of those copies. One that has its source's name gets the text from before the fix.
    /// Any other is emptied, and so is what was compiled from a copy or unpacked to give it.
    pub fn without_fix(&self, fix: &Fix, environment: Option<&Environment>) -> (Self, Vec<String>) {
        let mut stems: Vec<_> =
            fix.files.iter().map(|file| stem_and_extension(&file.path).0).collect();
        stems.dedup();
        let files = self.sandbox.readable(environment, &stems);
        let copy = |path: &PathBuf| {
            let found = fix.found_in(&read_text(path)?, |bytes| self.library.pieces(bytes));
            let name = path.to_string_lossy();
            let file = found.iter().map(|&at| &fix.files[at]).find(|it| it.is_origin_of(&name))?;
            let before =
                file.before.as_deref().filter(|_| file_name(&name) == file_name(&file.path));
            Some((path.clone(), before.unwrap_or_default()))
        };
        let copies: Vec<_> = files.par_iter().filter_map(copy).collect();
        let mut sandbox = self.sandbox.clone();
        for path in &files {
            let own = copies.iter().find(|(copy, _)| copy == path).map(|(_, text)| *text);
            let is_related = || copies.iter().any(|(copy, _)| is_other_form(path, copy));
            if let Some(text) = own.or_else(|| is_related().then_some("")) {
                sandbox = sandbox.mask(path, text);
            }
        }
        let mut tester = self.clone();
        tester.sandbox = sandbox;
        let shown = |(path, _): &(PathBuf, &str)| {
            let inside = environment.and_then(|environment| environment.relative(path));
            inside.unwrap_or(path).display().to_string()
        };
        (tester, copies.iter().map(shown).collect())
    }
}

/// Whether `path` is named like a compiled form of `copy`, or like the archive that it came in.
fn is_other_form(path: &Path, copy: &Path) -> bool {
    let [path, copy] = [path, copy].map(Path::to_string_lossy);
    let (name, folder) = (file_name(&path), copy.trim_end_matches(file_name(&copy)));
    if has_extension(name, &["crate", "tgz", "zip"]) {
        return name.rsplit_once('.').is_some_and(|(stem, _)| folder.contains(&format!("{stem}/")));
    }
    stem_and_extension(name).0 == stem_and_extension(&copy).0
        && path.trim_end_matches(name).trim_end_matches("__pycache__/") == folder
}

/// The bytes of a file, unless its start shows that it is binary.
fn read_text(path: &Path) -> Option<Vec<u8>> {
    let (file, mut bytes) = (File::open(path).ok()?, Vec::with_capacity(1 << 14));
    (&file).take(1024).read_to_end(&mut bytes).ok().filter(|_| !bytes.contains(&0))?;
    file.take(MAX_READ).read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// `text` without what formatters and escaping change.
fn squeeze(text: &str) -> String {
    text.chars().filter(|&c| !c.is_whitespace() && !"\"'`\\;".contains(c)).collect()
}
