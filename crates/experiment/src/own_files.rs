//! Recognises what ctxlab itself wrote, wherever it was put. Such files hold answers and results,
//! so none may enter a corpus or a checkout.

use std::collections::HashMap;
use std::sync::Mutex;

use ctxlab_corpus::Corpus;
use ctxlab_packer::{Framing, Manifest};

use crate::error::Result;

/// How much of a file's start is searched.
const HEAD: usize = 2048;

const BEGINNINGS: [&str; 3] = [
    "# A ctxlab experiment.",
    "task_id,arm,replicate,score,tokens,",
    "{\"version\":1,\"checkouts\":",
];

/// A report names ctxlab as its generator. A report from the first release does not, and is
/// recognised by its content security policy.
const PAGE_MARKS: [&str; 2] = [
    "<meta name=\"generator\" content=\"ctxlab\">",
    "script-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'\">",
];

/// Remembers its answer for each content, since neighbouring commits share nearly every file.
#[derive(Default)]
pub(crate) struct OwnFiles(Mutex<HashMap<[u8; 32], bool>>);

impl OwnFiles {
    /// The paths in `corpus` of the single files that ctxlab wrote.
    pub(crate) fn among(&self, corpus: &Corpus) -> Result<Vec<String>> {
        let mut known = ctxlab_io::lock(&self.0);
        let mut paths = Vec::new();
        for file in corpus.files() {
            let is_own = match known.get(&file.id()) {
                Some(&is_own) => is_own,
                None => *known.entry(file.id()).or_insert(is_own(&corpus.read(file)?)),
            };
            paths.extend(is_own.then(|| file.path().to_owned()));
        }
        Ok(paths)
    }
}

/// The folders of experiments in `corpus`, such as a sibling shard's.
pub(crate) fn experiments(corpus: &Corpus) -> impl Iterator<Item = String> {
    let is_experiment = |folder: &&str| {
        let holds = |name: &&str| corpus.get(&format!("{folder}/{name}")).is_some();
        ["plan.json", "runs.jsonl", "receipts.json"].iter().any(holds)
    };
    (corpus.files().iter())
        .filter_map(|file| file.path().strip_suffix("/packets/index.json"))
        .filter(is_experiment)
        .map(str::to_owned)
}

fn is_own(text: &str) -> bool {
    let head = &text[..text.floor_char_boundary(HEAD)];
    let first_line = text.lines().next().unwrap_or_default();
    let mut beginnings = BEGINNINGS.iter().chain(Framing::MARKERS).chain([&Manifest::MARKER]);
    let has_keys = |text: &str, keys: &[&str]| {
        text.starts_with('{') && keys.iter().all(|key| text.contains(&format!("\"{key}\":")))
    };
    // A spreadsheet may have saved the sheet again, with quotes or another separator.
    let columns = first_line.split([',', ';', '\t']).map(|name| name.trim_matches('"'));
    beginnings.any(|start| head.starts_with(start))
        || (head.starts_with("<!doctype") && PAGE_MARKS.iter().any(|mark| head.contains(mark)))
        || head.lines().take(3).any(|line| line == "<!-- ctxlab report -->")
        || columns.take(4).eq(["id", "question", "criteria", "answer"])
        || has_keys(first_line, &["id", "question", "format"])
        || has_keys(first_line, &["version", "task", "arm", "replicate"])
        || has_keys(head, &["version", "hash", "amendments"])
        || has_keys(head, &["same_decision", "gradings"])
        || head
            .lines()
            .any(|line| line.starts_with("Answered by ") && line.contains(" runs, plan "))
        || has_keys(head, &["plan_hash"])
        || has_keys(head, &["stats_version"])
}

#[cfg(test)]
mod tests {
    use super::is_own;

    #[test]
    fn a_sheet_is_known_after_a_spreadsheet_saved_it() {
        assert!(is_own("\"id\";\"question\";\"criteria\";\"answer\";\"score\"\r\n1;a;b;c;0,5\r\n"));
    }

    #[test]
    fn a_project_s_own_data_is_not_taken_for_ours() {
        for text in ["id,question,answer\n", "{\"id\":1,\"question\":\"Why?\"}\n", "plan_hash = 1"]
        {
            assert!(!is_own(text), "{text}");
        }
    }
}
