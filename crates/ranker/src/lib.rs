//! What matters most? An [`Index`] ranks the files of a corpus for a question, with no model.
//!
//! This crate must not know a task's answer, or any commit after the corpus's own.
//!
//! ```
//! use ctxlab_corpus::Corpus;
//! use ctxlab_ranker::{Cache, Index, Signals};
//!
//! let files = [("cart.py", "def add_item(): ..."), ("money.py", "def round_price(): ...")];
//! let index = Index::open(&Corpus::from_memory(&[("shop", &files)]), &Cache::memory())?;
//! let ranking = index.rank("Prices are rounded down", &Signals::default())?;
//! assert_eq!(ranking.place("money.py"), Some(1));
//! # Ok::<(), ctxlab_ranker::Error>(())
//! ```

mod cache;
mod error;
mod graph;
mod history;
mod index;
mod overlap;
mod query;
mod ranking;
mod rerank;
mod role;
mod signals;
mod store;
mod summary;
mod symbols;
mod terms;
mod text;

pub use cache::Cache;
pub use error::Error;
pub use index::Index;
pub use overlap::Overlap;
pub use query::MAX_QUERY_BYTES;
pub use ranking::{Hit, Ranking};
pub use rerank::{Reranked, Reranker};
pub use role::Role;
pub use signals::Signals;
pub use symbols::Coverage;
