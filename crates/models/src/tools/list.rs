//! `list`: a folder's entries, or the files that match a glob.

use std::fmt::Write as _;

use ctxlab_corpus::Corpus;
use ctxlab_runner::{Tool, ToolDefinition, ToolError, ToolOutput, Workspace};
use serde_json::{Value, json};

use super::{ROOM, Scope};

pub(super) struct List(ToolDefinition);

impl List {
    pub(super) fn new() -> Self {
        let about = "List a folder (default: the root), or the files that match a glob like *x*.";
        Self(super::define("list", about, &[("path", "string")], 0))
    }
}

impl Tool for List {
    fn definition(&self) -> &ToolDefinition {
        &self.0
    }

    fn call(&self, arguments: &Value, workspace: &mut Workspace) -> Result<ToolOutput, ToolError> {
        let (path, corpus) = (super::path(arguments)?, workspace.corpus());
        let scope = Scope::new(&path, corpus)?;
        // Each entry is a file, or a folder with its slash and how many files are under it.
        let mut entries: Vec<(&str, usize)> = Vec::new();
        for file in scope.files(corpus) {
            let slash = match &scope {
                Scope::Folder(top) => file.path()[top.len()..].find('/').map(|at| top.len() + at),
                _ => None,
            };
            let entry = slash.map_or(file.path(), |at| &file.path()[..=at]);
            match entries.last_mut() {
                Some((last, files)) if *last == entry => *files += 1,
                _ => entries.push((entry, 1)),
            }
        }
        entries.sort_by_key(|(entry, _)| !entry.ends_with('/'));

        let several = path.is_empty() && corpus.repos().len() > 1;
        let kind = if several { "repositories" } else { "entries" };
        let mut output = ToolOutput::new(format!("{} {kind}:\n", entries.len()));
        output.listed = matches!(scope, Scope::Folder(_)).then_some(path);
        for (shown, (entry, files)) in entries.iter().enumerate() {
            if output.text.len() + entry.len() > ROOM {
                let _ = write!(output.text, "[cut: {shown} of {} entries shown]", entries.len());
                break;
            }
            if entry.ends_with('/') {
                let _ = writeln!(output.text, "{entry} ({files} files)");
            } else {
                let _ = writeln!(output.text, "{entry}");
                output.offered.push((*entry).to_owned());
            }
        }
        Ok(output)
    }

    fn probe(&self, corpus: &Corpus) -> Result<(), ToolError> {
        let ask = |path: &str, _: &str| json!({ "path": path });
        super::probe(self, corpus, ask, |output, path| output.offered == [path])
    }
}
