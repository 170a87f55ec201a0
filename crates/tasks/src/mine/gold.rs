//! The filters that read a fix's files, and the gold that is left.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ctxlab_corpus::{FileKind, Globs, Layout};
use ctxlab_io::Git;
use regex::Regex;

use super::Purpose;
use super::change::Change;
use super::filters::{Dropped, Filters};
use super::history::{self, Blobs, Changed, Commit};
use crate::error::Result;
use crate::text::pattern;

/// Files of any kind past which a commit is a sweep, whatever its message says. Tests, with their
/// snapshots, do not count against a repair task.
const MAX_FILES_OF_ANY_KIND: usize = 25;

pub(super) struct GoldFinder<'a> {
    git: &'a Git,
    layout: &'a Layout,
    filters: &'a Filters,
    purpose: Purpose,
    /// The way from the repository's root to git's folder.
    prefix: String,
    include: Globs,
    exclude: Globs,
}

/// A source file whose code a fix changed.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Fixed {
    pub(super) path: String,
    pub(super) is_new: bool,
    /// As in [`Change::Code`].
    balance: BTreeMap<String, isize>,
}

/// The lines of code that were added to `files` or removed.
pub(super) fn lines_changed(files: &[Fixed]) -> usize {
    files.iter().flat_map(|file| file.balance.values()).map(|by| by.unsigned_abs()).sum()
}

/// A commit's source files.
struct Sources {
    files: Vec<Changed>,
    has_test_file: bool,
}

impl<'a> GoldFinder<'a> {
    pub(super) fn new(
        git: &'a Git,
        layout: &'a Layout,
        filters: &'a Filters,
        purpose: Purpose,
    ) -> Result<Self> {
        let (include, exclude) = (Globs::lists(&filters.include)?, Globs::lists(&filters.exclude)?);
        let prefix = git.text(&["rev-parse", "--show-prefix"])?;
        Ok(Self { git, layout, filters, purpose, prefix, include, exclude })
    }

    /// For each fix, the source files that it changed, or why it has none.
    pub(super) fn find(&self, commits: &[&Commit]) -> Result<Vec<Result<Vec<Fixed>, Dropped>>> {
        let pairs: Vec<_> =
            commits.iter().map(|fix| (fix.id.as_str(), fix.parents[0].as_str())).collect();
        let sources: Vec<_> = history::changes(self.git, &pairs)?
            .into_iter()
            .map(|files| self.sources(files))
            .collect();
        let sides = sources.iter().flatten().flat_map(|sources| &sources.files);
        let sides = sides.flat_map(|file| [&file.old_blob, &file.new_blob]);
        let blobs = Blobs::read(self.git, sides.flatten().cloned().collect())?;
        let mut fixed: Vec<_> =
            sources.into_iter().map(|files| self.fixed(files?, &blobs)).collect();
        if let Some(freeze) = &self.filters.freeze {
            self.move_to(freeze, &pairs, &mut fixed)?;
        }
        Ok(fixed)
    }

    fn sources(&self, mut files: Vec<Changed>) -> Result<Sources, Dropped> {
        let is_repair = self.purpose == Purpose::Repair;
        let is_test = |file: &&Changed| self.layout.kind(&file.path) == FileKind::Test;
        let tests = if is_repair { files.iter().filter(is_test).count() } else { 0 };
        let is_sweep = files.len() - tests > MAX_FILES_OF_ANY_KIND;
        // Equal blobs are a pure rename or a change of mode.
        files.retain(|file| {
            file.old_blob != file.new_blob && self.layout.kind(&file.path) == FileKind::Source
        });
        Dropped::NoSource.when(files.is_empty())?;
        let may_have_tests = tests > 0 || files.iter().any(|file| is_rust(&file.path));
        Dropped::NoTests.when(is_repair && !may_have_tests)?;
        Dropped::NewFile.when(!is_repair && files.iter().any(|file| file.old_blob.is_none()))?;
        Dropped::TooManyFiles
            .when(is_sweep || self.filters.max_files.is_some_and(|most| files.len() > most))?;
        Dropped::Excluded.when(files.iter().any(|Changed { path, .. }| {
            self.exclude.is_match(path) || !(self.include.is_empty() || self.include.is_match(path))
        }))?;
        Ok(Sources { files, has_test_file: tests > 0 })
    }

    fn fixed(&self, sources: Sources, blobs: &Blobs) -> Result<Vec<Fixed>, Dropped> {
        let text = |blob: &Option<String>| match blob {
            Some(blob) => blobs.text(blob).ok_or(Dropped::Unreadable),
            None => Ok("".into()),
        };
        let (mut fixed, mut otherwise) = (Vec::new(), Dropped::Formatting);
        let mut lacks_tests = self.purpose == Purpose::Repair && !sources.has_test_file;
        for Changed { path, old_blob, new_blob, .. } in sources.files {
            let (old, new) = (text(&old_blob)?, text(&new_blob)?);
            lacks_tests &= !is_rust(&path) || from_first_test(&old) == from_first_test(&new);
            match Change::between(&path, &old, &new) {
                Change::Formatting => {}
                Change::Version => otherwise = Dropped::VersionBump,
                Change::Code { balance } => {
                    fixed.push(Fixed { path, is_new: old_blob.is_none(), balance });
                }
            }
        }
        otherwise.when(fixed.is_empty())?;
        Dropped::NoTests.when(lacks_tests)?;
        let lines = lines_changed(&fixed);
        Dropped::TooManyLines.when(self.filters.max_lines.is_some_and(|most| lines > most))?;
        Ok(fixed)
    }

    /// Gives each file the name that it had at `freeze`, and drops the fixes of code written since.
    fn move_to(
        &self,
        freeze: &str,
        pairs: &[(&str, &str)],
        fixed: &mut [Result<Vec<Fixed>, Dropped>],
    ) -> Result<()> {
        let name = |file: &Fixed| format!("{freeze}:{}{}", self.prefix, file.path);
        let read = |fixed: &[Result<Vec<Fixed>, Dropped>]| {
            Blobs::read(self.git, fixed.iter().flatten().flatten().map(name).collect())
        };
        let frozen = read(fixed)?;
        let (lost, since): (Vec<&mut Vec<Fixed>>, Vec<_>) = (fixed.iter_mut().zip(pairs))
            .filter_map(|(files, &(_, parent))| Some((files.as_mut().ok()?, (parent, freeze))))
            .filter(|(files, _)| files.iter().any(|file| frozen.text(&name(file)).is_none()))
            .unzip();
        for (files, changes) in lost.into_iter().zip(history::changes(self.git, &since)?) {
            for file in files {
                if let Some(rename) =
                    changes.iter().find(|change| change.renamed.as_ref() == Some(&file.path))
                {
                    file.path.clone_from(&rename.path);
                }
            }
        }
        let frozen = read(fixed)?;
        let was_there = |file: &Fixed| {
            frozen.text(&name(file)).is_some_and(|text| {
                let removed = file.balance.iter().filter(|(_, by)| **by < 0);
                let present = removed.clone().filter(|(line, _)| text.contains(line.as_str()));
                let removed = removed.count();
                removed == 0 || 2 * present.count() > removed
            })
        };
        for files in fixed {
            if files.as_ref().is_ok_and(|files| !files.iter().all(was_there)) {
                *files = Err(Dropped::AfterFreeze);
            }
        }
        Ok(())
    }
}

fn is_rust(path: &str) -> bool {
    path.rsplit('.').next() == Some("rs")
}

/// The end of a Rust file, which holds all the tests that it keeps beside its code.
fn from_first_test(text: &str) -> Option<&str> {
    static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| pattern(r"#\[[^\]]*test"));
    ATTRIBUTE.find(text).map(|first| &text[first.start()..])
}
