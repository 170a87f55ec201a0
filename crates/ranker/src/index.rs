//! An open index of one corpus: its symbols, graph, full text and history.

use std::sync::{Arc, OnceLock};

use ctxlab_corpus::{Corpus, File, Repo};

use crate::cache::Cache;
use crate::error::Result;
use crate::graph::Graph;
use crate::history::History;
use crate::signals::Signals;
use crate::symbols::{Coverage, Symbols};
use crate::text::Text;

/// Ranks the files of one corpus. Threads may share it.
///
/// Opening reads the symbols. The full text and the history are opened by the first query that
/// needs them, so a map without a query pays for neither.
#[derive(Debug)]
pub struct Index {
    pub(crate) corpus: Corpus,
    pub(crate) symbols: Symbols,
    cache: Cache,
    graph: OnceLock<Graph>,
    text: OnceLock<Text>,
    history: OnceLock<Arc<History>>,
}

impl Index {
    /// Opens an index, parsing only the files that `cache` has not seen.
    pub fn open(corpus: &Corpus, cache: &Cache) -> Result<Self> {
        Ok(Self {
            corpus: corpus.clone(),
            symbols: Symbols::open(corpus, cache)?,
            cache: cache.clone(),
            graph: OnceLock::new(),
            text: OnceLock::new(),
            history: OnceLock::new(),
        })
    }

    /// An index of `corpus`, a later state of the same folder. It equals a new one, and takes over
    /// from this one whatever the changes left alone.
    pub fn update(&self, corpus: &Corpus) -> Result<Self> {
        let mut next = Self::open(corpus, &self.cache)?;
        let (old, new) = (&self.corpus, corpus);
        // The history depends on the commits, the paths and the roles, and on no file's text.
        if old.repos().iter().map(Repo::commit).eq(new.repos().iter().map(Repo::commit))
            && old.files().iter().map(File::path).eq(new.files().iter().map(File::path))
            && self.symbols.roles == next.symbols.roles
        {
            next.history = self.history.clone();
        }
        Ok(next)
    }

    /// The corpus that is indexed.
    pub fn corpus(&self) -> &Corpus {
        &self.corpus
    }

    /// How much of the corpus has symbols.
    pub fn coverage(&self) -> Coverage {
        self.symbols.coverage(&self.corpus)
    }

    /// How many files had to be parsed to open this index; the rest came from the cache.
    pub fn parsed_files(&self) -> usize {
        self.symbols.parsed
    }

    /// Opens now whatever a query with `signals` needs. Do this before threads share the index,
    /// or each that asks first will open it for itself.
    pub fn prepare(&self, signals: &Signals) -> Result<()> {
        let history = || signals.history.then(|| self.history()).transpose();
        let graph = || signals.graph.then(|| self.graph());
        let (text, (history, _)) = rayon::join(|| self.text(), || rayon::join(history, graph));
        text.and(history).map(drop)
    }

    pub(crate) fn len(&self) -> usize {
        self.corpus.files().len()
    }

    pub(crate) fn graph(&self) -> &Graph {
        self.graph.get().unwrap_or_else(|| keep_first(&self.graph, Graph::build(&self.symbols)))
    }

    pub(crate) fn text(&self) -> Result<&Text> {
        get_or_open(&self.text, || Text::open(&self.corpus, &self.symbols, &self.cache))
    }

    pub(crate) fn history(&self) -> Result<&History> {
        let open = || History::open(&self.corpus, &self.symbols.roles, &self.cache).map(Arc::new);
        get_or_open(&self.history, open).map(Arc::as_ref)
    }
}

/// Takes no lock while `open` runs: a rayon worker that waited on one could be waiting for itself.
fn get_or_open<T>(cell: &OnceLock<T>, open: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| Ok(keep_first(cell, open()?)), Ok)
}

fn keep_first<T>(cell: &OnceLock<T>, value: T) -> &T {
    cell.get_or_init(|| value)
}
