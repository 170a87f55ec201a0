//! The chain's links, each checked against the file that it sealed.

use ctxlab_provenance::{Chain, LinkState as Seal};
use serde::Serialize;

use super::{CORPUS, FILE, INDEX, LOGS, PLAN, RESULTS, Receipts, corpus_hash, hash_in};
use crate::error::Result;
use crate::folder::Folder;
use crate::packets::Packets;

pub(crate) const STAGES: [&str; 7] =
    ["receipts", "plan", "corpus", "packets", "runs", "grades", "verdict"];

/// What became of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum LinkState {
    /// It is as it was sealed.
    Intact,
    /// It has changed.
    Edited,
    /// It is gone.
    Missing,
    /// A log has lines that were added after the seal.
    Unsealed,
    /// The folder is as it was, but what it was made from has changed.
    MovedOn,
    /// It could not be checked.
    Unverifiable,
}

/// One thing that was checked.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Link {
    /// `plan`, `corpus`, `packets`, `runs`, `grades`, `verdict`, or `receipts` for the chain itself.
    pub stage: &'static str,
    /// The file or repository.
    pub name: String,
    /// What became of it.
    pub state: LinkState,
    /// How it differs, if it does.
    pub detail: String,
    /// Whether it is something that the folder was made from, rather than part of it.
    pub is_source: bool,
}

impl Link {
    pub(crate) fn new(
        stage: &'static str,
        name: &str,
        state: LinkState,
        detail: impl Into<String>,
    ) -> Self {
        Self { stage, name: name.to_owned(), state, detail: detail.into(), is_source: false }
    }

    /// This broken link, or an intact one if the check `holds`.
    pub(crate) fn unless(self, holds: bool) -> Self {
        if holds { Self { state: LinkState::Intact, detail: String::new(), ..self } } else { self }
    }
}

fn stage_of(name: &str) -> &'static str {
    let stages = STAGES.into_iter();
    stages.skip(1).find(|stage| name.starts_with(stage)).unwrap_or("verdict")
}

/// The chain's links, each against the file that it sealed.
pub(crate) fn sealed(folder: &Folder, receipts: Option<&Receipts>) -> Result<Vec<Link>> {
    let Some(receipts) = receipts else {
        let detail = "the experiment never finished, or its receipts were deleted";
        return Ok(vec![Link::new("receipts", FILE, LinkState::Missing, detail)]);
    };
    let dir = folder.path();
    // If the index cannot be read, the corpus's hash is unknown, and only the index is reported as
    // broken.
    let corpus = Packets::load_index(folder).ok().map(|packets| corpus_hash(&packets));
    let corpus = corpus.or_else(|| hash_in(&receipts.chain, CORPUS).map(str::to_owned));
    let current =
        |name: &str| if name == CORPUS { Ok(corpus.clone()) } else { Chain::hash_file(dir, name) };
    let mut links = Vec::new();
    for (name, state) in receipts.chain.check(current)? {
        let (state, detail) = match state {
            Seal::Missing => (LinkState::Missing, "the file is gone"),
            Seal::BrokenSeal => (LinkState::Edited, "its entry in receipts.json was changed"),
            _ if receipts.rewritten.contains(name) => {
                (LinkState::Edited, "sealed lines were changed, and it was sealed again")
            }
            Seal::Intact => (LinkState::Intact, ""),
            _ if LOGS.contains(&name) && receipts.is_start_of(dir, name)? => (
                LinkState::Unsealed,
                "lines were added after the seal, by a run that did not finish or by hand",
            ),
            _ => (LinkState::Edited, "it changed after it was sealed"),
        };
        links.push(Link::new(stage_of(name), name, state, detail));
    }
    // Links that were removed from the end of the chain break no later seal, so they are checked
    // for here.
    for name in [PLAN, CORPUS, INDEX].into_iter().chain(LOGS).chain(RESULTS) {
        let link = Link::new(
            stage_of(name),
            name,
            LinkState::Missing,
            "receipts.json has no entry for it",
        );
        links.extend(hash_in(&receipts.chain, name).is_none().then_some(link));
    }
    Ok(links)
}
