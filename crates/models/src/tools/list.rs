//! `list`: a folder's entries, or the files that match a glob.

use std::fmt::Write as _;

use ctxlab_runner::{ToolError, ToolOutput, Workspace};
use serde_json::{Value, json};

use super::{Builtin, ROOM, Scope};

pub(super) fn tool() -> Builtin {
    let about = "List a folder (default: the root), or the files that match a glob like *x*.";
    let definition = super::define("list", about, &[("path", "string")], 0);
    Builtin {
        definition,
        call: Box::new(call),
        ask: |path, _| json!({ "path": path }),
        shows: |output, path| output.offered == [path],
    }
}

fn call(arguments: &Value, workspace: &mut Workspace) -> Result<ToolOutput, ToolError> {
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
