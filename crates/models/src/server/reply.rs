//! What a server's reply comes to, in any API.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ctxlab_runner::{
    Error, Evidence, Message, Role, ToolCall, UpstreamError, UpstreamKind, Usage, action, thinking,
};
use serde_json::{Value, json};

use super::error::RequestError;
use crate::wire::{Counts, items, text};

pub(crate) struct Reply {
    pub(crate) message: Message,
    /// `None` where the server gives no counts. An input of 0 is one that it left out.
    pub(crate) usage: Option<Usage>,
    pub(crate) finish: Finish,
    /// The errors of the requests that came before it.
    pub(crate) retried: Vec<UpstreamError>,
    /// The time lost to rate limits and failed requests.
    pub(crate) waited: Duration,
    /// The optional fields that the request went without, because the server refuses them.
    pub(crate) dropped: BTreeSet<String>,
}

/// Why a reply ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Finish {
    Done,
    /// For lack of room.
    Cut,
    /// The provider's filter stopped it.
    Filtered,
    /// The server could not read the model's tool call, and kept it back.
    Garbled,
}

impl Reply {
    pub(crate) fn of(message: Message) -> Self {
        let (waited, dropped) = Default::default();
        Self { message, usage: None, finish: Finish::Done, retried: Vec::new(), waited, dropped }
    }

    pub(super) fn garbled() -> Self {
        Self { finish: Finish::Garbled, ..Self::of(Message::new(Role::Assistant, "")) }
    }

    /// Reads a reply in any of the three APIs, whose field names do not clash. Its message's content
    /// is a text or a list of blocks.
    pub(super) fn parse(reply: &Value) -> Result<Self, RequestError> {
        if reply["done"] == false {
            return Err(RequestError::broken("the reply ended before it was done"));
        }
        let choice = &reply["choices"][0];
        let blocks = reply.get("content").map(|content| json!({ "content": content }));
        let came = choice.get("message").or(blocks.as_ref()).unwrap_or(&reply["message"]);
        let endings = [&choice["finish_reason"], &reply["stop_reason"], &reply["done_reason"]];
        let ending = endings.into_iter().find_map(Value::as_str);
        let finish = match &*ending.unwrap_or("").to_lowercase() {
            "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => {
                Finish::Cut
            }
            "refusal"
            | "sensitive"
            | "guardrail_intervened"
            | "safety"
            | "recitation"
            | "prohibited_content" => Finish::Filtered,
            ending if ending.starts_with("content_filter") => Finish::Filtered,
            "schema_enforcement_failed" => Finish::Garbled,
            ending if ending.contains("malformed_function_call") => Finish::Garbled,
            ending
                if ending.contains("error")
                    || matches!(
                        ending,
                        "abort" | "timeout" | "pause_turn" | "insufficient_system_resource"
                    ) =>
            {
                return Err(RequestError::broken("the server gave the reply up half way"));
            }
            _ => Finish::Done,
        };
        if !came.is_object() && finish == Finish::Done {
            return Err(RequestError::broken("the reply holds no message"));
        }
        let usage =
            Some(Counts::of(reply)).filter(|usage| usage.total() > 0 && usage.is_plausible());
        if finish == Finish::Garbled {
            // Its calls are not run, and a history that held them without results would be refused.
            return Ok(Self { usage, ..Self::garbled() });
        }
        let call = |id: &Value, name: &Value, arguments: &Value| ToolCall {
            id: text(id).into(),
            name: text(name).into(),
            arguments: action::arguments(arguments),
        };
        let fields = ["thinking", "reasoning_content", "reasoning"];
        let mut thought = fields
            .iter()
            .map(|key| text(&came[key]))
            .find(|t| !t.is_empty())
            .unwrap_or("")
            .to_owned();
        let mut said =
            came["content"].as_str().or(came["refusal"].as_str()).unwrap_or("").to_owned();
        let mut calls = Vec::new();
        for block in items(&came["content"]) {
            match block["type"].as_str().unwrap_or("text") {
                "tool_use" => calls.push(call(&block["id"], &block["name"], &block["input"])),
                "text" | "output_text" if block["thought"] != true => said += text(&block["text"]),
                _ => {
                    let parts = items(&block["thinking"]).iter().map(|part| &part["text"]);
                    thought.extend(parts.chain([&block["thinking"], &block["text"]]).map(text));
                }
            }
        }
        for listed in items(&came["tool_calls"]) {
            let function = &listed["function"];
            calls.push(call(&listed["id"], &function["name"], &function["arguments"]));
        }
        let (content, inline) = thinking::split(&said);
        let (thinking, as_received) = (thought + &inline, came.clone());
        let message = Message { role: Role::Assistant, content, thinking, calls, as_received };
        Ok(Self { usage, finish, ..Self::of(message) })
    }

    /// Some chat templates open the thinking in the prompt, so a reply that is cut before the
    /// closing mark has no mark at all. `in_thought` remembers whether the latest whole reply began
    /// that way; if so, such a cut reply is thinking and no answer.
    pub(super) fn notice_open_thought(&mut self, in_thought: &AtomicBool) {
        let Message { content, thinking, as_received, .. } = &mut self.message;
        if self.finish == Finish::Done {
            let came = as_received["content"].as_str().unwrap_or("");
            in_thought.store(thinking::starts_in_thought(came), Ordering::Relaxed);
        } else if thinking.is_empty() && in_thought.load(Ordering::Relaxed) {
            std::mem::swap(content, thinking);
        }
    }

    /// The prompt's tokens, if the server counted them.
    pub(crate) fn read(&self) -> Option<u64> {
        self.usage.map(|usage| usage.input).filter(|&tokens| tokens > 0)
    }

    /// Its tokens, with our own counts for those that the server left out.
    pub(crate) fn usage_or(&self, input: u64, output: u64) -> Usage {
        match self.usage {
            Some(usage) if usage.input > 0 => usage,
            Some(usage) => Usage { input, estimated: true, ..usage },
            None => Usage::estimate(input, output),
        }
    }

    /// Fails if a filter stopped it. What came before the filter is no answer.
    pub(crate) fn unfiltered(&self) -> Result<(), Error> {
        if self.finish != Finish::Filtered {
            return Ok(());
        }
        let message = "the provider's content filter withheld or cut the reply";
        Err(Error::Completion(
            Evidence::of_request(UpstreamError::new(UpstreamKind::Filtered, message)).into(),
        ))
    }
}
