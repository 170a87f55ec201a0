//! A run's messages and tool calls, as lines that a person can read.

use std::borrow::Cow;

use ctxlab_runner::{Message, Role, Run, Step};
use serde_json::Value;

/// A line, and the text that it unfolds to.
type Line<'a> = (String, Cow<'a, str>);

/// The run from its prompt to its reply. An agent's log has its calls, and few of their results.
pub(super) fn of(run: &Run) -> Vec<Line<'_>> {
    let has_results = run.transcript.iter().any(|message| message.role == Role::Tool);
    let is_opening = |message: &&Message| matches!(message.role, Role::System | Role::User);
    let (opening, rest) =
        run.transcript.split_at(run.transcript.iter().take_while(is_opening).count());
    let mut lines: Vec<_> = opening.iter().flat_map(message).collect();
    lines.extend(run.steps.iter().filter(|_| !has_results).map(step));
    lines.extend(rest.iter().flat_map(message));
    // A run of the first release has its files' new texts in place of a patch.
    for edit in run.edits.iter().filter(|_| run.patch.is_none()) {
        lines.push(match &edit.text {
            Some(text) => (format!("Left {}", edit.path), text.into()),
            None => (format!("Deleted {}", edit.path), "".into()),
        });
    }
    lines
}

/// A tool's result stands under the call that it answers.
fn message(message: &Message) -> Vec<Line<'_>> {
    let title = match (message.role, message.calls.first()) {
        (Role::Tool, Some(call)) => call_line(&call.name, &call.arguments),
        (Role::Tool, None) => "Result".to_owned(),
        (Role::System, _) => "Instructions".to_owned(),
        (Role::User, _) => "Prompt".to_owned(),
        _ => "Reply".to_owned(),
    };
    let thinking = Some(&message.thinking).filter(|text| !text.is_empty());
    let is_shown = message.role == Role::Tool || !message.content.trim().is_empty();
    let thinking = thinking.map(|text| ("Thinking".to_owned(), text.into()));
    thinking.into_iter().chain(is_shown.then(|| (title, (&message.content).into()))).collect()
}

fn step(step: &Step) -> Line<'_> {
    let (call, edited) = (call_line(&step.tool, &step.arguments), step.edited.join(", "));
    let mut title = match step.command() {
        _ if edited.is_empty() => call,
        Some(_) => format!("{call}, which edited {edited}"),
        None => format!("Edited {edited}"),
    };
    if let Some(exit) = step.exit.filter(|&exit| exit != 0) {
        title = format!("Failed with status {exit}: {title}");
    } else if step.error {
        title = format!("Failed: {title}");
    }
    if !step.output.is_empty() {
        return (title, (&step.output).into());
    }
    let named = (!step.offered.is_empty())
        .then(|| format!("Its result named these files:\n{}", step.offered.join("\n")));
    (title, named.unwrap_or_default().into())
}

/// A call as a verb and its object. ctxlab's tools and the coding agents' own have verbs of their
/// own, and any other tool is named with its arguments.
fn call_line(tool: &str, arguments: &Value) -> String {
    let first = |keys: &[&str]| keys.iter().find_map(|key| arguments.get(key)).map(plain);
    let path = first(&["path", "file_path", "filePath"]).filter(|path| !path.is_empty());
    let sought = || {
        let within = path.as_ref().map(|path| format!(" in {path}"));
        Some(format!("for {}{}", first(&["pattern", "query"])?, within.unwrap_or_default()))
    };
    let known = match &*tool.to_lowercase() {
        "bash" | "shell" => first(&["command"]).map(|command| format!("Ran {command}")),
        "read" | "view" => path.as_ref().map(|path| {
            let from = first(&["start", "offset"]).map(|line| format!(" from line {line}"));
            format!("Read {path}{}", from.unwrap_or_default())
        }),
        "edit" | "multiedit" | "write" => path.as_ref().map(|path| format!("Edited {path}")),
        "list" | "ls" => Some(format!("Listed {}", path.as_deref().unwrap_or("the top folder"))),
        "search" | "grep" | "glob" => sought().map(|sought| format!("Searched {sought}")),
        "search_index" => sought().map(|sought| format!("Searched the index {sought}")),
        "task" | "agent" => first(&["prompt"]).map(|errand| format!("Delegated {errand}")),
        "skill" => first(&["skill", "name"]).map(|name| format!("Opened the skill {name}")),
        _ => None,
    };
    known.unwrap_or_else(|| match plain(arguments) {
        given if given.is_empty() => format!("Called {tool}"),
        given => format!("Called {tool} with {given}"),
    })
}

/// A value without the quotes and braces of JSON.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(" "),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{key}: {}", plain(value)));
            fields.collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn calls_read_as_sentences() {
        for (tool, arguments, line) in [
            ("Bash", json!({ "command": "make test", "description": "Test" }), "Ran make test"),
            ("Read", json!({ "file_path": "a.py", "offset": 40 }), "Read a.py from line 40"),
            ("search", json!({ "pattern": "fn a", "path": "src" }), "Searched for fn a in src"),
            ("list", json!({ "path": "" }), "Listed the top folder"),
            (
                "mcp__x__find",
                json!({ "in": ["a", "b"], "n": 2 }),
                "Called mcp__x__find with in: a b, n: 2",
            ),
            ("read", json!("no JSON"), "Called read with no JSON"),
        ] {
            assert_eq!(call_line(tool, &arguments), line);
        }
    }
}
