//! What does an agent ask the ranker? A [`Server`] offers one folder's ranking, outlines and map as
//! MCP tools, and follows the folder's edits and branch switches.
//!
//! This crate must not write to the folder, or to stdout other than by the protocol.
//!
//! ```
//! let folder = tempfile::tempdir()?;
//! let server = ctxlab_server::Server::new(folder.path(), ctxlab_ranker::Cache::memory())?;
//!
//! std::fs::write(folder.path().join("money.py"), "def round_price(): ...\n")?;
//! let found = server.call("find_files", serde_json::json!({"query": "Prices are rounded down"}))?;
//! assert!(found.contains("money.py\n  1: def round_price()"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod live;
mod protocol;
mod settings;
mod tools;
mod watcher;

pub use error::Error;
pub use protocol::Server;
