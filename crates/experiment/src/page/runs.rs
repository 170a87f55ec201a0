//! The tasks and the runs that the report's heat map opens.

use ctxlab_grader::{Grade, Repair, RepairOutcome};
use ctxlab_report::Report;
use ctxlab_runner::{Delivery, Run};
use ctxlab_tasks::Task;

use super::steps;
use crate::error::Result;
use crate::ledger::{Cell, Ledger};
use crate::packets::Packets;
use crate::spec::MECHANICAL;

/// Past this many runs, the later replicates get no packet, answer or steps in the page.
const MOST_RUNS: usize = 20_000;

/// Streams the log into the report, which compresses each run as it comes.
pub(super) fn add(report: &mut Report<'_>, ledger: &Ledger) -> Result<()> {
    let (plan, spec) = (ledger.plan, ledger.plan.spec());
    plan.tasks().iter().for_each(|task| add_task(report, task));
    let (packets, replies) = (Packets::load(ledger.folder)?, ledger.replies()?);
    let sections = packets.sections.as_ref().map(|sections| sections.design(plan)).transpose()?;
    let shown = ledger.gradings.iter().filter(|grading| grading.is_shown());
    let gradings: Vec<_> =
        shown.map(|grading| (grading, grading.scores(ledger.cells.len()))).collect();
    let replicates = (MOST_RUNS / (plan.tasks().len() * spec.arms.len()).max(1)).max(1);
    if replicates < spec.replicates as usize {
        report.fact("Past replicate", format!("{replicates}, this page has only scores"));
    }
    for run in ledger.runs(|_, cell| cell.replicate as usize <= replicates)? {
        let (at, run) = run?;
        let (cell, failure) = (&ledger.cells[at], run.failure.as_ref().map(ToString::to_string));
        let mut shown = outcome(cell, &run, failure.as_deref());
        let packet = packets.of_run(&run.task, &run.arm, run.replicate);
        if let Some(packet) = packet.filter(|packet| !packet.text.is_empty()) {
            shown = shown.packet(&packet.text);
        }
        let present = sections.as_ref().and_then(|design| design.present(&run.task, run.replicate));
        if let (Some(sections), Some(present)) = (&packets.sections, present) {
            let had = sections.names().zip(present).filter(|&(_, is_present)| is_present);
            let had = had.map(|(name, _)| name).collect::<Vec<_>>().join(", ");
            shown = shown.fact("Sections", if had.is_empty() { "none" } else { &had });
        }
        for (grading, scores) in gradings.iter().filter(|_| cell.is_result) {
            let reason = if grading.name == MECHANICAL {
                let read = || cell.graded.as_ref().map(|(grade, _)| reasons(grade));
                cell.repair.as_deref().map(tested).or_else(read)
            } else {
                replies.get(&(grading.name.clone(), at)).cloned()
            };
            if scores[at].is_some() || grading.covers(cell.task) {
                shown = shown.grade(&grading.name, scores[at], &reason.unwrap_or_default());
            }
        }
        report.run(shown);
    }
    Ok(())
}

fn add_task(report: &mut Report<'_>, task: &Task) {
    let facts: Vec<String> = task.rubric.iter().map(|fact| fact.text.clone()).collect();
    let test = task.test.as_ref().map(|words| words.join(" "));
    let split = task.split.map(|split| split.as_str().to_owned());
    let truth = labelled(&[
        ("Gold files", &task.gold_files),
        ("Expected", task.set.as_ref().map_or(&[], |set| &set.expected)),
        ("Facts", &facts),
        ("Test", test.as_slice()),
        ("Tests that must start to pass", &task.fail_to_pass),
        ("Tier", task.tier.as_slice()),
        ("Split", split.as_slice()),
    ]);
    report.task(&task.id, &task.question, &truth);
    for (by, values) in [
        ("Gold file", &task.gold_files[..]),
        ("Tier", task.tier.as_slice()),
        ("Split", split.as_slice()),
    ] {
        for value in values {
            report.label_task(&task.id, by, value);
        }
    }
    if let Some(patch) = &task.fix_patch {
        report.known_fix(&task.id, patch);
    }
}

/// What the run did, and what came of it.
fn outcome<'a>(cell: &'a Cell, run: &'a Run, failure: Option<&'a str>) -> ctxlab_report::Run<'a> {
    let mut shown = ctxlab_report::Run::new(&run.task, &run.arm, run.replicate);
    shown.failure = failure;
    if cell.is_result {
        shown = shown.answer(&run.answer);
    }
    let is_untouched = cell.task.test.is_some() && cell.is_result && !cell.edited;
    shown.patch = run.patch.as_deref().or(is_untouched.then_some(""));
    if let Some(RepairOutcome::Failed { tests, output, .. }) =
        cell.repair.as_ref().map(|repair| &repair.outcome)
    {
        (shown.failed_tests, shown.test_output) = (tests, output);
    }
    if let Some(folder) = &run.reused_from {
        shown =
            shown.fact("Reused from", &format!("{folder}, which made it on {:.10}", run.started));
    }
    for (label, items) in run.delivery.iter().flat_map(delivered) {
        if !items.is_empty() {
            shown = shown.fact(label, &items.join(", "));
        }
    }
    steps::of(run).iter().fold(shown, |shown, (title, text)| shown.step(title, text))
}

fn delivered(delivery: &Delivery) -> [(&'static str, Vec<String>); 5] {
    let uses = delivery.uses.iter().map(|(name, times)| format!("{name} ({times}×)"));
    [
        ("Reached the model", delivery.seen.clone()),
        ("Never reached the model", delivery.missing.clone()),
        ("Reached the model, and should not have", delivery.leaked.clone()),
        ("Calls that were denied", delivery.denied.clone()),
        ("Used", uses.collect()),
    ]
}

/// `Label: a, b.` for each list that has entries.
fn labelled(lists: &[(&str, &[String])]) -> String {
    let filled = lists.iter().filter(|(_, entries)| !entries.is_empty());
    let sentences = filled
        .map(|(label, entries)| format!("{label}: {}.", entries.join(", ").trim_end_matches('.')));
    sentences.collect::<Vec<_>>().join(" ")
}

fn reasons(grade: &Grade) -> String {
    labelled(&[
        ("Missed", &grade.missed),
        ("Unsupported", &grade.unsupported),
        ("Ambiguous", &grade.ambiguous),
    ])
}

fn tested(repair: &Repair) -> String {
    let outcome = match &repair.outcome {
        RepairOutcome::Passed => "The tests pass.".to_owned(),
        RepairOutcome::Failed { timed_out: true, .. } => "The tests timed out.".to_owned(),
        RepairOutcome::Failed { .. } => "The tests fail.".to_owned(),
        RepairOutcome::Broken { cause, .. } => format!("The tests cannot run: {cause}"),
    };
    let undone = labelled(&[("Edits that were undone before the tests ran", &repair.tests_edited)]);
    format!("{outcome} {undone}").trim_end().to_owned()
}
