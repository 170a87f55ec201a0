//! JSON as Python writes it, with errors that name the file.

use std::borrow::Cow;
use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Result;

pub(crate) fn parse<T: DeserializeOwned>(name: impl Display, text: &str) -> Result<T> {
    let text = &*ctxlab_io::without_lone_surrogates(text);
    serde_json::from_str(&without_constants(text)).map_err(|error| {
        let (problem, hint) = if error.is_eof() {
            ("the JSON is cut short", "wait for the harness to finish, or copy the file again")
        } else {
            ("cannot read the results", "give the JSON file as the harness wrote it")
        };
        ctxlab_io::Error::invalid(name, error.line(), format!("{problem}: {error}"), hint).into()
    })
}

/// Replaces Python's `NaN` and `Infinity`, which are not JSON, by `null`.
fn without_constants(text: &str) -> Cow<'_, str> {
    const CONSTANTS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];
    if !CONSTANTS.iter().any(|constant| text.contains(constant)) {
        return text.into();
    }
    let bytes = text.as_bytes();
    let (mut clean, mut copied, mut at, mut is_quoted) = (String::new(), 0, 0, false);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' if is_quoted => at += 1,
            b'N' | b'I' | b'-' if !is_quoted => {
                if let Some(constant) = CONSTANTS.iter().find(|&&c| text[at..].starts_with(c)) {
                    clean.extend([&text[copied..at], "null"]);
                    copied = at + constant.len();
                    at = copied - 1;
                }
            }
            _ => {}
        }
        at += 1;
    }
    (clean + &text[copied..]).into()
}

/// A string as it is, null as nothing, and anything else as JSON with its keys in order.
pub(crate) fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => {
            let mut sorted = other.clone();
            sorted.sort_all_objects();
            sorted.to_string()
        }
    }
}

/// Refuses a format that is newer than `known`, whose fields may have changed their meaning.
pub(crate) fn check_version(path: &std::path::Path, found: Option<u32>, known: u32) -> Result<()> {
    match found {
        Some(found) if found > known => {
            let problem =
                format!("the format has version {found}, and the newest known is {known}");
            Err(crate::Error::at(path, problem, "upgrade ctxlab, or export the scores as CSV"))
        }
        _ => Ok(()),
    }
}
