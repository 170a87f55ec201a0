//! A finished packet.

use std::borrow::Cow;
use std::io::Write;

use ctxlab_corpus::Corpus;

use crate::{Framing, Manifest, PartSummary, Result, Unit};

/// A stretch of a packet. Files stay in the corpus until written, so a dump of any size is small.
#[derive(Clone, Debug)]
pub(crate) enum Chunk {
    Text(String),
    File(usize),
}

impl Chunk {
    pub(crate) fn text(&self, corpus: &Corpus, framing: Framing) -> Result<Cow<'_, str>> {
        Ok(match self {
            Self::Text(text) => text.into(),
            Self::File(index) => {
                let file = &corpus.files()[*index];
                framing.file(file.path(), &corpus.read(file)?).into()
            }
        })
    }
}

pub(crate) fn join(chunks: &[Chunk], corpus: &Corpus, framing: Framing) -> Result<String> {
    chunks.iter().map(|chunk| chunk.text(corpus, framing)).collect()
}

/// What became of a text file. Where parts differ, the greatest holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FileState {
    NotSelected,
    OverBudget,
    Included,
}

/// Context for a model, within its budget, and the account of what it holds.
#[derive(Clone, Debug)]
pub struct Packet {
    pub(crate) corpus: Corpus,
    pub(crate) framing: Framing,
    pub(crate) unit: Unit,
    pub(crate) budget: Option<usize>,
    pub(crate) size: usize,
    pub(crate) chunks: Vec<Chunk>,
    pub(crate) parts: Vec<PartSummary>,
    /// One for each file of the corpus.
    pub(crate) states: Vec<FileState>,
}

impl Packet {
    /// The whole text. It fails if a dumped file has changed since the corpus was opened.
    pub fn text(&self) -> Result<String> {
        join(&self.chunks, &self.corpus, self.framing)
    }

    /// The text in order, at most a file at a time.
    pub fn pieces(&self) -> impl Iterator<Item = Result<Cow<'_, str>>> {
        self.chunks.iter().map(|chunk| chunk.text(&self.corpus, self.framing))
    }

    /// Writes the text a file at a time, never holding all of it.
    pub fn write_to(&self, mut out: impl Write) -> Result<()> {
        for piece in self.pieces() {
            out.write_all(piece?.as_bytes())?;
        }
        Ok(out.flush()?)
    }

    /// The exact size of the whole text, in the packer's unit.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether the budget cut any part short.
    pub fn is_truncated(&self) -> bool {
        self.parts.iter().any(|part| part.truncated)
    }

    /// How much of each part it holds.
    pub fn parts(&self) -> &[PartSummary] {
        &self.parts
    }

    /// The paths of [`Manifest::included`].
    pub fn paths(&self) -> Vec<&str> {
        let files = self.corpus.files().iter().zip(&self.states);
        files
            .filter(|(_, state)| **state == FileState::Included)
            .map(|(file, _)| file.path())
            .collect()
    }

    /// The account of every file that matched.
    pub fn manifest(&self) -> Manifest {
        Manifest::of(self)
    }
}
