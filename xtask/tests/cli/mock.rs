//! The scriptable model server of `ctxlab-models`, for end-to-end tests.

#[path = "../../../crates/models/tests/suite/mock.rs"]
mod server;

pub(crate) use self::server::{Mock, Reply, Request};

impl Mock {
    /// A spec's `[model]` table for this server; `api` is `ollama` or `openai`.
    pub(crate) fn table(&self, api: &str) -> String {
        format!("[model]\nname = '{api}:m'\nendpoints = ['{}']\n", self.url())
    }
}
