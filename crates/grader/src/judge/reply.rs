//! Finds a judge's own verdict in its reply.

use serde_json::Value;

/// Bytes at the end of a reply that are searched.
const LONGEST_REPLY: usize = 1 << 16;

/// The verdict of a reply, if it has just one that the graded answers did not supply.
///
/// A verdict that an answer contains may be a quotation, or the judge doing as it was told.
/// Neither can be told from an honest one, so it never counts.
pub(super) fn own_verdict<T: PartialEq>(
    reply: &str,
    planted: &[T],
    read: impl Fn(&Value) -> Option<T>,
) -> Option<T> {
    let said = match reply.trim_start().strip_prefix("<think>") {
        Some(thinking) => thinking.split_once("</think>")?.1,
        None => reply,
    };
    let said = &said[said.ceil_char_boundary(said.len().saturating_sub(LONGEST_REPLY))..];
    let mut own = verdicts(said, read).into_iter().filter(|verdict| !planted.contains(verdict));
    let first = own.next()?;
    own.all(|other| other == first).then_some(first)
}

/// Each JSON object in `text` that `read` takes for a verdict.
pub(super) fn verdicts<T>(text: &str, read: impl Fn(&Value) -> Option<T>) -> Vec<T> {
    let mut found = Vec::new();
    let text = ctxlab_io::without_lone_surrogates(text);
    let mut rest = &*text;
    while let Some(start) = rest.find('{') {
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let verdict = values.next().and_then(Result::ok).as_ref().and_then(&read);
        rest = &rest[start + if verdict.is_some() { values.byte_offset() } else { 1 }..];
        found.extend(verdict);
    }
    found
}

fn field<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, v)| v)
}

/// 1, 0.5 or 0 for the first, second or third of `words`.
fn scale(value: &Value, words: [&str; 3]) -> Option<f64> {
    let said = value.as_str()?.trim();
    words.iter().zip([1.0, 0.5, 0.0]).find(|(w, _)| w.eq_ignore_ascii_case(said)).map(|(_, s)| s)
}

/// The credit for each of exactly `criteria` criteria.
pub(super) fn credits(object: &Value, criteria: usize) -> Option<Vec<f64>> {
    let verdicts = field(object, "verdicts")?.as_array().filter(|list| list.len() == criteria)?;
    verdicts.iter().map(|word| scale(word, ["found", "partial", "missed"])).collect()
}

/// A verdict on criteria, without the marks of JSON.
pub(super) fn in_words(object: &Value) -> Option<String> {
    let verdicts = field(object, "verdicts")?.as_array()?.iter().map(Value::as_str);
    let verdicts = verdicts.collect::<Option<Vec<_>>>()?.join(", ");
    let reason = field(object, "reason").and_then(Value::as_str).unwrap_or_default();
    Some(format!("{reason} Criteria: {verdicts}.").trim_start().to_owned())
}

/// The preference for the answer shown first.
pub(super) fn preference(object: &Value) -> Option<f64> {
    scale(field(object, "winner")?, ["A", "tie", "B"])
}
