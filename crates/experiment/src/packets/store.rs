//! `packets/`: each distinct text once, and an index of who got which.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use ctxlab_io::secrets;
use ctxlab_packer::PartSummary;
use ctxlab_runner::Usage;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, ensure};
use crate::folder::{Folder, read_document, write_document};
use crate::plan::Plan;
use crate::sections::Sections;

const VERSION: u32 = 1;

/// What one arm hands over for one task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ArmPacket {
    /// Names the file that holds the text; empty if there is no packet.
    pub(crate) hash: String,
    #[serde(skip)]
    pub(crate) text: Arc<str>,
    pub(crate) tokens: usize,
    /// The tokens of the notes that its agent loads itself, which are in no packet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) native_tokens: Option<usize>,
    /// In the unit of the budget.
    pub(crate) size: usize,
    pub(crate) parts: Vec<PartSummary>,
    /// The hash of the corpus as the arm sees it.
    pub(crate) view: String,
    /// How many of the task's gold files the text names.
    pub(crate) gold_named: usize,
    /// The parts of the answer that its written text gives away.
    pub(crate) gives_away: Vec<String>,
    /// The files that it cites and that have changed or gone since.
    pub(crate) stale: Vec<String>,
    /// Present once the arm's reranker has been asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rerank: Option<Reranking>,
}

/// One task's packets, and what the guards need to know of its corpus.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TaskPackets {
    /// The hash of its corpus.
    pub(crate) corpus: String,
    pub(crate) gold_files: usize,
    /// The words that its question shares with a gold file's path, if few paths have them.
    pub(crate) rare_words: BTreeSet<String>,
    /// The other words that they share.
    pub(crate) common_words: BTreeSet<String>,
    pub(crate) arms: BTreeMap<String, ArmPacket>,
    /// Rerankings that were paid for and that an amendment has replaced, each with its arm.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) replaced: Vec<(String, Reranking)>,
}

/// The packets of an experiment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Packets {
    version: u32,
    pub(crate) tasks: BTreeMap<String, TaskPackets>,
    /// In a study of sections, the notes as they were divided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sections: Option<Sections>,
    /// Sentences on the parts of the arms' set-up that no run tests.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) untested: BTreeSet<String>,
}

pub(crate) fn hash_of(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..32].to_owned()
}

/// What the index calls the packet of one run in a study of sections.
pub(super) fn run_name(arm: &str, replicate: u32) -> String {
    format!("{arm} #{replicate}")
}

fn text_path(folder: &Folder, hash: &str) -> PathBuf {
    folder.packets().join(format!("{hash}.txt"))
}

fn index_path(folder: &Folder) -> PathBuf {
    folder.packets().join("index.json")
}

impl Packets {
    pub(super) fn new(tasks: BTreeMap<String, TaskPackets>) -> Self {
        Self { version: VERSION, tasks, sections: None, untested: BTreeSet::new() }
    }

    /// The packet of a task and an arm that these packets were built for.
    pub(crate) fn get(&self, task_id: &str, arm: &str) -> &ArmPacket {
        &self.tasks[task_id].arms[arm]
    }

    /// The packet of a task and an arm, or `None` if a stored index lacks it.
    pub(crate) fn find(&self, task: &str, arm: &str) -> Option<&ArmPacket> {
        self.tasks.get(task)?.arms.get(arm)
    }

    /// The packet of one run. It is its arm's, except in a study of sections.
    pub(crate) fn of_run(&self, task: &str, arm: &str, replicate: u32) -> Option<&ArmPacket> {
        self.sections
            .as_ref()
            .map_or_else(|| self.find(task, arm), |_| self.find(task, &run_name(arm, replicate)))
    }

    pub(crate) fn save(&self, plan: &Plan, folder: &Folder) -> Result<()> {
        let planned = plan.tasks().iter().filter_map(|task| self.tasks.get_key_value(&task.id));
        let tasks = planned.map(|(id, task)| (id.clone(), task.clone())).collect();
        let planned = Self {
            sections: self.sections.clone(),
            untested: self.untested.clone(),
            ..Self::new(tasks)
        };
        let given = planned.tasks.values().flat_map(|task| task.arms.values());
        let texts: BTreeMap<_, _> = given.map(|packet| (&packet.hash, &packet.text)).collect();
        for (hash, text) in texts.into_iter().filter(|(hash, _)| !hash.is_empty()) {
            let path = text_path(folder, hash);
            if !fs::read(&path).is_ok_and(|stored| stored == *secrets::mask(text.as_bytes())) {
                ctxlab_io::write_atomic(&path, text.as_bytes())?;
            }
        }
        write_document(&index_path(folder), &planned)
    }

    /// The index alone, with every text empty.
    pub(crate) fn load_index(folder: &Folder) -> Result<Self> {
        read_document(&index_path(folder), VERSION)
    }

    /// The index with its texts, each checked against its hash.
    pub(crate) fn load(folder: &Folder) -> Result<Self> {
        let mut packets = Self::load_index(folder)?;
        let mut texts = HashMap::<String, Arc<str>>::new();
        let given = packets.tasks.values_mut().flat_map(|task| task.arms.values_mut());
        for packet in given.filter(|packet| !packet.hash.is_empty()) {
            if !texts.contains_key(&packet.hash) {
                let path = text_path(folder, &packet.hash);
                let text = fs::read(&path).ok();
                let text =
                    text.and_then(|text| String::from_utf8(secrets::unmask(&text).into()).ok());
                // Only the receipts can vouch for a text with a secret that this process lacks.
                let text = text.filter(|text| {
                    hash_of(text) == packet.hash || secrets::is_masked(text.as_bytes())
                });
                let text = text.ok_or_else(|| {
                    let problem = format!("`{}` is missing or was edited", path.display());
                    Error::new(problem, "run the experiment again to rewrite it")
                })?;
                texts.insert(packet.hash.clone(), text.into());
            }
            packet.text = Arc::clone(&texts[&packet.hash]);
        }
        Ok(packets)
    }

    /// Adds another shard's packets. Shards that both have a task must agree on it.
    pub(crate) fn merge(&mut self, other: Self) -> Result<()> {
        for (id, task) in other.tasks {
            ensure!(
                self.tasks.get(&id).is_none_or(|own| *own == task),
                format!("two folders hold different packets for task `{id}`"),
                "run them on the same files, with the same version of ctxlab"
            );
            self.tasks.insert(id, task);
        }
        Ok(())
    }
}

/// How one map was reranked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reranking {
    /// A hash of the model's settings, the question and the map before reranking.
    pub(crate) key: String,
    pub(crate) tokens: Usage,
    /// By the reranker's prices, if it has any.
    pub(crate) cost: Option<f64>,
    pub(crate) seconds: f64,
    /// Why the ranker's own order was kept.
    pub(crate) warning: Option<String>,
    /// The model gave no reply at all, so the arm did not get its treatment on this task.
    pub(crate) unanswered: bool,
    /// The optional fields that its server refused, and that the request went without.
    pub(crate) dropped: Vec<String>,
}

impl ArmPacket {
    /// Whether a reranker has replied, usefully or not.
    pub(crate) fn is_reranked(&self) -> bool {
        self.rerank.as_ref().is_some_and(|own| !own.unanswered)
    }
}

impl TaskPackets {
    pub(crate) fn rerankings(&self) -> impl Iterator<Item = (&String, &Reranking)> {
        self.arms.iter().filter_map(|(arm, packet)| Some((arm, packet.rerank.as_ref()?)))
    }
}

impl Packets {
    /// Each reranking that was paid for, with its arm. Those that were replaced are included.
    pub(crate) fn rerankings(&self) -> impl Iterator<Item = (&String, &Reranking)> {
        self.tasks.values().flat_map(|task| {
            task.rerankings().chain(task.replaced.iter().map(|(arm, spent)| (arm, spent)))
        })
    }
}
