//! `receipts.json`: a hash chain over an experiment's files, in the order they were made.

mod links;
pub(crate) mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead as _, BufReader, Read as _};
use std::path::Path;

use ctxlab_provenance::{Chain, Citation};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::folder::{Folder, read_document, write_document};
use crate::ledger::CHECK;
use crate::observer::Warning;
use crate::packets::Packets;
use crate::plan::Plan;
use crate::spec::MECHANICAL;

pub use self::links::{Link, LinkState};
pub(crate) use self::links::{STAGES, sealed};

const VERSION: u32 = 1;
const FILE: &str = "receipts.json";

const PLAN: &str = "plan.json";
/// The name of the one link that is not a file. It covers each task's corpus hash, as the packets'
/// index records it.
const CORPUS: &str = "corpus";
const INDEX: &str = "packets/index.json";
const GRADES: &str = "grades.jsonl";
const LOGS: [&str; 2] = ["runs.jsonl", GRADES];
const REPORT: &str = "report.html";
const RESULTS: [&str; 3] = ["scores.csv", "verdict.json", REPORT];

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Receipts {
    version: u32,
    /// The release that reached the verdict.
    ctxlab: String,
    plan_hash: String,
    /// The task file and the arms' files, relative to the spec.
    pub(crate) inputs: Vec<Citation>,
    /// The logs' lengths, which tell a log that grew from one that was edited.
    lengths: BTreeMap<String, u64>,
    /// Logs whose sealed part had changed by a later seal. Sealing again must not hide an edit.
    rewritten: BTreeSet<String>,
    pub(crate) chain: Chain,
}

/// Seals what `folder` holds now.
pub(crate) fn seal(plan: &Plan, folder: &Folder) -> Result<()> {
    let earlier = Receipts::load(folder)?;
    let packets = Packets::load_index(folder)?;
    let dir = folder.path();
    let mut chain = Chain::new();
    chain.push_file(dir, PLAN)?;
    chain.push(CORPUS, corpus_hash(&packets));
    chain.push_file(dir, INDEX)?;
    let given = packets.tasks.values().flat_map(|task| task.arms.values());
    let texts: BTreeSet<&String> = given.map(|packet| &packet.hash).collect();
    for hash in texts.into_iter().filter(|hash| !hash.is_empty()) {
        chain.push_file(dir, &format!("packets/{hash}.txt"))?;
    }
    let (mut lengths, mut rewritten) = (BTreeMap::new(), BTreeSet::new());
    for log in LOGS {
        chain.push_file(dir, log)?;
        let path = dir.join(log);
        lengths
            .insert(log.to_owned(), fs::metadata(&path).map_err(Error::file("read", &path))?.len());
        if let Some(earlier) = &earlier
            && (earlier.rewritten.contains(log) || !earlier.is_start_of(dir, log)?)
        {
            rewritten.insert(log.to_owned());
        }
    }
    for result in RESULTS {
        chain.push_file(dir, result)?;
    }
    // The earlier receipts on the inputs are kept, so that grading months later does not record
    // today's files as those of the runs.
    let is_same_study = |earlier: &Receipts| {
        earlier.plan_hash == plan.hash && hash_in(&earlier.chain, INDEX) == hash_in(&chain, INDEX)
    };
    let inputs = earlier.filter(is_same_study).map_or_else(|| sources::inputs(plan), |e| e.inputs);
    let (ctxlab, plan_hash) = (env!("CARGO_PKG_VERSION").to_owned(), plan.hash.clone());
    Receipts { version: VERSION, ctxlab, plan_hash, inputs, lengths, rewritten, chain }.save(folder)
}

/// Moves the grades that were added or edited after the seal into a file of their own, so that they are made
/// again. Nothing shows whether they came from ctxlab or from an editor.
pub(crate) fn set_aside_unsealed_grades(folder: &Folder) -> Result<Option<Warning>> {
    let (Some(receipts), path) = (Receipts::load(folder)?, folder.grades()) else {
        return Ok(None);
    };
    let is_as_sealed = |file: fs::Metadata| file.len() == receipts.length_of(GRADES);
    if !path.exists()
        || (fs::metadata(&path).is_ok_and(is_as_sealed)
            && receipts.is_start_of(folder.path(), GRADES)?)
    {
        return Ok(None);
    }
    let log = fs::read(&path).map_err(Error::file("read", &path))?;
    let (kept, aside, problem) = if receipts.is_start_of(folder.path(), GRADES)? {
        let (sealed, added) = log.split_at(log.len().min(receipts.length_of(GRADES) as usize));
        (
            sealed.to_vec(),
            added,
            "grades that were added after the seal do not count, and were moved",
        )
    } else {
        // Judges' grades are kept, because they were paid for and never decide the verdict.
        let decides = |line: &&[u8]| {
            serde_json::from_slice::<serde_json::Value>(line).is_ok_and(|line| {
                [MECHANICAL, CHECK].iter().any(|name| line["grading"] == *name)
                    && line["version"] == 1
            })
        };
        let others = log.split_inclusive(|&byte| byte == b'\n').filter(|line| !decides(line));
        (
            others.flatten().copied().collect(),
            &log[..],
            "the sealed grades were edited, so they are made again; the old ones were copied",
        )
    };
    if aside.is_empty() {
        return Ok(None);
    }
    let copy =
        folder.path().join(format!("unsealed-grades-{:.8}.jsonl", blake3::hash(aside).to_string()));
    ctxlab_io::write_atomic(&copy, aside)?;
    ctxlab_io::write_verbatim(&path, &kept)?;
    Ok(Some(Warning::new(format!("{problem} to `{}`", copy.display()))))
}

/// How many lines of the folder's grades a seal covers. A folder that was never sealed keeps all.
pub(crate) fn sealed_grade_lines(folder: &Folder) -> Result<usize> {
    let (Some(receipts), path) = (Receipts::load(folder)?, folder.grades()) else {
        return Ok(usize::MAX);
    };
    let log = File::open(&path).map_err(Error::file("read", &path))?;
    Ok(BufReader::new(log.take(receipts.length_of(GRADES))).split(b'\n').count())
}

/// Whether `page` can be written as the folder's report without breaking a seal.
pub(crate) fn admits_report(folder: &Folder, page: &str) -> Result<bool> {
    let receipts = Receipts::load(folder)?;
    let sealed = receipts.as_ref().and_then(|receipts| hash_in(&receipts.chain, REPORT));
    Ok(sealed.is_none_or(|sealed| sealed == blake3::hash(page.as_bytes()).to_hex().as_str()))
}

impl Receipts {
    /// `None` if the folder was never sealed.
    pub(crate) fn load(folder: &Folder) -> Result<Option<Self>> {
        folder.receipts().exists().then(|| read_document(&folder.receipts(), VERSION)).transpose()
    }

    pub(crate) fn save(&self, folder: &Folder) -> Result<()> {
        write_document(&folder.receipts(), self)
    }

    fn length_of(&self, log: &str) -> u64 {
        self.lengths.get(log).copied().unwrap_or(0)
    }

    /// Whether the log still starts with what was sealed.
    fn is_start_of(&self, dir: &Path, log: &str) -> Result<bool> {
        let (path, length) = (dir.join(log), self.length_of(log));
        let hash = File::open(&path)
            .and_then(|file| Ok(blake3::Hasher::new().update_reader(file.take(length))?.finalize()))
            .map_err(Error::file("read", &path))?;
        Ok(hash_in(&self.chain, log) == Some(hash.to_hex().as_str()))
    }
}

fn hash_in<'a>(chain: &'a Chain, name: &str) -> Option<&'a str> {
    chain.links().iter().find(|link| link.name == name).map(|link| link.hash.as_str())
}

fn corpus_hash(packets: &Packets) -> String {
    let mut hasher = blake3::Hasher::new();
    for (id, task) in &packets.tasks {
        hasher.update(format!("{id}\0{}\0", task.corpus).as_bytes());
    }
    hasher.finalize().to_string()
}
