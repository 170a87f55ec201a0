//! One request to a model.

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
