//! What every harness's results are read into.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ctxlab_runner::{Cause, Evidence, UpstreamError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Harness {
    Inspect,
    Promptfoo,
    Harbor,
}

/// The runs that one file or job has of one model, provider or agent.
#[derive(Debug)]
pub(crate) struct ArmRuns {
    pub(crate) harness: Harness,
    pub(crate) file: PathBuf,
    /// The path that the caller gave, which is `file` or a folder that holds it.
    pub(crate) given: PathBuf,
    /// The position of `given` among the paths, and the name that came with it.
    pub(crate) argument: usize,
    pub(crate) given_name: Option<String>,
    /// The arm's name, unless another part makes it ambiguous.
    pub(crate) arm: String,
    /// The agent that drove the model, or empty.
    pub(crate) agent: String,
    /// The set within which ids are unique (an Inspect task), or empty.
    pub(crate) suite: String,
    /// What the attempts at one Inspect evaluation share, and when this one began.
    pub(crate) attempt: Option<(String, jiff::Timestamp)>,
    pub(crate) runs: Vec<Run>,
    pub(crate) notes: Vec<String>,
}

impl ArmRuns {
    pub(crate) fn new(harness: Harness, file: &Path, arm: String, runs: Vec<Run>) -> Self {
        Self {
            harness,
            file: file.to_owned(),
            given: file.to_owned(),
            argument: 0,
            given_name: None,
            arm,
            agent: String::new(),
            suite: String::new(),
            attempt: None,
            runs,
            notes: Vec::new(),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Run {
    pub(crate) id: String,
    /// Inspect's epoch, or 0.
    pub(crate) epoch: u32,
    /// `None` for a run that never began.
    pub(crate) wording: Option<TaskText>,
    pub(crate) scores: BTreeMap<String, Score>,
    pub(crate) end: Ending,
    pub(crate) retried: bool,
    pub(crate) spent: Spent,
}

/// What shows whether two runs with one id had the same task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TaskText {
    pub(crate) question: String,
    pub(crate) answer: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Score {
    Number(f64),
    /// The scorer gave no result.
    Missing,
    /// A value with no agreed number, which is an error only if this score is chosen.
    Other(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Ending {
    #[default]
    Normal,
    /// The agent's own limit or fault ended the run, so its scores stand.
    Limit(String),
    /// Something else ended it, so whatever scores it has say nothing about the arm.
    Error(String),
}

impl Ending {
    /// The ending of a run that a harness scored although it ended early.
    pub(crate) fn of(evidence: &Evidence) -> Self {
        let label = excerpt(&evidence.message);
        if evidence.cause() == Cause::Arm { Self::Limit(label) } else { Self::Error(label) }
    }

    /// The ending of a run that gave this answer, which may be no more than a provider's error.
    pub(crate) fn of_answer(answer: &str) -> Self {
        let failed = |error: UpstreamError| Self::of(&Evidence::of_request(error).after_work(true));
        UpstreamError::in_answer(answer).map_or(Self::Normal, failed)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spent {
    pub(crate) tokens: Option<f64>,
    pub(crate) cost: Option<f64>,
    pub(crate) seconds: Option<f64>,
    /// Whether the harness replayed a reply from its own cache, which hides some of the above.
    pub(crate) is_replayed: bool,
}

impl Spent {
    /// Its cost, if that is known. Harnesses write 0 for a model whose prices they lack.
    pub(crate) fn known_cost(self) -> Option<f64> {
        self.cost.filter(|&cost| cost != 0.0 || self.tokens == Some(0.0))
    }
}

/// The sum of `amounts`, unless there are none or one is unknown.
pub(crate) fn total(amounts: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    amounts.into_iter().reduce(|sum, amount| Some(sum? + amount?))?
}

/// The start of `text` on one line, safe to print in a terminal.
pub(crate) fn excerpt(text: &str) -> String {
    const WIDTH: usize = 60;
    let line = text.trim().lines().next().unwrap_or_default();
    let start: String = line.chars().filter(|c| !c.is_control()).take(WIDTH).collect();
    if line.chars().count() > WIDTH { start + "…" } else { start }
}
