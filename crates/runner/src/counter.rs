//! Token counts where nobody reports any.

use std::fmt;
use std::sync::Arc;

use crate::Usage;

/// Counts the tokens of a text. The default takes four bytes for a token.
#[derive(Clone)]
pub struct Counter(pub(crate) Arc<dyn Fn(&str) -> usize + Send + Sync>);

impl Counter {
    /// The tokens of `text`.
    pub fn count(&self, text: &str) -> u64 {
        (self.0)(text) as u64
    }

    /// The least that an agent can have used, where it says nothing.
    pub(crate) fn estimate(&self, prompt: &str, answer: &str) -> Usage {
        Usage { partial: true, ..Usage::estimate(self.count(prompt), self.count(answer)) }
    }
}

impl Default for Counter {
    fn default() -> Self {
        Self(Arc::new(|text| text.len().div_ceil(4)))
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Counter")
    }
}
