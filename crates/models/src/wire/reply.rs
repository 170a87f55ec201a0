//! The tokens and errors of a reply, read as its bytes pass.

use std::convert::Infallible;
use std::sync::mpsc;
use std::task::Poll;

use bytes::Bytes;
use ctxlab_runner::Usage;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt as _, StreamExt as _};
use serde_json::Value;
use sse_stream::{Sse, SseStream};

use super::error::error_in;
use super::json::{items, parse, text};
use super::usage::Counts;

/// The most of one event, or of one reply that is not streamed, that is read for its counts.
const MAX_EVENT_BYTES: usize = 64 << 20;
/// The usual length of a token, for counts that the provider never gave.
const BYTES_PER_TOKEN: usize = 4;

/// What a reply came to.
#[derive(Debug, Default, PartialEq)]
pub struct ReplySummary {
    /// The model that answered; empty if the reply does not say.
    pub model: String,
    /// Its tokens.
    pub usage: Usage,
    /// An error that came under a successful status.
    pub error: Option<String>,
    /// Whether it reached the end that its API defines.
    pub is_whole: bool,
}

/// Reads server-sent events, or one JSON document, from pieces of any size.
#[derive(Default)]
pub struct ReplyReader {
    events: Option<Events>,
    /// The bytes of a reply that is not streamed.
    document: Vec<u8>,
    /// The bytes that have come since the last whole event.
    unread_bytes: usize,
    counts: Counts,
    has_final_counts: bool,
    generated_bytes: usize,
    /// A chat stream may still send its counts after this.
    has_finish_reason: bool,
    summary: ReplySummary,
}

/// The two ends of a parser of events, which never waits.
struct Events {
    input: mpsc::Sender<Bytes>,
    output: BoxStream<'static, Result<Sse, sse_stream::Error>>,
}

impl ReplyReader {
    /// A reader of a stream of events, or else of a document.
    pub fn new(is_stream: bool) -> Self {
        let events = is_stream.then(|| {
            let (input, pieces) = mpsc::channel();
            let ready = |piece| Poll::Ready(Some(Ok::<_, Infallible>(piece)));
            let pieces = stream::poll_fn(move |_| pieces.try_recv().map_or(Poll::Pending, ready));
            Events { input, output: SseStream::from_bytes_stream(pieces).boxed() }
        });
        Self { events, ..Self::default() }
    }

    /// Takes the next piece.
    pub fn feed(&mut self, piece: &Bytes) {
        if self.unread_bytes >= MAX_EVENT_BYTES {
            return;
        }
        self.unread_bytes += piece.len();
        let Some(mut events) = self.events.take() else { return self.document.extend(piece) };
        // The parser drops the rest of a piece at a line that it does not know.
        for line in piece.split_inclusive(|&byte| byte == b'\n') {
            let _ = events.input.send(piece.slice_ref(line));
        }
        while let Some(Some(event)) = events.output.next().now_or_never() {
            self.unread_bytes = 0;
            self.read_event(&event.ok().and_then(|event| event.data).unwrap_or_default());
        }
        self.events = Some(events);
    }

    /// Whether the stream's last event has passed.
    pub fn has_ended(&self) -> bool {
        self.summary.is_whole || self.summary.error.is_some()
    }

    /// Ends the reply. Counts that never came are estimated, the input from `request_bytes`.
    pub fn finish(mut self, request_bytes: usize) -> ReplySummary {
        let is_stream = self.events.is_some();
        if is_stream {
            self.feed(&Bytes::from_static(b"\n\n"));
            self.summary.is_whole |= self.has_finish_reason;
        } else if let Some(document) = parse(&self.document) {
            self.note(&document, true);
            self.generated_bytes = self.document.len();
            self.summary.is_whole = true;
        }
        let (mut usage, has_failed) = (self.counts.usage(), self.summary.error.is_some());
        let was_refused = has_failed && self.generated_bytes == 0
            || !is_stream && (has_failed || !self.summary.is_whole);
        if !self.has_final_counts && !was_refused {
            if usage.input == 0 {
                usage.input = request_bytes.div_ceil(BYTES_PER_TOKEN) as u64;
            }
            usage.output = usage.output.max(self.generated_bytes.div_ceil(BYTES_PER_TOKEN) as u64);
            usage.estimated = true;
        }
        ReplySummary { usage, ..self.summary }
    }

    fn read_event(&mut self, data: &str) {
        self.summary.is_whole |= data.trim() == "[DONE]";
        let Some(event) = parse(data.as_bytes()) else { return };
        match text(&event["type"]) {
            "message_start" => self.note(&event["message"], false),
            "message_stop" => self.summary.is_whole = true,
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.note(&event["response"], true);
                self.summary.is_whole = true;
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
            model.clone_into(&mut self.summary.model);
        }
        self.has_final_counts |= self.counts.note(object) && is_final;
        self.summary.error = error_in(object).or(self.summary.error.take());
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_reads_the_same_in_pieces_of_any_size_and_with_any_line_ends() {
        let stream = "\u{feff}: ping\n\nno field\nextra: 1\ndata: {\"model\": \"é\",\n\
            data: \"usage\": {\"prompt_tokens\": 9, \"completion_tokens\": 2}}\n\ndata: [DONE]";
        for stream in [stream.to_owned(), stream.replace('\n', "\r\n")] {
            for size in 1..=stream.len() {
                let mut reader = ReplyReader::new(true);
                for piece in stream.as_bytes().chunks(size) {
                    reader.feed(&Bytes::copy_from_slice(piece));
                }
                let ReplySummary { model, usage, is_whole, .. } = reader.finish(0);
                assert_eq!((&*model, usage, is_whole), ("é", Usage::new(9, 2, 0), true), "{size}");
            }
        }
    }
}
