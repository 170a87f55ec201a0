//! What a stage has to say beside the verdict.

use ctxlab_report::TextTable;
use ctxlab_stats::{Finding, Guard};
use serde::{Deserialize, Serialize};

/// The titles of the tables that the report places by name.
pub(crate) const SPENDING: &str = "Total spending";
pub(crate) const PACKETS: &str = "Packets";
pub(crate) const DELIVERY: &str = "What was delivered, and what was used";
pub(crate) const TOOL_CALLS: &str = "Tool calls";

/// The stages' contributions to the verdict, derived from the folder alone.
#[derive(Debug, Default)]
pub(crate) struct Evidence {
    pub(crate) findings: Vec<Finding>,
    /// Tasks that a guard puts in doubt.
    pub(crate) doubts: Vec<Doubt>,
    /// Reasons why the experiment cannot answer its question, the most basic first.
    pub(crate) voids: Vec<InvalidReason>,
    /// Sentences on what weakens this experiment in particular.
    pub(crate) limits: Vec<String>,
    /// Sentences on what no experiment of its design can show. They follow the other limits.
    pub(crate) design_limits: Vec<String>,
    /// The report's tables.
    pub(crate) sections: Vec<TextTable>,
}

impl Evidence {
    /// Adds a table to the report, unless it has no rows.
    pub(crate) fn show(&mut self, table: TextTable) {
        self.sections.extend((!table.is_empty()).then_some(table));
    }
}

/// Why a verdict is invalid.
#[derive(Clone, Debug)]
pub(crate) struct InvalidReason {
    /// The cause, worded as the start of a sentence.
    pub(crate) cause: String,
    /// The remedy, which ends that sentence after a semicolon.
    pub(crate) remedy: String,
    /// The candidate whose comparison it voids; `None` for all.
    pub(crate) candidate: Option<String>,
}

impl InvalidReason {
    pub(crate) fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into(), candidate: None }
    }

    pub(crate) fn of(self, candidate: &str) -> Self {
        Self { candidate: Some(candidate.to_owned()), ..self }
    }
}

/// Tasks that the result is given both with and without.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Doubt {
    pub(crate) guard: Guard,
    pub(crate) tasks: Vec<String>,
    /// Whether the headline leaves these tasks out.
    pub(crate) left_out: bool,
}

/// A figure for a table; one that does not exist is a dash, never 0.
pub(crate) fn figure(value: Option<f64>, decimals: usize) -> String {
    value.map_or("-".into(), |value| format!("{value:.decimals$}"))
}

/// The first few of `items`, and how many more there are.
pub(crate) fn some(items: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    const SHOWN: usize = 5;
    let more = items.len().saturating_sub(SHOWN);
    let shown = items.take(SHOWN).chain((more > 0).then(|| format!("and {more} more")));
    shown.collect::<Vec<_>>().join(separator)
}
