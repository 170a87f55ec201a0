//! How a plan's tasks were found. None of it is hashed.

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_provenance::{Claim, Reason};
use ctxlab_tasks::{Dropped, Filters, Funnel};
use serde::{Deserialize, Serialize};

use crate::checks::NoteLines;

/// By task, the place at which the ranker alone first lists a gold file.
pub(crate) type Ranks = BTreeMap<String, usize>;

/// How the tasks were found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Sourcing {
    pub(crate) mined: Vec<Mined>,
    /// The tasks whose fix was looked for, and not found, in what their runs see.
    pub(crate) fixes_checked: usize,
    /// The tasks that were left out because their fix is in reach, and where each fix is.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) in_reach: BTreeMap<String, String>,
    /// The plans that had seen any of the held-out tasks when this one was made.
    pub(crate) held_out_seen_by: BTreeSet<String>,
    /// Why the tasks ask for files, where the spec would have had repairs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fallback: Option<String>,
    /// How many changes mining passed over, because the notes do not fit their commits.
    pub(crate) unfit: usize,
    /// By task, the paths and scripts that the notes rely on and its commit lacks. These tasks are not
    /// in the plan, unless they have runs or too few others are left.
    pub(crate) stale: BTreeMap<String, Vec<String>>,
    /// The commands of the arms' notes, as they were tried in the agent's sandbox.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) commands: Vec<Claim>,
    /// The notes that checks cite, where a program answers.
    #[serde(skip_serializing_if = "NoteLines::is_empty")]
    pub(crate) notes: NoteLines,
    /// For the localisation study: where the ranker alone first lists a gold file.
    pub(crate) ranks: Ranks,
}

impl Sourcing {
    /// The commands of the notes that work in the agent's sandbox.
    pub(crate) fn working_commands(&self) -> impl Iterator<Item = &Claim> {
        self.commands.iter().filter(|claim| matches!(claim.reason, None | Some(Reason::Slow)))
    }
}

/// One history that was mined.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mined {
    pub(crate) repo: String,
    pub(crate) head: String,
    /// As they were applied.
    pub(crate) filters: Filters,
    pub(crate) funnel: Funnel,
}

impl Mined {
    /// How many fixes were lost because their tests could not be run, if that is more than were kept.
    pub(crate) fn mostly_untestable(&self) -> Option<usize> {
        let reasons = [Dropped::SetupFailed, Dropped::TestsDoNotRun, Dropped::NotTried];
        let lost = reasons.iter().filter_map(|reason| self.funnel.dropped.get(reason)).sum();
        (lost > self.funnel.kept).then_some(lost)
    }
}
