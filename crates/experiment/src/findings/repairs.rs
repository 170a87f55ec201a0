//! What the tasks' tests say beyond the score: who edited them, and whether they could run.

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_grader::{Repair, RepairOutcome};
use ctxlab_report::TextTable;
use ctxlab_stats::Guard;
use ctxlab_tasks::Task;
use ctxlab_words::count;

use crate::evidence::{Doubt, Evidence, InvalidReason, figure, some};
use crate::ledger::{Cell, Ledger};
use crate::plan::Plan;

pub(super) fn add(ledger: &Ledger, evidence: &mut Evidence) {
    in_reach(ledger.plan, evidence);
    let tested: Vec<(&Cell, &Repair)> =
        ledger.cells.iter().filter_map(|cell| Some((cell, cell.repair.as_deref()?))).collect();
    if tested.is_empty() {
        let guards = [Guard::TestsEdited, Guard::TestsBroken];
        evidence
            .findings
            .extend(guards.map(|guard| guard.not_applicable("No run was graded by tests.")));
        return;
    }
    broken(ledger, &tested, evidence);

    let header =
        ["Arm", "Runs tested", "Passed", "Changed nothing", "Edited tests", "Lines changed"];
    let note = "Each patch was tested on a fresh checkout. Lines changed is a mean over the runs.";
    let (mut table, mut editors) = (TextTable::new("Patches", header).note(note), Vec::new());
    for arm in ledger.plan.spec().arm_names() {
        let own: Vec<&Repair> =
            tested.iter().filter(|(cell, _)| cell.arm == arm).map(|(_, repair)| *repair).collect();
        let runs = |holds: fn(&Repair) -> bool| own.iter().filter(|repair| holds(repair)).count();
        let edited = runs(|repair| !repair.tests_edited.is_empty());
        let counts = [
            own.len(),
            runs(|repair| repair.outcome == RepairOutcome::Passed),
            runs(|repair| repair.size.files == 0),
            edited,
        ];
        let lines: usize = own.iter().map(|repair| repair.size.added + repair.size.removed).sum();
        let mean = figure((!own.is_empty()).then(|| lines as f64 / own.len() as f64), 1);
        table.push([arm.to_owned()].into_iter().chain(counts.map(|n| n.to_string())).chain([mean]));
        let files: BTreeSet<&String> = own.iter().flat_map(|repair| &repair.tests_edited).collect();
        editors.extend((edited > 0).then(|| {
            format!(
                "{edited} of {} runs under `{arm}` ({})",
                own.len(),
                some(files.into_iter().cloned(), ", ")
            )
        }));
    }
    evidence.findings.push(if editors.is_empty() {
        Guard::TestsEdited.passed("No run edited the tests or their configuration.")
    } else {
        Guard::TestsEdited.fired(format!(
            "{} edited tests or their configuration. Those edits were undone before grading.",
            editors.join(" and ")
        ))
    });
    evidence.show(table);
}

/// Such tasks are in no plan, so all that is left is to name them.
fn in_reach(plan: &Plan, evidence: &mut Evidence) {
    let (guard, found) = (Guard::FixInReach, &plan.sourcing.in_reach);
    let has_fix = |task: &Task| task.test.is_some() && task.fix_patch.is_some();
    let places = some(found.iter().map(|(task, place)| format!("`{task}`: {place}")), "; ");
    evidence.findings.push(if !found.is_empty() {
        let tasks = count(found.len(), "task");
        guard.fired(format!(
            "An agent could have read the fix of {tasks}, so none of those is run ({places})."
        ))
    } else if plan.version.searches_for_fixes() && plan.tasks().iter().any(has_fix) {
        guard
            .passed("Each known fix was looked for in the notes, the checkout and the environment.")
    } else {
        guard.not_applicable("No task with tests was searched for a known fix.")
    });
    if plan.tasks().is_empty() {
        evidence.voids.push(InvalidReason::new(
            "An agent could read the fix of every task",
            "test notes from before those fixes with the arm's `rev`, or give other tasks",
        ));
    }
}

/// A task is left out only if none of its runs has a score. Where some have, the others count as
/// missing, since leaving the task out would then depend on how the arms did.
fn broken(ledger: &Ledger, tested: &[(&Cell, &Repair)], evidence: &mut Evidence) {
    let (mut causes, mut scored) = (BTreeMap::new(), BTreeSet::new());
    for (cell, repair) in tested {
        if let RepairOutcome::Broken { cause, .. } = &repair.outcome {
            causes.entry(&cell.task.id).or_insert(cause);
        } else {
            scored.insert(&cell.task.id);
        }
    }
    let Some((task, cause)) = causes.first_key_value() else {
        evidence
            .findings
            .push(Guard::TestsBroken.passed("Every failure was checked against a control run."));
        return;
    };
    let cause = cause.split_whitespace().collect::<Vec<_>>().join(" ");
    let problem =
        format!("The tests of {} cannot run (`{task}`: {cause})", count(causes.len(), "task"));
    evidence
        .findings
        .push(Guard::TestsBroken.fired(format!("{problem}. The same command runs them again.")));
    let tasks: Vec<String> =
        causes.keys().filter(|id| !scored.contains(*id)).map(|&id| id.clone()).collect();
    if tasks.len() as f64
        > ledger.plan.spec().rule.failure_limit * (tasks.len() + scored.len()) as f64
    {
        evidence.voids.push(InvalidReason::new(
            problem,
            "mend that and run the same command again, which repeats the tests and no run",
        ));
    }
    evidence.doubts.extend((!tasks.is_empty()).then_some(Doubt {
        guard: Guard::TestsBroken,
        tasks,
        left_out: true,
    }));
}
