//! Which fields a request has, and how it is changed when a server refuses one.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use ctxlab_runner::{ModelSpec, UpstreamKind};
use regex::Regex;
use serde_json::Value;

use super::error::RequestError;
use super::history;
use super::request::Request;
use crate::route::Provider;

/// With room for fewer tokens of a reply than this, the prompt does not fit.
const LEAST_LIMIT: u32 = 32;

/// Starts the name of a dropped field that is a keyword of the tools' schemas, at any depth.
const IN_TOOL_SCHEMAS: &str = "tools.*.";

/// The parts of a request that depend on what its server takes. A change is tried on one request,
/// and kept for the others only once the server has answered it.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    /// Optional fields that the server refused, as paths such as `messages.reasoning`.
    pub(crate) dropped: BTreeSet<String>,
    /// The server wants `max_completion_tokens` for `max_tokens`.
    pub(super) renames_limit: bool,
    /// The longest reply, for this request only.
    pub(super) limit: u32,
}

impl Shape {
    pub(super) fn new(spec: &ModelSpec) -> Self {
        Self { dropped: BTreeSet::new(), renames_limit: false, limit: spec.max_output_tokens }
    }

    pub(super) fn sends(&self, spec: &ModelSpec, field: &str) -> bool {
        !self.dropped.contains(field) && !spec.omit.iter().any(|omitted| omitted == field)
    }

    /// Takes the dropped fields out of `body`, adds the spec's `extra`, and takes out its `omit`.
    /// Tables are merged one level deep.
    pub(super) fn finish(&self, spec: &ModelSpec, mut body: Value) -> Value {
        for path in &self.dropped {
            match (path.strip_prefix(IN_TOOL_SCHEMAS), body["tools"].is_array()) {
                (Some(keyword), true) => {
                    for tool in body["tools"].as_array_mut().into_iter().flatten() {
                        remove_keyword(&mut tool["function"]["parameters"], keyword);
                    }
                }
                _ => remove(&mut body, path),
            }
        }
        for (key, value) in &spec.extra {
            match (&mut body[key], value) {
                (Value::Object(ours), Value::Object(theirs)) => ours.extend(theirs.clone()),
                (slot, _) => *slot = value.clone(),
            }
        }
        for path in &spec.omit {
            remove(&mut body, path);
        }
        body
    }

    /// Makes the one change that `error` calls for, and says whether there was one. What the user
    /// put in `extra` is never dropped.
    pub(super) fn adapt(
        &mut self,
        error: &RequestError,
        api: Provider,
        spec: &ModelSpec,
        request: &Request<'_>,
    ) -> bool {
        if !matches!(error.status(), 200..=299 | 400 | 404 | 422 | 500 | 501) {
            return false;
        }
        let words = error.said.to_lowercase();
        if error.kind() == UpstreamKind::TooLong {
            let room = room(&words, self.limit).filter(|_| api != Provider::Ollama);
            return room.map(|room| self.limit = room).is_some();
        }
        let known = self.dropped.len();
        self.dropped.extend(unknown_keywords(error).filter(|_| api == Provider::OpenAi));
        if self.dropped.len() > known {
            return true;
        }
        let names = |field: &str| {
            let name = field.rsplit('.').next().unwrap_or(field).to_lowercase();
            words.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
        };
        let wants_other_limit = names("max_completion_tokens")
            || (names("max_tokens") && error.mentions(&["unsupported", "not supported"]));
        if api == Provider::OpenAi && wants_other_limit && !self.renames_limit {
            self.renames_limit = true;
            return true;
        }
        let is_ours = |field: &String| self.sends(spec, field) && !spec.extra.contains_key(field);
        // The fields that we send, and that a run can do without.
        let optional: &[&str] = match api {
            Provider::Anthropic => &["temperature", "cache_control"],
            Provider::Ollama => &[],
            _ => &["seed", "temperature"],
        };
        let own = optional.iter().map(|&field| field.to_owned());
        let echoed = history::attached(request.messages).map(|key| format!("messages.{key}"));
        let named = own.chain(echoed).filter(is_ours).find(|field| names(field));
        // Servers refuse a schema in too many words to list, and often for one of its keywords.
        let may_be_schema = matches!(error.status(), 400 | 422)
            || error.mentions(&["format", "schema", "structured output", "json mode"]);
        let schema = request.schema.filter(|_| may_be_schema).map(|_| schema_field(api).to_owned());
        named
            .or(schema.filter(|field| self.sends(spec, field)))
            .is_some_and(|field| self.dropped.insert(field))
    }
}

/// The field that holds a reply to a schema.
pub(super) fn schema_field(api: Provider) -> &'static str {
    match api {
        Provider::Anthropic => "output_config",
        Provider::Ollama => "format",
        _ => "response_format",
    }
}

/// A lower limit on the reply, where the server wants the prompt and the limit together to fit its
/// window, as vLLM does. Newer versions give only a bound on the prompt, so the limit is halved.
fn room(words: &str, limit: u32) -> Option<u32> {
    static SIZES: LazyLock<Regex> = LazyLock::new(|| {
        let sizes = r"context length is (\d+).*?(\d+) (?:in the messages|input tokens)";
        Regex::new(sizes).expect("the pattern is a constant")
    });
    let stated = SIZES.captures(words).filter(|_| !words.contains("at least")).and_then(|sizes| {
        Some(sizes[1].parse::<u32>().ok()?.saturating_sub(sizes[2].parse().ok()?))
    });
    let counts_reply =
        ["max_tokens", "max_new_tokens", "completion", "output"].iter().any(|w| words.contains(w));
    let room = stated.filter(|&room| room < limit).unwrap_or(limit / 2);
    (counts_reply && room >= LEAST_LIMIT).then_some(room)
}

/// Removes the field at a path of names with dots between them, from each item of any list.
fn remove(value: &mut Value, path: &str) {
    match (value, path.split_once('.')) {
        (Value::Array(items), _) => items.iter_mut().for_each(|item| remove(item, path)),
        (Value::Object(fields), None) => drop(fields.shift_remove(path)),
        (Value::Object(fields), Some((name, rest))) => {
            if let Some(inner) = fields.get_mut(name) {
                remove(inner, rest);
            }
        }
        _ => {}
    }
}

/// The keywords of JSON Schema that Gemini names as unknown in the tools' parameters.
fn unknown_keywords(error: &RequestError) -> impl Iterator<Item = String> {
    static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
        let words = r#"Unknown name "([$\w]+)" at 'tools[^']*parameters[^']*': Cannot find field"#;
        Regex::new(words).expect("the pattern is a constant")
    });
    UNKNOWN.captures_iter(&error.said).map(|found| format!("{IN_TOOL_SCHEMAS}{}", &found[1]))
}

/// Removes `keyword` from a schema and from those inside it. A property of that name stays.
fn remove_keyword(schema: &mut Value, keyword: &str) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|item| remove_keyword(item, keyword)),
        Value::Object(fields) => {
            fields.shift_remove(keyword);
            for (key, inner) in fields {
                match inner {
                    Value::Object(named) if key == "properties" => {
                        named.values_mut().for_each(|property| remove_keyword(property, keyword));
                    }
                    _ => remove_keyword(inner, keyword),
                }
            }
        }
        _ => {}
    }
}
