//! The report on an experiment's folder.

use std::path::Path;

use ctxlab_grader::{Grade, Repair, RepairOutcome};
use ctxlab_report::{Report, TextTable};
use ctxlab_runner::{Message, Role};
use ctxlab_stats::Table;
use ctxlab_tasks::Task;

use crate::error::Result;
use crate::evidence::Section;
use crate::ledger::Ledger;
use crate::packets::Packets;
use crate::plan::{Amendment, Plan};
use crate::spec::MECHANICAL;
use crate::verdict::{Scope, Slice, Verdict};

/// Repositories that the heading names one by one.
const NAMED_REPOS: usize = 3;
/// Past this many runs, the later replicates get no packet, answer or transcript in the page.
const MOST_STORIES: usize = 20_000;

/// The form of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReportFormat {
    /// One page that needs no other file.
    Html,
    /// A summary for a pull request.
    Markdown,
}

impl ReportFormat {
    /// What a file of this name should hold.
    pub fn of(path: &Path) -> Self {
        let ends_in = |ending| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
        if ends_in("md") || ends_in("markdown") { Self::Markdown } else { Self::Html }
    }

    /// Any report, in this form.
    pub fn render(self, report: &Report<'_>) -> Result<String> {
        Ok(match self {
            Self::Html => report.html()?,
            Self::Markdown => report.markdown(),
        })
    }
}

/// The report as text. It depends on the folder's files alone.
pub(crate) fn of_experiment(
    ledger: &Ledger,
    verdict: &Verdict,
    format: ReportFormat,
) -> Result<String> {
    let plan = ledger.plan;
    let scope = Scope::new(plan, &verdict.doubts);
    let scores = {
        let registered = ledger.table(&ledger.gradings[0])?;
        let rows = registered.rows();
        Table::from_rows(
            rows.map(|row| row.pooled(row.pooled && !scope.left_out().contains_key(row.task))),
        )?
        .with_arms(&plan.spec().arm_names())
    };

    let mut report = Report::new(&verdict.title, &verdict.stats, &scores);
    report.registered(&plan.hash).arm_order(&plan.spec().arm_names());
    report.fact("Model", &verdict.model).fact("Corpus", corpus(plan));
    let spec = plan.spec();
    for arm in
        spec.arm_names().into_iter().filter(|_| spec.arms.iter().any(|arm| !arm.model.is_empty()))
    {
        report.fact(format!("Model of {arm}"), &plan.model(arm).name);
    }
    report.fact("Date", plan.created.split('T').next().unwrap_or_default());
    if let Some(correction) = &verdict.correction {
        report.notice(correction);
    }
    for amendment in &plan.amendments {
        report.notice(amended(amendment));
    }
    for finding in verdict.guards.all() {
        report.finding(finding.clone());
    }
    for limit in &verdict.limits {
        report.limit(limit);
    }
    for Slice { by, part, verdict: sliced } in &verdict.slices {
        let is_doubt = verdict.doubts.iter().any(|doubt| doubt.guard.name() == by);
        let part = if is_doubt { format!("{part} its tasks") } else { part.clone() };
        report.slice(by, part, sliced.clone());
    }
    if let Some(gradings) = &verdict.gradings {
        report.gradings(gradings);
    }
    for section in &verdict.sections {
        report.table(text_table(section));
    }
    if format == ReportFormat::Html {
        for task in plan.tasks() {
            report.task(&task.id, &task.question, &truth(task));
        }
        add_runs(&mut report, ledger)?;
    }
    format.render(&report)
}

fn corpus(plan: &Plan) -> String {
    let repos = &plan.registered.repos;
    if repos.len() > NAMED_REPOS {
        return format!("{} repositories", repos.len());
    }
    let pinned = repos.iter().map(|pin| match (&pin.version, &pin.commit) {
        (Some(version), _) => format!("{} {version}", pin.name),
        (None, Some(commit)) => format!("{} at {commit:.8}", pin.name),
        (None, None) => pin.name.clone(),
    });
    pinned.collect::<Vec<_>>().join(", ")
}

fn amended(Amendment { reason, changes, verdict, .. }: &Amendment) -> String {
    let before = verdict.as_ref().map_or_else(String::new, |past| {
        format!(" The verdict before it was {} ({}): {}", past.decision, past.outcome, past.reason)
    });
    let (changes, reason) = (changes.join("; "), reason.trim_end_matches('.'));
    format!("The plan was amended after runs began ({changes}), because: {reason}.{before}")
}

fn text_table(Section { title, note, rows }: &Section) -> TextTable {
    let mut table = TextTable::new(title, rows.first().into_iter().flatten()).note(note);
    for row in rows.iter().skip(1) {
        table.push(row);
    }
    table
}

/// `Label: a, b.` for each list that has entries.
fn labelled(lists: &[(&str, &[String])]) -> String {
    let filled = lists.iter().filter(|(_, entries)| !entries.is_empty());
    let sentences = filled
        .map(|(label, entries)| format!("{label}: {}.", entries.join(", ").trim_end_matches('.')));
    sentences.collect::<Vec<_>>().join(" ")
}

fn truth(task: &Task) -> String {
    let facts: Vec<String> = task.rubric.iter().map(|fact| fact.text.clone()).collect();
    let test = task.test.as_ref().map(|words| words.join(" "));
    labelled(&[
        ("Gold files", &task.gold_files),
        ("Expected", task.set.as_ref().map_or(&[], |set| &set.expected)),
        ("Facts", &facts),
        ("Test", test.as_slice()),
        ("Must come to pass", &task.fail_to_pass),
        ("Split", task.split.map(|split| split.as_str().to_owned()).as_slice()),
    ])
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
        RepairOutcome::Failed { tests, output, .. } if tests.is_empty() => {
            format!("The tests fail: {output}")
        }
        RepairOutcome::Failed { tests, .. } => labelled(&[("Failed", tests)]),
        RepairOutcome::Broken { cause, .. } => format!("The tests are broken: {cause}"),
    };
    format!("{outcome} {}", labelled(&[("Edits undone", &repair.tests_edited)]))
        .trim_end()
        .to_owned()
}

/// Streams the log into the report, which compresses each run as it comes.
fn add_runs(report: &mut Report<'_>, ledger: &Ledger) -> Result<()> {
    let (packets, replies) = (Packets::load(ledger.folder)?, ledger.replies()?);
    let shown = ledger.gradings.iter().filter(|grading| grading.is_shown());
    let gradings: Vec<_> =
        shown.map(|grading| (grading, grading.scores(ledger.cells.len()))).collect();
    let spec = ledger.plan.spec();
    let replicates = (MOST_STORIES / (ledger.plan.tasks().len() * spec.arms.len()).max(1)).max(1);
    if replicates < spec.replicates as usize {
        report.limit(format!(
            "Past replicate {replicates}, a cell shows only scores. `runs.jsonl` has every run."
        ));
    }
    for run in ledger.runs(|_, cell| cell.replicate as usize <= replicates)? {
        let (at, run) = run?;
        let cell = &ledger.cells[at];
        let mut story = ctxlab_report::Run::new(&run.task, &run.arm, run.replicate);
        let packet = packets.of_run(&run.task, &run.arm, run.replicate);
        if let Some(packet) = packet.filter(|packet| !packet.text.is_empty()) {
            story = story.packet(&packet.text);
        }
        let failure = run.failure.as_ref().map(ToString::to_string);
        if let Some(failure) = &failure {
            story = story.failure(failure);
        }
        if cell.is_result {
            story = story.answer(&run.answer);
            for (grading, scores) in &gradings {
                let reason = if grading.name == MECHANICAL {
                    cell.repair
                        .as_deref()
                        .map(tested)
                        .or_else(|| cell.graded.as_ref().map(|(grade, _)| reasons(grade)))
                } else {
                    replies.get(&(grading.name.clone(), at)).cloned()
                };
                if scores[at].is_some() || grading.covers(cell.task) {
                    story = story.grade(&grading.name, scores[at], &reason.unwrap_or_default());
                }
            }
        }
        for (title, text) in run.transcript.iter().flat_map(steps) {
            story = story.step(&title, text);
        }
        if let Some(patch) = &run.patch {
            story = story.step("patch", patch);
        }
        for edit in run.edits.iter().filter(|_| run.patch.is_none()) {
            story = story.step(
                &format!("edited {}", edit.path),
                edit.text.as_deref().unwrap_or("(deleted)"),
            );
        }
        report.run(story);
    }
    Ok(())
}

/// A message as lines of a transcript. A tool's result stands under the call that it answers.
fn steps(message: &Message) -> Vec<(String, &str)> {
    let title = match (message.role, message.calls.first()) {
        (Role::Tool, Some(call)) => format!("{} {}", call.name, call.arguments),
        (Role::Tool, None) => "tool".to_owned(),
        (Role::System, _) => "instructions".to_owned(),
        (Role::User, _) => "prompt".to_owned(),
        _ => "reply".to_owned(),
    };
    let thinking = (!message.thinking.is_empty()).then(|| ("thinking".into(), &*message.thinking));
    let is_shown = message.role == Role::Tool || !message.content.trim().is_empty();
    thinking.into_iter().chain(is_shown.then_some((title, &*message.content))).collect()
}
