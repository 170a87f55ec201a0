//! Ollama's own API.
//!
//! Options and tools are built from ollama-rs's types, but requests are sent from here: its client
//! can neither forbid truncation nor report why a reply ended, and it drops the model's digest.

use ctxlab_runner::{Message, ModelSpec, Role, ToolDefinition};
use ollama_rs::generation::tools as wire;
use ollama_rs::models::ModelOptions;
use serde_json::{Value, json};

use super::history;
use super::request::Request;
use super::shape::Shape;

// Its own API lies beside `/v1`.
pub(super) const CHAT: &str = "/../api/chat";
pub(super) const LOADED: &str = "/../api/ps";
pub(super) const SHOW: &str = "/../api/show";
pub(super) const TAGS: &str = "/../api/tags";

/// Ollama reserves memory for the whole window, so a model's full one is not the default.
pub(super) const DEFAULT_WINDOW: u64 = 16_384;

/// The entry for `model` in a reply of `/api/tags` or `/api/ps`.
pub(super) fn entry<'a>(list: &'a Value, model: &str) -> Option<&'a Value> {
    let plain = |name: &str| name.strip_suffix(":latest").unwrap_or(name).to_lowercase();
    let named = |entry: &&Value| {
        ["name", "model"].iter().any(|key| entry[key].as_str().map(plain) == Some(plain(model)))
    };
    list["models"].as_array()?.iter().find(named)
}

pub(super) fn body(
    model: &str,
    spec: &ModelSpec,
    window: Option<u64>,
    request: &Request<'_>,
    shape: &Shape,
) -> Value {
    let options = ModelOptions::default()
        .num_ctx(window.unwrap_or(DEFAULT_WINDOW))
        .num_predict(shape.limit.try_into().unwrap_or(i32::MAX))
        .temperature(spec.temperature as f32)
        .seed(request.seed.try_into().unwrap_or(i32::MAX));
    let mut body = json!({ "model": model, "options": options });
    let conversation = history::spoken(request.messages, false);
    body["messages"] = conversation.iter().map(|sent| message(sent)).collect();
    if !request.tools.is_empty() && !request.is_last {
        body["tools"] = request.tools.iter().map(|definition| json!(tool(definition))).collect();
    }
    let mut body = shape.finish(spec, body);
    // A reply in pieces or a cut prompt would be misread, so `extra` cannot override these fields.
    for key in ["stream", "truncate", "shift"].into_iter().filter(|key| shape.sends(spec, key)) {
        body[key] = false.into();
    }
    if let Some(schema) = request.schema {
        body["format"] = schema.clone();
    }
    body
}

fn message(message: &Message) -> Value {
    match (message.role, message.calls.first()) {
        (Role::Tool, Some(call)) => {
            json!({ "role": "tool", "content": message.content, "tool_name": call.name })
        }
        _ => history::echo(message, |sent, call| {
            sent["function"]["arguments"] = history::arguments(call);
        }),
    }
}

/// The chat completions API takes tools in this same form.
pub(super) fn tool(definition: &ToolDefinition) -> wire::ToolInfo {
    let function = wire::ToolFunctionInfo {
        name: definition.name.clone(),
        description: definition.description.clone(),
        parameters: definition.parameters.clone().try_into().unwrap_or_default(),
    };
    wire::ToolInfo { tool_type: wire::ToolType::Function, function }
}
