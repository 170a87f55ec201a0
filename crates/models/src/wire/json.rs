//! Lenient access to JSON that another program wrote.

use serde_json::Value;

/// Parses JSON as JavaScript programs write it. They may cut a text in the middle of a surrogate
/// pair, and the half that is left becomes U+FFFD.
pub fn parse(json: &[u8]) -> Option<Value> {
    serde_json::from_slice(json).ok().or_else(|| {
        let json = String::from_utf8_lossy(json);
        serde_json::from_str(&ctxlab_io::without_lone_surrogates(&json)).ok()
    })
}

/// The value as a text, or an empty one.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

/// The value as a list, or an empty one.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The value as a count, or 0.
pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}
