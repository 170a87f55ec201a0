//! A reply that no model wrote.

use ctxlab_runner::ToolCall;
use serde_json::json;

use super::request::Format;

/// The events of a streamed reply that makes one call. Text in place of arguments is for a free-form
/// tool of the Responses API.
pub fn scripted_call(format: Format, model: &str, call: &ToolCall) -> String {
    let (name, arguments) = (&call.name, call.arguments.to_string());
    let usage = json!({ "input_tokens": 1, "output_tokens": 1, "total_tokens": 2 });
    let events = match format {
        Format::Messages => json!([
            { "type": "message_start", "message": { "id": "msg_1", "type": "message",
                "role": "assistant", "model": model, "content": [], "usage": usage } },
            { "type": "content_block_start", "index": 0,
                "content_block": { "type": "tool_use", "id": "toolu_1", "name": name, "input": {} } },
            { "type": "content_block_delta", "index": 0,
                "delta": { "type": "input_json_delta", "partial_json": arguments } },
            { "type": "content_block_stop", "index": 0 },
            { "type": "message_delta", "delta": { "stop_reason": "tool_use" }, "usage": usage },
            { "type": "message_stop" },
        ]),
        Format::Responses => {
            let mut item = match call.arguments.as_str() {
                Some(input) => json!({ "type": "custom_tool_call", "input": input }),
                None => json!({ "type": "function_call", "arguments": arguments }),
            };
            for (key, value) in
                [("id", "1"), ("call_id", "1"), ("name", name), ("status", "completed")]
            {
                item[key] = value.into();
            }
            let response =
                json!({ "id": "resp_1", "model": model, "output": [item], "usage": usage });
            json!([
                { "type": "response.output_item.added", "output_index": 0, "item": item },
                { "type": "response.output_item.done", "output_index": 0, "item": item },
                { "type": "response.completed", "response": response },
            ])
        }
        Format::Chat => {
            let function = json!({ "name": name, "arguments": arguments });
            let calls =
                json!([{ "index": 0, "id": "1", "type": "function", "function": function }]);
            let delta = json!({ "role": "assistant", "tool_calls": calls });
            json!([{ "id": "1", "model": model,
                "choices": [{ "index": 0, "delta": delta, "finish_reason": "tool_calls" }] }])
        }
    };
    let lines = super::json::items(&events).iter().map(|event| match event["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\ndata: [DONE]\n\n"),
    });
    lines.collect()
}
