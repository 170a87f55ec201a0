//! The tokens and errors of a reply, read as its bytes pass.

use ctxlab_runner::Usage;
use serde_json::Value;

use super::{items, parse, text};

/// The most of one event, or of one reply that is not streamed, that is read for its counts.
const MAX_EVENT_BYTES: usize = 64 << 20;
/// The usual length of a token, for counts that the provider never gave.
const BYTES_PER_TOKEN: usize = 4;

/// What a reply came to.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Reply {
    /// The model that answered; empty if the reply does not say.
    pub(crate) model: String,
    pub(crate) usage: Usage,
    /// The kind and the message of an error that came under a successful status.
    pub(crate) error: Option<String>,
    /// Whether it reached the end that its API defines.
    pub(crate) is_whole: bool,
}

/// Reads server-sent events, or one JSON document, from pieces of any size.
#[derive(Debug)]
pub(crate) struct ReplyReader {
    is_stream: bool,
    /// The unfinished line, or the document so far.
    pending: Vec<u8>,
    /// The latest value of each count. Anthropic spreads them over two events.
    counts: serde_json::Map<String, Value>,
    has_final_counts: bool,
    generated_bytes: usize,
    /// A chat stream may still send its counts after this.
    has_finish_reason: bool,
    reply: Reply,
}

impl ReplyReader {
    pub(crate) fn new(is_stream: bool) -> Self {
        Self {
            is_stream,
            pending: Vec::new(),
            counts: serde_json::Map::new(),
            has_final_counts: false,
            generated_bytes: 0,
            has_finish_reason: false,
            reply: Reply::default(),
        }
    }

    pub(crate) fn feed(&mut self, mut bytes: &[u8]) {
        while let Some(end) = self.is_stream.then(|| memchr::memchr(b'\n', bytes)).flatten() {
            self.pending.extend_from_slice(&bytes[..end]);
            self.end_line();
            bytes = &bytes[end + 1..];
        }
        if self.pending.len() < MAX_EVENT_BYTES {
            self.pending.extend_from_slice(bytes);
        }
    }

    /// Whether the stream's last event has passed.
    pub(crate) fn has_ended(&self) -> bool {
        self.reply.is_whole || self.reply.error.is_some()
    }

    /// Returns the parsed reply. Counts that never came are estimated, the input from
    /// `request_bytes`.
    pub(crate) fn finish(mut self, request_bytes: usize) -> Reply {
        if self.is_stream {
            self.end_line();
            self.reply.is_whole |= self.has_finish_reason;
        } else if let Some(document) = parse(&self.pending) {
            self.note(&document, true);
            self.generated_bytes = self.pending.len();
            self.reply.is_whole = true;
        }
        let has_counts = !self.counts.is_empty();
        let mut usage = ctxlab_models::wire::read_usage(&Value::Object(self.counts));
        let was_refused = self.reply.error.is_some() && self.generated_bytes == 0
            || !self.is_stream && (self.reply.error.is_some() || !self.reply.is_whole);
        if !self.has_final_counts && !was_refused {
            usage.estimated = true;
            usage.output = usage.output.max(self.generated_bytes.div_ceil(BYTES_PER_TOKEN) as u64);
            if !has_counts {
                usage.input = request_bytes.div_ceil(BYTES_PER_TOKEN) as u64;
            }
        }
        Reply { usage, ..self.reply }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.pending);
        let Some(data) = line.strip_prefix(b"data:").map(<[u8]>::trim_ascii) else { return };
        self.reply.is_whole |= data == b"[DONE]";
        let Some(event) = parse(data) else { return };
        match text(&event["type"]) {
            "message_start" => self.note(&event["message"], false),
            "message_stop" => self.reply.is_whole = true,
            "error" => self.reply.error = Some(error_message(&event)),
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.note(&event["response"], true);
                self.reply.is_whole = true;
            }
            "response.created" => self.note(&event["response"], false),
            _ => self.note(&event, true),
        }
        self.generated_bytes += generated_bytes(&event["delta"]);
        for choice in items(&event["choices"]) {
            self.generated_bytes += generated_bytes(&choice["delta"]);
            self.has_finish_reason |= choice["finish_reason"].is_string();
        }
    }

    fn note(&mut self, object: &Value, is_final: bool) {
        if let Some(model) = object["model"].as_str() {
            model.clone_into(&mut self.reply.model);
        }
        if let Some(counts) = object["usage"].as_object() {
            let given = counts.iter().filter(|(_, value)| !value.is_null() && **value != 0);
            self.counts.extend(given.map(|(name, value)| (name.clone(), value.clone())));
            self.has_final_counts |= is_final && !self.counts.is_empty();
        }
        if !object["error"].is_null() {
            self.reply.error = Some(error_message(object));
        }
    }
}

/// The length of the text, thinking and arguments in one piece of a stream.
fn generated_bytes(delta: &Value) -> usize {
    const LABELS: [&str; 5] = ["type", "role", "id", "signature", "stop_reason"];
    match delta {
        Value::String(piece) => piece.len(),
        Value::Array(parts) => parts.iter().map(generated_bytes).sum(),
        Value::Object(fields) => {
            let generated = fields.iter().filter(|(name, _)| !LABELS.contains(&name.as_str()));
            generated.map(|(_, value)| generated_bytes(value)).sum()
        }
        _ => 0,
    }
}

/// The kind and the message of an error, from any of the shapes that providers give it.
pub(crate) fn error_message(body: &Value) -> String {
    let error = if body["error"].is_null() { body } else { &body["error"] };
    let kind = error["code"].as_str().or(error["type"].as_str());
    let message = error["message"].as_str().or(error.as_str());
    let parts: Vec<&str> = kind.into_iter().chain(message).collect();
    if parts.is_empty() { body.to_string() } else { parts.join(": ") }
}
