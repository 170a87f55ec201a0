//! What one run is given, and how runs are ordered and divided.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use ctxlab_corpus::Corpus;
use ctxlab_sandbox::Checkout;

use crate::text::hash;
use crate::{Error, Native, Tool};

const INSTRUCTIONS: &str = "You answer questions about a code base. Name the files that your \
    answer rests on by their full paths, the most important first. Be brief and exact.";

type MakeCheckout = dyn Fn() -> Result<Checkout, Error> + Send + Sync;

/// The inputs of one run. Cheap to clone.
#[derive(Clone)]
pub struct Job {
    pub(crate) task: String,
    pub(crate) arm: String,
    pub(crate) replicate: u32,
    pub(crate) instructions: Arc<str>,
    pub(crate) question: Arc<str>,
    pub(crate) packet: Arc<str>,
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    pub(crate) corpus: Corpus,
    pub(crate) native: Arc<Native>,
    pub(crate) checkout: Option<Arc<MakeCheckout>>,
    pub(crate) version: String,
    pub(crate) conditions: Option<String>,
}

impl Job {
    /// Replicate 0 of a question, with the default instructions, no packet and no tools.
    /// `task` and `arm` label the run; the model never sees them.
    pub fn new(
        task: impl Into<String>,
        arm: impl Into<String>,
        question: impl Into<Arc<str>>,
        corpus: Corpus,
    ) -> Self {
        Self {
            task: task.into(),
            arm: arm.into(),
            replicate: 0,
            instructions: INSTRUCTIONS.into(),
            question: question.into(),
            packet: "".into(),
            tools: Vec::new(),
            corpus,
            native: Arc::default(),
            checkout: None,
            version: String::new(),
            conditions: None,
        }
    }

    /// The name of its arm.
    pub fn arm(&self) -> &str {
        &self.arm
    }

    /// Its task, arm and replicate.
    pub fn labels(&self) -> (&str, &str, u32) {
        (&self.task, &self.arm, self.replicate)
    }

    /// Sets its runs' [`conditions`](crate::Run::conditions), which are no part of the key.
    #[must_use]
    pub fn conditions(mut self, hash: impl Into<String>) -> Self {
        self.conditions = Some(hash.into());
        self
    }

    /// Sets which repeat this is.
    #[must_use]
    pub fn replicate(mut self, replicate: u32) -> Self {
        self.replicate = replicate;
        self
    }

    /// Replaces the instructions that open the prompt.
    #[must_use]
    pub fn instructions(mut self, instructions: impl Into<Arc<str>>) -> Self {
        self.instructions = instructions.into();
        self
    }

    /// Sets the context that follows the instructions.
    #[must_use]
    pub fn packet(mut self, packet: impl Into<Arc<str>>) -> Self {
        self.packet = packet.into();
        self
    }

    /// Adds tools. One whose name is taken is numbered, as in `search_2`. An external agent
    /// brings its own tools, and gets none of these.
    #[must_use]
    pub fn tools(mut self, tools: impl IntoIterator<Item = Arc<dyn Tool>>) -> Self {
        for tool in tools {
            let tool = crate::tool::beside(tool, &self.tools);
            self.tools.push(tool);
        }
        self
    }

    /// Sets the context that an agent gets through its own configuration.
    #[must_use]
    pub fn native(mut self, native: impl Into<Arc<Native>>) -> Self {
        self.native = native.into();
        self
    }

    /// Gives each attempt a checkout from `make`, in place of one made from the corpus. An agent
    /// works there, and the run's patch is against it.
    ///
    /// `make` is called only when an attempt needs a checkout. It is no part of the key: give
    /// [`version`](Self::version) the template's fingerprint to make it so.
    #[must_use]
    pub fn checkout(
        mut self,
        make: impl Fn() -> Result<Checkout, Error> + Send + Sync + 'static,
    ) -> Self {
        self.checkout = Some(Arc::new(make));
        self
    }

    /// Adds to the key whatever else shapes the answer, such as a hash of an agent's scripts.
    #[must_use]
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.version = version.into();
        self
    }

    /// Probes each of its tools on its corpus, as the driver does before a first run.
    pub fn probe(&self) -> Result<(), Error> {
        self.tools.iter().try_for_each(|tool| self.probe_one(&**tool))
    }

    pub(crate) fn probe_one(&self, tool: &dyn Tool) -> Result<(), Error> {
        tool.probe(&self.corpus).map_err(|error| Error::ToolBroken {
            tool: tool.definition().name.clone(),
            problem: format!("failed its probe on task `{}`: {error}", self.task),
        })
    }

    /// The instructions, then `packet`. They lead the prompt, where a cache can share them.
    pub(crate) fn preamble(&self, packet: &str) -> String {
        if self.packet.is_empty() {
            self.instructions.to_string()
        } else {
            format!("{}\n\n{packet}", self.instructions)
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Job({} × {} × {})", self.task, self.arm, self.replicate)
    }
}

/// Orders the jobs of the task at `position` in the plan: replicate by replicate, with the arms
/// taking turns to go first, so that neither drift nor a warm prompt cache favours one.
///
/// With N arms, each has each place once in every block of N tasks, and once in any N replicates
/// of a task. The arms are shuffled afresh for each block, so that none always follows another.
pub fn counterbalance(mut jobs: Vec<Job>, seed: u64, position: usize) -> Vec<Job> {
    let arms = jobs.iter().map(|job| &job.arm).collect::<HashSet<_>>().len().max(1);
    let block = format!("{seed} {}", position / arms);
    jobs.sort_by_cached_key(|job| (job.replicate, *hash([&*block, &*job.arm]).as_bytes()));
    for round in jobs.chunk_by_mut(|a, b| a.replicate == b.replicate) {
        round.rotate_left((position % arms + round[0].replicate as usize) % round.len());
    }
    jobs
}

/// One of `N` equal parts of an experiment, written `I/N`. All runs of a task go to one shard, so
/// that every paired difference comes from one machine.
///
/// Shards count from 1. `0/N` is read as `N/N`, so a scheduler that counts from 0 covers them too.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Its number, from 1.
    pub fn index(self) -> usize {
        self.index
    }

    /// How many shards there are.
    pub fn count(self) -> usize {
        self.count
    }

    /// Whether the task at this position in the plan, from 0, belongs to the shard.
    pub fn owns(self, position: usize) -> bool {
        position % self.count == self.index - 1
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = |part: &str| part.trim().parse::<usize>().ok();
        match text.split_once('/').and_then(|(i, n)| number(i).zip(number(n))) {
            Some((index, count)) if (1..=100_000).contains(&count) && index <= count => {
                Ok(Self { index: if index == 0 { count } else { index }, count })
            }
            _ => Err(Error::setting(
                format!("`{text}` is not a shard"),
                "write I/N with I from 1 to N, as in 2/8",
            )),
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
