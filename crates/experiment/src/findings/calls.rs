//! How often each tool was really called. A tool that the model ignored has not been tested.

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_report::TextTable;
use serde::{Deserialize, Serialize};

use crate::evidence::{Evidence, TOOL_CALLS};
use crate::ledger::{Ledger, ToolUse};

/// One arm's use of one tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ToolCalls {
    arm: String,
    tool: String,
    calls: usize,
    refused: usize,
    runs: usize,
}

pub(super) fn add(ledger: &Ledger, evidence: &mut Evidence) -> Vec<ToolCalls> {
    let header = ["Arm", "Tool", "Calls", "Refused", "Runs that called it"];
    let note = "A tool that was offered and never called was not tested.";
    let (mut table, mut listed) = (TextTable::new(TOOL_CALLS, header).note(note), Vec::new());
    for ((arm, tool), &ToolUse { calls, refused, runs }) in &ledger.tally.calls {
        let counts = [calls, refused, runs].map(|count| count.to_string());
        table.push([arm.clone(), tool.clone()].into_iter().chain(counts));
        listed.push(ToolCalls { arm: arm.clone(), tool: tool.clone(), calls, refused, runs });
    }
    evidence.show(table);
    evidence.limits.extend(untested(&listed).map(|arm| {
        format!(
            "No call to a tool that sets `{arm}` apart succeeded, so those tools were not tested."
        )
    }));
    listed
}

/// The arms that have tools which some other arm lacks, and got no result from any of them.
fn untested(all: &[ToolCalls]) -> impl Iterator<Item = &String> {
    let arms: BTreeSet<&String> = all.iter().map(|calls| &calls.arm).collect();
    let mut results = BTreeMap::<&String, usize>::new();
    for ToolCalls { arm, tool, calls, refused, .. } in all {
        if all.iter().filter(|other| other.tool == *tool).count() < arms.len() {
            *results.entry(arm).or_default() += calls - refused;
        }
    }
    results.into_iter().filter_map(|(arm, results)| (results == 0).then_some(arm))
}
