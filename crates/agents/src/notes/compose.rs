//! Joins instruction files and their imports into the one text that an agent loads.

use std::collections::BTreeSet;
use std::sync::Arc;

use ctxlab_runner::Error;

use super::markdown::{front_matter, imports};
use super::paths::{folder, is_prose, join, relative};
use super::tree::Tree;

/// Claude Code follows four; deeper imports are notes that the author meant to be loaded too.
const MAX_IMPORT_DEPTH: usize = 32;

/// One source file's share of a joined text.
#[derive(Clone, Debug)]
pub(super) struct Excerpt {
    pub(super) source: String,
    pub(super) text: String,
    /// The whole source, with its imports as they stand.
    pub(super) written: Arc<str>,
}

/// The text of one placed file, as it is put together.
pub(super) struct Composer<'a> {
    tree: &'a Tree<'a>,
    /// The folder of the placed file, from which the imports that remain are named.
    folder: &'a str,
    /// The sources and texts that the agent has loaded by the time it loads this one.
    pub(super) loaded: BTreeSet<String>,
    pub(super) parts: Vec<Excerpt>,
    /// The imports that stay imports, and load whatever the task's own commit has there.
    pub(super) ordinary: BTreeSet<String>,
}

impl<'a> Composer<'a> {
    pub(super) fn new(tree: &'a Tree<'a>, folder: &'a str, loaded: BTreeSet<String>) -> Self {
        Self { tree, folder, loaded, parts: Vec::new(), ordinary: BTreeSet::new() }
    }

    /// Appends `path` and then its imports, less whatever has been loaded under any name.
    pub(super) fn add(&mut self, path: &str, depth: usize) -> Result<(), Error> {
        let Some(source) = self.tree.resolve(path)? else { return Ok(()) };
        let is_new = !self.loaded.contains(&source);
        self.loaded.extend([path.to_owned(), source.clone()]);
        let text =
            if is_new && depth <= MAX_IMPORT_DEPTH { self.tree.text(&source)? } else { None };
        let Some(text) = text.filter(|text| self.loaded.insert(format!("\0{}", text.trim())))
        else {
            return Ok(());
        };
        let written = Arc::from(&*text);
        // Front matter is such only at the top of a file.
        let text = if self.parts.is_empty() { &text } else { front_matter(&text).1 };
        let (mut kept, mut copied, mut imported) = (String::new(), 0, Vec::new());
        for (place, name) in imports(text) {
            let Some(target) = join(folder(&source), &name) else { continue };
            let Some(found) = self.tree.resolve(&target)? else { continue };
            kept += &text[copied..place.start];
            copied = place.end;
            if is_prose(&target) || is_prose(&found) {
                let is_alone = kept.chars().next_back().is_none_or(|c| c == '\n')
                    && text[copied..].lines().next().is_none_or(|rest| rest.trim().is_empty());
                kept += if is_alone { "" } else { &name };
                imported.push(target);
            } else {
                kept.push('@');
                kept += &relative(self.folder, &target).replace(' ', "\\ ");
                self.ordinary.insert(target);
            }
        }
        kept += &text[copied..];
        if !kept.trim().is_empty() {
            self.parts.push(Excerpt { source, text: kept.trim_matches('\n').to_owned(), written });
        }
        imported.iter().try_for_each(|target| self.add(target, depth + 1))
    }
}

/// The parts as one file.
pub(super) fn joined(parts: &[Excerpt]) -> String {
    parts.iter().map(|part| &*part.text).collect::<Vec<_>>().join("\n\n") + "\n"
}
