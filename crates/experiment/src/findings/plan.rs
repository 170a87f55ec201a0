//! Whether the plan is still the one that was fixed beforehand.

use ctxlab_report::TextTable;
use ctxlab_stats::Guard;

use crate::evidence::Evidence;
use crate::plan::{Amendment, Plan};

pub(super) fn add(plan: &Plan, evidence: &mut Evidence) {
    if plan.amendments.is_empty() {
        let detail = "The plan is the one that was hashed before the first run.";
        evidence.findings.push(Guard::PlanChanged.passed(detail));
        return;
    }
    let mut table = TextTable::new("Amendments", ["Date", "Reason", "Changes", "Verdict before"]).note(
        "The plan changed after results could be seen. Only the first verdict was reached under a \
         rule fixed beforehand.",
    );
    for Amendment { date, reason, changes, verdict, .. } in &plan.amendments {
        let before = verdict.as_ref().map_or("none yet".to_owned(), |past| {
            let decision = || format!("{} ({})", past.decision, past.outcome);
            format!("{}: {}", past.advice.clone().unwrap_or_else(decision), past.reason)
        });
        let changes = changes.join("; ");
        let earlier = verdict.as_ref().map(|_| format!(" The verdict before it was {before}"));
        evidence.findings.push(Guard::PlanChanged.fired(format!(
            "The plan was amended after runs began ({changes}), because: {}.{}",
            reason.trim_end_matches('.'),
            earlier.unwrap_or_default()
        )));
        table.push([date.clone(), reason.clone(), changes, before]);
    }
    evidence.show(table);
}
