//! One question that is about no code, and its reply.

use serde_json::Value;

use crate::{Usage, action};

/// One question for [`Model::complete`](crate::Model::complete).
#[derive(Clone, Debug)]
#[must_use]
#[non_exhaustive]
pub struct Prompt {
    /// The system message.
    pub system: Option<String>,
    /// The user's message.
    pub user: String,
    /// The schema of the reply.
    pub schema: Option<Value>,
    /// The seed, where it is not the spec's.
    pub seed: Option<u32>,
}

impl Prompt {
    /// A prompt of one user message.
    pub fn new(user: impl Into<String>) -> Self {
        Self { system: None, user: user.into(), schema: None, seed: None }
    }

    /// Puts a system message first.
    pub fn system(mut self, system: impl Into<String>) -> Self {
        self.system = Some(system.into());
        self
    }

    /// Asks for JSON under this schema. Not every server enforces it: parse with care.
    pub fn schema(mut self, schema: Value) -> Self {
        self.schema = Some(schema);
        self
    }

    /// Replaces the spec's seed, so that a repeated question is a fresh draw.
    pub fn seed(mut self, seed: u32) -> Self {
        self.seed = Some(seed);
        self
    }

    pub(crate) fn as_text(&self) -> String {
        let schema = self.schema.as_ref().map(action::in_words);
        let parts = self.system.iter().chain([&self.user]).chain(&schema);
        parts.map(String::as_str).collect::<Vec<_>>().join("\n\n")
    }
}

/// The reply to a [`Prompt`].
#[derive(Clone, Debug)]
pub struct Completion {
    /// The reply, without thinking.
    pub text: String,
    /// Its tokens.
    pub usage: Usage,
    /// What an agent says that it cost.
    pub reported_cost: Option<f64>,
}
