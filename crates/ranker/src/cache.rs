//! Work that is kept between indexes: outlines, full-text segments and commits, keyed by content.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use ctxlab_corpus::Corpus;

use crate::history::HistoryCache;
use crate::store::{Records, Shelf, key};
use crate::symbols::Parsed;
use crate::text::Segment;

/// Where an [`Index`](crate::Index) keeps its work, so that an edit or a neighbouring commit costs
/// only the files that changed.
///
/// A cache never changes a result. Processes may share its folder. Clones also share, in memory,
/// what the latest index used: open a repository's commits through one cache, in order.
#[derive(Clone, Debug, Default)]
pub struct Cache {
    /// The folder of shelves. `None` keeps nothing.
    dir: Option<PathBuf>,
    pub(crate) outlines: Arc<Records<Parsed>>,
    pub(crate) history: Arc<HistoryCache>,
    pub(crate) segments: Arc<Mutex<Vec<Arc<Segment>>>>,
}

impl Cache {
    /// A cache in the user's cache folder, or under `CTXLAB_CACHE`.
    pub fn user() -> Self {
        Self::at(ctxlab_io::cache_dir().join("ranker"))
    }

    /// A cache in a folder of its own, which is created when needed.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()), ..Self::default() }
    }

    /// A cache that writes nothing to disk.
    pub fn memory() -> Self {
        Self::default()
    }

    /// Shelves go by the repositories' names only to keep each one short: sharing one is harmless.
    pub(crate) fn shelf(&self, corpus: &Corpus, contents: &str) -> Shelf {
        // Stored terms are hashes, and a program built with another rustc-hash may share the folder.
        let hasher = crate::terms::hash("a text of more than sixteen bytes").to_le_bytes();
        let names = corpus.repos().iter().map(|repo| repo.name().as_bytes());
        let names: Vec<&[u8]> =
            names.chain([&hasher[..], env!("CARGO_PKG_VERSION").as_bytes()]).collect();
        let name = format!("{:032x}-{contents}", u128::from_be_bytes(key(&names)));
        Shelf { dir: self.dir.as_ref().map(|dir| dir.join(name)) }
    }
}
