//! The kinds of content that a packet can hold.

use serde::{Deserialize, Serialize};

/// What a [`Part`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// See [`Part::dump`].
    Dump,
    /// See [`Part::listing`].
    Listing,
    /// See [`Part::walk`].
    Walk,
    /// See [`Part::inventory`].
    Inventory,
    /// See [`Part::hits`].
    Hits,
    /// See [`Part::map`].
    Map,
    /// See [`Part::text`].
    Text,
}

/// The name that manifests use.
impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// One file of a ranking, with the lines that a map shows under its path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MapEntry {
    /// As [`ctxlab_corpus::File::path`] spells it.
    pub path: String,
    /// Signatures or headings, one a line.
    pub lines: Vec<String>,
}

impl MapEntry {
    /// An entry for the file at `path`.
    pub fn new(path: impl Into<String>, lines: Vec<String>) -> Self {
        Self { path: path.into(), lines }
    }
}

/// One section of a packet.
#[derive(Clone, Debug)]
#[must_use]
pub struct Part(pub(crate) Content);

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Dump,
    Listing,
    Walk,
    Inventory,
    Hits(String),
    Map(Vec<MapEntry>),
    Text { title: String, text: String },
}

impl Part {
    /// Whole files in path order, up to the first that does not fit.
    pub fn dump() -> Self {
        Self(Content::Dump)
    }

    /// Paths. Each repository gets an equal share, and what one does not use goes to the others.
    pub fn listing() -> Self {
        Self(Content::Listing)
    }

    /// Folders with their file counts, and files, breadth first.
    pub fn walk() -> Self {
        Self(Content::Walk)
    }

    /// Each distinct file name once with its count, the commonest first.
    pub fn inventory() -> Self {
        Self(Content::Inventory)
    }

    /// For each word of `query`, the first line of each file that has it. Nothing is ranked.
    pub fn hits(query: impl Into<String>) -> Self {
        Self(Content::Hits(query.into()))
    }

    /// The head of a ranking, best first.
    pub fn map(ranking: Vec<MapEntry>) -> Self {
        Self(Content::Map(ranking))
    }

    /// Any text, such as notes or a program's output, under a title that the reader sees.
    pub fn text(title: impl Into<String>, text: impl Into<String>) -> Self {
        Self(Content::Text { title: title.into(), text: text.into() })
    }
}
