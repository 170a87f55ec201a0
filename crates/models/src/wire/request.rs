//! What a request shows to the model.

use serde_json::Value;

use super::json::{items, text};

/// The kinds of tool with which a provider reaches the network for the caller.
const ONLINE_TOOLS: [&str; 3] = ["web_search", "web_fetch", "mcp"];
/// Fields of a request that switch such tools on.
const ONLINE_FIELDS: [&str; 2] = ["mcp_servers", "web_search_options"];

/// An inference API that coding agents speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Anthropic Messages.
    Messages,
    /// OpenAI Responses.
    Responses,
    /// OpenAI chat completions, which most other servers speak too.
    Chat,
}

/// One request in any of the three APIs, whose field names do not clash.
#[derive(Debug, Default)]
pub struct Sent<'a> {
    /// The model that it asks for.
    pub model: &'a str,
    /// The texts of the agent and the user: instructions, questions and reminders.
    pub context: Vec<&'a str>,
    /// The texts that tools returned.
    pub results: Vec<&'a str>,
    /// The texts that the model wrote earlier, its tools' arguments included.
    pub written: Vec<&'a str>,
    /// The definitions of the tools on offer.
    pub tools: Vec<&'a Value>,
    /// The feature through which the provider would reach the network, if the request uses one.
    pub online: Option<&'a str>,
}

impl<'a> Sent<'a> {
    /// Reads the body of a request.
    pub fn read(body: &'a Value) -> Self {
        let mut sent = Self { model: text(&body["model"]), ..Self::default() };
        sent.tools.extend(items(&body["tools"]));
        for field in ["system", "instructions", "messages", "input"] {
            sent.collect(&body[field], false);
        }
        let is_set = |field: &&str| body[*field].is_object() || !items(&body[*field]).is_empty();
        let is_online = |kind: &&str| ONLINE_TOOLS.iter().any(|start| kind.starts_with(start));
        let tool = sent.tools.iter().map(|&tool| text(&tool["type"])).find(is_online);
        sent.online = sent.online.or(tool).or(ONLINE_FIELDS.into_iter().find(is_set));
        sent
    }

    fn collect(&mut self, value: &'a Value, is_result: bool) {
        match value {
            Value::String(piece) if is_result => self.results.push(piece),
            Value::String(piece) => self.context.push(piece),
            Value::Array(parts) => parts.iter().for_each(|part| self.collect(part, is_result)),
            Value::Object(_) => {
                let (role, kind) = (text(&value["role"]), text(&value["type"]));
                if role == "assistant" || kind == "reasoning" || kind.ends_with("_call") {
                    return every_text(value, &mut self.written);
                }
                if value["source"]["type"] == "url" || value["file_url"].is_string() {
                    self.online = Some("a file given by its URL");
                }
                // Codex lists its tools among the messages.
                self.tools.extend(items(&value["tools"]));
                let is_result = is_result
                    || role == "tool"
                    || kind == "tool_result"
                    || kind.ends_with("_call_output");
                for field in ["text", "content", "output"] {
                    self.collect(&value[field], is_result);
                }
            }
            _ => {}
        }
    }

    /// The names of the tools on offer. A group of tools counts under the group's name.
    pub fn tool_names(&self) -> impl Iterator<Item = &'a str> {
        let name = |&tool: &&'a Value| tool["name"].as_str().or(tool["function"]["name"].as_str());
        self.tools.iter().filter_map(name)
    }
}

fn every_text<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(piece) => texts.push(piece),
        Value::Array(parts) => parts.iter().for_each(|part| every_text(part, texts)),
        Value::Object(fields) => fields.values().for_each(|field| every_text(field, texts)),
        _ => {}
    }
}
