//! Anthropic's Messages API.

use ctxlab_runner::{Error, Message, ModelSpec, Role};
use serde_json::{Value, json};

use super::error::RequestError;
use super::http::{base_url, given_endpoints};
use super::reply::items;
use super::shape::Shape;
use super::{Facts, Reply, Request, Server, history};
use crate::wire::read_usage;

pub(super) const USUAL_ENDPOINT: &str = "https://api.anthropic.com/v1";

pub(super) fn endpoints(spec: &ModelSpec) -> Result<Vec<String>, Error> {
    let mut given = given_endpoints(spec, "ANTHROPIC_BASE_URL");
    if given.is_empty() {
        given.push(USUAL_ENDPOINT.into());
    }
    let endpoint = |given: &String| {
        let url = base_url(given)?;
        let base = url.as_str().trim_end_matches('/').trim_end_matches("/v1/messages");
        Ok(format!("{}/v1", base.trim_end_matches("/v1")))
    };
    given.iter().map(endpoint).collect()
}

pub(super) async fn inspect(server: &Server, endpoint: &str) -> Result<Facts, Error> {
    let about = server.look_up(endpoint, &format!("/models/{}", server.model)).await?;
    if about["id"].is_string() {
        let window = about["max_input_tokens"].as_u64().filter(|&tokens| tokens > 0);
        return Ok(Facts { window, ..Facts::default() });
    }
    server.try_out(endpoint, &[]).await
}

pub(super) async fn chat(
    server: &Server,
    endpoint: &str,
    request: &Request<'_>,
    shape: &Shape,
) -> Result<Reply, RequestError> {
    let spec = &server.spec;
    let (mut system, mut turns) = (Vec::new(), Vec::<(Role, Vec<Value>)>::new());
    for message in history::spoken(request.messages, false) {
        let role = if message.role == Role::Tool { Role::User } else { message.role };
        match turns.last_mut() {
            _ if role == Role::System => system.extend(blocks(&message)),
            Some((last, content)) if *last == role => content.extend(blocks(&message)),
            _ => turns.push((role, blocks(&message))),
        }
    }
    if shape.sends(spec, "cache_control") {
        // The instructions and the packet are cached for other runs. Writing the rest to the cache
        // pays only if this conversation has another turn.
        let goes_on = !request.tools.is_empty() && !request.is_last;
        let latest = turns.last_mut().filter(|_| goes_on).and_then(|(_, last)| last.last_mut());
        for block in system.last_mut().into_iter().chain(latest) {
            block["cache_control"] = json!({ "type": "ephemeral" });
        }
    }
    let mut body = json!({ "model": server.model, "max_tokens": shape.limit, "temperature": spec.temperature });
    body["messages"] =
        turns.iter().map(|(role, content)| json!({ "role": role, "content": content })).collect();
    if !system.is_empty() {
        body["system"] = system.into();
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            json!({
                "name": tool.name, "description": tool.description, "input_schema": tool.parameters,
            })
        });
        body["tools"] = tools.collect();
        if request.is_last {
            // The tools stay, since the signature of a thinking block covers all that came before.
            body["tool_choice"] = json!({ "type": "none" });
        }
    }
    if let Some(schema) = request.schema {
        body["output_config"] = json!({ "format": { "type": "json_schema", "schema": schema } });
    }
    let reply = server.http.post(endpoint, "/messages", &shape.finish(spec, body)).await?;
    let message = reply.get("content").map(|content| json!({ "content": content }));
    Reply::parse(&message.unwrap_or_default(), read_usage(&reply["usage"]), &reply["stop_reason"])
}

/// A message's blocks. The assistant's go back as they came, since its thinking is signed.
fn blocks(message: &Message) -> Vec<Value> {
    let mut blocks = match (message.role, message.calls.first()) {
        (Role::Assistant, _) => items(&message.as_received["content"]).to_vec(),
        (Role::Tool, Some(call)) => {
            vec![
                json!({ "type": "tool_result", "tool_use_id": call.id, "content": message.content }),
            ]
        }
        _ => Vec::new(),
    };
    if blocks.is_empty() {
        blocks.push(json!({ "type": "text", "text": message.content }));
    }
    // The API may send blank text blocks, but refuses them in a request.
    blocks.retain(|block| block["text"].as_str().is_none_or(|text| !text.trim().is_empty()));
    blocks
}
