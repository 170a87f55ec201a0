//! How a model is told of its tools: natively, or through the JSON action protocol.

use std::fmt::Write as _;

use ctxlab_runner::{ToolDefinition, text};
use serde_json::{Value, json};

/// How the [`manual`] opens.
pub(crate) const MANUAL: &str = "Reply with one JSON object:";

/// The definitions as every provider takes them. A name has at most 64 letters, digits, `_` and
/// `-`, and starts with a letter or `_`. A schema lists its properties, even if there are none.
pub(crate) fn portable(tools: &[ToolDefinition]) -> Vec<ToolDefinition> {
    let mut sent = tools.to_vec();
    for at in 0..sent.len() {
        let own = &tools[at].name;
        let starts_well = own.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        let plain = own.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let plain = if starts_well { plain } else { format!("_{plain}") };
        let (mut name, mut number) = (text::prefix(&plain, 64).to_owned(), 1);
        while name != *own && sent.iter().any(|other| other.name == name) {
            number += 1;
            name = format!("{}_{number}", text::prefix(&plain, 58));
        }
        sent[at].name = name;
        if let Some(schema) = sent[at].parameters.as_object_mut() {
            schema.entry("type").or_insert("object".into());
            schema.entry("properties").or_insert(json!({}));
        }
    }
    sent
}

/// The tools, one to a line.
pub(crate) fn catalogue(tools: &[&ToolDefinition]) -> String {
    tools.iter().fold(String::new(), |mut text, tool| {
        let arguments = &tool.parameters["properties"];
        let _ = writeln!(text, "- {}: {} Arguments: {arguments}", tool.name, tool.description);
        text
    })
}

/// What a model without native tool calls is told.
pub(crate) fn manual(tools: &[&ToolDefinition]) -> String {
    format!(
        "\n\n{MANUAL} {{\"action\": TOOL, \"arguments\": {{...}}}} to use a \
         tool, or {{\"answer\": TEXT}} to finish. Tools:\n{}",
        catalogue(tools)
    )
}

/// The schema of one action. `action` sorts before `arguments`, so that a server which writes
/// keys in order has the model choose the tool first.
pub(crate) fn schema(tools: &[&ToolDefinition]) -> Value {
    let object = |properties: Value, required: &[&str]| {
        json!({
            "type": "object", "properties": properties, "required": required,
            "additionalProperties": false,
        })
    };
    let calls = tools.iter().map(|tool| {
        // A reference would dangle once its schema is nested in this one.
        let refers = tool.parameters.to_string().contains("\"$ref\"");
        let arguments = if refers { json!({ "type": "object" }) } else { tool.parameters.clone() };
        let action = json!({ "type": "string", "enum": [tool.name] });
        object(json!({ "action": action, "arguments": arguments }), &["action", "arguments"])
    });
    let answer = object(json!({ "answer": { "type": "string" } }), &["answer"]);
    if tools.is_empty() {
        return answer;
    }
    json!({ "anyOf": calls.chain([answer]).collect::<Vec<_>>() })
}
