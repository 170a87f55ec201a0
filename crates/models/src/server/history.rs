//! A conversation, as it is sent to a server.

use std::borrow::Cow;

use ctxlab_runner::{Message, Role, ToolCall};
use serde_json::{Value, json};

/// The messages to send. The result of a call that was written as text goes back as a user's
/// message, and neighbouring ones are joined for templates that insist on turns.
///
/// With `as_text`, native calls are treated so too. A request without tools is then valid even for
/// Bedrock, which takes no tool history without them, and for Mistral, which takes no user's
/// message after a tool's.
pub(super) fn spoken(messages: &[Message], as_text: bool) -> Vec<Cow<'_, Message>> {
    let mut sent: Vec<Cow<'_, Message>> = Vec::with_capacity(messages.len());
    for message in messages {
        let result = |call: String| {
            Cow::Owned(Message::new(Role::User, format!("Result of {call}:\n{}", message.content)))
        };
        let message = match (message.role, message.calls.first()) {
            (Role::Tool, Some(call)) if call.id.is_empty() => result(call.name.clone()),
            (Role::Tool, Some(call)) if as_text => {
                result(format!("{} {}", call.name, call.arguments))
            }
            (Role::Assistant, call)
                if message.content.is_empty() && (as_text || call.is_none()) =>
            {
                continue;
            }
            (Role::Assistant, Some(_)) if as_text => {
                Cow::Owned(Message::new(Role::Assistant, &message.content))
            }
            _ => Cow::Borrowed(message),
        };
        match sent.last_mut() {
            Some(last) if last.role == Role::User && message.role == Role::User => {
                last.to_mut().content.extend(["\n\n", &message.content]);
            }
            _ => sent.push(message),
        }
    }
    sent
}

/// An assistant's chat message as it came, with whatever the provider attached to it or its calls.
/// `mend` completes each call.
pub(super) fn echo(message: &Message, mend: impl Fn(&mut Value, &ToolCall)) -> Value {
    let mut sent = json!({ "role": message.role, "content": message.content });
    for (key, value) in attachments(message) {
        sent[key] = value.clone();
    }
    if message.calls.is_empty() {
        return sent;
    }
    let came = &message.as_received;
    // The template of gpt-oss refuses its own markup in a message.
    if let Some(content) = came.get("content").filter(|c| !c.to_string().contains("<|channel|>")) {
        sent["content"] = content.clone();
    }
    let calls = message.calls.iter().enumerate().map(|(position, call)| {
        let own = Some(&came["tool_calls"][position]).filter(|own| own["function"].is_object());
        let mut sent = own.cloned().unwrap_or_else(|| json!({ "function": { "name": call.name } }));
        mend(&mut sent, call);
        sent
    });
    sent["tool_calls"] = calls.collect();
    sent
}

/// The names of the fields that providers attached to the assistant's messages.
pub(super) fn attached(messages: &[Message]) -> impl Iterator<Item = &String> {
    messages.iter().flat_map(attachments).map(|(key, _)| key)
}

fn attachments(message: &Message) -> impl Iterator<Item = (&String, &Value)> {
    let fields = message.as_received.as_object().into_iter().flatten();
    fields.filter(|(key, value)| {
        let is_empty = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        !is_empty && !["role", "content", "tool_calls"].contains(&key.as_str())
    })
}

/// Servers reject a history with arguments that are no object. The model was already told of its
/// mistake.
pub(super) fn arguments(call: &ToolCall) -> Value {
    if call.arguments.is_object() { call.arguments.clone() } else { json!({}) }
}
