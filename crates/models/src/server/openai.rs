//! The chat completions API, as vLLM, llama.cpp, Ollama's `/v1` and hosted services speak it.

use ctxlab_runner::{Error, Message, ModelSpec, Role, ToolCall};
use serde_json::{Value, json};

use super::error::RequestError;
use super::http::{base_url, given_endpoints};
use super::reply::items;
use super::shape::Shape;
use super::{Facts, Reply, Request, Server, history, ollama};
use crate::wire::read_usage;

pub(super) fn endpoints(spec: &ModelSpec) -> Result<Vec<String>, Error> {
    let given = given_endpoints(spec, "OPENAI_BASE_URL");
    if given.is_empty() {
        let hint = "set OPENAI_BASE_URL or the model's `endpoints`, as in http://localhost:8000/v1";
        return Err(Error::unavailable(&spec.name, "no base URL was given", hint));
    }
    let endpoint = |given: &String| {
        // Azure's is the one query that is known to hold no key.
        let versioned = given.trim().split_once("?api-version=").filter(|(_, v)| !v.contains('&'));
        let url = base_url(versioned.map_or(given, |(base, _)| base))?;
        let base = url.as_str().trim_end_matches('/').trim_end_matches("/chat/completions");
        let path = if url.path() == "/" { "/v1" } else { "" };
        let query = versioned.map(|(_, version)| format!("?api-version={version}"));
        Ok(format!("{base}{path}{}", query.unwrap_or_default()))
    };
    given.iter().map(endpoint).collect()
}

pub(super) async fn inspect(server: &Server, endpoint: &str) -> Result<Facts, Error> {
    let list = server.look_up(endpoint, "/models").await?;
    let (models, tagged) = (items(&list["data"]), format!("{}:latest", server.model));
    if let Some(entry) = models.iter().find(|m| m["id"] == *server.model || m["id"] == *tagged) {
        // vLLM states its window here.
        return Ok(Facts { window: entry["max_model_len"].as_u64(), ..Facts::default() });
    }
    let names: Vec<_> = models.iter().filter_map(|m| m["id"].as_str()).take(20).collect();
    server.try_out(endpoint, &names).await
}

pub(super) async fn chat(
    server: &Server,
    endpoint: &str,
    request: &Request<'_>,
    shape: &Shape,
) -> Result<Reply, RequestError> {
    let body = shape.finish(&server.spec, body(server, request, shape));
    let reply = server.http.post(endpoint, "/chat/completions", &body).await?;
    if reply["system_fingerprint"] == "fp_ollama" && server.served_window.get().is_none() {
        // Behind `/v1` Ollama cuts prompts to a window of its own choosing, which it states here.
        let loaded = server.http.get(endpoint.trim_end_matches("/v1"), "/api/ps").await;
        let loaded = loaded.unwrap_or_default();
        let window =
            ollama::entry(&loaded, &server.model).and_then(|m| m["context_length"].as_u64());
        let _ = server.served_window.set(window);
    }
    let choice = &reply["choices"][0];
    let places = [&reply["usage"], &choice["usage"], &reply["x_groq"]["usage"]];
    let counts = places.into_iter().find(|counts| counts.is_object());
    let mut usage = counts.map(read_usage).unwrap_or_default();
    // llama.cpp reports its cache only among its timings.
    usage.cached = usage.cached.max(reply["timings"]["cache_n"].as_u64().unwrap_or(0));
    Reply::parse(&choice["message"], usage, &choice["finish_reason"])
}

fn body(server: &Server, request: &Request<'_>, shape: &Shape) -> Value {
    let mut body = json!({
        "model": server.model,
        "temperature": server.spec.temperature,
        "seed": request.seed,
    });
    let conversation = history::spoken(request.messages, request.is_last);
    body["messages"] = conversation.iter().map(|sent| message(sent)).collect();
    let limit = if shape.renames_limit { "max_completion_tokens" } else { "max_tokens" };
    body[limit] = shape.limit.into();
    if !request.tools.is_empty() && !request.is_last {
        body["tools"] = request.tools.iter().map(|tool| json!(ollama::tool(tool))).collect();
    }
    if let Some(schema) = request.schema {
        let named = json!({ "name": "reply", "schema": schema });
        body["response_format"] = json!({ "type": "json_schema", "json_schema": named });
    }
    body
}

fn message(message: &Message) -> Value {
    let mend = |sent: &mut Value, call: &ToolCall| {
        (sent["id"], sent["type"]) = (call.id.as_str().into(), "function".into());
        let (came, read) = (&mut sent["function"]["arguments"], history::arguments(call));
        let as_sent = came.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        if as_sent.as_ref() != Some(&read) {
            *came = read.to_string().into();
        }
    };
    match (message.role, message.calls.first()) {
        (Role::Tool, Some(call)) => {
            json!({ "role": "tool", "content": message.content, "tool_call_id": call.id })
        }
        _ => history::echo(message, mend),
    }
}
