//! An index that is brought up to date before each use.

use std::path::Path;

use ctxlab_corpus::{Corpus, CorpusBuilder, Repo, Source};
use ctxlab_ranker::{Cache, Index, Signals};

use crate::error::Result;
use crate::settings::Settings;
use crate::watcher::Watcher;

pub(crate) struct LiveIndex {
    repo: Repo,
    builder: CorpusBuilder,
    cache: Cache,
    /// Without a watcher, as when the system allows no more, each use reads the whole folder.
    watcher: Option<Watcher>,
    settings: Settings,
    index: Option<Index>,
}

impl LiveIndex {
    /// Checks that `folder` exists, and reads none of it yet.
    pub(crate) fn new(folder: &Path, cache: Cache) -> Result<Self> {
        let source = Source::folder(folder);
        let (repo, builder) = (source.resolve()?, Corpus::builder().source(source));
        Ok(Self { repo, builder, cache, watcher: None, settings: Settings::default(), index: None })
    }

    /// The index of the folder as it is now. After an error, the next call reads all of it again.
    pub(crate) fn current(&mut self) -> Result<&Index> {
        let changes = self.watcher.as_mut().and_then(Watcher::changes);
        let changes = changes.filter(|_| !self.settings.have_changed());
        if changes.is_none() {
            self.settings = Settings::read(&self.repo);
            self.watcher = None;
            let warn = |error: &notify::Error| tracing::warn!("cannot watch the folder: {error}");
            self.watcher = Watcher::start(&self.repo).inspect_err(warn).ok();
        }
        let index = match (self.index.take(), changes) {
            (Some(index), Some(paths)) if paths.is_empty() => index,
            (Some(index), Some(paths)) => {
                tracing::debug!(paths = paths.len(), "the folder has changed");
                let corpus = self.builder.reopen(index.corpus(), &paths)?;
                updated(index, &corpus)?
            }
            (Some(index), None) => updated(index, &self.builder.open()?)?,
            (None, _) => Index::open(&self.builder.open()?, &self.cache)?,
        };
        index.prepare(&Signals::default())?;
        Ok(self.index.insert(index))
    }
}

/// Keeps the index when only ignored files have changed.
fn updated(index: Index, corpus: &Corpus) -> Result<Index> {
    let state = |corpus: &Corpus| (corpus.hash(), corpus.repos()[0].commit().map(str::to_owned));
    Ok(if state(index.corpus()) == state(corpus) { index } else { index.update(corpus)? })
}
