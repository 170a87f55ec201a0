//! Says why a folder of the first release no longer has the verdict that it had.

use std::fs;

use serde::Deserialize;

use super::Verdict;
use crate::error::{Error, Result};
use crate::folder::{Folder, Format, read_document};
use crate::ledger::Ledger;

#[derive(Deserialize)]
struct Stored {
    version: Format,
    plan_hash: String,
    complete: bool,
    outcome: ctxlab_stats::Outcome,
    decision: ctxlab_stats::Decision,
    reason: String,
}

/// Keeps a verdict of format 1 beside the one that is about to replace it.
pub(crate) fn keep_first_verdict(folder: &Folder) -> Result<()> {
    let (path, stored) = (folder.verdict(), read_document::<Stored>(&folder.verdict(), u32::MAX));
    if stored.is_ok_and(|stored| stored.version == Format::V1) {
        let bytes = fs::read(&path).map_err(Error::file("read", &path))?;
        ctxlab_io::write_atomic(&folder.first_verdict(), &bytes)?;
    }
    Ok(())
}

/// A sentence that explains the change, if `verdict` concludes differently from the verdict that
/// was kept.
pub(super) fn correction(ledger: &Ledger, verdict: &Verdict) -> Option<String> {
    let first: Stored = read_document(&ledger.folder.first_verdict(), u32::MAX).ok()?;
    let stats = &verdict.stats;
    let has_changed = first.complete
        && first.plan_hash == verdict.plan_hash
        && (first.outcome, first.decision) != (stats.outcome, stats.decision);
    let why = if stats.advice == ctxlab_stats::Advice::Invalid {
        "This release refuses a conclusion that the experiment cannot support"
    } else if !ledger.tally.faults.is_empty() {
        "That release dropped failed runs or drew them again, while this one grades an arm's own \
         failures and allows for the worst in the rest"
    } else if ledger.plan.tasks().iter().any(|task| task.test.is_some()) {
        "This release runs tests on a whole checkout, and undoes a run's edits to them"
    } else {
        "This release makes `none` a candidate only by name, and allows for the worst in absent runs"
    };
    has_changed.then(|| {
        let Stored { decision, outcome, reason, .. } = first;
        format!("The verdict has changed. An earlier release said {decision} ({outcome}): {reason} {why}.")
    })
}
