//! How is a model asked? [`connect`] turns a spec into a model that `ctxlab-runner` can drive.
//!
//! The model is Ollama, Anthropic, an OpenAI-compatible server, or the deterministic `baseline`
//! searcher. It answers in a loop with the [`builtin`] tools, those of an [`McpSpec`], or your own.
//! [`wire`] reads what the providers send.
//!
//! This crate must not know a task's truth, or what an arm's name means.
//!
//! ```
//! use ctxlab_corpus::Corpus;
//! use ctxlab_runner::{Driver, Error, Job, ModelSpec, RunLog};
//!
//! let files = [("src/net.py", "def retry_upload(): ..."), ("src/ui.py", "def draw(): ...")];
//! let corpus = Corpus::from_memory(&[("app", &files)]);
//! let tools = ["list", "search", "read"].into_iter().filter_map(ctxlab_models::builtin);
//! let job = Job::new("t1", "none", "Where is `retry_upload` defined?", corpus).tools(tools);
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("runs.jsonl");
//! let model = ctxlab_models::connect(&ModelSpec::named("baseline"))?;
//! Driver::new(&model, &mut RunLog::open(&path)?).run([Ok::<_, Error>(job)])?;
//!
//! let runs = RunLog::read(&path)?.collect::<Result<Vec<_>, _>>()?;
//! assert!(runs[0].answer.starts_with("src/net.py"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod backend;
mod baseline;
mod mcp;
mod protocol;
mod route;
mod server;
mod session;
mod tools;
mod upstream;
mod window;
pub mod wire;

pub use backend::{builder, connect};
pub use mcp::{McpProbe, McpServers, McpSpec};
pub use route::{Provider, Route, Variables, variables};
pub use server::{RequestError, Slot, Throttle, ping};
pub use tools::builtin;
pub use upstream::{Upstream, is_loopback};
