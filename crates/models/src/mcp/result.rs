//! A tool's result, as the text that a model reads.

use serde_json::Value;

/// The content of a `CallToolResult`, followed by its structured content unless that repeats it.
pub(super) fn as_text(result: &Value) -> String {
    let blocks = result["content"].as_array().into_iter().flatten();
    let mut parts: Vec<String> = blocks.map(block).collect();
    let said = parts.join("\n");
    let structured = &result["structuredContent"];
    if !structured.is_null() && (said.is_empty() || !is_within(unwrapped(structured), &said)) {
        let is_same =
            |part: &String| serde_json::from_str::<Value>(part).is_ok_and(|v| v == *structured);
        if !parts.iter().any(is_same) {
            parts.push(structured.to_string());
        }
    }
    parts.join("\n")
}

fn block(block: &Value) -> String {
    let embedded = &block["resource"];
    if let Some(text) = block["text"].as_str().or(embedded["text"].as_str()) {
        return embedded["uri"]
            .as_str()
            .map_or(text.into(), |uri| format!("{}:\n{text}", place(uri)));
    }
    let Some(uri) = block["uri"].as_str().or(embedded["uri"].as_str()) else {
        return format!("[{} left out]", block["type"].as_str().unwrap_or("content"));
    };
    let about = ["name", "description"].iter().filter_map(|key| block[key].as_str());
    about.fold(place(uri), |line, about| format!("{line} - {about}"))
}

/// A file's path, or any other URI as it is.
fn place(uri: &str) -> String {
    let file = reqwest::Url::parse(uri).ok().filter(|url| url.scheme() == "file");
    let path = file.and_then(|url| url.to_file_path().ok());
    path.map_or_else(|| uri.to_owned(), |path| path.display().to_string())
}

/// Structured content must be an object, so servers put any other result under one plain key.
fn unwrapped(value: &Value) -> &Value {
    let only = value.as_object().filter(|fields| fields.len() == 1).into_iter().flatten().next();
    only.filter(|(key, _)| key.chars().all(char::is_alphabetic)).map_or(value, |(_, inner)| inner)
}

/// Whether `said` has every key and value in `value`.
fn is_within(value: &Value, said: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().all(|item| is_within(item, said)),
        Value::Object(fields) => {
            fields.iter().all(|(key, field)| said.contains(key) && is_within(field, said))
        }
        Value::String(text) => said.contains(text),
        Value::Number(_) | Value::Bool(_) => said.contains(&value.to_string()),
        Value::Null => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn links_and_structured_content_reach_the_model_once() {
        let read = |text: &str, structured: Value| {
            as_text(&json!({ "content": [{ "text": text }], "structuredContent": structured }))
        };
        assert_eq!(read("1 hit", json!({ "file": "a.py" })), "1 hit\n{\"file\":\"a.py\"}");
        assert_eq!(read("a.py", json!({ "content": "a.py" })), "a.py");
        assert_eq!(read(r#"{"a": "\n"}"#, json!({ "a": "\n" })), r#"{"a": "\n"}"#);
        assert_eq!(read("2 hits", json!({ "a.py": 2 })), "2 hits\n{\"a.py\":2}");
        assert_eq!(read("Done", json!({ "passed": false })), "Done\n{\"passed\":false}");
        assert_eq!(read(r#"{"a": 1}"#, json!({ "result": [{ "a": 1 }] })), r#"{"a": 1}"#);
        let link = json!({ "type": "resource_link", "uri": "repo://a.py", "name": "A" });
        let result = json!({ "content": [link, { "type": "image", "data": "AAAA" }] });
        assert_eq!(as_text(&result), "repo://a.py - A\n[image left out]");
    }
}
