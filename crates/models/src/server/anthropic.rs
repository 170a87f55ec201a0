//! A request in Anthropic's Messages API.

use ctxlab_runner::{Message, ModelSpec, Role};
use serde_json::{Value, json};

use super::history;
use super::request::Request;
use super::shape::Shape;
use crate::wire::items;

pub(super) fn body(model: &str, spec: &ModelSpec, request: &Request<'_>, shape: &Shape) -> Value {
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
    let mut body =
        json!({ "model": model, "max_tokens": shape.limit, "temperature": spec.temperature });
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
    shape.finish(spec, body)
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
