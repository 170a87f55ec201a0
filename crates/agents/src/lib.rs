//! How is a coding agent started and given its context, and what did it send to its model?
//!
//! A [`CodingAgent`] is Claude Code, Codex, OpenCode or Copilot CLI as a back end of `ctxlab-runner`.
//! Each run has a sandbox of its own, whose only way out is a [`Proxy`]. The proxy holds the key, counts
//! every token, and shows whether the arm's [`Notes`], skills and MCP tools reached the model.
//! The user's own program, `command:`, is one more agent, which has no proxy.
//!
//! This crate must not know a task's truth.
//!
//! ```
//! use ctxlab_agents::Notes;
//! use ctxlab_runner::{ModelSpec, Native};
//! use ctxlab_sandbox::Template;
//!
//! let spec = ModelSpec::named("claude-code");
//! let today = Template::default().with_file("AGENTS.md", "Run the tests with `make check`.")?;
//! let task = Template::default().with_file("src/CLAUDE.md", "An older note.")?;
//! let (notes, none) = (Notes::of(&spec, &today, &[])?, Notes::default());
//! assert_eq!(notes.apply(&task)?.paths().collect::<Vec<_>>(), ["CLAUDE.md"]);
//! assert_eq!(none.apply(&task)?.paths().count(), 0);
//!
//! let (mut treated, mut control) = (Native::default(), Native::default());
//! (treated.expect, control.forbid) = (notes.expect(), notes.forbid(&none));
//! assert_eq!(control.forbid[0].name, "AGENTS.md");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod agent;
mod backend;
mod cloud;
mod ending;
mod installation;
mod notes;
mod proxy;
mod report;
mod session;
mod timeline;
mod witness;

pub use agent::{AgentProfile, names, profile, validate};
pub use backend::{CodingAgent, Overhead, builder, connect};
pub use ctxlab_models::Upstream;
pub use notes::{Notes, is_agent_file, is_setup_file};
pub use proxy::{Proxy, ProxyBuilder, Record, Stop};
pub use witness::{mcp_mark, skill_mark};
