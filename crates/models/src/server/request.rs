//! One request to a model, and the APIs that it can be put in.

use ctxlab_runner::{Message, ToolDefinition};
use serde_json::Value;

#[derive(Clone, Copy, Default)]
pub(crate) struct Request<'a> {
    pub(crate) messages: &'a [Message],
    pub(crate) tools: &'a [&'a ToolDefinition],
    /// The model may not call the tools any more. Each API has its own way to say so.
    pub(crate) is_last: bool,
    pub(crate) schema: Option<&'a Value>,
    pub(crate) seed: u32,
    /// The endpoint to try first.
    pub(crate) lane: usize,
}

/// A seed that every server takes: some read it as a signed number of 32 bits.
pub(crate) fn sendable(seed: u32) -> u32 {
    seed & 0x7fff_ffff
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Api {
    Anthropic,
    Ollama,
    OpenAi,
}

impl Api {
    /// The fields that we send, and that a run can do without.
    pub(super) fn optional_fields(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["temperature", "cache_control"],
            Self::Ollama => &[],
            Self::OpenAi => &["seed", "temperature"],
        }
    }

    /// The field that holds a reply to a schema.
    pub(super) fn schema_field(self) -> &'static str {
        match self {
            Self::Anthropic => "output_config",
            Self::Ollama => "format",
            Self::OpenAi => "response_format",
        }
    }
}
