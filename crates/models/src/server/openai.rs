//! A request for chat completions, as vLLM, llama.cpp, Ollama's `/v1` and hosted services take it.

use ctxlab_runner::{Message, ModelSpec, Role, ToolCall};
use serde_json::{Value, json};

use super::request::Request;
use super::shape::Shape;
use super::{history, ollama};

pub(super) fn body(model: &str, spec: &ModelSpec, request: &Request<'_>, shape: &Shape) -> Value {
    let mut body = json!({ "model": model, "temperature": spec.temperature, "seed": request.seed });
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
    shape.finish(spec, body)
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
