//! The account of a packet: every file that matched is included, or omitted with a reason.

use serde::{Deserialize, Serialize};

use crate::packet::FileState;
use crate::{Framing, Kind, Packet, Unit};

const VERSION: u32 = 1;

/// What a packet holds and what it does not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Manifest {
    /// Always `ctxlab-manifest`.
    pub format: String,
    /// The version of this format. A newer one is refused.
    #[serde(deserialize_with = "ctxlab_io::known_version::<VERSION, _>")]
    pub version: u32,
    /// The corpus's content hash.
    pub corpus: String,
    /// The corpus's repositories.
    pub repos: Vec<RepoSummary>,
    /// How sections and files are marked.
    pub framing: Framing,
    /// What `budget` and `size` count.
    pub unit: Unit,
    /// The most that the packet could take.
    pub budget: Option<usize>,
    /// What the whole packet takes.
    pub size: usize,
    /// Whether the budget cut any part short.
    pub truncated: bool,
    /// The parts, in the packet's order.
    pub parts: Vec<PartSummary>,
    /// The files that it holds whole if it has a dump, and otherwise those that it names.
    pub included: Vec<Included>,
    /// Every other entry that matched, in path order.
    pub omitted: Vec<LeftOut>,
}

/// One repository's pin, and its share of a packet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RepoSummary {
    /// Its name in the corpus.
    pub name: String,
    /// The commit that was read, or a work tree's `HEAD`.
    pub commit: Option<String>,
    /// A crate's version.
    pub version: Option<String>,
    /// How many of its files are included.
    pub included: usize,
    /// How many of its entries are omitted.
    pub omitted: usize,
}

/// How much of one part a packet holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PartSummary {
    /// What the part is.
    pub kind: Kind,
    /// Its title in the packet.
    pub title: String,
    /// What it takes, in the packet's unit.
    pub size: usize,
    /// How many it shows.
    pub shown: usize,
    /// How many there are.
    pub total: usize,
    /// What `shown` and `total` count, such as `files` or `hits`.
    pub counted: String,
    /// Whether the budget cut it short.
    pub truncated: bool,
}

/// A file in a packet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Included {
    /// Its path in the corpus.
    pub path: String,
    /// Its size as stored.
    pub bytes: u64,
    /// The encoding that it was decoded from.
    pub encoding: String,
}

/// An entry that a packet lacks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// Its path in the corpus.
    pub path: String,
    /// `over-budget`, `not-selected`, or the name of a [`ctxlab_corpus::Reason`].
    pub reason: String,
    /// Particulars, such as the error that reading it gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Manifest {
    /// How a manifest starts as indented JSON, by which an earlier one can be recognised.
    pub const MARKER: &str = "{\n  \"format\": \"ctxlab-manifest\"";

    pub(crate) fn of(packet: &Packet) -> Self {
        let corpus = &packet.corpus;
        let summary = |repo: &ctxlab_corpus::Repo| RepoSummary {
            name: repo.name().to_owned(),
            commit: repo.commit().map(str::to_owned),
            version: repo.version().map(str::to_owned),
            included: 0,
            omitted: 0,
        };
        let mut repos: Vec<_> = corpus.repos().iter().map(summary).collect();
        let (mut included, mut omitted) = (Vec::new(), Vec::new());
        for (file, &state) in corpus.files().iter().zip(&packet.states) {
            let path = file.path().to_owned();
            if state == FileState::Included {
                repos[file.repo()].included += 1;
                let encoding = file.encoding().to_owned();
                included.push(Included { path, bytes: file.size(), encoding });
            } else {
                repos[file.repo()].omitted += 1;
                let reason =
                    if state == FileState::OverBudget { "over-budget" } else { "not-selected" };
                omitted.push(LeftOut { path, reason: reason.to_owned(), detail: None });
            }
        }
        for entry in corpus.omitted() {
            repos[entry.repo()].omitted += 1;
            let (path, detail) = (entry.path.clone(), entry.detail.clone());
            omitted.push(LeftOut { path, reason: entry.reason.to_string(), detail });
        }
        omitted.sort_by(|a, b| a.path.cmp(&b.path));
        Self {
            format: "ctxlab-manifest".to_owned(),
            version: VERSION,
            corpus: corpus.hash(),
            repos,
            framing: packet.framing,
            unit: packet.unit.clone(),
            budget: packet.budget,
            size: packet.size,
            truncated: packet.is_truncated(),
            parts: packet.parts.clone(),
            included,
            omitted,
        }
    }
}
