//! `read`: numbered lines of one file.

use std::fmt::Write as _;

use ctxlab_runner::{Opened, ToolError, ToolOutput, Workspace, text};
use serde_json::{Value, json};

use super::{Builtin, ROOM, number};

const LINE_BYTES: usize = 400;

pub(super) fn tool() -> Builtin {
    let arguments = [("path", "string"), ("start", "integer"), ("end", "integer")];
    let definition =
        super::define("read", "Read a file from line start to line end.", &arguments, 1);
    Builtin {
        definition,
        call: Box::new(call),
        ask: |path, _| json!({ "path": path }),
        shows: |output, _| output.text.contains("\n1: "),
    }
}

fn call(arguments: &Value, workspace: &mut Workspace) -> Result<ToolOutput, ToolError> {
    let path = super::path(arguments)?;
    let content = workspace.read(&path)?;
    let total = content.lines().count();
    let line = |names: [&str; 2]| names.iter().find_map(|name| number(arguments, name));
    let start = line(["start", "start_line"]).unwrap_or(1).max(1);
    let end = line(["end", "end_line"]).filter(|&end| end >= start).unwrap_or(total);
    if start > total.max(1) {
        return Err(ToolError::Usage(format!("`{path}` has only {total} lines")));
    }
    let (mut body, mut last) = (String::new(), start - 1);
    for line in content.lines().take(end).skip(start - 1) {
        if body.len() > ROOM {
            let _ = write!(body, "[cut: read on with start = {}]", last + 1);
            break;
        }
        last += 1;
        let shown = text::prefix(line, LINE_BYTES);
        let cut = if shown.len() < line.len() { "… [line cut]" } else { "" };
        let _ = writeln!(body, "{last}: {shown}{cut}");
    }
    let first = start.min(total);
    let mut output = ToolOutput::new(format!("{path}, {first}-{last} of {total}:\n{body}"));
    output.opened.push(Opened::new(path, (total > 0).then_some((first as u32, last as u32))));
    Ok(output)
}
