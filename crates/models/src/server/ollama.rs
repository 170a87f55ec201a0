//! Ollama's own API.
//!
//! Options and tools are built from ollama-rs's types, but requests are sent from here: its client
//! can neither forbid truncation nor report why a reply ended, and it drops the model's digest.

use ctxlab_runner::{Error, Message, ModelSpec, Role, ToolDefinition, Usage};
use ollama_rs::generation::tools as wire;
use ollama_rs::models::{ModelInfo, ModelOptions};
use serde_json::{Value, json};

use super::error::RequestError;
use super::http::{base_url, given_endpoints};
use super::shape::Shape;
use super::{Facts, Reply, Request, Server, history};

const USUAL_PORT: u16 = 11434;
/// Ollama reserves memory for the whole window, so a model's full one is not the default.
const DEFAULT_WINDOW: u64 = 16_384;

pub(super) fn endpoints(spec: &ModelSpec) -> Result<Vec<String>, Error> {
    let mut given = given_endpoints(spec, "OLLAMA_HOST");
    if given.is_empty() {
        given.push(String::new());
    }
    given.iter().map(|host| endpoint(host)).collect()
}

/// Reads an address as Ollama reads `OLLAMA_HOST`: the scheme, the host or the port may be left out.
fn endpoint(given: &str) -> Result<String, Error> {
    let given = given.trim();
    let host = if given.is_empty() || given.starts_with(':') { "127.0.0.1" } else { "" };
    let mut url = base_url(&format!("{host}{given}"))?;
    if !given.contains("://") && url.port().is_none() && !given.ends_with(":80") {
        let _ = url.set_port(Some(USUAL_PORT));
    }
    if url.host_str() == Some("0.0.0.0") {
        let _ = url.set_host(Some("127.0.0.1"));
    }
    let url = url.as_str().trim_end_matches('/');
    Ok(url.strip_suffix("/v1").unwrap_or(url).to_owned())
}

/// The entry for `model` in a reply of `/api/tags` or `/api/ps`.
pub(super) fn entry<'a>(list: &'a Value, model: &str) -> Option<&'a Value> {
    let plain = |name: &str| name.strip_suffix(":latest").unwrap_or(name).to_lowercase();
    let named = |entry: &&Value| {
        ["name", "model"].iter().any(|key| entry[key].as_str().map(plain) == Some(plain(model)))
    };
    list["models"].as_array()?.iter().find(named)
}

pub(super) async fn inspect(server: &Server, endpoint: &str) -> Result<Facts, Error> {
    let model = &server.model;
    let tags = server.http.get(endpoint, "/api/tags").await;
    let tags = tags.map_err(|error| server.refusal(endpoint, &error))?;
    let Some(listed) = entry(&tags, model) else {
        let others = tags["models"].as_array().into_iter().flatten();
        let others: Vec<_> = others.filter_map(|entry| entry["name"].as_str()).take(20).collect();
        let others = if others.is_empty() { "none".into() } else { others.join(", ") };
        let problem = format!("{endpoint} does not have it (its models: {others})");
        return Err(server.unavailable(problem, format!("run `ollama pull {model}`")));
    };
    // Proxies and older servers say less; the first request then finds out about tools.
    let shown = server.http.post(endpoint, "/api/show", &json!({ "model": model })).await;
    let info = shown.ok().and_then(|shown| serde_json::from_value::<ModelInfo>(shown).ok());
    let (details, abilities) = info.map(|i| (i.model_info, i.capabilities)).unwrap_or_default();
    let lengths = details.iter().filter(|(key, _)| key.ends_with(".context_length"));
    let own = lengths.filter_map(|(_, tokens)| tokens.as_u64()).max().unwrap_or(u64::MAX);
    if let Some(asked) = server.spec.window.filter(|&asked| asked > own) {
        let problem =
            format!("its window is {own} tokens, and Ollama would silently cut {asked} to that");
        return Err(server.unavailable(problem, format!("set `window = {own}` or less")));
    }
    Ok(Facts {
        digest: listed["digest"].as_str().map(str::to_owned),
        window: Some(server.spec.window.unwrap_or(own.min(DEFAULT_WINDOW))),
        lacks_tools: !abilities.is_empty() && !abilities.iter().any(|ability| ability == "tools"),
    })
}

pub(super) async fn chat(
    server: &Server,
    endpoint: &str,
    request: &Request<'_>,
    shape: &Shape,
) -> Result<Reply, RequestError> {
    let spec = &server.spec;
    let options = ModelOptions::default()
        .num_ctx(server.window().unwrap_or(DEFAULT_WINDOW))
        .num_predict(shape.limit.try_into().unwrap_or(i32::MAX))
        .temperature(spec.temperature as f32)
        .seed(request.seed.try_into().unwrap_or(i32::MAX));
    let mut body = json!({ "model": server.model, "options": options });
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
    let reply = server.http.post(endpoint, "/api/chat", &body).await?;
    if reply["done"] == false {
        return Err(RequestError::Broken("the reply ended before it was done".into()));
    }
    let count = |key: &str| reply[key].as_u64().unwrap_or(0);
    let cached = count("prompt_eval_cached_count");
    let usage = Usage::new(count("prompt_eval_count").max(cached), count("eval_count"), cached);
    Reply::parse(&reply["message"], usage, &reply["done_reason"])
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_leave_parts_out() {
        for (given, full) in [
            ("", "http://127.0.0.1:11434"),
            (":9000", "http://127.0.0.1:9000"),
            ("0.0.0.0", "http://127.0.0.1:11434"),
            ("gpu.example:80", "http://gpu.example"),
            ("https://gpu.example/ollama/", "https://gpu.example/ollama"),
            ("http://[::1]:7/v1", "http://[::1]:7"),
        ] {
            assert_eq!(endpoint(given).unwrap(), full);
        }
        let refused = endpoint("http://me:hunter2@gpu.example").unwrap_err().to_string();
        assert!(refused.contains("api_key_env") && !refused.contains("hunter2"));
    }
}
